"""What a command says by default, what --verbose adds, and how progress and help look."""

import io
import logging
import re

import pytest
from rich.console import Console

import offbench
from offbench import terminal
from offbench.cli import help as grouping
from offbench.cli.main import main
from offbench.sweeps import watching
from tests.samples import pendulum

TRAIN = "train bc data.hdf5 --steps 4 --eval-every 2 --eval-episodes 1 --seeds 0,1 --set hidden=4"


@pytest.fixture(autouse=True)
def data():
    offbench.save_dataset(pendulum(), "data.hdf5")


def test_a_run_with_nothing_to_act_on_prints_only_its_results(cli):
    first, again = cli(TRAIN), cli(TRAIN)
    assert (first.stderr, len(first.stdout.splitlines())) == ("", 2)
    assert again.stderr == "Already done: seeds 0, 1. --force trains again.\n"


@pytest.mark.parametrize("line", [f"{TRAIN} --verbose", f"-v {TRAIN}"])
def test_verbose_has_each_evaluation(cli, line):
    assert re.findall(r"Step (\d) of 4; return", cli(line).stderr) == ["2", "4"]


def test_a_note_appears_once(cli, monkeypatch):
    def evaluate(*given, **options):
        for _ in range(3):
            logging.getLogger("offbench.any").warning("Mind the gap.")
        return {"episodes": 1}

    monkeypatch.setattr(offbench, "evaluate", evaluate)
    assert cli("evaluate anything").stderr == "Note: Mind the gap.\n"


def test_every_option_of_a_long_help_has_a_heading(cli):
    for name, command in main.commands.items():
        text = cli(f"{name} --help").stdout
        assert all(flag in text for each in command.params for flag in each.opts if flag.startswith("-"))
        assert ("\nOptions:" in text) == (text.count("\n  -") < grouping.FEWEST_TO_GROUP)


def test_a_sweep_has_one_bar_with_a_time_left(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(terminal, "console", Console(file=screen, force_terminal=True, width=100))
    monkeypatch.setattr(watching, "PAUSE_PER_READING", 0)
    offbench.sweep(
        {"datasets": ["data.hdf5"], "agents": ["bc"], "seeds": [0, 1], "steps": 2, "eval_episodes": 0}
    )
    assert re.search(r"\d of 2 runs done.* left", screen.getvalue())


def test_a_notebook_redraws_one_output_and_clears_it(monkeypatch):
    drawn = []

    class Output:
        def update(self, bundle, raw):
            drawn.append(bundle["text/plain"])

    monkeypatch.setattr(terminal, "console", Console(force_jupyter=True))
    monkeypatch.setattr("IPython.display.display", lambda *given, **options: Output())
    offbench.train("bc", "data.hdf5", steps=2, eval_episodes=0)
    assert re.search(r"bc, seed 0.* left", drawn[0])
    assert drawn[-1] == ""
