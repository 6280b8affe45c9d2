"""Settings are picked on some seeds, and reported on the others."""

from pathlib import Path

import numpy as np
import pytest

import offbench
from offbench.tasks.known import PENDULUM
from tests.reporting.made_up import cells, named, with_beta, write_cell, write_run


def picked(**options):
    table = offbench.report(**{"select_on": [0]} | options)
    return table[["dataset", "agent", "beta", "score_mean"]].to_numpy().tolist()


@pytest.fixture
def grid():
    """On seed 0, beta 1 wins on x and on average, and beta 2 on y. On the other seeds beta 4 would."""
    for name, by_beta in {
        "x": {1.0: (90, 10, 20), 2.0: (10, 30, 40), 4.0: (0, 98, 99)},
        "y": {1.0: (40, 50, 60), 2.0: (50, 70, 80), 4.0: (45, 98, 99)},
    }.items():
        for beta, scores in by_beta.items():
            write_cell(scores, dataset=named(name), **with_beta(beta))
        write_cell((99, 1, 3), dataset=named(name), agent="bc", config={})


def test_among_equally_good_settings_the_winner_is_unbiased_and_the_best_cell_is_not():
    """Each of 300 datasets is a repeat: 8 settings by 5 seeds, all with mean 50 and deviation 10."""
    scores = np.random.default_rng(0).normal(50, 10, (300, 8, 5))
    lines = [f"a (x={x}),d{data},{seed},{value}" for (data, x, seed), value in np.ndenumerate(scores)]
    Path("equal.csv").write_text("\n".join(["agent,dataset,seed,score", *lines]))
    winners = offbench.report("equal.csv", select_on=[0, 1])
    best_cells = offbench.report("equal.csv").groupby("dataset")["score_mean"].max()
    covered = winners["score_ci_low"].lt(50) & winners["score_ci_high"].gt(50)
    assert winners["score_mean"].mean() == pytest.approx(50, abs=3 * 10 / (3 * 300) ** 0.5)
    assert covered.mean() == pytest.approx(0.95, abs=3 * (0.95 * 0.05 / 300) ** 0.5)
    # The mean of the largest of 8 standard normal draws is 1.424.
    assert best_cells.mean() == pytest.approx(50 + 1.424 * 10 / 5**0.5, abs=0.5)


def test_each_dataset_has_its_winner_and_each_agent_one_column(cli, grid):
    found = [
        (cell["agent"], cell["score_mean"], cell["seeds"], cell["tried"])
        for cell in cells(cli, "--select-on 0")
    ]
    assert found == [("bc", 2, 2, 1), ("iql", 15, 2, 3), ("bc", 2, 2, 1), ("iql", 75, 2, 3)]
    assert [cell["settings"].get("beta") for cell in cells(cli, "--select-on 0")] == [None, 1, None, 2]
    text = cli("report --select-on 0 --format markdown").stdout
    assert "| dataset | bc | iql |" in text
    assert "| average of 2 | 2.0 ± 3.0 | **45.0 ± 15.2** |" in text
    assert "for each dataset by score on seed 0." in text
    assert "Settings tried: 1 of bc, 3 of iql." in text
    assert "| y | iql | beta=2.0 | 3 | 50.0 | 75.0 ± 63.5 (n=2) |" in text
    means = offbench.report(table="aggregates", select_on=[0]).query("metric == 'mean'")
    assert means["value"].tolist() == [2, 45]
    assert set(offbench.learning_curves(select_on=[0])["seed"]) == {1, 2}
    assert len(offbench.report(table="runs", select_on=[0])) == 24


def test_runs_of_older_code_or_another_length_do_not_compete_unnoticed(cli):
    write_cell((90, 10, 20), agent="mine:X", agent_code="aaaa", steps=10)
    write_cell((10, 30, 40), agent="mine:X", agent_code="bbbb")
    write_cell((10, 50, 60))
    result = cli("report --select-on 0")
    for text in (result.stdout, result.stderr):
        assert "The runs of mine:X differ in more than settings: code, steps." in " ".join(text.split())
    kept = "--select-on 0 --where code=bbbb"
    assert [(cell["agent"], cell["score_mean"]) for cell in cells(cli, kept)] == [("iql", 55), ("mine:X", 35)]
    assert "differ in more" not in cli(f"report {kept}").output


def test_one_setting_can_be_picked_for_all_datasets(grid):
    assert picked(select_once=True, where={"agent": "iql"}) == [["x", "iql", 1, 15], ["y", "iql", 1, 55]]


def test_raw_returns_of_several_datasets_are_combined_by_rank():
    for name, by_beta in {"x": (1000, 0), "y": (1, 2), "z": (1, 2)}.items():
        for beta, value in zip((1.0, 2.0), by_beta, strict=True):
            write_cell((value, 0), dataset=named(name), task=PENDULUM, **with_beta(beta))
    assert offbench.report(select_on=[0], select_once=True)["beta"].tolist() == [2, 2, 2]


def test_a_value_that_is_one_datasets_preset_still_competes_for_all(cli):
    for name, preset in (("x", 1.0), ("y", 2.0)):
        for beta, score in ((1.0, 10), (2.0, 20)):
            changes = with_beta(beta) | {"changed_settings": ("beta",) * (beta != preset)}
            write_cell((score, score), dataset=named(name), **changes)
    assert picked(select_once=True) == [["x", "iql", 2, 20], ["y", "iql", 2, 20]]
    assert "default" not in cli("report --select-on 0 --table winners").stdout


def test_a_setting_does_not_win_on_the_seeds_that_survived(cli):
    write_cell((10, 10, 30), **with_beta(1.0))
    write_cell((90, 0, 90), **with_beta(2.0))
    write_run(1, status="failed", **with_beta(2.0))
    assert picked(select_on=[0, 1]) == [["data", "iql", 1, 30]]
    text = cli("report --select-on 0,1").stdout
    assert "iql: 1 of 4 seeds failed" in text
    assert "could not win, since a seed is missing: 1 of iql on data." in text


def test_a_winner_whose_other_seeds_failed_or_do_not_exist_is_not_replaced(cli):
    write_cell((10, 50), **with_beta(1.0))
    write_cell((90,), **with_beta(2.0))
    assert "no other seed to report for iql on data" in cli("report --select-on 0").stdout
    write_run(1, status="failed", **with_beta(2.0))
    (cell,) = cells(cli, "--select-on 0")
    assert (cell["selected"], cell["score_mean"], cell["failed"]) == ("iql (beta=2.0)", None, 1)


def test_winners_are_listed_before_their_other_seeds_are_trained(cli):
    write_cell((10,), **with_beta(1.0))
    write_cell((90,), **with_beta(2.0))
    assert "leaves none to report" in cli("report --select-on 0", status=2).stderr
    assert offbench.report(table="winners", select_on=[0])["beta"].tolist() == [2]


def test_a_baseline_needs_no_seed_to_be_picked_on_and_an_imported_one_stays_apart():
    write_cell((10, 20), **with_beta(1.0))
    write_cell((30, 40), **with_beta(2.0))
    Path("theirs.csv").write_text(
        "agent,dataset,seed,score\niql (x=1),data,0,99\niql (x=1),data,1,98\nb,data,7,5"
    )
    table = offbench.report("results", "theirs.csv", select_on=[0])
    assert table[["agent", "score_mean"]].to_numpy().tolist() == [
        ["b", 5],
        ["iql", 40],
        ["iql (imported)", 98],
    ]


def test_renamed_agents_are_not_picked_among_each_other(grid):
    rename = {"iql": "ours (a)", "bc": "ours (b)", "iql (beta=4.0)": "ablated"}
    table = offbench.report(select_on=[0], rename=rename, where={"dataset": "x"})
    assert dict(table[["agent", "score_mean"]].to_numpy()) == {"ablated": 98.5, "ours (a)": 15, "ours (b)": 2}


def test_the_other_settings_are_picked_for_each_value_of_by():
    for rollouts, beta, scores in ((1, 1.0, (9, 1)), (1, 2.0, (0, 2)), (5, 1.0, (0, 3)), (5, 2.0, (9, 4))):
        write_cell(scores, config={"beta": beta, "rollouts": rollouts}, changed_settings=("beta", "rollouts"))
    assert picked(by="rollouts") == [["data (rollouts=1)", "iql", 1, 1], ["data (rollouts=5)", "iql", 2, 4]]


def test_settings_fixed_for_each_dataset_share_a_column(cli):
    write_cell((10, 20), dataset=named("x"), **with_beta(1.0))
    write_cell((30, 40), dataset=named("y"), **with_beta(2.0))
    assert picked(select_on=None, merge_settings=True) == [["x", "iql", 1, 15], ["y", "iql", 2, 35]]
    assert "average of 2  25.0" in cli("report --merge-settings").stdout
    assert "| y | iql | beta=2.0 |" in cli("report --merge-settings --table winners --format markdown").stdout
    write_cell((50,), dataset=named("y"), **with_beta(1.0))
    assert "iql has 2 settings on y" in cli("report --merge-settings", status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--select-on 7", "No run has seed 7"),
        ("--select-on first", "such as 0,1"),
        ("--select-once", "with --select-on"),
        ("--select-on 0 --select-by estimate", "No run has an estimate"),
        ("--select-on 0 --select-once", "No setting of iql was run on all"),
        ("--table winners", "Add --select-on"),
    ],
)
def test_a_selection_that_cannot_be_made_is_refused(cli, options, message):
    for name, betas in (("x", (1.0, 2.0)), ("y", (4.0, 5.0))):
        for beta in betas:
            write_cell((1, 2), dataset=named(name), **with_beta(beta))
    assert message in cli(f"report {options}", status=2).stderr
