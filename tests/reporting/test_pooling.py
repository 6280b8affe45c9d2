"""Runs that differ never share a cell."""

from dataclasses import fields, replace

import pytest

import offbench
from offbench.origin import Selection
from offbench.runs.record import Experiment, Preset, Start
from offbench.tasks.task import Bounds, Delay, Task
from tests.reporting.made_up import BASE, FULL, TASK, named, subset, write_run

SAME_RUN = None
# Each field's other value, and what the label then shows.
EXPERIMENT = {
    "identity": (3, SAME_RUN),
    "agent": ("bc", "bc"),
    "config": (
        BASE.config | {"penalty_kind": "mine:spread@0123456789"},
        "penalty_kind=mine:spread@0123456789",
    ),
    "added_settings": ({"beta": 3.0}, "run="),
    "changed_settings": (("beta",), SAME_RUN),
    "presets": ((Preset("a paper", {"beta": 3.0}),), SAME_RUN),
    "named_config": (Preset("small-data", {"steps": BASE.steps}), "iql (small-data)"),
    "agent_code": ("0123456789", "code=0123456789"),
    "dataset": (replace(FULL, fingerprint="b" * 64), "data=bbbbbbbbbb"),
    "task": (None, "env=none"),
    "action_bounds": (Bounds((-1.0,), (1.0,)), "action_bounds=-1.0,1.0"),
    "steps": (60, "steps=60"),
    "online_steps": (30, "online_steps=30"),
    "workers": (2, "workers=2"),
    "eval_every": (5, "eval_every=5"),
    "eval_episodes": (3, "eval_episodes=3"),
    "holdout": (0.1, "holdout=0.1"),
    "precision": ("bf16", "precision=bf16"),
    "discrete": (True, "discrete=true"),
    "column_names": ({"observations": ("y", "x")}, "column_names="),
    "env_code": ("0123456789", "env_code=0123456789"),
    "corrections": (("returns-to-go",), "corrections=returns-to-go"),
    "start": (Start(label="iql@30", content="ab@30", family="ab@30", seed=None, updates=30), "from=iql@30"),
}
OF_TASK = {
    "env_id": ("Pendulum-v2", "env=Pendulum-v2"),
    "observation_dim": (4, "observation_dim=4"),
    "action_dim": (2, "action_dim=2"),
    "discrete": (True, "env_discrete=true"),
    "action_bounds": (Bounds((-1.0,), (1.0,)), "env_bounds=-1.0,1.0"),
    "time_limit": (500, "time_limit=500"),
    "termination": ("hopper", "termination=hopper"),
    "reference_returns": ((0.0, 50.0), "references=0.0,50.0"),
    "observation_layout": ((("a", 1), ("b", 2)), "layout="),
    "env_kwargs": ({"g": 1}, 'env_kwargs={"g":1}'),
    "scored_by": ("success", "scored_by=success"),
    "caveat": ("Other physics.", SAME_RUN),
    "no_score": ("No simulator.", SAME_RUN),
    "delay": (Delay(1, 2, False, None), "delay=1,2"),
    "d4rl_name": ("pendulum-v0", SAME_RUN),
}
OF_SELECTION = {
    "method": ("best", "best 10%"),
    "unit": ("episode", "unit=episode"),
    "rows": (50, "random 5%"),
    "seed": (1, SAME_RUN),
    "parent_fingerprint": ("b" * 64, "data=bbbbbbbbbb"),
    "settings": ({"power": 2}, "power=2"),
    "teacher": ("iql", "teacher=iql"),
    "code": ("0123456789", "code=0123456789"),
    "synthetic": (True, "synthetic=true"),
}


def labels():
    return offbench.report().set_index(["dataset", "agent"])["seeds"].to_dict()


def check(first, second, shown):
    keys = {write_run(seed, **changes).record.experiment.key for seed, changes in enumerate((first, second))}
    found = labels()
    assert len(keys) == len(found) == (1 if shown is SAME_RUN else 2)
    assert shown is SAME_RUN or any(shown in " ".join(label) for label in found)
    assert all(len(label) < 60 for both in found for label in both)


@pytest.mark.parametrize("name", [field.name for field in fields(Experiment)])
@pytest.mark.parametrize("dataset", [FULL, subset()], ids=["full", "subset"])
def test_each_field_of_an_experiment(name, dataset):
    value, shown = EXPERIMENT[name]
    if name == "dataset" and dataset is not FULL:
        value = replace(dataset, fingerprint=value.fingerprint)
    check({"dataset": dataset}, {"dataset": dataset, name: value}, shown)


@pytest.mark.parametrize("name", [field.name for field in fields(Task)])
def test_each_field_of_a_task(name):
    value, shown = OF_TASK[name]
    check({}, {"task": replace(TASK, **{name: value})}, shown)


@pytest.mark.parametrize("name", [field.name for field in fields(Selection) if field.name != "parent_rows"])
def test_each_field_of_a_selection(name):
    """The parent's rows cannot change without its fingerprint."""
    value, shown = OF_SELECTION[name]
    check({"dataset": subset()}, {"dataset": replace(subset(**{name: value}), fingerprint="0" * 64)}, shown)


def test_seeds_own_draws_share_a_cell_whatever_bounds_their_rows_have():
    for seed in range(2):
        write_run(seed, dataset=subset(seed=seed), action_bounds=Bounds((-1.0,), (1.0 + seed,)))
    assert labels() == {("data [random 10%]", "iql"): 2}


def test_chosen_bounds_that_differ_in_a_later_dimension_split():
    first, second = (
        {"action_bounds": Bounds((0.0, 0.0), (1.0, high)), "changed_settings": ("action_bounds",)}
        for high in (1.0, 2.0)
    )
    check(first, second, "action_bounds=0.0,1.0")


@pytest.mark.parametrize("chosen", [(), ("activation",)])
def test_a_released_run_has_the_earlier_value_of_a_later_setting(chosen):
    later = {"added_settings": {"activation": "relu"}}
    write_run(0)
    write_run(1, config=BASE.config | {"activation": "relu"}, **later)
    assert labels() == {("data", "iql"): 2}
    write_run(2, config=BASE.config | {"activation": "gelu"}, changed_settings=chosen, **later)
    assert labels() == {("data", "iql (activation=gelu)"): 1, ("data", "iql (activation=relu)"): 2}
    assert offbench.report(where={"activation": "gelu"})["seeds"].tolist() == [1]
    assert offbench.report(by="activation")["seeds"].tolist() == [1, 2]


def test_callbacks_split_a_column_across_datasets_too():
    write_run()
    write_run(dataset=named("other"), config=BASE.config | {"callbacks": "mine:Stop@0123456789"})
    assert list(labels()) == [("data", "iql"), ("other", "iql (callbacks=mine:Stop@0123456789)")]


def test_a_run_with_no_evaluation_keeps_its_datasets_row():
    write_run()
    write_run(agent="bc", simulator=None, eval_episodes=0)
    assert list(labels()) == [("data", "bc"), ("data", "iql")]
