"""Both directions, against the minari package."""

import json

import minari
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Text, Tuple
from minari.data_collector import EpisodeBuffer
from numpy.testing import assert_array_equal

import offbench
from offbench import InputError
from tests.samples import dataset, pendulum

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")

VECTOR = Box(-9, 9, (2,))
NESTED = Dict([("position", VECTOR), ("goal", Dict([("open door", Box(-9, 9, (1,))), ("kettle", VECTOR)]))])


def sample(space, count):
    if isinstance(space, Dict):
        return {key: sample(part, count) for key, part in space.items()}
    if isinstance(space, Tuple):
        return tuple(sample(part, count) for part in space)
    values = [space.sample() for _ in range(count)]
    return values if isinstance(space, Text) else np.array(values)


def create(observations, actions, data_format):
    observations.seed(0)
    actions.seed(1)
    episodes = [
        EpisodeBuffer(
            observations=sample(observations, steps + 1),
            actions=sample(actions, steps),
            rewards=np.arange(steps) + 0.5,
            terminations=np.arange(steps) == (steps - 1 if steps % 2 else -1),
            truncations=np.arange(steps) == (-1 if steps % 2 else steps - 1),
        )
        for steps in range(1, 13)
    ]
    spaces = {"observation_space": observations, "action_space": actions}
    return minari.create_dataset_from_buffers("mine/set-v0", episodes, data_format=data_format, **spaces)


def columns(observations):
    if isinstance(observations, dict):
        return np.hstack([columns(observations[key]) for key in sorted(observations)])
    if isinstance(observations, tuple):
        return np.hstack([columns(part) for part in observations])
    return observations.reshape(len(observations), -1)


def assert_same_rows(ours, theirs):
    episodes = list(theirs.iterate_episodes())
    assert ours.episode_lengths.tolist() == [len(episode) for episode in episodes]
    for field, expected in {
        "observations": [columns(episode.observations)[:-1] for episode in episodes],
        "next_observations": [columns(episode.observations)[1:] for episode in episodes],
        "actions": [columns(episode.actions) for episode in episodes],
        "rewards": [episode.rewards for episode in episodes],
        "terminated": [episode.terminations for episode in episodes],
        "truncated": [episode.truncations for episode in episodes],
    }.items():
        assert_array_equal(getattr(ours, field), np.concatenate(expected), field)


@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
@pytest.mark.parametrize(
    ("observations", "actions", "layout"),
    [
        (VECTOR, Discrete(5, start=-1), None),
        (NESTED, VECTOR, (("goal/kettle", 2), ("goal/open door", 1), ("position", 2))),
        (Tuple([VECTOR, Discrete(3)]), VECTOR, (("0", 2), ("1", 1))),
    ],
    ids=["flat", "dict", "tuple"],
)
def test_what_minari_writes_we_read_and_what_we_write_minari_reads(
    tmp_path, cli, data_format, observations, actions, layout
):
    theirs = create(observations, actions, data_format)
    ours = offbench.load_dataset("mine/set-v0")
    assert_same_rows(ours, theirs)
    assert ours.observation_layout == layout

    cli("convert mine/set-v0 --to minari -o", tmp_path / "minari/copies/set-v3")
    copy = minari.load_dataset("copies/set-v3")
    assert_same_rows(ours, copy)
    assert (copy.id, copy.action_space) == ("copies/set-v3", actions)
    assert offbench.load_dataset("copies/set-v3").observation_layout == layout


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
@pytest.mark.parametrize(
    "space", [Box(0, 255, (32, 32, 3), np.uint8), Dict({"mission": Text(5), "at": VECTOR})]
)
def test_images_and_text_are_refused(data_format, space):
    create(space, VECTOR, data_format)
    with pytest.raises(InputError, match="images or text"):
        offbench.load_dataset("mine/set-v0")


def test_the_code_that_metadata_names_is_never_imported(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    offbench.save_dataset(pendulum(), "set-v0", "minari")
    path = tmp_path / "set-v0/data/metadata.json"
    spec = json.dumps(
        {"id": "planted:Env-v0", "entry_point": "planted:Env", "kwargs": {}, "max_episode_steps": 200}
    )
    path.write_text(json.dumps(json.loads(path.read_text()) | {"env_spec": spec, "eval_env_spec": spec}))
    (run,) = offbench.train("bc", "set-v0", steps=1)
    assert (run.status, run.read_evaluations()) == ("done", [])


def test_episodes_with_no_final_observation_need_trim(tmp_path):
    data = dataset([[1, 2, 3], [4, 5]], terminal=[1], stored_next=False)
    with pytest.raises(InputError, match=r"2 episodes .* --trim"):
        offbench.save_dataset(data, "set-v0", "minari")
    assert list(tmp_path.iterdir()) == []
    offbench.save_dataset(data, "set-v0", "minari", trim=True)
    trimmed = offbench.load_dataset("set-v0")
    assert (trimmed.rewards.tolist(), trimmed.truncated.tolist()) == ([1, 2, 4], [0, 1, 1])


def test_the_public_door_set_is_what_minari_reads(public_data):
    folder = public_data / "minari/D4RL/door/human-v2"
    theirs, ours = minari.MinariDataset(folder / "data"), offbench.load_dataset(folder)
    expected = np.concatenate([episode.observations[1:] for episode in theirs.iterate_episodes()])
    assert_array_equal(ours.next_observations, expected.astype(np.float32))
