"""All that `--set` can change: the agent's settings, and those of the phases that train it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from offbench.agents.base import Agent, AgentConfig, DataStats, TDConfig
from offbench.data.dataset import Dataset
from offbench.data.units import reward_unit
from offbench.dynamics.config import RolloutConfig
from offbench.dynamics.examples import MIN_ROWS
from offbench.errors import InputError
from offbench.experiment.history import History
from offbench.experiment.weighting import NEEDS, Weighting
from offbench.online.config import OFFLINE_ROW_SETTINGS, OnlineConfig
from offbench.per_trial import per_trial_values
from offbench.schedule import Schedule
from offbench.settings import (
    changed,
    check_keys,
    earlier_values,
    flatten,
    share_of,
    stored,
    whole_number_keys,
)

NO_ROLLOUTS = RolloutConfig(real_ratio=1.0)
NO_HISTORY = History()
NORMALIZED_RETURN_RANGE = 1000
HALT_COST = 200
"""How far a halt is below the worst that the data allows: Unifloral's offset."""


def default_settings(agent_class: type[Agent]) -> dict[str, Any]:
    """Every setting that this agent knows. One of its own hides a setting of a phase with the same name."""
    return {key: value for part in _default_parts(agent_class) for key, value in stored(part).items()}


def whole_number_settings(agent_class: type[Agent]) -> set[str]:
    whole: set[str] = set()
    for part in _default_parts(agent_class):
        whole = (whole - flatten(part).keys()) | whole_number_keys(part)
    return whole


def _default_parts(agent_class: type[Agent]) -> list[Any]:
    traits = agent_class.traits()
    rollouts = agent_class.rollouts or (NO_ROLLOUTS if traits.takes_imagined_rows else None)
    parts = (rollouts, Weighting(), History(), traits.bootstraps and agent_class.online, agent_class.defaults)
    return list(filter(None, parts))


@dataclass(frozen=True)
class Settings:
    agent_class: type[Agent]
    agent: AgentConfig
    rollouts: RolloutConfig | None
    """None where every row is real."""
    online: OnlineConfig | None
    """None where there are no online steps."""
    weighting: Weighting
    has_data: bool
    reward_factor: float = 1.0
    """What `normalize_rewards` came to."""
    history: History = NO_HISTORY

    @classmethod
    def of(
        cls, agent_class: type[Agent], name: str, changes: Mapping[str, Any], online: bool, has_data: bool
    ) -> "Settings":
        check_keys(changes, default_settings(agent_class), name)
        own = flatten(agent_class.defaults)
        others = {key: value for key, value in changes.items() if key not in own}
        rollouts = changed(agent_class.rollouts or NO_ROLLOUTS, others)
        return cls(
            agent_class,
            changed(agent_class.defaults, changes),
            rollouts if agent_class.rollouts or rollouts.real_ratio < 1 else None,
            changed(agent_class.online, others) if online else None,
            changed(Weighting(), others),
            has_data,
            history=changed(NO_HISTORY, others if has_data else {}),
        )

    @property
    def td(self) -> TDConfig:
        """How rows become targets. An agent that does not bootstrap sees raw, undiscounted rewards."""
        return self.agent if isinstance(self.agent, TDConfig) else TDConfig(discount=1.0, priority_beta=0)

    @property
    def real_rows(self) -> int:
        return share_of(self.agent.batch_size, self.rollouts.real_ratio if self.rollouts else 1)

    @property
    def reward_transform(self) -> tuple[float, float]:
        """The scale and the shift."""
        return self.td.reward_scale * self.reward_factor, self.td.reward_shift

    @property
    def needs_rewards(self) -> bool:
        return self.agent_class.traits().needs_rewards or bool(self.rollouts) or self.weighting.is_on

    @property
    def needs_whole_episodes(self) -> bool:
        return self.agent_class.traits().needs_whole_episodes or self.weighting.sampling == "advantage"

    def as_dict(self) -> dict[str, Any]:
        """Those of the agent and of the phases that this run has, as `run.json` holds them."""
        traits, phases = self.agent_class.traits(), stored(self.rollouts or {})
        if traits.takes_imagined_rows and not self.rollouts:
            phases["real_ratio"] = 1.0
        if self.has_data:
            phases |= self.weighting.in_effect() | stored(self.history)
        if self.online and traits.bootstraps:
            online = stored(self.online)
            phases |= {key: online[key] for key in online if self.has_data or key not in OFFLINE_ROW_SETTINGS}
        if self.reward_factor != 1:
            phases["reward_factor"] = self.reward_factor
        return stored(self.agent) | {key: phases[key] for key in phases if key not in vars(self.agent)}

    def shared(self) -> dict[str, Any]:
        """What the trials of a stack must agree on. Of a per-trial setting, that is only that it is one."""
        own = self.agent_class.trial_values(self.agent)
        if self.rollouts and self.agent_class.stacks:
            own |= {
                key: each
                for key, each in per_trial_values(self.rollouts).items()
                if key not in vars(self.agent)
            }
        return self.as_dict() | dict.fromkeys(own, "per trial")

    def earlier_values(self) -> dict[str, Any]:
        history = self.has_data and "history" not in vars(self.agent) and self.history
        parts = filter(None, (self.rollouts, self.online, self.weighting, history, self.agent))
        return {key: value for part in parts for key, value in earlier_values(part).items()}

    def inapplicable(self, dataset: Dataset, steps: int, online_steps: int) -> dict[str, str]:
        """The settings of something that this run does not have, each with what that is."""
        absent = dict.fromkeys(flatten(NO_ROLLOUTS), "model rollouts, so a real_ratio below 1")
        absent |= dict.fromkeys(flatten(OnlineConfig()), "a dataset" if self.online else "--online-steps")
        absent |= dict.fromkeys([*flatten(Weighting()), *flatten(NO_HISTORY)], "a dataset")
        if self.has_data:
            absent |= {key: " or ".join(f"sampling={kind}" for kind in NEEDS[key]) for key in NEEDS}
        present, switched_off = self.as_dict(), self.switched_off()
        lacking = self.agent_class.idle_settings(self.agent, steps, online_steps, dataset.discrete)
        return {key: absent[key] for key in absent if key not in present} | {
            key: lacking[key] for key in lacking if key not in switched_off
        }

    def switched_off(self, is_delayed: bool = True) -> dict[str, str]:
        """The settings that another setting leaves with no effect, each with what would give it one."""
        phases = (phase.idle_settings() for phase in (self.rollouts, self.online) if phase)
        idle = {key: lacks for each in phases for key, lacks in each.items() if key not in vars(self.agent)}
        if self.online and not is_delayed and "augment" not in vars(self.agent):
            idle["augment"] = "--observation-delay or --action-delay"
        return idle | self.agent_class.idle_settings(self.agent, 1)

    def resolved(self, dataset: Dataset, steps: int, online_steps: int, trained: bool = False) -> "Settings":
        """Fill in all that follows the data and the length of the run, which may start `trained`."""
        settings = self._with_reward_factor(dataset)
        stats = settings._data_stats(dataset)
        return replace(
            settings,
            agent=self.agent_class.resolve(self.agent, stats),
            rollouts=settings._sized_rollouts(dataset, stats, steps, online_steps),
            online=self._with_warmup(dataset, trained or steps > 0, online_steps),
        )

    def _with_reward_factor(self, dataset: Dataset) -> "Settings":
        if not self.td.normalize_rewards or self.reward_factor != 1:
            return self
        returns = dataset.outcomes.returns
        if not (spread := float(returns.max()) - float(returns.min())):
            raise InputError(
                f"Every episode of {dataset.origin.name} has the same return, so rewards cannot be scaled by "
                "their range. Set normalize_rewards=false."
            )
        return replace(self, reward_factor=NORMALIZED_RETURN_RANGE / spread)

    def _data_stats(self, dataset: Dataset) -> DataStats:
        task, (scale, shift) = dataset.task, self.reward_transform
        stats = DataStats(
            self.real_rows, (task and task.time_limit) or 1, task.reference_returns if task else None
        )
        if self.online:
            stats = replace(stats, updates_per_step=Schedule.parse(self.online.updates_per_step, 1).last)
        if not self.has_data:
            return stats
        return replace(
            stats,
            longest_episode=dataset.outcomes.longest_episode,
            lowest_reward=scale * dataset.outcomes.lowest_reward + shift,
            worst_return=float(dataset.outcomes.returns.min()),
            best_return=float(dataset.outcomes.returns.max()),
        )

    def _sized_rollouts(
        self, dataset: Dataset, stats: DataStats, steps: int, online_steps: int
    ) -> RolloutConfig | None:
        if self.rollouts is None or online_steps:
            return self.rollouts and self.rollouts.sized_for_online(online_steps)
        rollouts = self.rollouts.sized_for(len(dataset), steps)
        if not rollouts.halt or rollouts.halt_reward is not None:
            return rollouts
        scale, shift = self.reward_transform
        unit = scale * reward_unit(dataset.outcomes.rewards)
        if rollouts.halt_ends:
            # With negative rewards, an ending that cost only one low reward would be worth seeking.
            worst = stats.lowest_value(self.td.discount) or stats.lowest_reward
            reward = worst - HALT_COST * (unit if self.td.standardize_rewards else 1)
        else:
            reward = min(0, stats.lowest_reward) - unit
        return replace(rollouts, halt_reward=(reward - shift) / scale)

    def _with_warmup(self, dataset: Dataset, pretrained: bool, online_steps: int) -> OnlineConfig | None:
        if self.online is None or self.online.random_steps is not None:
            return self.online
        warmup = 0 if pretrained else min(self.agent_class.warmup_steps, online_steps // 10)
        # The first update must find a row that outlasted the delay, and the first fit enough rows.
        delay = dataset.task.delay.total * self.online.envs if dataset.task and dataset.task.delay else 0
        return replace(self.online, random_steps=max(warmup, delay, MIN_ROWS if self.rollouts else 0))
