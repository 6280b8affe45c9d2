"""From trials to their rows on the device, and to the sampler of a phase's batches."""

from collections.abc import Sequence

import torch

from offbench.data.units import reward_unit
from offbench.experiment.config import RunConfig, Trial
from offbench.experiment.settings import Settings
from offbench.nets.per_trial import as_column
from offbench.replay.priorities import Priorities
from offbench.replay.sampler import Part, Sampler
from offbench.replay.scaling import Scaling, action_scaling, fit_scaling, stack_scalings
from offbench.replay.stores import SharedRows, Store
from offbench.replay.views import Transitions
from offbench.schedule import Schedule
from offbench.tasks.task import Task


def by_dataset(trials: Sequence[Trial]) -> list[RunConfig]:
    """One config if all trials share their dataset, or else each trial's."""
    configs = [trial.config for trial in trials]
    return configs[:1] if all(each.observed is configs[0].observed for each in configs) else configs


def transitions(trials: Sequence[Trial], scaling: Scaling) -> Transitions:
    by_slot = [_discount_scale_and_shift(trial) for trial in trials]
    discount, scale, shift = (as_column(each, scaling.obs_mean.device) for each in zip(*by_slot, strict=True))
    settings = trials[0].config.settings
    return Transitions(scaling, discount, settings.td.n_step, scale, shift, settings.agent_class.needs)


def _discount_scale_and_shift(trial: Trial) -> tuple[float, float, float]:
    settings = trial.config.settings
    return settings.td.discount, *settings.reward_transform


def fit_scalings(trials: Sequence[Trial]) -> Scaling:
    if by_dataset(trials)[1:] or trials[0].config.experiment.holdout or trials[0].config.start:
        return stack_scalings([_fit_scaling(trial) for trial in trials])
    return stack_scalings([_fit_scaling(trials[0])] * len(trials))


def _fit_scaling(trial: Trial) -> Scaling:
    settings, data, start = trial.config.settings, trial.training_data(), trial.config.start
    actions = (trial.config.experiment.action_bounds, data.discrete)
    scaling = action_scaling(data.observation_dim, *actions)
    if settings.agent.normalize and not start:
        scaling = fit_scaling(data.observations, *actions, _offset_share(settings, data.task))
    if settings.td.standardize_rewards and len(data):
        scaling = scaling._replace(reward_unit=torch.tensor([reward_unit(data.rewards)]))
    return start.scaling(trial.seed, scaling) if start else scaling


def _offset_share(settings: Settings, task: Task | None) -> float | None:
    """A known simulator's near-constant columns hold numerical noise, which the published offset mutes."""
    if settings.agent.unit_free and not (task and task.reference_returns):
        return 0
    return None if task else 0.1


def dataset_rows(trials: Sequence[Trial], view: Transitions, device: torch.device) -> SharedRows:
    first, *others = (view.columns(each.observed, each.usable_rows) for each in by_dataset(trials))
    columns = {
        name: (torch.stack([own, *(each[name] for each in others)]) if others else own[None]).to(device)
        for name, own in first.items()
    }
    if "return_to_go" in view.needs:
        columns["return_to_go"] = _returns_to_go(trials).to(device)
    return SharedRows(columns, [trial.sampled_rows() for trial in trials])


def _returns_to_go(trials: Sequence[Trial]) -> torch.Tensor:
    """A row for each trial even where they agree, so that the step is the same whichever trials are left."""
    found: dict[tuple[int, tuple[float, float, float]], torch.Tensor] = {}
    rows = []
    for trial in trials:
        dataset, transform = trial.config.observed, _discount_scale_and_shift(trial)
        if (key := (id(dataset), transform)) not in found:
            found[key] = torch.from_numpy(dataset.outcomes.return_to_go(*transform))
        rows.append(found[key])
    return torch.stack(rows)


def real_part(settings: Settings, store: Store, size: int) -> Part:
    """With priorities if the agent asks for them, and the rows that are there already admitted."""
    if not (settings.td.prioritized and size):
        return Part(store, size)
    counts = store.count()
    priorities = Priorities(len(counts), store.size, settings.td.priority_exponent, counts.device)
    indices = store.nth(
        torch.minimum(torch.arange(int(counts.max()), device=counts.device), counts - 1).clamp(min=0)
    )
    for slot, index in enumerate(indices):
        for chunk in index[: int(counts[slot])].split(2**16):
            priorities.admit(slot, chunk)
    return Part(store, size, priorities)


def sampler(config: RunConfig, parts: list[Part], view: Transitions) -> Sampler:
    beta = Schedule.parse(
        config.settings.td.priority_beta, config.experiment.earlier_updates + config.updates
    )
    return Sampler([part for part in parts if part.size], view, beta)
