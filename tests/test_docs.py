"""The manual's `python` and `sh` blocks run in order, at tiny sizes. A `bash` block cannot run here."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import offbench
from offbench.catalog import pendulum, robots
from offbench.cli.main import main
from offbench.distillation.lessons import Lesson
from tests.samples import ROOT, write_hdf5

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUNING = ROOT / "docs/tuning.md"
BLOCK = re.compile(r"(?:Save\sthis\sas\s`(\S+)`[^`]*)?```(\w*)\n(.*?)```", re.DOTALL)
SHORTER = {"--steps": "4", "--online-steps": "24", "--eval-every": "12", "--episodes": "1", "--size": "8"}
SMALLER = {"train": "--eval-episodes 1", "estimate": "--set max_updates=20 --set hidden=8"}


def blocks(page, *languages):
    return [each for each in BLOCK.findall(page.read_text()) if each[1] in languages]


def commands(text):
    lines = text.replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("offbench ")]


def shrunk(words):
    words = [SHORTER.get(flag, word) for flag, word in zip(["", *words], words, strict=False)]
    more = SMALLER.get(words[0], "") + " --set steps=2" * ("synthetic" in words)
    more += " --steps 4" * (words[0] == "train" and not {"--steps", "--online-steps"} & set(words))
    return [*words, *more.split()]


def shrunk_sweep(text):
    if "agents = " not in text:
        return text
    return "steps = 2\neval_episodes = 1\n" + re.sub(r"(?m)^(steps|eval_episodes) = .*", "", text)


@pytest.fixture
def tiny_world(monkeypatch, tmp_path):
    """Small built-in data, stand-ins for D4RL's files, and quick teachers, fits and runs from Python."""
    monkeypatch.setattr(pendulum, "EPISODES", 20)
    monkeypatch.setattr(robots, "ROWS", 1000)
    monkeypatch.setattr(Lesson, "steps", property(lambda _: lambda rows: 5), raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    train, estimate = offbench.train, offbench.estimate

    def brief_train(*given, **options):
        return train(*given, **options | ({"steps": 4} if (options.get("steps") or 0) > 100 else {}))

    def brief_estimate(*given, **options):
        return estimate(*given, **{"config": {"max_updates": 20, "hidden": (8,)}} | options)

    monkeypatch.setattr(offbench, "train", brief_train)
    monkeypatch.setattr(offbench, "estimate", brief_estimate)
    shutil.copytree(ROOT / "sweeps", "sweeps")
    for file in Path("sweeps").iterdir():
        file.write_text(shrunk_sweep(file.read_text()))


def follow(page, cli):
    for robot in set(re.findall(r"(hopper|walker2d)-medium-v2", str(blocks(page, "sh", "toml")))):
        data = offbench.collect(f"{robot}-medium-v2", "random", 200, progress=False)
        write_hdf5(f"d4rl/{robot}_medium-v2.hdf5", data.to_d4rl() | {"timeouts": data.truncated})
    names = {"__name__": "__main__"}
    for file, language, text in blocks(page, "python", "sh", "toml"):
        if file:
            Path(file).write_text(shrunk_sweep(text) if language == "toml" else text)
        if language == "python":
            exec(text, names)
        for words in commands(text) if language == "sh" else ():
            cli("", *shrunk(words))


@pytest.mark.usefixtures("tiny_world")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python", "sh") and page != TUNING],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, cli):
    follow(page, cli)


@pytest.mark.usefixtures("tiny_world")
def test_the_tuning_page_leads_to_a_papers_tables(cli):
    follow(TUNING, cli)
    table, ablation = Path("main.tex").read_text(), Path("ablation.tex").read_text()
    for part in (
        r"dataset & XQL & iql & td3\_bc \\",
        "mean of 2 seeds",
        "3 of XQL, 3 of iql",
        "average of 3",
    ):
        assert part in table
    assert Path("winners.tex").read_text().count("temperature=") == 3
    assert "dataset & neither change & no layer norm" in ablation
    assert "Incomplete" not in table + ablation
    assert Path("sensitivity.pdf").read_bytes().startswith(b"%PDF")


def test_every_block_has_a_language_and_commands_that_do_not_run_have_real_options():
    assert [page.name for page in PAGES if blocks(page, "")] == []
    unrun = [words for page in PAGES for *_, text in blocks(page, "bash", "text") for words in commands(text)]
    assert len(unrun) > 20
    for name, *words in unrun:
        known = {flag for each in main.commands[name].params for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z][a-z0-9-]*", " ".join(words))) <= known


def test_links_lead_to_a_file_and_to_a_heading_there():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}

    links = [
        (page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text())
    ]
    assert links
    assert [(file, at) for file, at in links if not file.exists() or (at and at not in anchors(file))] == []


def test_the_sweep_files_in_the_manual_are_valid(tmp_path):
    texts = [text for *_, text in blocks(ROOT / "docs/sweeps.md", "toml")]
    for text, runs in zip(texts, (2 * (5 * 4 - 2) * 3, 2 * 2 * 8 * 2, 2 * 2), strict=True):
        (tmp_path / "sweep.toml").write_text(text)
        assert len(offbench.sweep("sweep.toml", dry_run=True)) == runs
