"""Whether a rerun has its original's result, and what differed between the two."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from offbench.nets.tensor_files import load_if_sound
from offbench.reproduction.config import is_own_part
from offbench.runs.evaluations import summarize_by_step
from offbench.runs.folder import POLICY, Run, checkpoint_path
from offbench.runs.record import RunRecord, canonical
from offbench.training.provenance import RESUMED_OTHERWISE


@dataclass(frozen=True)
class Comparison:
    """A run beside its rerun."""

    original: Run
    rerun: Run
    matches: bool
    """Whether it ended with the same policy, to the bit, and the same return in every evaluated episode."""
    weight_difference: float | None
    """The largest, between the two final policies. None where they cannot be compared."""
    returns: tuple[float | None, float | None]
    """The mean of the last evaluation, then and now."""
    first_differing_step: int | None
    """By the logged losses and the evaluations."""
    differences: tuple[str, ...]
    """What was not as recorded: versions, processor, engine or code."""


def compare(original: Run, rerun: Run) -> Comparison:
    weights = _weight_difference(original, rerun) if rerun.status == "done" else None
    same_end = (rerun.status, rerun.record.step) == ("done", original.record.step)
    return Comparison(
        original,
        rerun,
        same_end and weights == 0 and original.read_evaluations() == rerun.read_evaluations(),
        weights,
        (_last_return(original), _last_return(rerun)),
        _first_differing_step(original, rerun),
        tuple(differences(original.record, rerun.record)),
    )


def final_weights(run: Run) -> dict[str, Any] | None:
    """The last checkpoint has a lost policy's weights too."""
    files = (run.path / POLICY, checkpoint_path(run.path, run.record.step))
    return next((found[0] for file in files if (found := load_if_sound(file, object))), None)


def differences(then: RunRecord, now: RunRecord) -> Iterator[str]:
    before, after = _conditions(then), _conditions(now)
    for name in after | before:
        if canonical(before.get(name)) != canonical(after.get(name)) and (
            then.git or name != "code: git commit"
        ):
            yield f"{name} was {before.get(name) or 'none'}, and is {after.get(name) or 'none'}"
    if then.git and then.git.modified and then.git == now.git:
        yield f"code: the changes that were made on top of commit {then.git.commit[:12]} cannot be compared"
    for name, record in (("original", then), ("rerun", now)):
        if any(note.startswith(RESUMED_OTHERWISE) for note in record.notes):
            yield f"resuming: the {name} went on under other conditions than it began with"
        if any(step > record.experiment.steps for step in record.resumed_from):
            yield f"resuming: the {name} was resumed during its online steps, where it began new episodes"


def _conditions(record: RunRecord) -> dict[str, Any]:
    experiment = record.experiment
    own = {key: value for key, value in experiment.config.items() if is_own_part(value)}
    own |= {f"callback {place}": each for place, each in enumerate(experiment.config.get("callbacks", ()), 1)}
    code = {key: str(value).rpartition("@")[2][:12] for key, value in own.items()} | {
        "the agent's hash": (experiment.agent_code or "")[:12],
        "the environment's hash": (experiment.env_code or "")[:12],
        "the list of corrections": ", ".join(experiment.corrections or ()),
        "git commit": record.git and str(record.git),
    }
    return {
        **_under("versions", record.versions | (record.simulator or {})),
        "processor": record.device,
        **_under("engine", {key: str(value) for key, value in record.engine.items()}),
        **_under("code", code),
    }


def _under(heading: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{heading}: {name}": value for name, value in facts.items()}


def _weight_difference(original: Run, rerun: Run) -> float | None:
    then, now = final_weights(original) or {}, final_weights(rerun) or {}
    then = {
        "scaling.reward_unit": now["scaling.reward_unit"].new_ones(1)
    } | then  # The first release had none.
    if any(name not in then or then[name].shape != each.shape for name, each in now.items()):
        return None
    gaps = [(each.double() - then[name].double()).abs().flatten() for name, each in now.items()]
    return float(torch.cat(gaps).max())


def _last_return(run: Run) -> float | None:
    by_step = summarize_by_step(run.read_evaluations(), None)
    return by_step[max(by_step)].mean_return if by_step else None


def _first_differing_step(original: Run, rerun: Run) -> int | None:
    steps = {each.step for each in set(original.read_evaluations()) ^ set(rerun.read_evaluations())}
    then = {line["step"]: line for line in original.read_metrics()}
    for line in rerun.read_metrics():
        if any(line.get(name, value) != value for name, value in then.get(line["step"], {}).items()):
            steps.add(int(line["step"]))
    return min(steps, default=None)
