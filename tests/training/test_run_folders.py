"""Training again on purpose, and folders with missing or foreign files."""

import shutil
from pathlib import Path

import gymnasium
import pytest

import offbench
from offbench import InputError
from offbench.agents import BC
from offbench.dynamics import cache
from offbench.runs.folder import find_run_folders
from offbench.seeding import keyed_generator
from offbench.training.evaluations import Evaluations
from tests.samples import SumEnv, independent_rows, pendulum, tiny

OPTIONS = {"steps": 20, "seeds": [0, 1], "eval_every": 5, "eval_episodes": 1, "checkpoint_every": 6}


def train(agent="bc", **options):
    return offbench.train(agent, pendulum(), **OPTIONS | {"config": tiny(agent)} | options)


def contents(folder):
    return {
        file.name: file.read_bytes() for file in folder.iterdir() if file.is_file() and file.name != ".lock"
    }


@pytest.fixture
def interrupted(monkeypatch):
    def interrupt(agent="bc", **options):
        evaluate = Evaluations.begin

        def evaluate_or_stop(self, step, slots, **options):
            if step == 15:
                raise KeyboardInterrupt
            evaluate(self, step, slots, **options)

        with monkeypatch.context() as patch:
            patch.setattr(Evaluations, "begin", evaluate_or_stop)
            with pytest.raises(KeyboardInterrupt):
                train(agent, **options)
        return find_run_folders(Path(options.get("out", "results")))

    return interrupt


@pytest.fixture
def unseen_change(monkeypatch):
    """Something that no hash sees."""

    def change(factor):
        update = BC.update
        monkeypatch.setattr(
            BC, "update", lambda self, batch, *rest: update(self, batch.map(lambda x: x * factor), *rest)
        )

    return change


def test_force_keeps_the_old_run_until_the_new_one_has_finished(interrupted, unseen_change):
    old = train(save_policies=True)[0]
    (old.path / "notes.txt").write_text("mine")
    before, score = contents(old.path), offbench.report().loc[0, "score_mean"]
    unseen_change(2)
    interrupted(force=True)
    assert contents(old.path) == before
    assert offbench.report()[["seeds", "unfinished", "score_mean"]].to_numpy().tolist() == [[2, 0, score]]

    new = train(force=True)[0]
    assert (new.path, new.status, new.record.resumed_from) == (old.path, "done", [12])
    after, fresh = contents(new.path), contents(train(out="fresh")[0].path)
    assert after.keys() == {*fresh, "notes.txt"}
    assert after["policy.safetensors"] == fresh["policy.safetensors"] != before["policy.safetensors"]
    assert not [each for each in new.path.iterdir() if each.is_dir()]


def test_a_forced_run_that_fails_leaves_the_old_one(unseen_change):
    before = contents((old := train()[0]).path)
    unseen_change(float("nan"))
    assert [run.status for run in train(force=True)] == ["failed"] * 2
    assert contents(old.path) == before
    assert train()[0].status == "done"


@pytest.mark.parametrize("method", ["unlink", "rename", "replace"])
def test_a_kill_while_the_runs_change_places_loses_nothing(monkeypatch, unseen_change, method):
    folder, real = train(seeds=[0])[0].path, getattr(Path, method)
    unseen_change(2)

    def die_at_the_policy(self, *arguments, **options):
        if self.name in ("policy.safetensors", ".forced"):
            raise KeyboardInterrupt
        return real(self, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, method, die_at_the_policy)
        with pytest.raises(KeyboardInterrupt):
            train(seeds=[0], force=True)
    assert train(seeds=[0])[0].record.resumed_from == []
    fresh = contents(train(seeds=[0], out="fresh")[0].path)
    assert contents(folder).keys() == fresh.keys()
    assert contents(folder)["policy.safetensors"] == fresh["policy.safetensors"]


def test_force_fits_the_dynamics_again_and_replaces_a_damaged_run(monkeypatch):
    fits, fit = [], cache.fit_ensemble
    monkeypatch.setattr(cache, "fit_ensemble", lambda *arguments: fits.append(1) or fit(*arguments))
    (run,) = train("mopo", seeds=[0])
    (run.path / "run.json").write_text("{")
    assert train("mopo", seeds=[0], force=True)[0].status == "done"
    assert len(fits) == 2


@pytest.mark.parametrize("name", ["dynamics.safetensors", "dynamics-checkpoint.safetensors"])
def test_dynamics_of_a_newer_format_are_refused_and_left_alone(interrupted, name):
    folder = interrupted("mopo")[0]
    newer = (folder / "dynamics.safetensors").read_bytes().replace(rb"format\":1", rb"format\":9")
    (folder / "dynamics.safetensors").unlink()
    (folder / name).write_bytes(newer)
    before = contents(folder)
    with pytest.raises(InputError, match=f"{name} has tensor format 9"):
        train("mopo")
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["checkpoint-12.safetensors", "dynamics.safetensors", "run.json"])
def test_another_seeds_file_is_refused_and_the_remedy_works(interrupted, name):
    ours, theirs = interrupted("mopo")
    shutil.copy(theirs / name, ours / name)
    before = contents(ours)
    with pytest.raises(InputError, match=f"{name} is another run's"):
        train("mopo")
    assert contents(ours) == before
    assert [run.status for run in train("mopo", force=True)] == ["done"] * 2


def test_a_checkpoint_of_other_data_or_another_step_is_refused(interrupted):
    ours, theirs = interrupted()[0], interrupted(holdout=0.2, out="other")[0]
    for foreign in (theirs / "checkpoint-12.safetensors", ours / "checkpoint-6.safetensors"):
        shutil.copy(foreign, ours / "checkpoint-12.safetensors")
        with pytest.raises(InputError, match="another run's"):
            train()
    (ours / "checkpoint-12.safetensors").unlink()
    assert train()[0].record.resumed_from == [6]


@pytest.mark.parametrize("is_done", [False, True])
def test_lost_evaluations_are_refused_and_lost_losses_are_said(interrupted, caplog, is_done):
    folder = train()[0].path if is_done else interrupted()[0]
    (folder / "metrics.csv").unlink()
    (folder / "evaluations.csv").rename("aside.csv")
    with pytest.raises(InputError, match=r"evaluations\.csv lacks the evaluation of step 5"):
        train()
    Path("aside.csv").rename(folder / "evaluations.csv")
    assert [episode.step for episode in train()[0].read_evaluations()] == [5, 10, 15, 20]
    assert "metrics.csv is gone" in caplog.text


@pytest.mark.parametrize("agent", ["bc", "dt"])
def test_a_lost_policy_is_rebuilt_from_the_checkpoint(agent):
    folder = train(agent)[1].path
    before = contents(folder)
    (folder / "policy.safetensors").unlink()
    with pytest.raises(InputError, match="train command again"):
        offbench.load_policy(folder)
    train(agent)
    assert contents(folder) == before
    for file in folder.glob("*.safetensors"):
        file.unlink()
    with pytest.raises(InputError, match="--force"):
        train(agent)


def test_what_a_finished_run_did_not_keep_is_said_and_the_remedy_works(caplog):
    folder = train()[0].path
    train(save_policies=True, keep_best=True, tensorboard=True)
    assert "without --save-policies" in caplog.text
    assert "without --keep-best" in caplog.text
    assert list((folder / "tensorboard").iterdir())
    caplog.clear()
    for force in (True, False):
        train(save_policies=True, keep_best=True, force=force)
    assert len(list(folder.glob("policy-*"))) == 4 + 1
    assert "without" not in caplog.text


@pytest.mark.parametrize("method", ["reset", "step"])
def test_an_environment_that_raises_in_evaluation_fails_its_seed_alone(monkeypatch, method):
    class Picky(SumEnv):
        def reset(self, *, seed=None, options=None):
            self.breaks = seed == keyed_generator(1, "evaluation starts", 1).integers(2**31)
            return 1 / 0 if self.breaks and method == "reset" else super().reset(seed=seed)

        def step(self, action):
            return 1 / 0 if self.breaks else super().step(action)

    spec = gymnasium.envs.registration.EnvSpec(
        "Picky-v0", Picky, max_episode_steps=8, disable_env_checker=True
    )
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    data = independent_rows([[0.0], [1.0]], [[0.5], [-0.5]], [0.0, 0.0], [[0.0], [1.0]])
    runs, sound = (
        offbench.train("bc", data, env=env, steps=4, eval_every=2, eval_episodes=2, seeds=[0, 1, 2])
        for env in ("Picky-v0", "Sum-v0")
    )
    assert [run.status for run in runs] == ["done", "failed", "done"]
    assert "evaluation at step 2 stopped. Picky-v0 raised ZeroDivisionError" in runs[1].record.error
    assert [runs[seed].read_evaluations() for seed in (0, 2)] == [
        sound[seed].read_evaluations() for seed in (0, 2)
    ]


def test_seeds_that_never_began_are_on_record(interrupted):
    (folder,) = interrupted(seeds=[0, 1, 2], stack=1)
    assert offbench.status()["status"].tolist() == ["interrupted", "waiting", "waiting"]
    assert folder.name == "seed-0"
