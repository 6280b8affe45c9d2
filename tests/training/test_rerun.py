"""`rerun` trains a run again from its record, and compares the two."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import offbench
from offbench.agents import BC, IQL
from tests.samples import ROOT, tiny


class Scaled(BC):
    factor = 1.0

    def act(self, obs, noise):
        return self.factor * super().act(obs, noise)


def halt(event):
    if event.step == 2:
        event.stop()


def spread(means, deviations):
    return means.std(1).mean(-1)


@pytest.fixture(autouse=True)
def data():
    offbench.save_dataset(offbench.collect("Sum-v0", "random", 64), "sums.hdf5")


def train(agent="bc", data="sums.hdf5", **options):
    options = {"steps": 4, "eval_episodes": 1} | options
    return offbench.train(
        agent, data, **{"config": tiny(agent if isinstance(agent, str) else "bc")} | options
    )


def edit(run, change):
    record = json.loads((file := run.path / "run.json").read_text())
    change(record)
    file.write_text(json.dumps(record))


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_one_seed_of_a_stack_matches_under_its_own_conditions(cli):
    run = train("iql", seeds=[4, 2, 7], holdout=0.25, online_steps=4)[1]
    edit(run, lambda record: record.update(command="touch ran") or record["engine"].update(threads=2))
    before = files("results/runs")
    assert cli("rerun", run.path).stdout.startswith(f"{run.path}  matches")
    (found,) = offbench.rerun(run)  # It trains again, in place of the first rerun.
    record = found.rerun.record
    assert (found.matches, found.differences, record.stack, record.engine["threads"]) == (
        True,
        (),
        (4, 2, 7),
        2,
    )
    assert "where another run is" in cli("rerun --out results/runs", run.path, status=2).stderr
    shutil.copytree("results/runs", "backup")
    assert "where another run is" in cli("rerun --out backup", run.path, status=2).stderr
    assert files("results/runs") == before
    assert not Path("ran").exists()


def test_it_says_what_differs(cli, monkeypatch):
    (run,) = train(Scaled, callbacks=[halt])
    edit(run, lambda record: record.update(device="Other (AVX)") or record["versions"].update(torch="1.0"))
    assert "Give its class with --agent" in cli("rerun", run.path, status=2).stderr
    agent = f"{__name__}:Scaled"
    assert "again with --callback" in cli("rerun --agent", agent, run.path, status=2).stderr
    line = f"rerun {run.path} --agent {agent} --callback {__name__}:halt"
    (same,) = json.loads(cli(line, "--json").stdout)
    assert [each.split(" was ")[0] for each in same["differences"]] == ["versions: torch", "processor"]

    monkeypatch.setattr(Scaled, "factor", 0.5)
    told = cli(line, status=1).stdout
    assert told.startswith(f"{run.path}  differs")
    assert all(
        each in told for each in ("first differ at step 2", "code: the agent's hash was", "torch was 1.0")
    )


def test_a_part_of_your_own_is_given_again():
    (run,) = train("mopo", config=tiny("mopo", penalty_kind=spread))
    with pytest.raises(offbench.InputError, match="Give it again as penalty_kind"):
        offbench.rerun(run)
    with pytest.raises(offbench.InputError, match="changes no setting"):
        offbench.rerun(run, parts={"penalty_kind": spread, "penalty": 2})
    assert offbench.rerun(run, parts={"penalty_kind": spread})[0].matches


def test_moved_or_changed_data_is_named(cli):
    (run,) = train()
    Path("sums.hdf5").rename("moved.hdf5")
    assert "has moved from" in cli("rerun", run.path, status=2).stderr
    offbench.save_dataset(offbench.collect("Sum-v0", "random", 64, seed=1), "sums.hdf5")
    assert "has other rows" in cli("rerun", run.path, status=2).stderr
    cli("rerun --dataset moved.hdf5", run.path)


def test_a_subset_with_no_file_is_made_again_from_its_parent():
    subset = offbench.distill("sums.hdf5", "random", ratio=0.3, seed=5)
    (run,) = train(data=subset)
    assert offbench.rerun(run, dataset="sums.hdf5")[0].matches
    (run,) = train(data=subset.select(np.arange(9)))
    with pytest.raises(offbench.InputError, match="differs here"):
        offbench.rerun(run, dataset="sums.hdf5")


def test_runs_that_started_from_others_match_in_a_project_that_has_moved():
    train(seeds=[0, 1], start_from=train(seeds=[0, 1], out="first"), out="second")
    Path("project").mkdir()
    for name in ("first", "second", "sums.hdf5"):
        shutil.move(name, "project")
    assert [each.matches for each in offbench.rerun("project/second")] == [True, True]
    shutil.move("project/first", "elsewhere")
    with pytest.raises(offbench.InputError, match="which has moved"):
        offbench.rerun("project/second")
    assert all(each.matches for each in offbench.rerun("project/second", start_from="elsewhere"))


@pytest.mark.parametrize(
    ("example", "agent", "dataset"), [("format-1", "td3_bc", "old/dataset.hdf5"), ("policy-1", "bc", None)]
)
def test_a_run_of_the_first_release_is_trained_as_it_was(example, agent, dataset):
    """The second is a sweep's, on a subset. Another processor made both, so they match to rounding."""
    shutil.copytree(ROOT / "tests/stored" / example, "old")
    (found,) = offbench.rerun(next(Path("old").glob(f"runs/*/{agent}-*")), dataset=dataset)
    assert found.rerun.record.experiment.key == found.original.record.experiment.key
    assert found.weight_difference < 1e-5


def test_a_trial_of_a_grid_matches_in_its_own_slot():
    class Local(IQL):
        """It keeps the sweep in this process."""

    grid = {"datasets": ["sums.hdf5"], "agents": [Local], "seeds": [0, 1], "steps": 4, "eval_episodes": 1}
    grid |= {
        "set": tiny("iql"),
        "vary": {"beta": [1, 5]},
        "full": False,
        "subsets": {"methods": "random", "sizes": 40},
    }
    paths = offbench.sweep(grid)["path"].tolist()
    (one,) = offbench.rerun(paths[-1], agent=Local)
    assert (one.matches, one.rerun.record.stack) == (True, (0, 1, 0, 1))
    assert one.rerun.record.stack_keys == one.original.record.stack_keys
    assert [each.matches for each in offbench.rerun("results/runs", agent=Local)] == [True] * 4
