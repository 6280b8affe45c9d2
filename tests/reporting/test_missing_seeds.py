"""No table and no plot hides a seed that failed, is unfinished, never started or cannot be read."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot as plt
from matplotlib.text import Text

import offbench
from offbench.catalog.lookup import find_task
from offbench.runs.ledger import Ledger, PlannedRuns, Ticket
from tests.reporting.made_up import named, subset, with_beta, write_cell, write_run

KINDS = ["failed", "unfinished", "never_started", "unreadable"]
VIEWS = (
    "scores",
    "subsets",
    "aggregates",
    "profiles",
    "improvement",
    "tuning",
    "bandit",
    "runs",
    "published",
)
OUT = Path("results/runs")


def counts(*paths, **options):
    """Finished seeds, then the other kinds, for each cell."""
    table = offbench.report(*paths, **options).set_index(["dataset", "agent"])
    return {name: tuple(line) for name, line in table[["seeds", *KINDS]].iterrows()}


def asking(seeds):
    return {"record": {"requested_seeds": tuple(range(seeds))}}


def damage(run):
    (run.path / "run.json").write_text("{")


def plan(cells, out=OUT):
    """Each is a key, a dataset, an agent, its seeds and the runs that began."""
    ledger = Ledger(Path(out))
    ledger.save_plan("sweep", [PlannedRuns(*cell[:3], tuple(range(cell[3])), 30) for cell in cells])
    for key, *_, runs in cells:
        for run in runs:
            ledger.save_ticket(key, run.seed, Ticket(run.path.relative_to(out).as_posix()))
    return ledger


def words(axes):
    figure = axes.figure if hasattr(axes, "figure") else axes[0].figure
    text = " ".join(" ".join(each.get_text().split()) for each in figure.findobj(Text))
    plt.close(figure)
    return text


@pytest.fixture
def troubled():
    """Of fragile's 14 seeds, 1 failed, 2 are unfinished, 3 never started and 4 are damaged."""
    hopper = {"dataset": named("hopper-medium-v2"), "task": find_task("hopper-medium-v2")}
    for place in ({}, hopper, {"dataset": subset()}):
        write_cell((10, 20), **place)
    write_cell((30, 40), **with_beta(1.0), **hopper)
    write_cell((30, 40), **with_beta(1.0))
    write_cell((60, 70), agent="fragile", **hopper)
    statuses = ["done", "done", "failed", "interrupted", "running", *["done"] * 4]
    runs = [write_run(seed, status=each, agent="fragile", **asking(12)) for seed, each in enumerate(statuses)]
    for run in runs[5:8]:
        damage(run)
    (runs[8].path / "evaluations.csv").unlink()
    write_run(agent="broken", status="failed", dataset=subset(), **asking(2))
    write_run(agent="broken", status="failed")
    write_run(agent="lost", status="failed", dataset=named("hard"))


@pytest.mark.parametrize("view", VIEWS)
def test_every_table_counts_them_in_every_format(cli, troubled, view):
    for kind in ("text", "markdown", "latex"):
        text = cli(f"report --table {view} --format {kind}").stdout
        assert "fragile: 1 of 14 seeds failed, 2 unfinished, 3 never started, 4 unreadable" in text
        assert "broken: 2 of 3 seeds failed, 1 never started" in text
        assert "No seed finished on hard." in text
    found = json.loads(cli(f"report --table {view} --format json").stdout)
    assert [sum(cell[kind] for cell in found["cells"]) for kind in KINDS] == [4, 2, 4, 4]
    if view == "published":
        return
    frame = offbench.report(table=view)
    saved = list(csv.DictReader(io.StringIO(cli(f"report --table {view} --format csv").stdout)))
    assert (list(saved[0]), len(saved)) == (list(frame), len(frame))
    assert {"broken", "lost"} < set(frame["agent"])
    fragile = frame[frame["agent"] == "fragile"]
    if view == "runs":
        statuses = fragile["run_status"].value_counts()
        assert [statuses[kind.replace("_", " ")] for kind in KINDS] == [1, 2, 3, 4]
    else:
        assert fragile[KINDS].max().tolist() == [1, 2, 3, 4]


def test_the_page_counts_them_under_every_table(cli, troubled, monkeypatch):
    monkeypatch.setattr(plt.Figure, "savefig", lambda *arguments, **options: None)  # It takes seconds.
    page = cli("report --format html").stdout
    assert page.count("fragile: 1 of 14 seeds failed") == page.count("<table") == 7


def test_every_plot_counts_them(troubled):
    curves = words(offbench.plot_curves(offbench.learning_curves()))
    assert "fragile: 1 of 12 seeds failed, 2 unfinished, 3 never started, 4 unreadable" in curves
    assert all(each in curves for each in ("hard", "no seed finished", "lost: 1 of 1 seed failed"))
    budgets = words(offbench.plot_budgets(offbench.report(), plt.subplots(2)[1]))
    assert "random 10%: 1 of 2 seeds failed, 1 never started" in budgets
    for view, plot in (("aggregates", offbench.plot_aggregates), ("profiles", offbench.plot_profiles)):
        text = words(plot(offbench.report(table=view)))
        assert "1 of 14 seeds failed, 2 unfinished, 3 never started, 4 unreadable" in text
        assert all(each in text for each in ("lost", "1 dataset left out"))


def test_saved_learning_curves_keep_them(troubled):
    offbench.learning_curves().to_csv("curves.csv", index=False)
    assert counts("curves.csv") == counts()
    offbench.learning_curves(where={"agent": "lost"}).to_csv("lost.csv", index=False)
    assert counts("lost.csv") == {("hard", "lost"): (0, 1, 0, 0, 0)}


def test_an_agent_that_wins_on_its_surviving_seeds_says_so_in_its_row(cli):
    lines = [
        f"steady,{data},{seed},{50 + seed}\nfragile,{data},{seed},{60 + seed if seed < 2 else ''}\n"
        for data in ("first", "second")
        for seed in range(5)
    ]
    Path("theirs.csv").write_text("agent,dataset,seed,score\n" + "".join(lines))
    for view in ("improvement", "aggregates", "profiles"):
        text = cli(f"report theirs.csv --table {view} --format markdown").stdout
        assert "| fragile (6 of 10 seeds failed) |" in text
    assert "60.5 ± 1.5* (6 of 10 seeds failed)" in cli("report theirs.csv").stdout
    wins = offbench.report("theirs.csv", table="improvement")[["value", "failed", "over_failed"]]
    assert wins.to_numpy().tolist() == [[1, 6, 0], [0, 0, 6]]


def test_whole_runs_get_no_remark(cli):
    write_cell((10, 20), **asking(2))
    assert len(cli("report").stdout.splitlines()) == 5
    assert "seeds" not in words(offbench.plot_curves(offbench.learning_curves())).replace("over seeds", "")


def test_a_table_that_failures_leave_empty_is_refused_with_their_count(cli):
    write_run(status="failed")
    for option in ("--table aggregates", "--plot curves.png"):
        assert "iql: 1 of 1 seed failed" in cli(f"report {option}", status=2).stderr


def test_a_stack_that_was_killed_before_each_seed_had_a_record():
    write_run(status="running", record={"stack": (0, 1, 2)})
    assert counts() == {("data", "iql"): (0, 0, 1, 2, 0)}
    assert offbench.status()["status"].tolist() == ["interrupted", "waiting", "waiting"]


@pytest.mark.parametrize("swept", [False, True])
@pytest.mark.parametrize("drawn", [False, True])
def test_siblings_that_exist_are_never_called_never_started(drawn, swept):
    runs = [write_run(seed, **asking(4), dataset=subset(seed=seed * drawn)) for seed in range(3)]
    if swept:
        plan([("a", "data [random 10%]", "iql", 4, runs)])
    assert list(counts().values()) == [(3, 0, 0, 1, 0)]
    assert list(counts(runs[0].path).values()) == [(1, 0, 0, 1, 0)]
    assert list(counts(runs).values()) == [(3, 0, 0, 1, 0)]
    assert list(counts(where={"seed": [0, 1]}).values()) == [(2, 0, 0, 0, 0)]
    assert offbench.status()["status"].tolist() == ["done"] * 3 + ["waiting"]
    damage(runs[1])
    assert list(counts().values()) == [(2, 0, 0, 1, 1)]
    assert sorted(offbench.status()["status"]) == ["done", "done", "failed", "waiting"]


def test_a_seed_of_another_experiment_is_no_sibling():
    write_run(0, **asking(2), dataset=subset())
    write_run(1, dataset=subset(seed=1), **with_beta(1.0))
    assert counts()["data [random 10%]", "iql (beta=3.0)"] == (1, 0, 0, 1, 0)


def test_a_plans_cells_with_no_run_take_the_names_of_its_others():
    first, second = write_run(), write_run(dataset=named("other"), agent="bc")
    cells = [
        ("a", "files/data", "iql (beta=3)", 1, [first]),
        ("b", "files/data", "bc", 1, []),
        ("c", "other", "iql (beta=3)", 2, []),
        ("d", "other", "bc", 1, [second]),
        ("e", "third", "cql (alpha=5)", 1, []),
    ]
    plan(cells).save_error("c", [0], "Its process was killed.")
    assert counts() == {
        ("data", "bc"): (0, 0, 0, 1, 0),
        ("data", "iql"): (1, 0, 0, 0, 0),
        ("other", "bc"): (1, 0, 0, 0, 0),
        ("other", "iql"): (0, 1, 0, 1, 0),
        ("third", "cql (alpha=5)"): (0, 0, 0, 1, 0),
    }
    assert counts("results") == counts()
    assert list(counts(where={"dataset": "data"})) == list(counts(OUT / "data")) == list(counts())[:2]
    assert list(counts(first.path.parent)) == [("data", "iql")]
    assert list(counts(where={"agent": "cql", "alpha": 5})) == [("third", "cql (alpha=5)")]


def test_a_crash_that_only_the_ledger_knows_is_a_failure():
    plan([("a", "data", "iql", 1, [write_run(status="running")])]).save_error("a", [0], "It was killed.")
    assert counts() == {("data", "iql"): (0, 1, 0, 0, 0)}
    assert offbench.report(table="runs").loc[0, "notes"] == "It was killed."


def test_a_superseded_plan_leaves_no_seeds_behind():
    kept, dropped = write_run(**asking(3)), write_run(agent="bc", **asking(3))
    plan([("a", "data", "iql", 3, [kept]), ("b", "data", "bc", 3, [dropped]), ("c", "data", "cql", 3, [])])
    assert offbench.report()["never_started"].tolist() == [2, 3, 2]
    plan([("a", "data", "iql", 1, [kept])])
    assert offbench.report()["never_started"].tolist() == [0, 0]
    assert offbench.report(dropped.path)["never_started"].tolist() == [0]
    assert offbench.status()["status"].tolist() == ["done", "done"]
    plan([("edited", "data", "iql", 2, [])])
    assert counts(where={"agent": "iql"}) == {
        ("data", "iql"): (1, 0, 0, 0, 0),
        ("data", "iql (planned)"): (0, 0, 0, 2, 0),
    }


def test_a_damaged_plan_is_pointed_out(caplog):
    (plan([("a", "data", "iql", 3, [write_run()])]).folder / "sweep.json").write_text("[{")
    assert counts() == {("data", "iql"): (1, 0, 0, 0, 0)}
    assert "sweep.json is damaged" in caplog.text


def test_shards_in_their_own_folders_make_one_sweep():
    for seed, out in enumerate(("shards/0", "shards/1")):
        plan([("a", "data", "iql", 3, [write_run(seed, out=out, **asking(3))])], out)
    assert counts("shards") == counts("shards/0", "shards/1") == {("data", "iql"): (2, 0, 0, 1, 0)}
    assert len(offbench.status("shards")) == 3


def test_a_damaged_run_with_no_sibling_is_named_by_its_folders_and_another_tools_is_not_counted():
    damage(run := write_run())
    shutil.copytree(run.path, OUT / "sacred/1")
    assert counts() == {("data", run.path.parent.name): (0, 0, 0, 0, 1)}


def test_a_stop_between_evaluations_is_no_point_of_the_mean_curve():
    write_run(0, (100, 100, 100))
    write_run(1, (20,), record={"stopped_early": True, "step": 5})
    axes = offbench.plot_curves(offbench.learning_curves())
    assert axes.lines[0].get_xydata().tolist() == [[10, 30], [20, 30], [30, 30]]
    plt.close(axes.figure)


def test_a_run_that_stopped_early_is_counted_as_such_beside_the_figure(cli, caplog):
    write_run(0, (0, 0, 100))
    write_run(1, (0, 60), record={"stopped_early": True, "step": 20})
    assert "40.0 ± 127.1 (n=2, 1 stopped early)" in cli("report").stdout
    assert "iql (1 of 2 seeds stopped early)" in cli("report --table aggregates").stdout
    assert "step 20 of 30, stopped early" in cli("status --all").stdout
    axes = offbench.plot_curves(offbench.learning_curves())
    assert axes.lines[0].get_xydata().tolist() == [[10, 0], [20, 15], [30, 40]]
    assert "iql: 1 of 2 seeds stopped early" in words(axes)
    offbench.learning_curves().to_csv("curves.csv", index=False)
    assert offbench.report("curves.csv").loc[0, ["seeds", "stopped_early"]].tolist() == [2, 1]
    assert "Skipped" not in caplog.text
    write_run(2, (), record={"stopped_early": True, "step": 5})
    assert counts() == {("data", "iql"): (2, 0, 1, 0, 0)}
