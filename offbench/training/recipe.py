"""All the settings of a run: the agent's own, and those of the phase that trains it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from offbench.agents.base import Agent, AgentConfig, Facts, TDConfig
from offbench.data.dataset import Dataset
from offbench.dynamics.settings import Imagination
from offbench.errors import InputError
from offbench.settings import changed, check_keys, flatten, share_of

NO_ROLLOUTS = Imagination(real_ratio=1.0)
NORMALIZED_RETURN_RANGE = 1000
HALT_COST = 200
"""How far a halt is below the worst that the data allows: Unifloral's offset."""


@dataclass(frozen=True)
class Recipe:
    agent_class: type[Agent]
    config: AgentConfig
    rollouts: Imagination | None
    """None for an agent that cannot learn from imagined rows."""
    reward_factor: float = 1.0
    """What `normalize_rewards` came to."""

    @classmethod
    def default(cls, agent_class: type[Agent]) -> "Recipe":
        # An imagined row has no return-to-go.
        can_imagine = isinstance(agent_class.defaults, TDConfig) or "return_to_go" not in agent_class.needs
        return cls(
            agent_class,
            agent_class.defaults,
            agent_class.imagination or (NO_ROLLOUTS if can_imagine else None),
        )

    @property
    def imagination(self) -> Imagination | None:
        """The rollouts' settings, if there are to be any."""
        is_on = self.rollouts and (self.agent_class.imagination or self.rollouts.real_ratio < 1)
        return self.rollouts if is_on else None

    @property
    def real_rows(self) -> int:
        return share_of(self.config.batch_size, self.rollouts.real_ratio if self.rollouts else 1)

    @property
    def reward_transform(self) -> tuple[float, float]:
        """The scale and the shift."""
        config = self.config
        if not isinstance(config, TDConfig):
            return 1.0, 0.0
        return config.reward_scale * self.reward_factor, config.reward_shift

    def settings(self) -> dict[str, Any]:
        """Those that have an effect."""
        rollouts = (
            flatten(self.imagination) if self.imagination else {"real_ratio": 1.0} if self.rollouts else {}
        )
        factor = {"reward_factor": self.reward_factor} if self.reward_factor != 1 else {}
        return (
            flatten(self.config)
            | {key: rollouts[key] for key in rollouts if key not in vars(self.config)}
            | factor
        )

    def changed(self, changes: Mapping[str, Any], name: str) -> "Recipe":
        own = flatten(self.config)
        check_keys(changes, own | flatten(self.rollouts or {}), name)
        others = {key: value for key, value in changes.items() if key not in own}
        recipe = replace(
            self,
            config=changed(self.config, changes),
            rollouts=self.rollouts and changed(self.rollouts, others),
        )
        if idle := [key for key in changes if key not in recipe.settings()]:
            raise InputError(
                f"{idle[0]} is a setting of model rollouts, and every row would be real. Also set a "
                "real_ratio below 1."
            )
        return recipe

    def resolved(self, dataset: Dataset, steps: int) -> "Recipe":
        """Fill in all that follows the data and the length of the run."""
        outcomes, recipe = dataset.outcomes, self
        returns = outcomes.returns
        if isinstance(self.config, TDConfig) and self.config.normalize_rewards:
            if returns.min() == returns.max():
                raise InputError(
                    f"Every episode of {dataset.origin.name} has the same return, so rewards cannot be "
                    "scaled by their range. Set normalize_rewards=false."
                )
            recipe = replace(
                self, reward_factor=NORMALIZED_RETURN_RANGE / float(returns.max() - returns.min())
            )
        scale, shift = recipe.reward_transform
        lowest_reward = scale * float(outcomes.rewards.min()) + shift
        facts = Facts(lowest_reward, float(returns.max()), outcomes.longest_episode, self.real_rows)
        config, rollouts = self.agent_class.resolve(self.config, facts), self.rollouts
        if self.imagination:
            rollouts = self.imagination.sized_for(len(dataset), steps)
            if rollouts.halt and rollouts.halt_reward is None:
                # With negative rewards, an ending that cost only one low reward would be worth seeking.
                worst = facts.lowest_value(getattr(config, "discount", 1)) or lowest_reward
                rollouts = replace(rollouts, halt_reward=(worst - HALT_COST - shift) / scale)
        return replace(recipe, config=config, rollouts=rollouts)
