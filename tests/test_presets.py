import json
from dataclasses import replace
from fnmatch import filter as matching

import numpy as np
import pytest

import offbench
from offbench.agents.registry import AGENTS, find_agent
from offbench.catalog import ogbench
from offbench.catalog.d4rl import loading as d4rl
from offbench.catalog.lookup import FAMILIES
from offbench.experiment.options import RunOptions
from offbench.experiment.presets import published_presets, with_presets
from offbench.experiment.settings import Settings
from offbench.origin import Origin
from offbench.presets.lookup import EVERY_AGENT, _files, find_presets, has_preset, is_benchmark
from offbench.reporting.tables.published import _tables
from tests.samples import dataset

RUN_OPTIONS = ("steps", "eval_every", "eval_episodes")


def settings(agent, name, **changes):
    options = with_presets(RunOptions(config=changes), published_presets(find_agent(agent), name, False))
    found = Settings.of(AGENTS[agent], agent, options.config, False, True).as_dict()
    return found | {key: getattr(options, key) for key in RUN_OPTIONS}


def test_every_preset_names_real_datasets_and_valid_settings():
    tables = [(agent, table) for file in _files() for agent, table in file.items()]
    assert len(tables) > 15
    for agent, table in tables:
        assert agent in (*AGENTS, EVERY_AGENT)
        assert table["source"]
        for pattern in table.keys() - {"source"}:
            assert settings("bc" if agent == EVERY_AGENT else agent, matching(FAMILIES, pattern)[0])


@pytest.mark.parametrize(
    ("agent", "name", "expected"),
    [
        ("rebrac", "hopper-medium-replay-v2", {"actor_bc": 0.05, "critic_bc": 0.5, "eval_episodes": 10}),
        ("rebrac", "hopper-medium-replay-v0", {"actor_bc": 0.01, "critic_bc": 0.01}),
        ("rebrac", "antmaze-umaze-v2", {"actor_bc": 0.003, "reward_scale": 100, "eval_episodes": 100}),
        ("sac_n", "hopper-medium-v2", {"critics": 500}),
        ("sac_n", "my-hopper-medium-v2.hdf5", {"critics": 10}),
        ("mobile", "walker2d-medium-expert-v2", {"horizon": 1, "value_floor": 0, "dynamics.max_epochs": 30}),
        ("cql", "antmaze-large-play-v2", {"lagrange": True, "reward_scale": 10, "reward_shift": -5}),
        ("fql", "antmaze-giant-navigate-singletask-task2-v0", {"discount": 0.995, "backup": "min"}),
        ("fql", "puzzle-4x4-play-singletask-v0", {"alpha": 1000, "eval_episodes": 50}),
        ("iql", "antmaze-large-navigate-singletask-v0", {"reward_shift": 0, "expectile": 0.9}),
        ("iql", "cube-single-play-singletask-v0", {"actor_lr_decay": False, "activation": "gelu"}),
        ("iql", "scene-play-singletask-task1-v0", {"fixed_std": True, "tanh_mean": False}),
        ("rebrac", "scene-play-singletask-task1-v0", {"activation": "gelu"}),
        ("iql", "kitchen-mixed-v0", {"beta": 0.5, "actor_dropout": 0.1}),
        ("dt", "walker2d-medium-v2", {"activation": "relu"}),
        ("dt", "pen-cloned-v1", {"activation": "relu"}),
        ("cql", "door-human-v1", {"min_q_weight": 1, "actor_lr": 1e-4, "temperature_lr": 1e-4}),
        ("cql", "maze2d-large-dense-v1", {"min_q_weight": 10, "lagrange": True, "target_gap": 5}),
        ("cql", "antmaze-umaze-v2", {"critic_hidden": (256,) * 5}),
        ("cal_ql", "pen-cloned-v1", {"min_q_weight": 1, "max_backup": True, "lagrange": False}),
        ("iql", "pen-human-v1", {"expectile": 0.8, "actor_dropout": 0.1, "dropout": 0}),
        ("rebrac", "pen-human-v1", {"actor_bc": 0.1, "critic_bc": 0.5, "batch_size": 256, "actor_lr": 3e-4}),
        ("rebrac", "maze2d-umaze-v1", {"actor_bc": 0.003, "critic_bc": 0.001, "critic_lr": 3e-4}),
        ("edac", "pen-human-v1", {"critics": 20, "eta": 1000}),
        ("edac", "pen-cloned-v1", {"critics": 20, "eta": 10}),
        ("edac", "hammer-expert-v1", {"critics": 50, "eta": 200}),
        ("edac", "maze2d-large-v1", {"critics": 10, "eta": 0.1}),
        ("sac_n", "relocate-cloned-v1", {"critics": 100}),
        ("sac_n", "maze2d-medium-v1", {"critics": 25}),
        ("awac", "door-expert-v1", {"temperature": 0.1}),
        ("awac", "maze2d-umaze-v1", {"temperature": 0.1}),
        ("awac", "hopper-expert-v1", {"temperature": 0.3333}),
        ("dt", "pen-human-v1", {"return_scale": 1, "target_return": 3100, "eval_episodes": 100}),
        ("dt", "hopper-medium-v2", {"return_scale": 0.001, "target_return": 3600, "eval_episodes": 100}),
        ("dt", "maze2d-large-v1", {"return_scale": 1, "target_return": 280, "eval_episodes": 100}),
        ("fql", "antmaze-large-play-v2", {"reward_shift": -1, "alpha": 3, "backup": "mean"}),
        ("fql", "antmaze-medium-play-v2", {"reward_shift": -1, "alpha": 10, "steps": 500_000}),
        ("fql", "pen-expert-v1", {"alpha": 3000, "backup": "min", "reward_shift": 0}),
        ("fql", "door-cloned-v1", {"alpha": 30_000, "backup": "min", "steps": 500_000}),
        ("bc", "maze2d-umaze-v1", {"eval_episodes": 100, "eval_every": 5000}),
        ("td3_bc", "antmaze-large-diverse-v2", {"eval_episodes": 100, "eval_every": 50_000}),
        ("rebrac", "walker2d-random-v2", {"actor_bc": 0.01, "critic_bc": 0}),
        ("rebrac", "hopper-expert-v2", {"actor_bc": 0.1, "critic_bc": 0.1}),
        ("rebrac", "halfcheetah-full-replay-v2", {"actor_bc": 0.001, "critic_bc": 0.1}),
        ("mobile", "hopper-random-v2", {"horizon": 5, "uncertainty_weight": 5}),
    ],
)
def test_published_values(agent, name, expected):
    assert expected.items() <= settings(agent, name).items()


def test_a_subset_inherits_them_and_the_run_shows_them(cli):
    data = replace(dataset([np.full(4, 2.0), np.full(4, 0.75)]), origin=Origin("hopper-medium-v2"))
    offbench.save_dataset(offbench.distill(data, "best", size=2), "subset.hdf5")
    line = "train iql subset.hdf5 --steps 2 --set hidden=4 --set tau=0.1"
    result = cli(line)
    assert "Presets for hopper-medium-v2" in result.stderr
    with open(result.stdout.split()[0] + "/run.json") as file:  # noqa: PTH123
        experiment = json.load(file)["experiment"]
    (preset,) = experiment["presets"]
    assert "CORL" in preset["source"]
    assert preset["settings"] == {"deterministic": True, "normalize_rewards": True}
    assert (experiment["config"]["tau"], experiment["config"]["reward_factor"]) == (0.1, 1000 / (8 - 3))

    cli(line, "--no-presets")
    assert offbench.report()["agent"].tolist() == ["iql (presets=false)", "iql (presets=true)"]


def test_the_environment_selects_none():
    data = offbench.Dataset.from_arrays(
        np.zeros((4, 11)), np.zeros((4, 3)), np.ones(4), timeouts=[0, 0, 0, 1]
    )
    (run,) = offbench.train("iql", data, env="hopper-medium-v2", steps=1, eval_episodes=0)
    assert run.record.experiment.presets == ()


def test_only_d4rl_and_ogbench_names_are_benchmarks():
    others = ["hopper-medium-v2.hdf5", "my-pen-cloned-v1", "D4RL/pen/human-v2", "Hopper-v4 (online)"]
    others += ["robot-noisy-v0"]
    assert find_presets("iql", "antmaze-medium-play-v0") == ()
    assert {name for name in [*FAMILIES, *others] if is_benchmark(name)} == {*d4rl.ENV_IDS, *ogbench.ENV_IDS}
    assert find_presets("cql", "my-pen-cloned-v1", fine_tuning=True) == ()


def published(agent, name, fine_tuning):
    return [pair for preset in find_presets(agent, name, fine_tuning) for pair in preset.settings.items()]


@pytest.mark.parametrize("fine_tuning", [False, True])
def test_every_preset_takes_effect_in_its_agent(fine_tuning):
    for agent, kind in AGENTS.items():
        online = fine_tuning or kind.default_online_steps > 0
        for name in (name for name in FAMILIES if has_preset(agent, name)):
            pairs = published(agent, name, fine_tuning)
            assert len(dict(pairs)) == len(pairs)
            changes = {key: value for key, value in pairs if key not in RUN_OPTIONS}
            found = Settings.of(kind, agent, changes, online, True).as_dict()
            assert [key for key in changes if not np.array_equal(found[key], changes[key])] == []


@pytest.mark.parametrize(
    ("agent", "name", "offline", "fine_tuned"),
    [
        ("fql", "pen-cloned-v1", {"alpha": 10_000}, {"alpha": 1000, "backup": "min"}),
        ("fql", "antmaze-umaze-v2", {"steps": 500_000}, {"steps": 1_000_000}),
        ("fql", "humanoidmaze-medium-navigate-singletask-v0", {"alpha": 30}, {"alpha": 100}),
        ("cql", "door-cloned-v1", {"max_backup": False}, {"max_backup": True, "min_q_weight": 1}),
    ],
)
def test_fine_tuning_has_its_own_values(agent, name, offline, fine_tuned):
    assert offline.items() <= settings(agent, name).items()
    assert fine_tuned.items() <= dict(published(agent, name, fine_tuning=True)).items()


def test_defaults_can_be_the_published_settings_and_a_protocol_alone_is_not():
    assert has_preset("td3_bc", "hopper-medium-v2")
    assert find_presets("td3_bc", "hopper-medium-v2") == ()
    assert not has_preset("mopo", "antmaze-umaze-v2")
    assert find_presets("mopo", "antmaze-umaze-v2")


def test_every_score_published_for_a_shipped_agent_has_a_preset():
    scored = {
        (agent, name)
        for table in _tables()
        for agent in table["scores"].keys() & AGENTS.keys()
        for name in table["scores"][agent]
        if not name.endswith("-v0")  # d3rlpy's runs, which have its own settings.
    }
    assert len(scored) > 300
    assert [pair for pair in scored if not has_preset(*pair)] == []
