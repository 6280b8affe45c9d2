"""`--from` starts a run from a trained one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import offbench
from offbench.nets.tensor_files import load_tensors, save_tensors
from offbench.runs.folder import checkpoint_path
from tests.samples import ROOT, dataset, learner_for, pendulum, run_config, tiny

OBSERVATION = [0.6, 0.8, -1.0]


def train(agent="iql", data=None, config=None, **options):
    options = {"steps": 4, "eval_episodes": 0, "progress": False} | options
    runs = offbench.train(agent, pendulum() if data is None else data, config=config, **options)
    assert {run.status for run in runs} == {"done"}
    return runs


def pretrain(agent="iql", data=None, seeds=(0,), **changes):
    return train(agent, data, tiny(agent, **changes), seeds=seeds, out="pretrained")


def state(run, part="agent."):
    tensors = load_file(checkpoint_path(run.path, run.record.step))
    return {name: tensor.tolist() for name, tensor in tensors.items() if name.startswith(part)}


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_training_for_longer_ends_as_one_long_run_does():
    first = train("td3_bc", config=tiny("td3_bc"), steps=3, seeds=[0, 1], out="pretrained")
    before = files("pretrained")
    second = train("td3_bc", config={"batch_size": 32}, steps=2, seeds=[0, 1], start_from=first)
    third = train("td3_bc", config={"batch_size": 32}, steps=3, seeds=[0, 1], start_from=second)
    whole = train("td3_bc", config=tiny("td3_bc"), steps=8, seeds=[0, 1])
    assert [state(run) for run in third] == [state(run) for run in whole]
    assert files("pretrained") == before


@pytest.mark.parametrize(
    ("agent", "variant"), [("iql", {}), ("cal_ql", {}), ("redq_bc", {"max_bc_weight": 0.1})]
)
def test_fine_tuning_ends_as_if_it_had_followed_the_pretraining(agent, variant):
    data, config = offbench.collect("Sum-v0", "random", 64), tiny(agent, normalize_rewards=True)
    source = train(agent, data, config, online_steps=0, eval_episodes=1)
    config |= {"updates_per_step": 1} | variant
    (whole,) = train(agent, data, config, online_steps=10, eval_episodes=1)
    (tuned,) = train(agent, data, config, steps=None, online_steps=10, eval_episodes=1, start_from=source)
    assert state(tuned, "") == state(whole, "")
    assert [
        each._replace(step=each.step + 4) for each in tuned.read_evaluations()
    ] == whole.read_evaluations()


def test_a_cosine_that_reached_zero_goes_on_as_in_a_run_of_the_whole_length():
    (source,) = pretrain()
    config = run_config("iql", pendulum(), steps=4, start_from=str(source.path))
    adam = learner_for(config).agent.actor.adam
    rates = [float(adam.rate()) for count in (4, 7) if adam.count.fill_(count)]
    assert rates == pytest.approx([3e-4 / 2, 3e-4 * (1 + np.cos(7 / 8 * np.pi)) / 2], rel=1e-4)


def test_the_normalizer_and_the_unit_of_reward_stay_on_other_data(caplog):
    (source,) = pretrain(data=dataset([[1, 5, 2], [3, 3, 9]]))
    (run,) = train(data=dataset([[10, 70, 20, 0, 0, 0, 0]] * 3), start_from=source)
    assert state(run, "scaling.") == state(source, "scaling.")
    assert state(run, "scaling.")["scaling.reward_unit"] != [1]
    assert "trained on other data" in caplog.text


@pytest.mark.parametrize(("agent", "file"), [("bc", "."), ("td3_bc", "policy.safetensors")])
def test_a_policy_or_another_agent_gives_its_actor_with_new_optimizers(agent, file):
    (source,) = pretrain(agent)
    (run,) = train("td3_bc", steps=1, start_from=source.path / file)  # Its actor first moves in update 2.
    assert offbench.load_policy(run.path)(OBSERVATION) == offbench.load_policy(source.path)(OBSERVATION)
    found = state(run)
    assert found["agent.actor.target.mlp.layers.0.weight"] == found["agent.actor.mlp.layers.0.weight"]
    assert (found["agent.actor.adam.count"], found["agent.critics.adam.count"]) == (0, 1)


def test_an_online_run_goes_on_with_its_rows():
    options = {"env": "Sum-v0", "eval_episodes": 0}
    (first,) = offbench.train("sac", online_steps=12, config=tiny("sac", capacity=10), **options)
    (second,) = offbench.train("sac", online_steps=5, start_from=first, **options)
    old, new = (offbench.load_replay(run.path) for run in (first, second))
    assert (len(old), len(new), second.record.experiment.config["random_steps"]) == (10, 15, 0)
    assert np.array_equal(new.actions[:10], old.actions)
    assert new.episode_lengths.tolist() == [6, 4, 5]


def test_the_fitted_dynamics_stay_unless_their_settings_change():
    (source,) = pretrain("mopo")
    config = {key: value for key, value in tiny("mopo").items() if key != "dynamics"}
    (same,) = train("mopo", config=config, start_from=source, seeds=[1])
    (other,) = train("mopo", config=config | {"dynamics.lr": 0.01}, start_from=source)
    fits = [(run.path / "dynamics.safetensors").read_bytes() for run in (source, same, other)]
    assert fits[0] == fits[1] != fits[2]


def test_the_origin_counts_by_content_and_not_by_path():
    (source,) = pretrain("bc")
    shutil.copytree(source.path, "copy")
    shutil.copy(source.path / "policy.safetensors", "actor.safetensors")
    alike = ("pretrained", source, "copy", "copy/checkpoint-4.safetensors")
    (folder,) = {train("bc", start_from=each)[0].path for each in alike}
    (of_policy,) = {
        train("bc", start_from=each)[0].path for each in ("copy/policy.safetensors", "actor.safetensors")
    }
    assert folder != of_policy

    tensors, note = load_tensors(file := Path("copy/checkpoint-4.safetensors"), dict)
    save_tensors(file, tensors | {"scaling.obs_mean": torch.ones(3)}, note)
    with pytest.raises(offbench.InputError, match="started from other weights"):
        train("bc", start_from="copy")


def test_a_report_neither_pools_such_runs_with_fresh_ones_nor_splits_their_seeds(cli):
    data, config = offbench.collect("Sum-v0", "random", 32), tiny("bc")
    sources = pretrain("bc", data, seeds=[0, 1])
    for run in sources:
        for start in (run, run.path / "policy.safetensors"):
            train("bc", data, config, seeds=[run.seed], start_from=start, eval_episodes=1)
    for start in (None, sources, sources[1]):
        train("bc", data, config, seeds=[0, 1], start_from=start, eval_episodes=1)
    table = offbench.report("results/runs")
    labels = ["bc", "bc (from=bc@4)", "bc (from=bc@4, from_seed=1)", "bc (from=bc@policy)"]
    assert dict(zip(table["agent"], table["seeds"], strict=True)) == dict.fromkeys(labels, 2)
    assert "leaves out its luck: bc (from=bc@4, from_seed=1)." in cli("report").stdout
    (alone,) = train("bc", data, config, start_from=sources, eval_episodes=1, out="alone")
    assert "whose steps are not counted: bc (from=bc@4)." in cli("report", alone.path).stdout


def test_a_run_of_the_first_release_is_a_source():
    shutil.copytree(ROOT / "tests/stored/format-1", "old")
    (source,) = Path("old").glob("runs/*/td3_bc-*")
    (run,) = train("td3_bc", "old/dataset.hdf5", steps=2, start_from=source)
    assert state(run)["agent.critics.adam.count"] == 6


def test_a_source_that_does_not_fit_is_refused():
    pretrain()
    cases = [
        (
            {"config": {"hidden": (8,)}},
            "do not fit the actor of this iql. Give the source's settings: hidden=16,16",
        ),
        ({"config": {"activation": "gelu"}}, "trained with activation=relu"),
        ({"agent": "cql"}, "do not fit the actor of this cql. Train iql"),
        ({"data": dataset([[1, 2]])}, "observations of width 3 .* has observations of width 2"),
        ({"action_bounds": (-1, 1)}, "actions from -2.0 to 2.0"),
        ({"seeds": [0, 1]}, "has no run of seed 1. Give --seeds 0,"),
        ({"start_from": "absent"}, "does not exist"),
    ]
    for change, message in cases:
        with pytest.raises(offbench.InputError, match=message):
            train(**{"start_from": "pretrained"} | change)
    assert not Path("results").exists()


def test_a_sweep_gives_each_agent_its_own_pretraining_and_its_runs_can_be_rerun():
    offbench.save_dataset(pendulum(), "data.hdf5")
    sources = {agent: pretrain(agent, "data.hdf5", seeds=[0, 1]) for agent in ("bc", "iql")}
    sweep = {"datasets": ["data.hdf5"], "agents": list(sources), "seeds": [0, 1], "from": "pretrained"}
    with pytest.raises(offbench.InputError, match="no run of seed 2"):
        offbench.sweep(sweep | {"seeds": [0, 2]}, dry_run=True)

    sweep |= {
        "steps": 2,
        "eval_episodes": 0,
        "callbacks": [lambda event: None],
    }  # It keeps the sweep in here.
    first, again = (offbench.sweep(sweep, out="pretrained") for _ in range(2))
    assert first["path"].tolist() == again["path"].tolist()
    checks = offbench.rerun(first["path"].tolist(), callbacks=sweep["callbacks"])
    assert [(each.matches, each.differences) for each in checks] == [(True, ())] * 4
    origins = [Path(each.original.record.started_from.path).parent for each in checks]
    assert origins == [run.path.absolute() for runs in sources.values() for run in runs]
