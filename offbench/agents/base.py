"""What every agent is: a module with a frozen config, `act` and `update`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from torch import Tensor, nn

from offbench.dynamics.settings import Imagination
from offbench.nets.axes import load_slot, slot_state
from offbench.nets.network import Network
from offbench.nets.noise import Noise, Stream
from offbench.replay.rows import Batch
from offbench.settings import Count, Flag, Positive, Real, Share, Widths

Metrics = dict[str, Tensor]
"""Values to log, each `[seed, row]` or `[seed, 1]`."""


@dataclass(frozen=True)
class AgentConfig:
    hidden: Widths = (256, 256)
    batch_size: Count = 256
    normalize: Flag = True


@dataclass(frozen=True)
class TDConfig(AgentConfig):
    """For an agent that bootstraps. It is given only rows that end the task or have a next observation."""

    discount: Share = 0.99
    tau: Share = 0.005
    n_step: Count = 1
    reward_scale: Positive = 1.0
    reward_shift: Real = 0.0
    normalize_rewards: Flag = False
    """Also scale rewards so that the data's best and worst returns differ by 1000."""


@dataclass(frozen=True)
class Setup:
    """What an agent needs to know of its run."""

    obs_dim: int
    action_dim: int
    seeds: tuple[int, ...]
    steps: int
    discrete: bool = False
    """If so, `action_dim` counts the choices, a batch's actions are one-hot, and `act` scores each."""

    @property
    def dims(self) -> tuple[int, int]:
        return self.obs_dim, self.action_dim

    def initial_noise(self) -> Noise:
        return Stream(self.seeds, "initialization").at(0)


@dataclass(frozen=True)
class Facts:
    """What an automatic setting may follow. A subset has those of its parent."""

    lowest_reward: float
    """As the agent sees it, scaled and shifted."""
    best_return: float
    longest_episode: int
    real_rows: int
    """In each batch."""

    def lowest_value(self, discount: float) -> float:
        """No policy can do worse on such rewards."""
        return min(self.lowest_reward, 0) * (1 / (1 - discount) if discount < 1 else self.longest_episode)


Config = TypeVar("Config", bound=AgentConfig)


class Agent(nn.Module, Generic[Config]):
    """A stack of independent learners, one a seed. Every tensor in `state_dict()` has the seed first."""

    defaults: ClassVar[AgentConfig]
    default_steps: ClassVar[int] = 1_000_000
    takes_discrete: ClassVar[bool] = False
    imagination: ClassVar[Imagination | None] = None
    """A model-based agent's default rollouts."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The optional fields of a Batch that `update` reads."""
    stacks: ClassVar[bool] = True
    """If not, its seeds run apart and eagerly."""

    actor: Network
    period: int = 1
    """`update` is given its own number, counted from 1, modulo this."""
    context: int | None = None
    """With a length here, batches are sequences of that many steps, and `act` remembers its episode."""
    model_draws: int = 1
    """For `imagined_next_obs`."""
    inputs_per_row: int = 1
    """How many a network takes at once for each row of a batch. The memory estimate needs it."""

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__()
        self.config, self.setup = config, setup

    @classmethod
    def resolve(cls, config: Config, facts: Facts) -> Config:
        """Fill in the settings that follow the data, and refuse those that cannot work."""
        return config

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        """One gradient step. It is static: fixed shapes, no `.item()`, and no branch on a tensor."""
        raise NotImplementedError

    def act(self, obs: Tensor, noise: Noise) -> Tensor:
        """The action to be evaluated, in [-1, 1]."""
        return self.actor(obs)

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        """The action to gather rows with."""
        return self.act(obs, noise)

    def reset(self) -> None:
        """Forget whatever `act` carries through an episode."""

    def remember(self, action: Tensor, reward: Tensor) -> None:
        """With a `context`: what was done after the last `act`, and the raw reward for it."""

    def acting_weights(self) -> dict[str, Tensor]:
        """The part of `state_dict()` that `act` needs: the actor, less its optimizer and its target."""
        state = self.actor.state_dict(prefix="actor.")
        return {name: each for name, each in state.items() if name.split(".")[1] not in ("adam", "target")}

    def load_acting_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(weights, strict=False, assign=True)

    def snapshot(self, slot: int) -> dict[str, Tensor]:
        """All that one seed needs to go on training."""
        return slot_state(self, slot)

    def restore(self, slot: int, snapshot: Mapping[str, Tensor]) -> None:
        load_slot(self, slot, snapshot)
