"""Which trials train together, and in which slots. A trial that has begun keeps its stack and its slot."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from offbench.experiment.config import Trial
from offbench.runs.folder import Run, checkpoint_steps
from offbench.runs.record import SHORT_KEY


class Slots(NamedTuple):
    """As `run.json` records them."""

    seeds: tuple[int, ...]
    keys: tuple[str, ...]
    """Empty where all slots have the same settings, so that a seed is enough to find one."""

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Slots":
        differ = any(trial.config.settings != trials[0].config.settings for trial in trials)
        return cls(tuple(trial.seed for trial in trials), tuple(map(_key, trials)) if differ else ())

    def slot_of(self, trial: Trial) -> int:
        if not self.keys:
            return self.seeds.index(trial.seed)
        return list(zip(self.keys, self.seeds, strict=True)).index((_key(trial), trial.seed))

    def hold(self, trial: Trial, member: Trial) -> bool:
        """Whether `trial` has a slot in the stack that `member` is known to be in."""
        if not self.keys:
            return trial.seed in self.seeds and trial.config.settings == member.config.settings
        return (_key(trial), trial.seed) in zip(self.keys, self.seeds, strict=True)


class Stack(NamedTuple):
    slots: Slots
    members: list[Trial]
    """The trials that are to be trained. Those of the other slots have ended, or were not asked for."""


def arrange(
    trials: Sequence[Trial], earlier: Mapping[int, Run], size: int, given: Slots | None = None
) -> list[Stack]:
    """`earlier` has the runs that have begun, by their trial's place in `trials`. The others take any
    `given` slots.
    """
    recorded = {place: Slots(run.record.stack, run.record.stack_keys) for place, run in earlier.items()}
    begun: list[tuple[Stack, set[int]]] = []
    fresh: list[list[Trial]] = []
    for place, trial in enumerate(trials):
        run = earlier.get(place)
        if run and run.status == "done":
            continue
        # A kill can land before every trial of a stack has its record.
        listing = (each for other, each in recorded.items() if each.hold(trial, trials[other]))
        if (slots := recorded.get(place) or given or next(listing, None)) is None:
            _join(fresh, trial, size)
            continue
        # Trials with no checkpoint in common go on apart, or the one behind would drag the others back.
        steps = (run and checkpoint_steps(run.path)) or {0}
        for stack, shared in begun:
            first = stack.members[0]
            if (
                stack.slots == slots
                and shared & steps
                and slots.hold(trial, first)
                and trial.stacks_with(first)
            ):
                stack.members.append(trial)
                shared.intersection_update(steps)
                break
        else:
            begun.append((Stack(slots, [trial]), steps))
    return [stack for stack, _ in begun] + [Stack(Slots.of(members), members) for members in fresh]


def _join(stacks: list[list[Trial]], trial: Trial, size: int) -> None:
    for members in stacks:
        if len(members) < size and trial.stacks_with(members[0]):
            return members.append(trial)
    return stacks.append([trial])


def _key(trial: Trial) -> str:
    return trial.config.key[:SHORT_KEY]
