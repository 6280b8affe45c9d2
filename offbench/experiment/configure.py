"""From an agent, a source of rows and the user's options to a RunConfig."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from offbench.agents.registry import NamedAgent
from offbench.data.dataset import Dataset
from offbench.experiment import validation
from offbench.experiment.command import train_arguments
from offbench.experiment.config import RunConfig
from offbench.experiment.data_defaults import data_defaults
from offbench.experiment.options import RunOptions
from offbench.experiment.presets import (
    PROTOCOL,
    missing_preset_note,
    named_config,
    published_presets,
    with_named_config,
    with_presets,
    without,
)
from offbench.experiment.settings import Settings, default_settings
from offbench.experiment.source import Source
from offbench.experiment.start.inheriting import find_start, inherited_settings
from offbench.experiment.start.notes import start_notes
from offbench.notes import NOTICE
from offbench.runs.record import IDENTITY_VERSION, Experiment, Preset
from offbench.settings import as_text

log = logging.getLogger(__name__)


def configure(
    agent: NamedAgent, source: Source, asked: RunOptions, presets: Sequence[Preset] | None = None
) -> RunConfig:
    """Bad input is refused here, before any work. With `presets`, it is as an earlier release had it."""
    has_data, asked = source.dataset is not None, asked.after_start(agent.kind)

    def settings_for(options: RunOptions, defaults: Mapping[str, Any]) -> Settings:
        changes = {**defaults, **options.config}
        return Settings.of(agent.kind, agent.name, changes, bool(options.online_steps), has_data)

    # What needs no data is checked before any download.
    named = named_config(agent, asked.config_name)
    validation.check_options(agent, source, asked)
    online = settings_for(asked.with_lengths(agent.kind), {}).online
    data = source.open(asked.observation_delay, asked.action_delay, bool(online and online.augment))
    dataset, name = data.dataset, data.dataset.origin.name
    arguments = train_arguments(agent.name, agent.kind, source, asked)
    agent = agent.for_actions(dataset.discrete)
    asked, notes = validation.only_possible_phases(agent, dataset, asked)

    fine_tuning = bool(asked.with_lengths(agent.kind).online_steps)
    published = published_presets(agent, name, fine_tuning) if presets is None else presets
    used = published if asked.presets else ()
    if named:
        used = with_named_config(used, named, dataset)
    start = find_start(Path(asked.start_from), agent, data.record) if asked.start_from else None
    inherited = inherited_settings(start, agent, data.record, named) if start else {}
    if start and source.action_bounds is None:
        dataset = start.with_bounds(dataset)
    layers = (*used, Preset("the source", inherited))
    options = with_presets(asked, layers).with_lengths(agent.kind)
    defaults = data_defaults(agent, dataset, options.config) if presets is None else {}
    steps, online_steps = options.steps or 0, options.online_steps or 0

    settings = settings_for(options, defaults)
    as_preset = with_presets(replace(options, config={}), layers)
    unchanged = settings_for(as_preset, data_defaults(agent, dataset, as_preset.config) if defaults else {})
    before, after = default_settings(agent.kind) | unchanged.as_dict(), settings.as_dict()
    changed = [key for key in asked.config if key not in after or after[key] != before[key]]
    validation.check_settings(agent.name, settings, changed, dataset, options, start.fitted if start else ())
    # Left as they were given, these would make a second run with the same numbers.
    idle = settings.switched_off(bool(options.observation_delay or options.action_delay))
    if idle := {key: idle[key] for key in changed if key in idle and presets is None}:
        config = configure(
            agent,
            source,
            replace(asked, config={key: asked.config[key] for key in asked.config if key not in idle}),
        )
        ignored = (f"{key} has no effect without {lacks}, so it is left out." for key, lacks in idle.items())
        return replace(config, notes=(*notes, *config.notes, *ignored))
    settings = start.with_reward_factor(settings) if start else settings
    settings = settings.resolved(dataset, steps, online_steps, trained=start is not None)
    notes += validation.check_resolved(agent.name, settings, dataset, options)
    simulator, about_scores = validation.find_simulator(source, data, options, agent.kind.traits().takes_goal)
    notes += [*about_scores, *data.notes, *missing_preset_note(agent, name) * (asked.presets and not named)]

    overridden = [*asked.config, *(key for key in PROTOCOL if getattr(asked, key) is not None)]
    changed += ["presets"] * bool(published and not asked.presets)
    changed += ["action_bounds"] * (source.action_bounds is not None)
    callbacks = {"callbacks": tuple(map(str, options.callbacks))} if options.callbacks else {}
    experiment = Experiment(
        identity=IDENTITY_VERSION,
        agent=agent.name,
        agent_code=agent.code,
        config=settings.as_dict() | callbacks,
        added_settings=settings.earlier_values(),
        changed_settings=tuple(changed),
        presets=without(used, [*overridden, *inherited, *(before.keys() - after.keys())]),
        named_config=named,
        dataset=data.record,
        task=dataset.task,
        action_bounds=dataset.action_bounds,
        steps=steps,
        online_steps=online_steps,
        workers=options.workers,
        eval_every=options.eval_every or 0,
        eval_episodes=(options.eval_episodes or 0) if simulator else 0,
        holdout=options.holdout,
        precision=options.precision,
        env_code=data.env_code if simulator else None,
        corrections=corrections(settings, dataset),
        start=start.record(settings, dataset, data.record, options.holdout, steps) if start else None,
        **data.reading,
    )
    return RunConfig(
        experiment,
        options,
        settings,
        dataset,
        simulator,
        data.warnings,
        (*notes, *(start_notes(start, experiment, settings) if start else ())),
        source.named,
        arguments,
        start,
    )


def for_seeds(config: RunConfig, seeds: Sequence[int]) -> RunConfig:
    """One seed that starts from its own seed's run is the same run as it would be among a folder's seeds."""
    start = config.experiment.start
    if not (config.start and start and list(seeds) == [start.seed]):
        return config
    return replace(config, experiment=replace(config.experiment, start=config.start.paired(start)))


def announce(config: RunConfig) -> None:
    for preset in config.experiment.presets:
        listed = ", ".join(f"{key}={as_text(value)}" for key, value in preset.settings.items())
        if preset.source == config.options.config_name:
            log.info("The config %s sets %s.", preset.source, listed)
        else:
            log.log(NOTICE, "Presets for %s, from %s: %s.", config.dataset.origin.name, preset.source, listed)
    for note in config.notes:
        log.warning(note)


def corrections(settings: Settings, dataset: Dataset) -> tuple[str, ...] | None:
    """A run whose result a later release corrected is neither resumed nor pooled with the faulty one."""
    discounts_returns = "return_to_go" in settings.agent_class.needs and settings.td.discount < 1
    if discounts_returns and settings.has_data and dataset.outcomes.fails_after_success:
        return ("return-to-go",)
    return None
