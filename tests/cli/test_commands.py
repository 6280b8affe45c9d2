import json
import subprocess
import sys
from pathlib import Path

import pytest

import offbench
from tests.samples import numbered, pendulum, write_hdf5


@pytest.fixture(autouse=True)
def files():
    offbench.save_dataset(pendulum(), "data.hdf5")
    write_hdf5("bare.hdf5", numbered([[1, 2, 3]]))
    write_hdf5("discrete.hdf5", numbered([[1, 2]]) | {"actions": [0, 1]})
    Path("page.hdf5").write_text("<html>")
    Path("broken.toml").write_text("beta: 3")


def test_the_three_commands_give_a_table(cli):
    result = cli("distill data.hdf5 --method random --ratio 0.1 -o subset.hdf5")
    assert result.stdout.startswith("subset.hdf5: 200 of 2,000 rows, from 10 episodes\n")
    assert "qlearning_dataset would drop" in result.stderr
    trained = cli(
        "train iql subset.hdf5 --steps 4 --seeds 0,1 --eval-episodes 1 --set hidden=8"
    ).stdout.splitlines()
    (cell,) = json.loads(cli("report --format json").stdout)["cells"]
    assert (cell["dataset"], cell["agent"], cell["seeds"]) == (
        "local/pendulum-mixed-v0 [random 10%]",
        "iql",
        2,
    )
    scores = [json.loads(cli("evaluate --json", line.split()[0]).stdout)["score_mean"] for line in trained]
    assert sum(scores) / 2 == pytest.approx(cell["score_mean"], abs=0.01)


def test_a_file_with_no_environment_trains_and_has_no_score(cli):
    cli("distill bare.hdf5 --method best --size 2 -o subset.hdf5")
    assert "no score" in cli("train td3_bc subset.hdf5 --steps 2").stderr
    assert "unavailable (n=1)" in cli("report").stdout


def test_info(cli):
    facts = json.loads(cli("info bare.hdf5 --json").stdout)
    expected = {
        "transitions": 3,
        "episodes": 1,
        "terminals": 0,
        "reward_sum": 6,
        "return_mean": 6,
        "return_std": 0,
    }
    assert (
        facts.items()
        >= (
            expected
            | {
                "observation_dim": 2,
                "action_dim": 1,
                "warnings": ["Observation columns that are constant: 0."],
            }
        ).items()
    )
    assert facts["fingerprint"] in cli("info bare.hdf5").stdout


@pytest.mark.parametrize(
    ("kind", "name"), [("agents", "mopo"), ("datasets", "walker2d-medium-v2"), ("methods", "best")]
)
def test_list(cli, kind, name):
    assert name in [entry["name"] for entry in json.loads(cli("list --json", kind).stdout)]
    assert name in cli("list", kind).stdout


def test_settings_come_from_a_file_and_then_from_set(cli):
    text = "\ufeffhidden = [8]\r\ntau = 0.5\r\npenalty = 2\r\n[dynamics]\r\nhidden = [4, 4]\r\n"
    Path("config.toml").write_text(text, encoding="utf-8")
    printed = cli(
        "train mopo data.hdf5 --steps 2", "--config=config.toml", "--set=tau=1e-1", "--set=normalize=True"
    )
    config = json.loads((Path(printed.stdout.split()[0]) / "run.json").read_text())["experiment"]["config"]
    expected = {
        "hidden": [8],
        "tau": 0.1,
        "penalty": 2,
        "dynamics.hidden": [4, 4],
        "normalize": True,
        "rollouts": 2,
    }
    assert config.items() >= expected.items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info hoper-medium-v2", "Did you mean 'hopper-medium-v2'"),
        ("info missing.hdf5", "no file missing.hdf5"),
        ("train mopo data.hdf5 --set dynamics.hidden=999999,999999", "GB"),
        ("info data.hdf5 --column rewards=r", "--column does not apply"),
        ("convert data.hdf5 --to minari -o bare.hdf5", "already exists"),
        ("info page.hdf5", "not an HDF5 file"),
        ("info ~nobody-at-all/a.h5", "no file"),
        ("info .", "is a folder"),
        ("info data.hdf5 --env Pendulum-v9", "Did you mean 'Pendulum-v1'"),
        ("distill data.hdf5 --method best --ratio 0 -o new.hdf5", "ratio cannot be 0"),
        ("distill data.hdf5 --method best --ratio 1.5 -o new.hdf5", "ratio cannot be 1.5"),
        ("distill data.hdf5 --method best --ratio nan -o new.hdf5", "ratio cannot be nan"),
        ("distill data.hdf5 --method best -o new.hdf5", "either a ratio or a size"),
        ("distill data.hdf5 --method best --ratio 1 --size 1 -o new.hdf5", "either a ratio or a size"),
        ("distill data.hdf5 --method policy --size 2001 -o new.hdf5", "more than the dataset's 2,000"),
        ("distill data.hdf5 --method bets --size 1 -o new.hdf5", "Did you mean 'best'"),
        (
            "distill data.hdf5 --method best --size 1 --set ratio_off=rows -o new.hdf5",
            "Did you mean 'ratio_of'",
        ),
        ("distill data.hdf5 --method best --size 1 --policy . -o new.hdf5", "uses no policy"),
        ("distill data.hdf5 --method policy --size 1 --policy . -o new.hdf5", "holds no run"),
        ("distill data.hdf5 --method policy --size 1 --policy page.hdf5 -o new.hdf5", "not offbench's"),
        ("distill data.hdf5 --method policy --size 1 -o bare.hdf5", "already exists"),
        ("distill data.hdf5 --method best --size 1 -o new.hdf5 --plot new.jpg", "kind of picture"),
        ("distill data.hdf5 --method best --size 1 -o new.hdf5 --plot bare.hdf5/a.png", "not a writable"),
        ("distill data.hdf5 --method best --size 1 -o new.png --plot ./new.png", "its own name"),
        ("distill data.hdf5 --method best --size 1 -o bare.hdf5/new.hdf5", "not a writable folder"),
        ("train td3bc data.hdf5", "Did you mean 'td3_bc'"),
        ("train bc", "Give it a dataset"),
        ("train bc data.hdf5 --env Hopper-v4", "width 3 and actions of width 1, but Hopper-v4"),
        ("train td3_bc discrete.hdf5", "td3_bc needs continuous actions"),
        ("train iql data.hdf5 --set expectil=0.9", "Did you mean 'expectile'"),
        ("train iql data.hdf5 --set expectile=2", "a number from 0 to 1"),
        ("train iql data.hdf5 --set beta=inf", "beta cannot be 'inf'"),
        ("train iql data.hdf5 --set hidden=0,4", "layer widths"),
        ("train iql data.hdf5 --set hidden=999999,999999", "GB"),
        ("train iql data.hdf5 --set beta", "KEY=VALUE"),
        (
            "train mopo data.hdf5 --set penalty_kind=max",
            "aleatoric, discrepancy, ensemble-std, pairwise-diff",
        ),
        ("train mopo data.hdf5 --set dynamics.members=3", "fewer elites"),
        ("train mopo bare.hdf5", "at least 5"),
        ("train iql data.hdf5 --config broken.toml", "broken.toml is not"),
        ("train iql data.hdf5 --config missing.toml", "Cannot read missing.toml"),
        ("train bc data.hdf5 --steps 0", "steps cannot be 0"),
        ("train bc data.hdf5 --seeds 1,1", "each once"),
        ("train bc data.hdf5 --seeds -1", "whole number from 0"),
        ("train bc data.hdf5 --holdout 1", "holdout cannot be 1"),
        ("train bc bare.hdf5 --holdout 0.5", "one episode"),
        ("train bc data.hdf5 --action-bounds 1 -1", "the lower first"),
        ("train bc data.hdf5 --action-bounds -3 3", "outside those of Pendulum-v1"),
        ("train bc data.hdf5 --device cuda:99", "no device"),
        ("train bc data.hdf5 --device cpu --engine cuda-graph", "needs a GPU"),
        ("train bc data.hdf5 --out data.hdf5", "not a writable folder"),
        ("report", "no folder results/runs"),
        ("report .", "No runs were found"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, tmp_path, line, message):
    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = snapshot()
    result = cli(line, status=2)
    assert message in result.stderr
    assert (result.stderr.count("Error:"), result.stdout) == (1, "")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("lines", "unwanted"),
    [
        (
            [
                "--help",
                "train --help",
                "info data.hdf5",
                "distill data.hdf5 --method best --size 9 -o s.hdf5",
                "report",
            ],
            "torch",
        ),
        (["train bc robot.hdf5 --env Hopper-v4 --steps 1 --eval-episodes 0"], "mujoco"),
    ],
)
def test_what_is_not_needed_is_not_imported(lines, unwanted):
    offbench.train("bc", "bare.hdf5", steps=1)
    write_hdf5(
        "robot.hdf5",
        numbered([[1]], stored_next=False) | {"observations": [[0.0] * 11], "actions": [[0.0] * 3]},
    )
    code = "import sys; from offbench.cli.main import main\n"
    code += f"for line in {lines}: main(line.split(), standalone_mode=False)\n"
    code += f"assert {unwanted!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
