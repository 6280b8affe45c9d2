"""A grid's points in shared stacks. These sweeps train in the test's process, for its local callback."""

import shutil
from pathlib import Path

import pytest

import offbench
from offbench.dynamics import cache
from offbench.nets.tensor_files import read_note
from offbench.plugins import found_by_name, name_of
from offbench.runs.folder import checkpoint_path, open_run
from offbench.runs.ledger import LEDGER, Ledger
from offbench.sweeps.packing import pack, reunited, shard_of, spread
from offbench.sweeps.planning import plan
from offbench.training.checkpoints import CheckpointNote
from tests.samples import pendulum, tiny

GRID = {"datasets": ["data.hdf5"], "seeds": [0, 1], "steps": 8, "eval_episodes": 0}


@pytest.fixture(autouse=True)
def data(sandbox):
    offbench.save_dataset(pendulum(), "data.hdf5")


def planned(**table):
    return plan(GRID | {"agents": ["iql"]} | table, "cpu", download=False)


def sizes(bundles):
    return [sum(len(each.point.seeds) for each in bundle) for bundle in bundles]


def test_points_are_packed_within_a_stacks_limits_and_spread_over_the_workers():
    vary = {"beta": [1, 2, 3, 4], "expectile": [0.6, 0.8]}
    bundles = pack(planned(vary=vary))
    assert [sizes(spread(bundles, jobs)) for jobs in (1, 2, 3, 99)] == [[16], [8, 8], [6, 6, 4], [2] * 8]
    assert [sizes(shard_of(bundles, index, 2)) for index in (0, 1)] == [[8], [8]]
    assert sizes(spread(pack(planned(vary=vary, stack=8)), 4)) == [8, 8]
    assert sizes(pack(planned(vary=vary, seeds=[0, 1, 2]))) == [12, 12]
    assert sizes(pack(planned(vary={"beta": [1, 2], "n_step": [1, 2]}))) == [4, 4]
    assert sizes(pack(planned(vary=vary, set={"hidden": [2048, 2048]}))) == [6, 6, 4]  # Half a GB each.


def test_a_stopped_grid_resumes_to_the_same_bytes_with_one_fit_a_seed(monkeypatch, caplog):
    fits, fit = [], cache.fit_ensemble
    monkeypatch.setattr(cache, "fit_ensemble", lambda *given: fits.append(given[2]) or fit(*given))

    def interrupt(event):
        if event.step == 6 and Path("interrupt").exists():
            raise KeyboardInterrupt

    table = GRID | {"agents": ["mobile"], "checkpoint_every": 4, "callbacks": [interrupt]}
    table |= {"set": tiny("mobile"), "vary": {"discount": [0.5, 0.9], "actor_lr": [1e-3, 1e30]}}
    whole = offbench.sweep(table, out="whole")
    assert (whole["status"].tolist(), fits) == (["done", "done", "failed", "failed"] * 2, [0, 1])
    failures = [line for line in caplog.messages if line.startswith("Seed 0 (") and " failed. " in line]
    assert [("actor_lr=1e+30" in line, "discount=0.5" in line) for line in failures] == [(1, 1), (1, 0)]
    runs = [open_run(Path(path)) for path in whole["path"][whole["status"] == "done"]]
    assert {run.record.stack for run in runs} == {(0, 1) * 4}
    lowest = float(pendulum().rewards.min())
    for run, discount in zip(runs, (0.5, 0.5, 0.9, 0.9), strict=True):
        notes = (
            read_note(file, CheckpointNote)
            for file in (run.path / "policy.safetensors", checkpoint_path(run.path, 8))
        )
        for config in (run.record.experiment.config, *(note.config for note in notes)):
            assert (config["discount"], config["value_floor"]) == (
                discount,
                pytest.approx(lowest / (1 - discount)),
            )

    Path("interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        offbench.sweep(table, out="cut")
    Path("interrupt").unlink()
    shutil.rmtree(Path("cut") / runs[2].path.relative_to("whole"))  # As if it had never got its record.
    assert offbench.sweep(table, out="cut")["status"].equals(whole["status"])
    for run in runs:
        twin = open_run(Path("cut") / run.path.relative_to("whole"))
        assert twin.record.resumed_from == ([] if run is runs[2] else [4])
        for name in ("policy.safetensors", "checkpoint-8.safetensors", "metrics.csv"):
            assert (twin.path / name).read_bytes() == (run.path / name).read_bytes()


def test_a_begun_stack_stays_in_one_worker_and_asks_for_no_seed_of_another_setting():
    def fail(event):
        raise ValueError

    table = GRID | {"agents": ["bc"], "set": {"hidden": [8]}, "vary": {"actor_lr": [0.1, 0.2]}}
    table |= {"exclude": [{"actor_lr": 0.2, "seed": 1}], "callbacks": [fail]}
    offbench.sweep(table, out="out")
    with found_by_name({name_of(fail): fail}):
        apart = spread(pack(plan(table | {"callbacks": [name_of(fail)]}, "cpu", download=False)), 2)
    assert (sizes(apart), sizes(reunited(apart, Ledger(Path("out"))))) == ([2, 1], [3])
    shutil.rmtree(Path("out") / LEDGER)
    assert offbench.status("out")["status"].tolist() == ["failed"] * 3
