"""`--wandb`, in offline mode, which conftest sets."""

from collections import defaultdict

import pytest
import wandb

import offbench
from tests.samples import tiny


@pytest.fixture
def sent(monkeypatch, tmp_path):
    """By W&B run and step, what the real library was given."""
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))
    found, log = defaultdict(lambda: defaultdict(dict)), wandb.Run.log

    def watched(run, values, step):
        assert run.offline
        found[run.id][step] |= values
        log(run, values, step=step)

    monkeypatch.setattr(wandb.Run, "log", watched)
    yield found
    wandb.teardown()


def test_each_trial_of_a_stack_has_one_run_and_resumes_into_it(sent, monkeypatch):
    data = offbench.collect("Sum-v0", "random", 32)
    options = {"steps": 4, "eval_every": 2, "eval_episodes": 1, "seeds": [0, 1], "config": tiny("bc")}
    with monkeypatch.context() as patch:
        patch.setattr("offbench.training.process_group.ProcessGroup.must_stop", lambda _, step, __: step == 2)
        with pytest.raises(KeyboardInterrupt):
            offbench.train("bc", data, wandb="paper", **options)
    runs = offbench.train("bc", data, wandb="paper", **options)
    assert [run.record.resumed_from for run in runs] == [[2], [2]]
    assert list(sent) == [run.record.wandb.id for run in runs]
    for run in runs:
        steps = sent[run.record.wandb.id]
        losses = [line["actor_loss"] for line in run.read_metrics()]
        assert [steps[step]["training/actor_loss"] for step in (1, 2, 3, 4)] == pytest.approx(losses)
        assert [steps[step]["evaluation/return"] for step in (2, 4)] == [
            each.total_reward for each in run.read_evaluations()
        ]
        assert {file.name for file in run.path.glob("wandb/offline-run-*/*.wandb")} == {
            f"run-{run.record.wandb.id}.wandb"
        }

    # It is no part of the identity, and a finished run is sent once.
    (plain,) = offbench.train("bc", data, **options | {"seeds": [2]})
    (later,), (again,) = (
        offbench.train("bc", data, wandb="paper", **options | {"seeds": [2]}) for _ in range(2)
    )
    assert (plain.path.parent, later.record.wandb) == (runs[0].path.parent, again.record.wandb)
    assert (len(sent), list(sent[later.record.wandb.id])) == (3, [1, 2, 3, 4])


def test_a_project_name_that_it_would_refuse_is_refused_first(cli):
    assert "a project's name" in cli("train bc local/pendulum-mixed-v0 --wandb team/paper", status=2).stderr
