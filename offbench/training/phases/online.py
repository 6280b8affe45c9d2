"""The phase that gathers rows from the environment: alone, beside offline rows, or beside imagined ones."""

from collections.abc import Sequence

from offbench.data.dataset import Dataset
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.rollouts import ModelEnv, termination_rule
from offbench.engine.engine import Engine
from offbench.experiment.config import Trial
from offbench.policies.module import PolicyModule
from offbench.replay.derived import Pool
from offbench.replay.export import as_dataset
from offbench.replay.rows import packed_width
from offbench.replay.sampler import Part
from offbench.replay.stores import RingBuffer, SharedRows, Store
from offbench.replay.views import Transitions
from offbench.settings import share_of
from offbench.tasks.task import Task
from offbench.training.phases.batches import real_part, sampler
from offbench.training.phases.collector import Collector
from offbench.training.phases.kept_rows import OfflineRowSelector
from offbench.training.phases.phase import Phase, RowSource
from offbench.training.phases.refit import DynamicsRefit
from offbench.training.phases.rollouts import ModelRollouts, rollout_settings
from offbench.training.process_group import ProcessGroup

COLLECTOR = "environment"


def online_phase(
    trials: Sequence[Trial],
    policy: PolicyModule,
    dataset: SharedRows | None,
    view: Transitions,
    engine: Engine,
    group: ProcessGroup,
) -> Phase:
    config = trials[0].config
    settings, online, task, size = (
        config.settings,
        config.settings.online,
        config.observed.task,
        config.settings.real_rows,
    )
    assert online
    assert task
    ring = RingBuffer(
        len(trials),
        min(online.capacity, config.experiment.online_rows),
        packed_width(task.observation_dim, task.action_dim),
        engine.device,
        dict.fromkeys(("true_obs", "true_next_obs"), task.observation_dim - task.pending_width)
        if task.delay and policy.agent.traits().undoes_delay
        else None,
    )
    ring.stride = online.envs
    sources: dict[str, RowSource] = {}
    offline: Store | None = None if online.keep == "none" else dataset
    selector = None
    if dataset and online.keep not in ("all", "none"):
        sources["kept"] = selector = OfflineRowSelector(trials, online, dataset, policy)
        offline = selector.rows

    if offline and online.offline_ratio is None:
        parts = [real_part(settings, Pool(offline, ring), size)]
    elif offline and online.offline_ratio:
        offline_rows = share_of(size, online.offline_ratio)
        parts = [real_part(settings, offline, offline_rows), real_part(settings, ring, size - offline_rows)]
    else:
        parts, selector = [real_part(settings, ring, size)], None
    if selector and parts[0].priorities:
        selector.admit = parts[0].priorities.admit

    sources[COLLECTOR] = Collector(config, policy.agent, ring, view, parts[-1], group)
    if settings.rollouts:
        refit, rollouts = _model_sources(trials, task, policy, ring, engine)
        refit.start = rollouts.start = online.random_steps or 0
        sources |= {"model": refit, "rollouts": rollouts}
        parts.append(Part(rollouts.ring, settings.agent.batch_size - size))
    return Phase(
        config.experiment.online_steps, sampler(config, parts, view), sources, config.online_updates_by
    )


def _model_sources(
    trials: Sequence[Trial], task: Task, policy: PolicyModule, ring: RingBuffer, engine: Engine
) -> tuple[DynamicsRefit, ModelRollouts]:
    config, rollouts, setup = trials[0].config, rollout_settings(trials, engine.device), policy.agent.setup

    def rows_of(slot: int) -> Dataset:
        count = int(ring.count()[slot])
        return as_dataset(ring.table[slot, :count], ring.place[slot, :count], task, "the online rows")

    model = engine.adopt(build_dynamics(rollouts.dynamics, *setup.dims, setup.seeds))
    env = ModelEnv(
        model, policy.explore, policy.scaling, termination_rule(config.dataset, rollouts)[0], rollouts
    )
    source = ModelRollouts(env, ring, setup.seeds, config.experiment.online_steps, engine)
    return DynamicsRefit(model, rollouts, setup.seeds, rows_of, engine), source
