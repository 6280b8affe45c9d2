"""What every agent is: a module with a frozen config, `act` and `update`."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn

from offbench.agents.traits import Traits
from offbench.dynamics.config import RolloutConfig
from offbench.nets.axes import MEMBER, load_slot, slot_state
from offbench.nets.network import Network
from offbench.nets.noise import Noise, Stream
from offbench.nets.per_trial import stack_settings, with_values
from offbench.online.config import OnlineConfig
from offbench.per_trial import PerTrial, per_trial_values
from offbench.replay.rows import Batch
from offbench.replay.views import Transitions
from offbench.settings import Count, Flag, Positive, Real, Scheduled, Share, Widths, added
from offbench.tasks.layout import Layout
from offbench.tasks.task import Task

Metrics = dict[str, Tensor]
"""Values to log, each `[seed, row]` or `[seed, 1]`."""
Memory = dict[str, Tensor]
"""What a policy carries from one step of an episode to the next, each `[seed, row, ...]`. It keeps the shapes
that it has after the first step, and no branch reads its values, so that one ONNX graph serves each step."""
Idle = Iterator[tuple[str, str]]
"""Settings that can have no effect, each with what it lacks."""


class RunKind(NamedTuple):
    """What decides, beside the other settings, whether a setting has an effect. None is not known."""

    offline_steps: int
    online_steps: int | None
    discrete: bool | None


@dataclass(frozen=True, kw_only=True)
class AgentConfig:
    hidden: Widths = (256, 256)
    batch_size: Count = 256
    normalize: Flag = True
    unit_free: Flag = added(False)
    """Do not depend on the data's units. It is on for all data but a benchmark's."""

    def _idle(self, run: RunKind) -> Idle:
        yield from ()


@dataclass(frozen=True, kw_only=True)
class TDConfig(AgentConfig):
    """For an agent that bootstraps. It is given only rows that end the task or have a next observation."""

    discount: PerTrial[Share] = 0.99
    tau: PerTrial[Share] = 0.005
    n_step: Count = 1
    reward_scale: PerTrial[Positive] = 1.0
    reward_shift: PerTrial[Real] = 0.0
    normalize_rewards: Flag = False
    """Also scale rewards so that the data's best and worst returns differ by 1000."""
    standardize_rewards: Flag = added(False)
    """Last of all, divide rewards by their deviation in the training rows."""
    prioritized: Flag = False
    priority_exponent: Share = 0.6
    priority_beta: Scheduled = 0.4

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if not self.prioritized:
            yield from ((key, "prioritized=true") for key in ("priority_exponent", "priority_beta"))


@dataclass(frozen=True)
class Setup:
    """What an agent needs to know of its run."""

    obs_dim: int
    action_dim: int
    seeds: tuple[int, ...]
    steps: int
    """Offline updates."""
    discrete: bool = False
    """If so, `action_dim` counts the choices, a batch's actions are one-hot, and `act` scores each."""
    layout: Layout | None = None
    pending_width: int = 0
    """How many of an observation's last columns are actions that a delay still hides."""
    trial_values: tuple[dict[str, float], ...] = ()
    """For each slot, the exact values of the settings that are tensors in the agent's config."""
    history: int = 1
    """How many observations `obs_dim` holds side by side, with the newest first."""

    @property
    def frame_dim(self) -> int:
        """The width of one observation, and so of a goal."""
        return self.obs_dim // self.history

    @property
    def dims(self) -> tuple[int, int]:
        return self.obs_dim, self.action_dim

    def initial_noise(self) -> Noise:
        return Stream(self.seeds, "initialization").at(0)


@dataclass(frozen=True)
class DataStats:
    """What an automatic setting may follow. A subset has those of its parent."""

    real_rows: int
    """In each batch."""
    longest_episode: int
    reference_returns: tuple[float, float] | None = None
    lowest_reward: float = 0.0
    """As the agent sees it, scaled and shifted. This and the returns are 0 where there is no data."""
    worst_return: float = 0.0
    best_return: float = 0.0
    updates_per_step: float = 1.0
    """At the end of the online phase."""

    def lowest_value(self, discount: float) -> float:
        """No policy can do worse on such rewards."""
        return min(self.lowest_reward, 0) * (1 / (1 - discount) if discount < 1 else self.longest_episode)


Config = TypeVar("Config", bound=AgentConfig)


class Agent(nn.Module, Generic[Config]):
    """A stack of independent learners, one a trial. Every tensor in `state_dict()` has the seed first."""

    defaults: ClassVar[AgentConfig]
    default_steps: ClassVar[int] = 1_000_000
    """Offline updates. An agent with 0 needs no dataset."""
    default_online_steps: ClassVar[int] = 0
    warmup_steps: ClassVar[int] = 0
    """The published number of random steps."""
    online: ClassVar[OnlineConfig] = OnlineConfig()
    """How it gathers rows online."""
    takes_discrete: ClassVar[bool] = False
    discrete_form: ClassVar["type[Agent] | None"] = None
    """The agent that takes its place on discrete actions. A subclass would lose its changes, and has none."""
    rollouts: ClassVar[RolloutConfig | None] = None
    """A model-based agent's default rollouts."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The optional fields of a Batch that `update` reads."""
    stacks: ClassVar[bool] = True
    """If not, its seeds run apart and eagerly."""
    online_only: ClassVar[bool] = False
    """Its `batch_view` calls the environment, so it takes no dataset and runs eagerly."""
    has_memory: ClassVar[bool] = False
    """It acts through `act_with_memory` and `remember`."""

    actor: Network
    period: int = 1
    """`update` is given its own number, counted from 1, modulo this."""
    distinct_ticks: int | None = None
    """If `update` tells only this many ticks apart, the later ones share the last one's compiled graph."""
    acting_networks: tuple[str, ...] = ("actor",)
    model_draws: int = 1
    """For `imagined_next_obs`."""
    inputs_per_row: int = 1
    """How many a network takes at once for each row of a batch. The memory estimate needs it."""
    draws_per_action: int = 1
    """The same, for each observation that it acts on."""
    attention_per_row: int = 0
    """Attention weights held for each row of a batch."""

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__()
        self.config, self.setup = config, setup

    @classmethod
    def for_trials(cls, configs: Sequence[Config], setup: Setup, device: torch.device | None = None) -> Self:
        """With one config for each of the setup's seeds. They may differ only in their `trial_values`."""
        values = tuple(map(cls.trial_values, configs))
        return cls(stack_settings(configs[0], values, device), replace(setup, trial_values=values))

    @classmethod
    def for_actions(cls, discrete: bool) -> "type[Agent]":
        return (discrete and vars(cls).get("discrete_form")) or cls

    @classmethod
    def trial_values(cls, config: Config) -> dict[str, float]:
        """The settings that this agent reads as tensors, so that they can differ within a stack.

        A user's code may take an inherited setting for a plain number, so it gets only those that it marks.
        """
        values = per_trial_values(config) if cls.stacks else {}
        if not has_users_code(cls):
            return values
        return {key: value for key, value in values.items() if not _is_ours(_declaring(type(config), key))}

    def config_of(self, slot: int) -> Config:
        """One trial's own settings, as plain numbers."""
        values = self.setup.trial_values
        return with_values(self.config, values[slot]) if values else self.config

    @classmethod
    def traits(cls) -> Traits:
        return Traits(
            offline=cls.default_steps > 0,
            bootstraps=isinstance(cls.defaults, TDConfig),
            takes_discrete=cls.takes_discrete,
            stacks=cls.stacks,
            static=cls.stacks and not cls.online_only,
            batch_fields=frozenset(cls.needs),
            online_only=cls.online_only,
        )

    @classmethod
    def resolve(cls, config: Config, stats: DataStats) -> Config:
        """Fill in the settings that follow the data, and refuse those that cannot work."""
        return config

    @classmethod
    def idle_settings(
        cls, config: Config, offline_steps: int, online_steps: int | None = None, discrete: bool | None = None
    ) -> dict[str, str]:
        """The settings that cannot change such a run, each with what it has "no effect without"."""
        if not _is_ours(cls):
            return {}  # A user's subclass may read any of them.
        return dict(config._idle(RunKind(offline_steps, online_steps, discrete)))

    @classmethod
    def check_task(cls, config: Config, task: Task) -> None:
        """Refuse an environment that this agent cannot learn in online."""

    def batch_view(self, transitions: Transitions, task: Task | None) -> Transitions:
        """How stored rows are read as its batches."""
        return transitions

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        """One gradient step. It is static: fixed shapes, no `.item()`, and no branch on a tensor."""
        raise NotImplementedError

    def act(self, obs: Tensor, noise: Noise) -> Tensor:
        """The action to be evaluated, in [-1, 1]. If it `needs` a goal, that follows in `obs`."""
        return self.actor(obs)

    def explore(self, obs: Tensor, noise: Noise) -> Tensor:
        """The action to gather rows with."""
        return self.act(obs, noise)

    def q_value(self, obs: Tensor, action: Tensor) -> Tensor:
        """`[seed, row]`, for an agent with `critics`. A distillation method may ask its teacher this."""
        return self.get_submodule("critics")(obs, action).mean(MEMBER)

    def reset(self) -> None:
        """Forget whatever `act` carries through an episode."""

    def act_with_memory(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]:
        """The action and the new memory. The memory is empty at an episode's first step."""
        return self.act(obs, noise), memory

    def explore_with_memory(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]:
        """Episodes begin at different times here, so a row's memory is zeros at its first step, or empty."""
        return self.explore(obs, noise), memory

    def remember(self, memory: Memory, action: Tensor, reward: Tensor) -> Memory:
        """The memory once it holds what was really done at the last step, and the raw reward for that."""
        return memory

    def on_new_rows(self, batch: Batch) -> None:
        """Each seed's newly gathered rows, as a batch would show them."""

    def on_episode_end(self, slot: int, episode: Batch) -> dict[str, float]:
        """One seed's finished training episode, as `[step, ...]` with raw rewards. The result is logged."""
        return {}

    def acting_weights(self) -> dict[str, Tensor]:
        """The part of `state_dict()` that `act` needs: its networks, less their optimizers and targets."""
        states = (getattr(self, name).state_dict(prefix=f"{name}.") for name in self.acting_networks)
        state = {name: tensor for each in states for name, tensor in each.items()}
        return {name: each for name, each in state.items() if name.split(".")[1] not in ("adam", "target")}

    def load_acting_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(weights, strict=False, assign=True)

    def snapshot(self, slot: int) -> dict[str, Tensor]:
        """All that one seed needs to go on training."""
        return slot_state(self, slot)

    def restore(self, slot: int, snapshot: Mapping[str, Tensor]) -> None:
        load_slot(self, slot, snapshot)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("offbench.")


def has_users_code(kind: type[Agent]) -> bool:
    """A subclass that only changes defaults has none."""
    own = (each for each in kind.__mro__ if each not in Agent.__mro__ and not _is_ours(each))
    return any(
        callable(member) or hasattr(member, "__get__") for each in own for member in vars(each).values()
    )


def _declaring(kind: type, key: str) -> type:
    return next(each for each in kind.__mro__ if key in inspect.get_annotations(each))
