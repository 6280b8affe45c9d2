"""The contract that every agent keeps, as checks that anyone can run on their own."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from offbench.agents.registry import NamedAgent
from offbench.agents.trial_check import check_trials_stay_apart
from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.fit import fit_ensemble
from offbench.engine.engine import Engine
from offbench.errors import InputError
from offbench.experiment.config import RunConfig, Trial, build_agent
from offbench.experiment.configure import configure
from offbench.experiment.options import RunOptions
from offbench.experiment.settings import Settings
from offbench.experiment.source import Source
from offbench.nets.axes import load_slot, slot_state
from offbench.nets.noise import Stream
from offbench.nets.tensor_files import load_tensors, save_tensors
from offbench.policies.files import PolicyNote, build_policy, save_policy
from offbench.policies.runner import actions_along
from offbench.settings import restored
from offbench.tasks.simulators.toy import EPISODE, HIGH, LOW, toy_id
from offbench.training.learner import Learner

# No two sizes are equal, so that a wrong broadcast fails.
SEEDS, OBS_DIM, ACTION_DIM, BATCH_SIZE, ROWS, STEPS = (0, 1, 2), 5, 4, 23, 12, 3 * EPISODE
SMALL = {
    "updates_per_step": 1,
    "collect": 1,
    "rollouts": 9,
    "rollout_every": 3,
    "dynamics.hidden": (8,),
    "dynamics.max_updates": 2,
}


def run_checks(found: NamedAgent, changes: Mapping[str, Any]) -> list[str]:
    offline = found.kind.traits().offline
    known = Settings.of(found.kind, found.name, changes, not offline, True).as_dict()
    small = {key: value for key, value in SMALL.items() if key in known}
    batch_size = BATCH_SIZE if offline or "updates_per_step" in known else 2
    subject = _Subject(found, small | {"batch_size": batch_size} | dict(changes))
    config = subject.config()
    check_trials_stay_apart(found.kind, config.settings.agent, config.agent_setup(SEEDS))
    checks = _STACKED_CHECKS if found.kind.stacks else _CHECKS
    for name, (check, remedy) in checks.items():
        try:
            passed = check(subject)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{found.name} fails the check '{name}', with {error!r}. {remedy}") from error
        if not passed:
            raise InputError(f"{found.name} fails the check '{name}'. {remedy}")
    return list(checks)


@dataclass(frozen=True)
class _Subject:
    agent: NamedAgent
    changes: dict[str, Any]

    @property
    def seeds(self) -> tuple[int, ...]:
        return SEEDS if self.agent.kind.stacks else SEEDS[:1]

    def config(self, action_dim: int = ACTION_DIM) -> RunConfig:
        traits = self.agent.kind.traits()
        if traits.offline:
            source, options = Source(_rows(action_dim)), RunOptions(steps=STEPS, online_steps=0)
        else:
            source = Source(None, toy_id(action_dim))
            options = RunOptions(online_steps=STEPS, action_delay=int(traits.undoes_delay))
        return configure(self.agent, source, replace(options, eval_episodes=0, config=self.changes))

    def probe(self, action_dim: int = ACTION_DIM) -> Dataset:
        """Rows to try its policy on."""
        return _rows(action_dim, self.config(action_dim).dataset.observation_dim)

    def learner(self, seeds: tuple[int, ...] | None = None, action_dim: int = ACTION_DIM) -> Learner:
        config, stack, engine = self.config(action_dim), seeds or self.seeds, Engine(torch.device("cpu"))
        dynamics = None
        if config.settings.rollouts and config.experiment.steps:
            dynamics = build_dynamics(model := config.settings.rollouts.dynamics, OBS_DIM, action_dim, stack)
            for slot, seed in enumerate(stack):
                load_slot(dynamics, slot, slot_state(fit_ensemble(config.dataset, model, seed, engine)[0], 0))
        return Learner([Trial(config, seed) for seed in stack], engine, dynamics)


def _rows(action_dim: int, obs_dim: int = OBS_DIM) -> Dataset:
    """Fewer than a batch, with actions on odd bounds. One episode terminates and one times out."""
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    states = rng.normal(size=(ROWS + 1, obs_dim))
    actions = rng.uniform(LOW, HIGH, (ROWS, action_dim))
    actions[:2] = [[LOW], [HIGH]]
    arrays = {"observations": states[:-1], "next_observations": states[1:], "actions": actions}
    arrays |= {"rewards": rng.normal(size=ROWS), "terminals": row == 4, "timeouts": row == ROWS - 1}
    return assemble(arrays, "made-up rows")


def _trained(learner: Learner, start: int = 0, stop: int = STEPS) -> Learner:
    next(step for step in learner.run(start, [stop]) if step == stop)
    return learner


def _same(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> bool:
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def _learns(subject: _Subject, action_dim: int = ACTION_DIM) -> bool:
    learner, rows = subject.learner(action_dim=action_dim), subject.probe(action_dim)
    before = actions_along(learner.policy, rows)
    after = actions_along(_trained(learner).policy, rows)
    fits = after.shape == (len(subject.seeds), ROWS, action_dim)
    return fits and bool(after.isfinite().all()) and not torch.equal(before, after)


def _resumes(subject: _Subject) -> bool:
    whole, cut, resumed = (
        _trained(subject.learner()),
        _trained(subject.learner(), 0, EPISODE),
        subject.learner(),
    )
    with tempfile.TemporaryDirectory() as folder:
        for slot in range(len(subject.seeds)):
            save_tensors(path := Path(folder) / "checkpoint", cut.state.snapshot(slot), EPISODE)
            resumed.state.restore(slot, load_tensors(path, int)[0])
    return _same(whole.state.snapshot(0), _trained(resumed, EPISODE).state.snapshot(0))


def _saves_its_policy(subject: _Subject) -> bool:
    policy, rows = _trained(subject.learner()).policy, subject.probe()
    with tempfile.TemporaryDirectory() as folder:
        save_policy(path := Path(folder) / "policy", subject.agent.name, policy, len(subject.seeds) - 1)
        tensors, note = load_tensors(path, PolicyNote)
    kind = subject.agent.kind
    loaded = build_policy(kind, restored(kind.defaults, note.config, subject.changes), tensors, note)
    return torch.allclose(actions_along(loaded, rows)[0], actions_along(policy, rows)[-1], atol=1e-4)


def _has_a_seed_axis(subject: _Subject) -> bool:
    tensors = subject.learner().agent.state_dict().values()
    return all(tensor.shape[:1] == (len(SEEDS),) for tensor in tensors)


def _isolates_seeds(subject: _Subject) -> bool:
    usual, other = subject.learner(), subject.learner((0, 3, 4))
    for weight in other.agent.parameters():
        weight.data[1] = torch.nan
    return _same(_trained(usual).state.snapshot(0), _trained(other).state.snapshot(0))


def _is_static(subject: _Subject) -> bool:
    config = subject.config()
    batch = _trained(subject.learner()).phases[0].sample(Stream(SEEDS, "sampling").at(1))[0]
    batch = batch.map(lambda tensor: tensor.to("meta"))
    with torch.device("meta"):
        agent, noise = (
            build_agent([Trial(config, seed) for seed in SEEDS]),
            Stream(SEEDS, "updates").at(torch.tensor(1)),
        )
        logged = [agent.update(batch, noise, tick) for tick in range(agent.period)]
    return all(
        values.shape[0] == len(SEEDS) and values.ndim > 1 for each in logged for values in each.values()
    )


_Checks = dict[str, tuple[Callable[[_Subject], bool], str]]
_CHECKS: _Checks = {
    "learns on odd bounds and fewer rows than a batch": (
        _learns,
        "`update` must change what `act` gives: one finite action for each row.",
    ),
    "takes a one-dimensional action": (
        lambda subject: _learns(subject, action_dim=1),
        "Look for a bare squeeze(), which also drops the action's axis.",
    ),
    "repeats and resumes": (
        _resumes,
        "Keep counters in buffers, or use the step's number, and draw only from torch or from `noise`.",
    ),
    "saves and loads its policy": (
        _saves_its_policy,
        "All that `act` needs must be in `actor`, or in a PlainAgent's `state_dict()`.",
    ),
}
_STACKED_CHECKS: _Checks = {
    "has the seed axis first": (_has_a_seed_axis, "Build every weight and buffer as [seed, ...]."),
    **_CHECKS,
    "keeps seeds apart": (_isolates_seeds, "Look for a bare mean(), sum() or max(), and use mean_per_seed."),
    "has a static update": (
        _is_static,
        "Use no item(), no branch on a tensor and no boolean index, and log tensors of [seed, row].",
    ),
}
