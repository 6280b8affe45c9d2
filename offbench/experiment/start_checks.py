"""Whether a source fits the run that is to start from it."""

import logging
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError
from offbench.experiment.config import RunConfig, Trial, build_agent
from offbench.experiment.start.files import StartFile
from offbench.experiment.start.notes import differing_settings
from offbench.experiment.start.point import StartingPoint
from offbench.experiment.start.weights import networks, own_shapes
from offbench.nets.tensor_files import load_tensors, part_of
from offbench.replay.scaling import action_scaling
from offbench.settings import as_text, stored

log = logging.getLogger(__name__)

FIXED = ("activation", "normalize", "standardize_rewards", "tanh_mean", "actor_head", "heads", "return_scale")
"""With another value of one of these, the weights would fit, and mean something else."""


def check_start(trials: Sequence[Trial]) -> None:
    config = trials[0].config
    if (start := config.start) is None:
        return
    for trial in trials:
        assert trial.config.start
        _check_data(trial.config.start.file_for(trial.seed), trial.config)
    _check_networks(start, config)


def _check_data(file: StartFile, config: RunConfig) -> None:
    data, note, tensors = config.observed, file.note, load_tensors(file.path, object)[0]
    own = action_scaling(data.observation_dim, config.experiment.action_bounds, data.discrete)
    low, high = tensors["scaling.action_low"], tensors["scaling.action_high"]

    def widths(observations: int, actions: int, discrete: bool) -> str:
        kind = f"{actions} discrete actions" if discrete else f"actions of width {actions}"
        return f"observations of width {observations} and {kind}"

    def check(theirs: Any, ours: Any, remedy: str = "Give data like the source's.", kind: str = "") -> None:
        if theirs != ours:
            raise InputError(
                f"Cannot start from {file.path}: it was trained on {kind}{theirs}, and {data.origin.label} "
                f"has {ours}. {remedy}"
            )

    check(note.history, config.settings.history.history, "Give the source's history.", "history=")
    check(
        widths(len(tensors["scaling.obs_mean"]), len(low), note.discrete),
        widths(data.observation_dim, len(own.action_low), data.discrete),
    )
    if note.observation_layout and data.observation_layout:
        check(note.observation_layout, data.observation_layout, kind="the observation keys ")
    for field in sorted(note.column_names.keys() & data.column_names.keys()):
        theirs, ours = (", ".join(each[field]) for each in (note.column_names, data.column_names))
        check(
            theirs, ours, f"Name the source's columns, in its order, with --column {field}=.", "the columns "
        )
    remedy = "Give the source's --action-bounds."
    check(_span(low, high), _span(own.action_low, own.action_high), remedy, "actions from ")


def _span(*bounds: Tensor) -> str:
    return " to ".join(
        ",".join(map(str, each.numpy()[: 1 if (each == each[0]).all() else None])) for each in bounds
    )


def _check_networks(start: StartingPoint, config: RunConfig) -> list[str]:
    """Return those that begin afresh."""
    path, settings = start.first.path, stored(config.settings.agent)
    for key in (key for key in FIXED if key in start.inherited and settings[key] != start.inherited[key]):
        raise InputError(
            f"Cannot start from {path}: its weights were trained with {key}={as_text(start.inherited[key])}. "
            f"Leave {key} out."
        )
    with torch_defaults():
        agent = build_agent([Trial(config, 0)])
    ours, theirs = networks(own_shapes(agent)), networks(part_of(start.first.shapes, "agent."))
    acting = {name.split(".")[0] for name in agent.acting_weights()}
    unfit = [name for name in ours if theirs.get(name) != ours[name]]
    for name in (name for name in unfit if name in acting or (start.is_same_agent and name in theirs)):
        remedy = f"Train {start.first.note.agent}, or an agent with the same kind of actor."
        if start.is_same_agent:
            changed = differing_settings(start, config.settings)
            remedy = (
                f"Give the source's settings: {changed}." if changed else "Give the code that trained it."
            )
        raise InputError(
            f"Cannot start from {path}: the shapes of its weights do not fit the {name} of this "
            f"{config.experiment.agent}. {remedy}"
        )
    return unfit


def announce_start(config: RunConfig) -> None:
    start, record = config.start, config.experiment.start
    if not (start and record):
        return
    who = "Every seed starts from"
    if record.seed is None:
        who = "Each seed starts from its own seed's file, such as" if start.runs else "The run starts from"
    taken = ["weights", "normalizer", *[f"optimizers after {record.updates:,} updates"] * start.continues]
    taken += ["online rows"] * bool(record.online_rows) + ["fitted dynamics"] * record.dynamics
    own, defaults = stored(config.settings.agent), stored(config.settings.agent_class.defaults)
    kept = (key for key, value in start.inherited.items() if as_text(own[key]) == as_text(value))
    taken += [f"{key}={as_text(own[key])}" for key in kept if own[key] != defaults[key]]
    anew = [*_check_networks(start, config), *["optimizers"] * (not start.continues)]
    log.info(
        "%s %s. Taken over: %s.%s",
        who,
        start.first.path,
        ", ".join(taken),
        f" New: {', '.join(anew)}." * bool(anew),
    )
