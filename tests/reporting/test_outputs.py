"""LaTeX, the page and the plots."""

import csv
import html
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot as plt

import offbench
from offbench.origin import Origin
from tests.reporting.made_up import FULL, subset, write_run
from tests.samples import pendulum

NAMES = ("a_b & 50%", "<script>document.title='run'</script>", "=1+1", "[x] *$\\y{^~#--")
VIEWS = ("scores", "subsets", "aggregates", "profiles", "improvement", "runs")


@pytest.fixture
def awkward_runs():
    for place, name in enumerate(NAMES):
        data = replace(FULL, origin=Origin(name), fingerprint=str(place) * 64)
        for seed in range(2):
            for agent, scale in ((NAMES[0], (9, 100, -5, 20)[place]), (NAMES[1], 3)):
                write_run(seed, (0, 2 * scale + seed / 10), dataset=data, agent=agent)
    write_run(dataset=subset(), agent=NAMES[2])


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_names_stay_text_in_the_plain_formats(cli, awkward_runs):
    assert set(NAMES) < {cell["dataset"] for cell in json.loads(cli("report --format json").stdout)["cells"]}
    shown = {line["dataset"] for line in csv.DictReader(io.StringIO(cli("report --format csv").stdout))}
    assert {NAMES[0], NAMES[1], "'=1+1"} < shown
    assert all(name in cli("report").stdout for name in NAMES)
    assert r"| a_b \& 50% |" in cli("report --format markdown").stdout
    assert r"a\_b \& 50\% &" in cli("report --format latex").stdout


def test_the_latex_compiles_and_shows_the_names(cli, awkward_runs):
    tables = "\\clearpage\n".join(cli(f"report --table {view} --format latex").stdout for view in VIEWS)
    preamble = (
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}\pdfpagewidth=60cm"
    )
    Path("paper.tex").write_text(f"{preamble}\\begin{{document}}\n{tables}\\end{{document}}", "utf-8")
    subprocess.run(
        [program("pdflatex"), "-halt-on-error", "-no-shell-escape", "paper.tex"],
        check=True,
        stdin=subprocess.DEVNULL,
    )
    text = subprocess.run(
        [program("pdftotext"), "-layout", "paper.pdf", "-"], check=True, capture_output=True, text=True
    ).stdout
    for name in (NAMES[0], "<script>document.title=", *NAMES[2:], "100.0 ± 0.3"):
        assert name in text


CLICKS = """<script>
const table = document.querySelector("table"), found = {title: document.title, orders: []};
const column = [...table.querySelectorAll("th")].find((head) => head.textContent.startsWith("a_b"));
for (const turn of [1, 2]) {
  column.querySelector("button").click();
  found.orders.push([...table.tBodies[0].rows].map((row) => row.cells[0].textContent));
}
window.addEventListener("load", () => {
  found.pictures = [...document.images].map((image) => image.naturalWidth > 0);
  found.requests = performance.getEntriesByType("resource").length;
  found.headings = [...document.querySelectorAll("h2")].map((each) => each.textContent);
  document.body.textContent = JSON.stringify(found);
});
</script></body>"""
OFFLINE = (
    "--no-first-run --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


def test_the_page_sorts_and_shows_its_plots_in_chromium(cli, awkward_runs, tmp_path):
    browser, page = program("chromium"), tmp_path / "report.html"
    cli("report -o report.html")
    page.write_text(page.read_text("utf-8").replace("</body>", CLICKS), "utf-8")
    options = f"--headless --no-sandbox --disable-gpu {OFFLINE} --user-data-dir=profile --dump-dom".split()
    dom = subprocess.run(
        [browser, *options, page.as_uri()], check=True, capture_output=True, text=True, timeout=120
    ).stdout
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    rising = [NAMES[2], NAMES[0], NAMES[3], NAMES[1]]
    assert found["orders"] == [[*order, "data [random 10%]"] for order in (rising, rising[::-1])]
    assert (found["title"], found["pictures"], found["requests"]) == ("offbench report", [True] * 4, 0)
    assert found["headings"] == [
        "Scores",
        "Subsets",
        "Aggregates",
        "Profiles",
        "Probability of improvement",
        "Runs",
        "Settings and commands",
    ]


@pytest.mark.parametrize(
    ("view", "file", "start"),
    [("subsets", "a.pdf", b"%PDF"), ("aggregates", "a.svg", b"<?xml"), ("profiles", "a.png", b"\x89PNG")],
)
def test_a_tables_plot_is_saved_in_each_format(cli, awkward_runs, view, file, start):
    cli(f"report --table {view} --plot {file}")
    picture = Path(file).read_bytes()
    assert picture.startswith(start)
    assert b"/Type3" not in picture
    assert b"<script" not in picture


def test_plots_draw_their_tables_figures_on_the_axes_they_are_given():
    for seed, value in enumerate((20, 60)):
        write_run(seed, [value + 100])
        write_run(seed, [value], dataset=subset(seed=seed))
    budgets, intervals, profiles = plt.subplots(3)[1]
    assert offbench.plot_budgets(offbench.report(), budgets) is budgets
    assert [line.get_ydata()[0] for line in budgets.lines] == [70, 20]
    assert budgets.lines[1].get_xdata()[0] == pytest.approx(10)

    table = offbench.report(table="aggregates", where={"method": "full"})
    assert offbench.plot_aggregates(table[table["metric"] == "iqm"], intervals) is intervals
    assert intervals.collections[0].get_segments()[0][:, 0].tolist() == pytest.approx([60, 80])
    with pytest.raises(offbench.InputError, match="4 panels"):
        offbench.plot_aggregates(table, intervals)

    assert (
        offbench.plot_profiles(offbench.report(table="profiles", where={"method": "full"}), profiles)
        is profiles
    )
    assert np.interp([50, 70, 90], *profiles.lines[0].get_data()).tolist() == [1, 0.5, 0]


def test_a_subset_is_drawn_by_the_returns_of_its_rows_episodes():
    parent = pendulum()
    best = offbench.distill(offbench.distill(parent, "best", size=200), "random", size=50)
    returns, states = offbench.plot_subset(best, offbench.distill(parent, "best", size=200))
    assert len(states.collections[1].get_offsets()) == 50
    assert np.mean(returns.get_xlim()) == pytest.approx(parent.episode_returns.max(), rel=1e-3)
    with pytest.raises(offbench.InputError, match="not distilled from"):
        offbench.plot_subset(best, parent)
