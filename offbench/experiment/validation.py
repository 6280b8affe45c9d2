"""Whether options, settings, an agent, a dataset and an environment fit together.

Each refuses what cannot work, and some return notes on what is doubtful.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from offbench.agents.base import Agent, has_users_code
from offbench.agents.registry import NAMES, NamedAgent
from offbench.agents.variants import check_variant
from offbench.data.dataset import Dataset
from offbench.dynamics.checks import check_parts
from offbench.dynamics.examples import check_fittable
from offbench.dynamics.rollouts import termination_rule
from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError
from offbench.experiment.config import Trial
from offbench.experiment.history import unbroken_rows_before, with_history
from offbench.experiment.options import RunOptions
from offbench.experiment.settings import Settings
from offbench.experiment.source import RunData, Source
from offbench.experiment.start_checks import check_start
from offbench.extras import import_extra
from offbench.tasks.set_goals import check_goals

FITTED_ON_DATA = ("unit_free", "normalize", "normalize_rewards", "standardize_rewards")


def check_options(agent: NamedAgent, source: Source, asked: RunOptions) -> None:
    name, traits, options = agent.name, agent.kind.traits(), asked.with_lengths(agent.kind)
    check_engine(agent, options)
    if source.dataset is None:
        if traits.offline:
            raise InputError(f"{name} learns offline. Give it a dataset, such as local/pendulum-mixed-v0.")
        if options.steps:
            raise InputError("--steps counts offline updates, and there is no dataset. Give --online-steps.")
        if source.env is None:
            raise InputError(f"{name} learns online. Name its environment with --env, such as Pendulum-v1.")
        if any(value is not None and value is not False and value != {} for value in source.reading.values()):
            raise InputError("There is no dataset to read. Give one, or leave out the reading options.")
        if options.holdout:
            raise InputError("With no dataset there is nothing to hold out. Leave out --holdout.")
    elif not traits.takes_dataset:
        raise InputError(f"{name} learns online alone. Leave out the dataset, and give --env.")
    elif options.observation_delay or options.action_delay:
        raise InputError("A dataset's rows have no delay. Leave out the dataset or the delays.")
    if options.online_steps and traits.offline and not traits.bootstraps:
        raise InputError(f"{name} learns no values, so it cannot be fine-tuned. Leave out --online-steps.")
    if options.online_steps and traits.takes_goal:
        raise InputError(f"{name} draws its goals from a dataset, and has no online phase. Leave it out.")
    if not options.steps and not options.online_steps:
        raise InputError("steps cannot be 0 with no online steps. Give a whole number of at least 1.")
    if options.start_from and options.workers > 1:
        raise InputError("Workers cannot start from a trained run. Leave out --workers or --from.")
    if options.tensorboard:
        import_extra("torch.utils.tensorboard", "tensorboard", "Logging to TensorBoard")
    if options.wandb:
        import_extra("wandb", "wandb", "Logging to Weights & Biases")


def check_engine(agent: NamedAgent, options: RunOptions) -> None:
    traits = agent.kind.traits()
    if not traits.stacks and (options.precision != "fp32" or (options.stack or 1) > 1):
        raise InputError(
            f"{agent.name} trains one seed at a time, in fp32. Leave out --precision and --stack."
        )
    if (not traits.static or options.workers > 1) and options.engine not in ("auto", "eager"):
        raise InputError(f"{agent.name} can only run eagerly here. Leave out --engine.")


def only_possible_phases(
    agent: NamedAgent, dataset: Dataset, asked: RunOptions
) -> tuple[RunOptions, list[str]]:
    """An agent that fine-tunes by default only pretrains where there is no environment."""
    name = dataset.origin.name
    if not asked.with_lengths(agent.kind).online_steps or (dataset.task and not dataset.task.no_score):
        return asked, []
    if asked.online_steps or not agent.kind.traits().offline:
        raise InputError(f"{name} has no environment to take online steps in. Name one with --env.")
    return replace(asked, online_steps=0), [f"{name} has no environment, so {agent.name} only pretrains."]


def check_settings(
    name: str,
    settings: Settings,
    changed: Iterable[str],
    dataset: Dataset,
    options: RunOptions,
    fitted_earlier: Collection[str] = (),
) -> None:
    traits = settings.agent_class.traits()
    lacking = settings.inapplicable(dataset, options.steps or 0, options.online_steps or 0)
    for key in (key for key in changed if key in lacking):  # It would mislabel the run.
        raise InputError(f"{key} has no effect without {lacking[key]}. Give that, or leave {key} out.")
    if settings.weighting.is_on and (not options.steps or settings.td.prioritized):
        raise InputError(
            "sampling weights the rows of offline updates that have no priorities. Give --steps, and leave "
            "out prioritized."
        )
    fitted = [
        key for key in FITTED_ON_DATA if getattr(settings.agent, key, False) and key not in fitted_earlier
    ]
    if fitted and not settings.has_data:
        raise InputError(f"With no dataset there is nothing to fit {fitted[0]} on. Set it false.")
    if options.workers > 1 and (settings.has_data or settings.rollouts or not traits.stacks):
        raise InputError(
            "Workers share a model-free stacked agent that is online from the start. Use --jobs."
        )
    if traits.needs_rewards or settings.rollouts:
        dataset.require_rewards(name)
    if settings.needs_whole_episodes and len(dataset) and not dataset.has_whole_episodes:
        raise InputError(
            f"{name if traits.needs_whole_episodes else 'sampling=advantage'} needs whole episodes, and "
            f"{dataset.origin.label} has single transitions. Distill it with --unit episode."
        )
    if not traits.takes_discrete:
        dataset.require_continuous(name)
    if settings.rollouts:
        dataset.require_continuous("The dynamics model")
    if dataset.discrete and len(dataset):
        (low,), (high,) = dataset.action_bounds.low, dataset.action_bounds.high
        if dataset.actions.min() < low or dataset.actions.max() > high:
            raise InputError(
                f"{dataset.origin.name} has actions outside {low:g} to {high:g}. Name its own environment."
            )


def check_resolved(name: str, settings: Settings, dataset: Dataset, options: RunOptions) -> list[str]:
    notes = _check_online(name, settings, dataset, options.online_steps or 0) if settings.online else []
    notes += _check_windows(name, settings, dataset) if settings.has_data else []
    if dataset.discrete and _inherits_discrete_actions(settings.agent_class):
        notes.append(
            f"Actions are discrete, so {name} gets them one-hot, and its actor gives log probabilities. If "
            "its own code allows for that, set `takes_discrete = True` in its class."
        )
    if rollouts := settings.rollouts:
        check_parts(rollouts, settings.history.history * dataset.observation_dim, dataset.action_dim)
        if settings.agent_class.traits().draws_from_model and rollouts.dynamics.elites == 1:
            notes.append(f"With one elite, the members cannot disagree, so {name} sees no uncertainty.")
        notes += filter(None, [termination_rule(dataset, rollouts)[1]])
    return notes


def _inherits_discrete_actions(kind: type[Agent]) -> bool:
    return (
        has_users_code(kind)
        and next(each for each in kind.__mro__ if "takes_discrete" in vars(each)) in NAMES
    )


def _check_windows(name: str, settings: Settings, dataset: Dataset) -> list[str]:
    """Of single transitions, few have the neighbours that a history, a chunk or a later goal is made of."""
    traits, frames = settings.agent_class.traits(), settings.history.history
    rows, notes = with_history(dataset, frames), []
    remedy = "Use whole episodes, as `distill --unit episode` keeps them."
    if len(rows) < len(dataset):
        lost = f"{len(dataset) - len(rows):,} of {len(dataset):,} rows"
        notes.append(f"{lost} lack the observations before them, and are left out. {remedy}")
    length = settings.td.n_step if traits.takes_chunks else 1 + traits.takes_goal
    share = ((unbroken_rows_before(rows) >= length - 1) | rows.terminated).mean() if length > 1 else 1
    if traits.takes_goal and not dataset.has_next_observation.any():
        raise InputError(f"No row of {dataset.origin.label} has a later state to take as a goal. {remedy}")
    if share < 0.5:
        found = f"{share:.1%} of the rows of {dataset.origin.label} end a stretch of {length} in a row"
        notes.append(f"Only {found}, and {name} learns its values or its goals from those. {remedy}")
    return notes


def _check_online(name: str, settings: Settings, dataset: Dataset, steps: int) -> list[str]:
    online, rollouts, task = settings.online, settings.rollouts, dataset.task
    assert online
    assert task
    if steps % online.envs:
        raise InputError(f"{online.envs} environments cannot share {steps} steps. Give a multiple.")
    if (online.random_steps or 0) >= steps:
        raise InputError(f"All {steps} online steps would be random. Give more, or lower random_steps.")
    if settings.has_data and online.keep not in ("all", "none") and not online.keep_ratio:
        raise InputError("keep_ratio cannot be 0. Give a share above 0, or set keep=none.")
    if settings.has_data and online.keep == "best" and not dataset.has_whole_episodes:
        raise InputError(
            f"keep=best ranks whole episodes, and {dataset.origin.label} has single transitions. Train on "
            "its parent, or set keep=random."
        )
    if rollouts and (settings.has_data or rollouts.halt or task.delay):
        raise InputError(
            "Online rollouts go with no dataset, no halting and no delay. Use mbpo, or a model-free agent."
        )
    settings.agent_class.check_task(settings.agent, task)
    notes = []
    if (
        rollouts
        and task.termination is None
        and not (rollouts.termination or rollouts.dynamics.learn_termination)
    ):
        notes.append(f"No termination rule is known for {task.env_id}, so imagined episodes never end early.")
    if settings.agent_class.traits().undoes_delay and not task.delay:
        notes.append(f"With no delay, {name} is sac. --observation-delay and --action-delay set one.")
    if task.delay and 2 * task.delay.total >= (task.time_limit or 0):
        notes.append(
            f"A delay of {task.delay.total} hides the effect of half the actions of an episode, or more."
        )
    return notes


def find_simulator(
    source: Source, data: RunData, options: RunOptions, takes_goal: bool
) -> tuple[dict[str, str] | None, list[str]]:
    """The simulator's versions, or None and the reason why there will be no score."""
    task, found, notes = data.dataset.task, None, []
    if options.eval_episodes or options.online_steps:
        if task is None:
            notes = [
                f"{data.dataset.origin.name} has no environment, so there will be no score. --env names one."
            ]
        elif not isinstance(data.simulator, InputError):
            found, notes = (
                data.simulator,
                [f"The score will be approximate. {task.caveat}"] * bool(task.caveat),
            )
        elif source.legacy or options.online_steps or (source.env is not None and not task.no_score):
            raise data.simulator
        else:
            notes = [f"There will be no score. {data.simulator}"]
    if task and found and takes_goal:
        try:
            notes += check_goals(task, options.eval_episodes or 0)
        except InputError as error:
            found, notes = None, [f"There will be no score. {error}"]
    if options.keep_best and not (found and options.eval_episodes):
        raise InputError(
            "--keep-best picks a policy by its evaluations, and this run has none. Give --env and "
            "--eval-episodes, or leave it out."
        )
    return found, notes


def check_trials(trials: Sequence[Trial]) -> None:
    """It runs a user's own losses and networks, so it comes after the memory is known to suffice."""
    config = trials[0].config
    with torch_defaults():
        check_variant(config.settings.agent_class, config.settings.agent, config.agent_setup((0,)))
    for trial in trials:
        if trial is trials[0] or trial.config is not config or config.experiment.holdout:
            _check_rows(trial)
    check_start(trials)


def _check_rows(trial: Trial) -> None:
    dataset, settings = trial.config.observed, trial.config.settings
    if not settings.has_data:
        return
    if not len(trial.sampled_rows()):
        raise InputError(
            f"No training row of {dataset.origin.label} has a next observation to learn from. Use more data, "
            "or bc."
        )
    if settings.weighting.is_on:
        trial.log_weights()  # It refuses data that cannot be weighted.
    if settings.rollouts:
        check_fittable(int((dataset.has_next_observation & ~trial.held_out()).sum()), dataset.origin.label)
