from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import offbench
from offbench.agents import BC
from offbench.sweeps.expansion import expand
from offbench.sweeps.file import read_grids
from tests.samples import pendulum

RANGES = {"actor_lr": {"log": [1e-5, 1e-1]}, "expectile": {"uniform": [0.5, 0.9]}, "beta": [1, 3, 10]}


def points(**table):
    return expand(read_grids({"datasets": ["a"], "agents": ["iql"]} | table, Path()))


def configs(**table):
    return [point.config for point in points(**table)]


def test_draws_follow_their_ranges():
    search = RANGES | {"n_step": {"uniform": [1, 3]}, "discount": {"uniform": [0.99, 0.999]}}
    drawn = configs(search=search, draws=600)
    values = {key: np.array([each[key] for each in drawn]) for key in search}
    quartiles = [0, 0.25, 0.5, 0.75, 1]
    assert np.quantile(np.log10(values["actor_lr"]), quartiles) == pytest.approx(
        [-5, -4, -3, -2, -1], abs=0.3
    )
    assert np.quantile(values["expectile"], quartiles) == pytest.approx([0.5, 0.6, 0.7, 0.8, 0.9], abs=0.03)
    assert abs(np.corrcoef(values["expectile"], values["discount"])[0, 1]) < 0.15
    assert len(set(values["discount"])) > 300
    assert Counter(values["beta"]) == pytest.approx({1: 200, 3: 200, 10: 200}, abs=40)
    assert Counter(values["n_step"]) == pytest.approx({1: 200, 2: 200, 3: 200}, abs=40)


def test_more_draws_or_more_ranges_keep_the_earlier_values():
    first = configs(search=RANGES, draws=3)
    assert configs(search=RANGES, draws=9)[:3] == first
    assert configs(search=RANGES, draws=3, datasets=["b", "c"]) == 2 * first
    wider = configs(search={"tau": {"log": [1e-3, 1e-1]}} | RANGES, draws=3)
    assert [{key: each[key] for key in RANGES} for each in wider] == first
    assert not any(each in first for each in configs(search=RANGES, draws=3, search_seed=1))


def test_an_agent_gets_different_draws_of_the_settings_that_it_has():
    found = points(
        agents=["bc", "td3_bc", "iql"], search={"alpha": [1, 2], "beta": list(range(1, 7))}, draws=5
    )
    assert Counter(point.agent for point in found) == {"bc": 1, "td3_bc": 2, "iql": 5}
    assert len({point.label for point in found}) == 8
    assert len(points(search=RANGES, draws=4, vary={"tau": [0.1, 0.2]})) == 8


def test_a_datasets_settings_win_over_an_agents_and_those_over_everyones():
    own = {"name": "b", "set": {"beta": 7, "iql": {"tau": 0.3}}, "vary": {"td3_bc": {"alpha": [1, 2]}}}
    table = {"set": {"tau": 0.1, "iql": {"beta": 2, "expectile": 0.6}}, "agents": ["iql", "td3_bc"]}
    assert configs(datasets=["a", own], **table) == [
        {"tau": 0.1, "beta": 2, "expectile": 0.6},
        {"tau": 0.1},
        {"tau": 0.3, "beta": 7, "expectile": 0.6},
        {"tau": 0.1, "alpha": 1},
        {"tau": 0.1, "alpha": 2},
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"search": RANGES}, "Write draws"),
        ({"draws": 3}, "no ranges"),
        ({"draws": 3, "search": {"beta": 3}}, "beta.*one range"),
        ({"draws": 3, "search": {"beta": {"log": [1, 2], "uniform": [1, 2]}}}, "beta.*one range"),
        ({"draws": 3, "search": {"beta": {"loguniform": [1, 2]}}}, "beta.loguniform.*log ="),
        ({"draws": 3, "search": {"beta": {"log": [0, 1]}}}, "ends above 0"),
        ({"draws": 3, "search": {"beta": {"uniform": [2, 1]}}}, "lower first"),
        ({"draws": 3, "search": {"beta": {"uniform": [1, 2, 3]}}}, "two numbers"),
        ({"draws": 3, "search": {"n_step": {"uniform": [1, 2.5]}}}, "n_step cannot be 2.5"),
        ({"draws": 1, "search": {"expectile": {"uniform": [0.5, 1.001]}}}, "expectile cannot be 1.001"),
        ({"draws": 3, "search": {"bata": [1, 2]}}, "Did you mean 'beta'"),
        ({"draws": 3, "search": RANGES, "set": {"beta": 1}}, r"both \[set\] and \[search\]"),
        ({"draws": 10**6, "search": RANGES}, "the limit is"),
    ],
)
def test_a_mistake_in_a_search_is_refused(table, message):
    with pytest.raises(offbench.InputError, match=message):
        points(**table)


def test_a_dict_trains_a_class_that_no_other_process_could_import():
    class Mine(BC):
        pass

    offbench.save_dataset(pendulum(), "data.hdf5")
    table = {"datasets": [Path("data.hdf5")], "agents": [Mine], "steps": 2, "eval_episodes": 0}
    table |= {"set": {"hidden": (8,)}, "vary": {Mine: {"actor_lr": np.array([0.1, 0.2])}}}
    runs = offbench.sweep(table)
    assert runs["status"].tolist() == ["done"] * 2
    (again,) = offbench.train(
        Mine, "data.hdf5", steps=2, eval_episodes=0, config={"hidden": 8, "actor_lr": 0.2}
    )
    assert str(again.path) == runs["path"][1]
    with pytest.raises(offbench.InputError, match="Move it to a module"):
        offbench.sweep(table, jobs=2)
