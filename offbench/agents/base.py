"""What every agent is: a module with a frozen config, `act` and `update`."""

from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from torch import Tensor, nn

from offbench.dynamics.settings import Imagination
from offbench.nets.network import Network
from offbench.nets.noise import Noise, Stream
from offbench.replay.rows import Batch
from offbench.settings import Count, Flag, Share, Widths

Metrics = dict[str, Tensor]
"""Values to log, each `[seed, row]`."""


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


Config = TypeVar("Config", bound=AgentConfig)


class Agent(nn.Module, Generic[Config]):
    """A stack of independent learners, one a seed. Every tensor in `state_dict()` has the seed first."""

    defaults: ClassVar[AgentConfig]
    default_steps: ClassVar[int] = 1_000_000
    takes_discrete: ClassVar[bool] = False
    imagination: ClassVar[Imagination | None] = None
    """A model-based agent's default rollouts."""

    actor: Network
    period: int = 1
    """`update` is given its own number, counted from 1, modulo this."""

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__()
        self.config, self.setup = config, setup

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

    def acting_weights(self) -> dict[str, Tensor]:
        """The part of `state_dict()` that `act` needs."""
        return {name: weight for name, weight in self.actor.named_parameters("actor") if weight.requires_grad}
