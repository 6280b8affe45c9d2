import re

import pytest

import offbench
from offbench.catalog import pendulum
from tests.samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_the_examples_run(page, monkeypatch):
    monkeypatch.setattr(pendulum, "EPISODES", 100)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {"__name__": __name__})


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
