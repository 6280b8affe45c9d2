"""Settings as columns, spreads, paired differences, budgets, and their plots."""

import csv
import html
import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot as plt
from scipy import stats

import offbench
from offbench.origin import Origin
from offbench.reporting.statistics.bandit import bandit_scores
from offbench.runs.git import GitState
from tests.reporting.made_up import FULL, TASK, cells, named, with_beta, write_cell, write_run


@pytest.fixture(autouse=True)
def closing_figures():
    yield
    plt.close("all")


def drawn_lines(axes):
    return {line.get_label(): line.get_xydata().tolist() for line in axes.lines if line.get_label()[0] != "_"}


def test_settings_are_columns_and_hide_no_other(cli):
    write_run(config={"hidden": (8, 8), "target_return": None, "method": "mine"})
    write_run(agent="bc", config={"lr": 0.1})
    for table in (offbench.report(), offbench.report(table="runs")):
        assert table.loc[1, ["hidden", "target_return"]].tolist() == ["8,8", "auto"]
        assert table["lr"].tolist() == pytest.approx([0.1, np.nan], nan_ok=True)
    line = list(csv.DictReader(io.StringIO(cli("report --format csv").stdout)))[1]
    assert (line["method"], line["settings.method"], line["steps"], line["lr"]) == ("full", "mine", "30", "")
    assert cells(cli)[1]["settings"]["hidden"] == [8, 8]


@pytest.mark.parametrize(
    ("spread", "words", "radius", "of_average"),
    [("std", "standard deviation", 10, 7.1), ("sem", "standard error", 10 / 3**0.5, 4.1)],
)
def test_the_spread_is_named_and_reaches_tables_and_plots(cli, spread, words, radius, of_average):
    for name in "xy":
        write_cell((10, 20, 30), dataset=named(name))
    text = cli(f"report --spread {spread}").stdout
    assert f"20.0 ± {radius:.1f} (n=3)" in text
    assert f"average of 2  20.0 ± {of_average}" in text
    assert words in text
    assert "interval" not in text
    axes = offbench.plot_curves(offbench.learning_curves(), spread=spread)[0]
    assert axes.collections[0].get_segments()[0][:, 1] == pytest.approx([20 - radius, 20 + radius])


def test_a_paired_comparison_is_scipys_over_the_shared_seeds(cli):
    ours, theirs = (11, 52, 94), (10, 50, 92)
    for name in "xy":
        write_cell(ours, agent="a", dataset=named(name))
        write_cell((*theirs, 0), agent="b", dataset=named(name))
    first, _, average = offbench.report(table="paired", versus="b").to_dict("records")
    expected = stats.ttest_rel(ours, theirs)
    found = [first[key] for key in ("difference_ci_low", "difference_ci_high", "p_value", "pairs")]
    assert found == pytest.approx([*expected.confidence_interval(), expected.pvalue, 3])
    assert (average["dataset"], average["difference_mean"]) == ("average", pytest.approx(5 / 3))
    assert "| x | **-1.7 ± 1.4** (n=3) |" in cli("report --table paired --format markdown").stdout
    write_run(9, agent="c", dataset=named("x"))
    for options, message in (
        ("--table paired", "--versus, and one of a, b, c"),
        ("--table paired --versus d", "Unknown agent"),
        ("--table paired --versus c", "seed in common"),
        ("--versus a", "Add --table paired"),
    ):
        assert message in cli(f"report {options}", status=2).stderr


def test_the_bandit_plays_each_policy_once_and_then_learns_the_best():
    # With exact episodes, n pulls find the best of n of the three, drawn without replacement.
    exact = bandit_scores([[-30], [-20], [-10]], 3).mean(1)
    assert exact[[0, 1, 2, -1]] == pytest.approx([-20, -40 / 3, -10, -10], abs=0.8)
    assert bandit_scores([[-30], [-20], [-10]], 2)[-1].mean() == pytest.approx(-40 / 3, abs=0.5)
    # After one episode each, the worse policy looks better half the time.
    noisy = bandit_scores([[0, 3], [1]], 2).mean(1)
    assert noisy[[1, -1]] == pytest.approx([1.25, 1.5], abs=0.03)


def test_the_bandit_draws_on_the_last_episodes_of_every_setting_and_seed(cli):
    for beta, values in ((1.0, (20, 40)), (2.0, (60, 120))):
        for seed, value in enumerate(values):
            write_run(seed, (500, value), **with_beta(beta))
    table = offbench.report(table="bandit")
    assert table["value"].iloc[[0, 3, -1]].tolist() == pytest.approx([30, 60, 60], abs=2)
    assert "The same 2 stored episodes" in cli("report --table bandit --policies 2").stdout
    assert drawn_lines(offbench.plot_tuning(table))["iql"][-1] == [200, 60]
    tuning = offbench.plot_tuning(offbench.report(table="tuning"))
    assert drawn_lines(tuning) == {"iql": [[1, 30], [2, 37.5]]}


def test_a_sensitivity_line_joins_cells_that_differ_in_nothing_else():
    for beta, rollouts, score in ((10.0, 1, 30), (1.0, 1, 10), (1.0, 5, 20), (10.0, 5, 40)):
        write_cell(
            [score], config={"beta": beta, "rollouts": rollouts}, changed_settings=("beta", "rollouts")
        )
    for beta, rollouts in ((2.0, 2), (3.0, 3)):
        changes = {"config": {"beta": beta, "rollouts": rollouts}, "changed_settings": ("beta", "rollouts")}
        write_cell([beta], agent="searched", **changes)
    write_cell([50], agent="bc", config={})
    for table in (offbench.report(), offbench.report(by="beta")):
        axes = offbench.plot_sensitivity(table, "beta")
        lines = {each.get_label(): each.lines[0] for each in axes.containers}
        assert {name: line.get_xydata().tolist() for name, line in lines.items()} == {
            "iql (rollouts=1)": [[1, 10], [10, 30]],
            "iql (rollouts=5)": [[1, 20], [10, 40]],
            "searched": [[2, 2], [3, 3]],
        }
        assert (axes.get_xscale(), lines["searched"].get_linestyle()) == ("log", "None")


def test_a_logged_metric_is_plotted(cli):
    for seed in range(2):
        write_run(seed).write_metrics(
            [{"step": 10, "loss": 4 + 2 * seed}, {"step": 20, "loss": seed, "q": 1}]
        )
    axes = offbench.plot_curves(offbench.learning_curves(metric="loss"))
    assert (drawn_lines(axes), axes.get_ylabel()) == ({"iql": [[10, 5], [20, 0.5]]}, "loss")
    for options, message in (
        ("--plot a.png --metric los", "Did you mean 'loss'"),
        ("--plot a.png --against bata", "Did you mean 'beta'"),
        ("--plot a.png --against beta", "two values of beta"),
        ("--metric loss", "Add --plot"),
    ):
        assert message in cli(f"report {options}", status=2).stderr


def test_ten_curves_have_ten_colours_and_bars_in_place_of_bands():
    for agent in range(10):
        write_cell((agent, agent + 1), agent=f"agent{agent}")
    axes = offbench.plot_curves(offbench.learning_curves())
    assert len({line.get_color() for line in axes.lines}) == len(axes.containers) == 10


@pytest.mark.parametrize(
    ("task", "titles", "label"),
    [
        (TASK, 1, "normalized score"),
        (replace(TASK, reference_returns=(0.0, 100.0)), 1, "raw return"),
        (replace(TASK, time_limit=50), 2, "normalized score"),
    ],
)
def test_an_online_baseline_joins_the_fine_tuned_agents_of_its_task(task, titles, label):
    write_run(curve=(0, 20, 40, 60), steps=20, online_steps=20)
    write_run(agent="bc")
    no_rows = replace(FULL, origin=Origin("Pendulum-v1 (online)"), fingerprint="c" * 64, rows=0)
    write_run(curve=(2, 4), agent="sac", steps=0, online_steps=20, dataset=no_rows, task=task)
    panels = np.ravel(offbench.plot_curves(offbench.learning_curves()))
    assert (len(panels), panels[-1].get_ylabel()) == (titles, label)
    if titles == 1:
        steps = {name: [point[0] for point in line] for name, line in drawn_lines(panels[0]).items()}
        assert steps == {"bc": [0, 20], "iql": [0, 10, 20], "sac with no dataset": [10, 20]}
        assert panels[0].get_xlabel() == "environment steps"


def test_the_page_has_each_cells_settings_and_command_as_text(cli, monkeypatch):
    monkeypatch.setattr(plt.Figure, "savefig", lambda *arguments, **options: None)  # It takes seconds.
    command = "offbench train iql '<b>.csv' --set beta=1.0"
    write_run(record={"command": command, "git": GitState("f" * 40, True)}, **with_beta(1.0))
    write_run(1, **with_beta(1.0))
    page = cli("report --format html").stdout
    assert "<b>.csv" not in page
    for part in (command, "<b>beta=1.0</b>", "rollouts=10", "ffffffffffff (modified)", "for 1 of its runs"):
        assert part in html.unescape(page)
