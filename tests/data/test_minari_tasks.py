"""A Minari dataset is scored on its own evaluation spec."""

import json
import sys
from pathlib import Path

import pytest

import offbench
from offbench.tasks.environments import make_task_env
from tests.samples import pendulum


def minari_set(**changes):
    offbench.save_dataset(pendulum(), "swing-v0", "minari")
    path = Path("swing-v0/data/metadata.json")
    metadata = json.loads(path.read_text())
    spec = json.loads(metadata["env_spec"]) | changes
    path.write_text(json.dumps(metadata | {"eval_env_spec": json.dumps(spec)}))
    return "swing-v0"


def test_the_task_survives_conversion():
    assert offbench.load_dataset(minari_set()).task == pendulum().task


def test_the_evaluation_spec_wins_with_its_limit_and_arguments():
    (run,) = offbench.train(
        "bc", minari_set(max_episode_steps=7, kwargs={"g": 2.0}), steps=1, eval_episodes=1
    )
    (episode,) = run.read_evaluations()
    assert episode.length == 7
    assert offbench.report().loc[0, "score_mean"] == pytest.approx(
        100 * (episode.total_reward + 1228.8) / 1077.8
    )
    with make_task_env(run.record.experiment.task) as env:
        assert env.unwrapped.g == 2


def test_a_wrapper_that_cannot_be_rebuilt_means_no_score(caplog):
    wrapper = {"name": "FlipRewards", "entry_point": "elsewhere:FlipRewards", "kwargs": {}}
    (run,) = offbench.train("bc", minari_set(additional_wrappers=[wrapper]), steps=1)
    assert run.read_evaluations() == []
    assert "FlipRewards" in caplog.text


def test_the_public_door_set_is_scored_as_minari_scores_it(public_data):
    (run,) = offbench.train("bc", public_data / "minari/D4RL/door/human-v2", steps=1, eval_episodes=1)
    task = run.record.experiment.task
    assert (task.env_id, task.reference_returns) == (
        "AdroitHandDoor-v1",
        pytest.approx((-45.807, 2940.578), abs=1e-3),
    )
    assert [episode.length for episode in run.read_evaluations()] == [200]
    assert "gymnasium-robotics" in run.record.simulator


def test_without_its_extra_it_trains_after_one_message_with_the_command(public_data, monkeypatch, cli):
    monkeypatch.setitem(sys.modules, "gymnasium_robotics", None)
    printed = cli("train bc --steps 1 -v", public_data / "minari/D4RL/door/human-v2").stderr
    assert printed.count("pip install '.[robotics]'") == 1
    assert printed.index("pip install") < printed.index("Step 1")
