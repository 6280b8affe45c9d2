"""`--config small-data`, from the command line to a report."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import offbench
from offbench import Dataset, InputError
from offbench.agents import BC
from offbench.origin import Origin
from offbench.presets.lookup import SMALL_DATA, config_by_agent
from offbench.runs.folder import open_run
from offbench.runs.record import canonical
from tests.samples import build_agent, pendulum, random_batch, run_config

SHIPPED = {agent: each.settings for agent, each in config_by_agent(SMALL_DATA).items()}


class Variant(BC):
    pass


class Wider(BC):
    defaults = replace(BC.defaults, dropout=0.45)


@pytest.fixture
def short(monkeypatch):
    """The shipped settings, but for their length."""
    tables = {agent: settings | {"steps": 2} for agent, settings in SHIPPED.items()}
    monkeypatch.setattr(
        "offbench.experiment.presets.config_by_agent",
        lambda name: {
            agent: replace(each, settings=tables[agent]) for agent, each in config_by_agent(name).items()
        },
    )
    offbench.save_dataset(pendulum(), "rows.hdf5")


def demonstrations(rows):
    values = np.random.default_rng(0).normal(size=(rows, 1))
    return Dataset.from_arrays(values, values)


@pytest.mark.parametrize("agent", SHIPPED)
def test_a_run_has_every_shipped_setting_and_the_length(agent):
    experiment = run_config(agent, pendulum(), config=SMALL_DATA).experiment
    found = experiment.config | {"steps": experiment.steps}
    assert canonical({key: found[key] for key in SHIPPED[agent]}) == canonical(SHIPPED[agent])
    assert experiment.changed_settings == ()


def test_a_subclass_inherits_all_but_the_defaults_that_it_changed():
    parent, child, wider = (run_config(each, pendulum(), config=SMALL_DATA) for each in (BC, Variant, Wider))
    assert child.experiment.config == parent.experiment.config
    assert wider.experiment.config == parent.experiment.config | {"dropout": 0.45}


def test_it_replaces_a_benchmarks_settings_and_keeps_its_evaluation():
    antmaze = replace(pendulum(), origin=Origin("antmaze-umaze-v2"))
    for agent in SHIPPED:
        named = run_config(agent, antmaze, config=SMALL_DATA)
        elsewhere = run_config(agent, pendulum(), config=(SMALL_DATA, {"unit_free": False}))
        assert named.experiment.config == elsewhere.experiment.config
        assert (named.experiment.steps, named.experiment.eval_episodes) == (SHIPPED[agent]["steps"], 100)


@pytest.mark.parametrize(("sampling", "own"), [("uniform", []), ("return", ["sampling_temperature"])])
def test_another_kind_of_sampling_drops_the_configs_ratio(sampling, own):
    config = run_config("bc", pendulum(), config=(SMALL_DATA, {"sampling": sampling})).experiment.config
    assert [key for key in config if key.startswith("sampling_")] == own


def test_rows_with_no_rewards_are_not_weighted():
    config = run_config("bc", demonstrations(50), config=SMALL_DATA).experiment.config
    assert (config["sampling"], config["dropout"]) == ("uniform", SHIPPED["bc"]["dropout"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "cql local/pendulum-mixed-v0 --config small-data",
            "no settings for cql. Leave it out, or train one",
        ),
        ("bc local/pendulum-mixed-v0 --config small_data", "Did you mean 'small-data'"),
        ("bc local/pendulum-mixed-v0 --config absent.toml", "Cannot read absent.toml"),
    ],
)
def test_a_config_that_does_not_exist_is_refused(cli, line, message):
    assert message in cli(f"train {line}", status=2).stderr


def test_a_file_with_the_name_is_still_read_but_a_folder_is_not(cli, short):
    def trained():
        run = cli("train bc rows.hdf5 --config small-data --steps 1 --eval-episodes 0").stdout.split()[0]
        return open_run(Path(run)).record.experiment

    Path(SMALL_DATA).mkdir()
    assert trained().named_config.source == SMALL_DATA
    Path(SMALL_DATA).rmdir()
    Path(SMALL_DATA).write_text("batch_size = 7")
    assert (trained().named_config, trained().config["batch_size"]) == (None, 7)


def test_a_report_has_the_name_and_only_further_changes(cli, short):
    def labels(**options):
        return offbench.report(**options).set_index("agent")["seeds"].to_dict()

    line = "train bc rows.hdf5 --eval-episodes 1"
    cli(f"{line} --config small-data --set dropout=0.33")
    assert labels() == {"bc (small-data, dropout=0.33)": 1}

    cli(f"{line} --config small-data")
    cli(f"{line} --config small-data --seeds 1 --steps 2 --set dropout={SHIPPED['bc']['dropout']}")
    cli(f"{line} --config small-data --steps 3")
    spelt_out = {key: value for key, value in SHIPPED["bc"].items() if key != "steps"}
    offbench.train("bc", "rows.hdf5", steps=2, eval_episodes=1, seeds=[2], config=spelt_out)
    named = {"bc (small-data)": 2, "bc (small-data, dropout=0.33)": 1, "bc (small-data, steps=3)": 1}
    assert labels() == named | {"bc": 1}
    assert labels(where={"config": SMALL_DATA}) == named


def test_a_sweep_finds_the_run_that_train_made():
    offbench.save_dataset(pendulum(), "rows.hdf5")
    grid = 'datasets = ["rows.hdf5"]\nconfig = "small-data"\nsteps = 2\neval_episodes = 0\n'
    Path("sweep.toml").write_text(f'{grid}agents = ["bc"]\n[set]\nsampling_ratio = 0.7')
    offbench.train("bc", "rows.hdf5", steps=2, eval_episodes=0, config=(SMALL_DATA, {"sampling_ratio": 0.7}))
    swept = offbench.sweep("sweep.toml")
    assert swept[["agent", "status"]].to_numpy().tolist() == [["bc (small-data)", "done"]]
    assert len(list(Path("results/runs").rglob("run.json"))) == 1

    Path("sweep.toml").write_text(f'{grid}agents = ["bc", "cql"]')
    with pytest.raises(InputError, match="no settings for cql"):
        offbench.sweep("sweep.toml", dry_run=True)


@pytest.mark.parametrize(
    ("agent", "rows", "config", "is_suggested"),
    [
        ("bc", 10_000, None, True),
        ("bc", 10_000, SMALL_DATA, False),
        ("bc", 2000, None, False),
        ("bc", 50_000, None, False),
        ("awac", 10_000, None, False),
    ],
)
def test_train_suggests_it_for_small_data(caplog, agent, rows, config, is_suggested):
    values = np.random.default_rng(0).normal(size=(rows, 1))
    data = Dataset.from_arrays(values, values, values[:, 0], terminals=np.arange(rows) % 100 == 99)
    with caplog.at_level(logging.INFO, "offbench"):
        offbench.train(agent, data, steps=1, config=config)
    assert caplog.text.count("--config small-data") == is_suggested


@pytest.mark.parametrize("name", ["bc", "td3_bc"])
def test_the_actors_rate_is_halved_halfway_through_its_cosine(name):
    agent = build_agent(name, steps=8, actor_lr=0.1, actor_lr_decay=True)
    for step in range(1, 5):
        agent.update(random_batch(), agent.setup.initial_noise(), step % agent.period)
    assert agent.actor.adam.rate().tolist() == pytest.approx([0.05] * 3)
