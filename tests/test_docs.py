import re
import shlex
from pathlib import Path

import pytest

import offbench
from offbench.catalog import pendulum, robots
from tests.samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUNING = ROOT / "docs/tuning.md"


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page != TUNING], ids=lambda page: page.name
)
def test_the_examples_run(page, monkeypatch):
    monkeypatch.setattr(pendulum, "EPISODES", 100)
    exec(blocks(page, "python"), {"__name__": __name__})


def test_the_tuning_page_leads_to_a_papers_tables(cli, monkeypatch):
    monkeypatch.setattr(pendulum, "EPISODES", 5)
    monkeypatch.setattr(robots, "ROWS", 1000)
    exec(blocks(TUNING, "python"), {"__name__": "__main__"})
    for command in filter(None, blocks(TUNING, "sh").replace("\\\n", "").splitlines()):
        cli("", *shlex.split(command)[1:])
    main, ablation = Path("main.tex").read_text(), Path("ablation.tex").read_text()
    for part in (
        r"dataset & XQL & iql & td3\_bc \\",
        "mean of 2 seeds",
        "3 of XQL, 3 of iql",
        "average of 3",
    ):
        assert part in main
    assert Path("winners.tex").read_text().count("temperature=") == 3
    assert "dataset & neither change & no layer norm" in ablation
    assert "Incomplete" not in main + ablation
    assert Path("sensitivity.pdf").read_bytes().startswith(b"%PDF")


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_sweep_files_in_the_manual_are_valid(tmp_path):
    texts = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.DOTALL)
    for text, runs in zip(texts, (2 * (5 * 4 - 2) * 3, 2 * 2 * 8 * 2, 2 * 2), strict=True):
        (tmp_path / "sweep.toml").write_text(text)
        assert len(offbench.sweep("sweep.toml", dry_run=True)) == runs
