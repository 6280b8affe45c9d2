"""A run's config, rebuilt from its record. Today's presets and defaults have no say in it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from offbench.agents.registry import AgentLike, NamedAgent, find_agent, find_stored_agent
from offbench.catalog.loading import DatasetLike
from offbench.data.dataset import Dataset
from offbench.errors import InputError
from offbench.experiment.config import RunConfig
from offbench.experiment.configure import corrections
from offbench.experiment.history import History
from offbench.experiment.options import RunOptions
from offbench.experiment.settings import NO_ROLLOUTS, Settings, default_settings
from offbench.experiment.source import RunData
from offbench.experiment.start.inheriting import find_start
from offbench.experiment.start.point import StartingPoint
from offbench.experiment.weighting import Weighting
from offbench.files import file_sha256
from offbench.plugins import Plugin
from offbench.reproduction.data import moved_places
from offbench.runs.folder import Run, open_run
from offbench.runs.record import IDENTITY_VERSION, Experiment
from offbench.settings import Positive, checked, flatten, restored


@dataclass(frozen=True)
class GivenAgain:
    """The user's own code, which no file can name, and what has moved."""

    agent: AgentLike | None = None
    parts: Mapping[str, Any] = field(default_factory=dict)
    callbacks: Sequence[Any] = ()
    dataset: DatasetLike | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    start_from: str | None = None


def recorded_config(runs: Sequence[Run], dataset: Dataset, given: GivenAgain) -> RunConfig:
    """For runs of one experiment. Where the code here is not what they had, so is the config's identity."""
    record, then = runs[0].record, runs[0].record.experiment
    agent, options = _agent(then, given).for_actions(dataset.discrete), _options(then, given)
    settings = _settings(then, agent, given)
    data = RunData(dataset)
    simulator = data.simulator if record.simulator is not None and dataset.task else None
    if isinstance(simulator, InputError):
        raise simulator
    # Only an agent that does not bootstrap leaves its online settings out of the record.
    online = settings.resolved(dataset, then.steps, then.online_steps, then.start is not None).online
    settings = replace(settings, online=online)

    earlier = settings.earlier_values()
    own = {
        key: value
        for key, value in settings.as_dict().items()
        if is_own_part(value) or (agent.code and key not in then.config and key not in earlier)
    }
    own |= {"callbacks": tuple(map(str, options.callbacks))} if options.callbacks else {}
    experiment = replace(
        then,
        agent=agent.name,
        agent_code=agent.code,
        config=then.config | own,
        env_code=data.env_code if simulator and then.identity >= IDENTITY_VERSION else None,
        corrections=corrections(settings, dataset),
    )
    start = _start(runs, replace(agent, name=then.agent), given.start_from)
    return RunConfig(
        experiment, options, settings, dataset, simulator, (), (), record.data_source, start=start
    )


def is_own_part(value: object) -> bool:
    """Whether a recorded setting reads `name@hash`, as the user's own code does."""
    return isinstance(value, str) and re.fullmatch(r".+@[0-9a-f]{8,}", value) is not None


def _agent(experiment: Experiment, given: GivenAgain) -> NamedAgent:
    if given.agent is not None and not experiment.agent_code:
        raise InputError(f"That run was trained by offbench's own {experiment.agent}. Leave out --agent.")
    find_stored_agent(experiment.agent, given.agent)
    return find_agent(given.agent or experiment.agent)


def _options(experiment: Experiment, given: GivenAgain) -> RunOptions:
    names = [str(each).partition("@")[0] for each in experiment.config.get("callbacks", ())]
    options = RunOptions.of(callbacks=given.callbacks, **experiment.protocol)
    if options.callbacks and not names:
        raise InputError("That run had no callback. Leave it out.")
    if len(options.callbacks) != len(names):
        raise InputError(
            f"That run had the callbacks {', '.join(names)}, and a file cannot name code to run. Give each "
            "again with --callback package.module:function, or callbacks= in Python."
        )
    return options


def _settings(experiment: Experiment, agent: NamedAgent, given: GivenAgain) -> Settings:
    kind = agent.kind
    values = {key: value for key, value in experiment.config.items() if key != "callbacks"}
    factor = checked("reward_factor", values.pop("reward_factor", 1.0), Positive)
    for key in sorted(values.keys() - default_settings(kind).keys()):
        raise InputError(
            f"That run has the setting {key}, which {agent.name} lacks here. Use the version of "
            "offbench, and of the agent, that trained it."
        )
    for key in (key for key in given.parts if not is_own_part(values.get(key))):
        raise InputError(f"That run had no {key} of your own, and a rerun changes no setting. Leave it out.")

    def of(defaults: Any, hidden: Mapping[str, Any]) -> Any:
        """The parts in the defaults of a class that was given need not be given too."""
        ours = {key: value for key, value in values.items() if key not in hidden}
        parts = {key: part for key, part in flatten(defaults).items() if isinstance(part, Plugin)}
        return restored(
            defaults,
            ours,
            {key: parts[key] for key in parts if is_own_part(ours.get(key))} | dict(given.parts),
        )

    own = flatten(kind.defaults)
    rollouts = of(kind.rollouts or NO_ROLLOUTS, own)
    return Settings(
        kind,
        of(kind.defaults, {}),
        rollouts if kind.rollouts or rollouts.real_ratio < 1 else None,
        of(kind.online, own) if experiment.online_steps else None,
        of(Weighting(), own),
        bool(experiment.dataset.rows),
        factor,
        of(History(), own),
    )


def _start(runs: Sequence[Run], agent: NamedAgent, given: str | None) -> StartingPoint | None:
    experiment = runs[0].record.experiment
    if experiment.start is None:
        if given:
            raise InputError("That run started from no other. Leave out --from.")
        return None
    moved = find_start(Path(given), agent, experiment.dataset) if given else None
    paths = {run.seed: _start_path(run, moved) for run in runs}
    start = find_start(paths[runs[0].seed], agent, experiment.dataset)
    if len(set(paths.values())) == 1:
        return start
    return replace(start, runs={seed: open_run(path.parent) for seed, path in paths.items()})


def _start_path(run: Run, moved: StartingPoint | None) -> Path:
    if (then := run.record.started_from) is None:
        raise InputError(f"{run.path} does not record the file that it started from. Restore its run.json.")
    places = [moved.path_for(run.seed)] if moved else list(moved_places(run, then.path))
    for path in (path for path in places if path.is_file() and file_sha256(path) == then.sha256):
        return path
    fault = f"and {places[0]} is another file" if places else "which has moved"
    raise InputError(f"{run.path} started from {then.path}, {fault}. Name that source with --from.")
