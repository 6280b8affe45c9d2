"""A run's identity changes exactly when its result can."""

import inspect
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import offbench
from offbench.agents import IQL
from offbench.cli.main import main
from offbench.origin import Origin
from tests.samples import ROOT, SumEnv, pendulum, tiny, write_hdf5


class Reached(Exception):
    pass


def stop(event):
    event.stop()


def log_frame(rows=40):
    rng = np.random.default_rng(0)
    obs, action = rng.normal(size=(rows, 2)).round(3), rng.integers(1, 3, rows)
    return pd.DataFrame(
        {"obs_a": obs[:, 0], "obs_b": obs[:, 1], "action": action, "reward": 1.0, "bonus": 2.0}
    )


@pytest.fixture
def folder_of(monkeypatch):
    """Where a call would train, without training."""

    def launch(trials, launch, *jobs):
        raise Reached(trials[0].path(Path()))

    monkeypatch.setattr("offbench.api.training.train_in_processes", launch)
    monkeypatch.setattr("offbench.api.training.train_distributed", launch)
    monkeypatch.setattr("offbench.experiment.source.check_playable", lambda task: None)

    def find(**options):
        with pytest.raises(Reached) as reached:
            offbench.train(**options)
        return reached.value.args[0]

    return find


def offline():
    return {"agent": "iql", "dataset": pendulum(), "steps": 10}


def pretrained():
    return offline() | {"agent": "td3_bc"}


def benchmark():
    return offline() | {"dataset": replace(pendulum(), origin=Origin("antmaze-umaze-v2"))}


def online():
    return {"agent": "sac", "env": "Pendulum-v1", "online_steps": 10}


def hopper():
    return {"agent": "sac", "env": "hopper-medium-v2", "online_steps": 10}


def log():
    log_frame().to_csv("log.csv", index=False)
    return {"agent": "bc", "dataset": "log.csv"}


def arrays():
    obs = np.arange(80.0).reshape(40, 2)
    flags = {"terminals": np.zeros(40, bool), "timeouts": np.arange(40) % 20 >= 18}
    write_hdf5("rows.hdf5", {"observations": obs, "actions": obs[:, :1] / 99, "rewards": np.ones(40)} | flags)
    return {"agent": "bc", "dataset": "rows.hdf5"}


CHANGES_THE_RESULT = {
    "agent": (offline, "td3_bc"),
    "dataset": (offline, pendulum().select(np.arange(400))),
    "env": (online, "Sum-v0"),
    "legacy": (hopper, True),
    "steps": (offline, 11),
    "online_steps": (offline, 5),
    "start_from": (pretrained, next(ROOT.glob("tests/stored/format-1/runs/*/td3_bc-*"))),
    "observation_delay": (online, 1),
    "action_delay": (online, 1),
    "seeds": (offline, [1]),
    "eval_every": (offline, 3),
    "eval_episodes": (offline, 3),
    "callbacks": (offline, [stop]),
    "holdout": (offline, 0.2),
    "action_bounds": (offline, (-1, 1)),
    "config": (offline, {"beta": 1}),
    "presets": (benchmark, False),
    "precision": (offline, "bf16"),
    "workers": (online, 2),
    "columns": (log, {"rewards": "bonus"}),
    "time_limit": (log, 10),
    "num_envs": (log, 2),
    "discrete": (log, True),
    "d4rl_compat": (arrays, True),
}
KEEPS_THE_RESULT = {
    "checkpoint_every": 3,
    "save_policies": True,
    "keep_best": True,
    "estimate": True,
    "tensorboard": True,
    "wandb": "paper",
    "device": "cpu",
    "engine": "eager",
    "stack": 1,
    "jobs": 2,
    "force": True,
    "out": "elsewhere",
    "progress": False,
}


def test_every_option_is_classified():
    functions = (offbench.train, offbench.load_dataset)
    parameters = [each for function in functions for each in inspect.signature(function).parameters.values()]
    keywords = {each.name for each in parameters if each.kind != each.VAR_KEYWORD}
    flags = {each.name for each in main.commands["train"].params} - {"settings"}  # It is `config`.
    assert keywords | flags == {*CHANGES_THE_RESULT, *KEEPS_THE_RESULT, "verbose"}


def test_verbose_is_the_same_run(cli):
    offbench.save_dataset(pendulum(), "data.hdf5")
    line = "train bc data.hdf5 --steps 2 --eval-episodes 0 --set hidden=8"
    cli(line)
    assert "Already done" in cli(f"{line} --verbose").stderr


@pytest.mark.parametrize("option", CHANGES_THE_RESULT)
def test_an_option_that_can_change_the_result_changes_the_identity(folder_of, option):
    base, value = CHANGES_THE_RESULT[option]
    assert folder_of(**base()) == folder_of(**base()) != folder_of(**base() | {option: value})


def test_no_other_option_changes_the_identity_or_the_result(monkeypatch):
    monkeypatch.setattr("offbench.evaluation.estimation.model_rollouts.FIT_LIMITS", (2, 2))
    monkeypatch.setattr("offbench.evaluation.estimation.problem.NEGLIGIBLE", 0.95)
    monkeypatch.setattr("offbench.evaluation.estimation.model_rollouts.STEPS_PER_CANDIDATE", 1)

    def train(**options):
        (run,) = offbench.train(**offline(), eval_episodes=1, config=tiny("iql"), **options)
        files = [(run.path / name).read_bytes() for name in ("policy.safetensors", "evaluations.csv")]
        return run.path.parts[-3:], files

    usual = train()
    for option, value in KEEPS_THE_RESULT.items():
        assert train(**{"out": option, option: value}) == usual, option


def test_options_at_the_values_that_they_would_have_had_are_the_same_run(folder_of):
    spelt_out = {"eval_every": 5000, "config": {"beta": 3, "activation": "relu"}, "presets": False}
    assert (
        folder_of(**offline())
        == folder_of(**offline() | spelt_out)
        == folder_of(**offline() | {"agent": IQL})
    )


def test_discrete_actions_are_another_run_and_another_cell(cli):
    obs = np.tile([-2.0, 0.0, 2.0], 20)
    pd.DataFrame({"obs": obs, "action": np.tile([1, 3, 4], 20), "reward": 1.0}).to_csv(
        "choices.csv", index=False
    )
    line = "train bc choices.csv --steps 150 --set hidden=16 --set actor_lr=0.02"
    cli(line)
    result = cli(f"{line} --discrete --seeds 0,1")
    assert "Already done" not in result.stderr
    assert offbench.load_policy(result.stdout.split()[0])([[-2], [0], [2]]).tolist() == [1, 3, 4]
    assert sorted(offbench.report()["seeds"]) == [1, 2]


def test_swapped_column_names_are_another_run():
    columns = []
    for names in (["a", "b"], ["b", "a"]):
        log_frame().rename(columns=dict(zip(["obs_a", "obs_b"], names, strict=True))).to_csv(
            "log.csv", index=False
        )
        (run,) = offbench.train("bc", "log.csv", steps=2, columns={"observations": names})
        columns.append(offbench.load_policy(run.path).columns["observations"])
    assert columns == [("a", "b"), ("b", "a")]


def test_an_environments_arguments_are_part_of_the_run(monkeypatch, caplog):
    def train():
        return offbench.train("bc", pendulum(), steps=2, eval_episodes=1)[0]

    usual = train()
    monkeypatch.setitem(
        gymnasium.registry, "Pendulum-v1", replace(gymnasium.spec("Pendulum-v1"), kwargs={"g": 1})
    )
    light = train()
    assert light.path != usual.path
    assert light.read_evaluations() != usual.read_evaluations()
    assert offbench.report()["seeds"].tolist() == [1, 1]
    assert "other arguments" not in caplog.text
    offbench.evaluate(usual.path)
    assert "Pendulum-v1 has other arguments" in caplog.text


def test_a_setting_of_a_phase_that_the_run_lacks_is_refused(cli):
    line = "train sac --env Sum-v0 --set actor_lr_decay=true"
    assert "actor_lr_decay has no effect without" in cli(line, status=2).stderr


@pytest.mark.parametrize(
    ("base", "idle", "lacks"),
    [
        (online(), {"ou_sigma": 1}, "exploration=ou"),
        (online(), {"augment": True}, "--action-delay"),
        (offline() | {"online_steps": 9}, {"keep_min": 5}, "keep=random"),
        (offline(), {"priority_exponent": 1}, "prioritized"),
        (offline() | {"agent": "mopo"}, {"halt_threshold": 2}, "halt=true"),
    ],
)
def test_a_setting_that_another_switches_off_is_said_and_makes_no_second_run(
    folder_of, caplog, base, idle, lacks
):
    assert folder_of(**base, config=idle) == folder_of(**base)
    assert lacks in caplog.text


def test_a_registered_environment_with_other_arguments_is_another_online_run(folder_of, monkeypatch):
    folders = set()
    for limit in (1, 2):
        spec = gymnasium.envs.registration.EnvSpec(
            "Mine-v0", SumEnv, max_episode_steps=8, kwargs={"limit": limit}
        )
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        folders.add(folder_of(**online() | {"env": spec.id}))
    assert len(folders) == 2
