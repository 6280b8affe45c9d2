"""The network settings that all shipped agents have, and the base class that gives them their effect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import torch
from torch.nn import functional

from offbench.agents.base import Agent, AgentConfig, Idle, Metrics, RunKind, Setup, TDConfig
from offbench.nets.actors import Actor
from offbench.nets.dropout import DropoutSource
from offbench.nets.layers import PLAIN, MLPConfig
from offbench.nets.network import Network
from offbench.nets.noise import Noise
from offbench.nets.per_trial import aligned, is_on
from offbench.nets.values import ChoiceCritics, Critics
from offbench.per_trial import PerTrial, PerTrialUnlessZero
from offbench.plugins import Plugin, Registry
from offbench.replay.rows import Batch
from offbench.settings import Flag, Fraction, NonNegative, Positive, Widths, added

Activation = Literal["relu", "gelu", "silu", "mish", "elu", "leaky_relu", "tanh"]
NETWORKS = Registry("network", (), "package.module:Class")
OBSERVATIONS = ("obs", "next_obs", "true_obs", "true_next_obs")


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(AgentConfig):
    """These are not in AgentConfig, since nothing would apply them to an agent of the user's own."""

    activation: Activation = added("relu")
    layer_norm: Flag = added(False)
    dropout: Fraction = added(0.0)
    weight_decay: PerTrialUnlessZero[NonNegative] = added(0.0)
    observation_noise: PerTrialUnlessZero[NonNegative] = added(0.0)
    network: Annotated[Plugin | None, NETWORKS] = added(None)

    def __post_init__(self) -> None:
        if self.network is not None:  # A subclass's `defaults` may give the class itself.
            object.__setattr__(self, "network", NETWORKS.resolve(self.network))

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        yield from ((key, "offbench's own MLP, which your network replaces") for key in self._replaced())

    def _replaced(self) -> tuple[str, ...]:
        """The settings that reach only what the user's network has replaced."""
        return ("activation", "layer_norm", "dropout") if self.network else ()

    def _style(self, base: MLPConfig, is_actor: bool) -> MLPConfig:
        activation = torch.relu_ if self.activation == "relu" else getattr(functional, self.activation)
        return replace(
            base, activation=activation, layer_norm=self.layer_norm, dropout=self.dropout, own=self.network
        )


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(NetworkConfig, TDConfig):
    """Here `layer_norm` is for the networks that estimate values, as in ReBRAC, RLPD and FQL."""

    actor_lr: PerTrial[Positive] = 3e-4
    critic_lr: PerTrial[Positive] = 3e-4
    actor_dropout: Fraction | None = added(None)
    """By default, `dropout`."""
    network_for: Literal["all", "actor", "critics"] = added("all")

    def _idle(self, run: RunKind) -> Idle:
        yield from super()._idle(run)
        if not self.network:
            yield "network_for", "network=package.module:Class"

    def _replaced(self) -> tuple[str, ...]:
        of_critics = ("layer_norm",) if self.actor_dropout is None else ("layer_norm", "dropout")
        replaced = {"all": (*super()._replaced(), "actor_dropout"), "actor": ("actor_dropout",)}
        return replaced.get(self.network_for, of_critics) if self.network else ()

    def _style(self, base: MLPConfig, is_actor: bool) -> MLPConfig:
        style = super()._style(base, is_actor)
        if self.network_for == ("critics" if is_actor else "actor"):
            style = replace(style, own=None)
        dropout = self.dropout if self.actor_dropout is None else self.actor_dropout
        return replace(style, layer_norm=False, dropout=dropout) if is_actor else style


Config = TypeVar("Config", bound=NetworkConfig)
Head = TypeVar("Head", bound=Actor)
Trained = TypeVar("Trained", bound=Network)


class NetworkAgent(Agent[Config]):
    """An agent whose networks, optimizers and batches follow a NetworkConfig."""

    actor_init: ClassVar[MLPConfig] = PLAIN
    critic_init: ClassVar[MLPConfig] = PLAIN
    """How the source draws the first weights."""

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__(config, setup)
        source = self.dropout_source = DropoutSource()
        self.actor_style = config._style(replace(self.actor_init, dropout_source=source), is_actor=True)
        self.critic_style = config._style(replace(self.critic_init, dropout_source=source), is_actor=False)
        drops = config.network or self.actor_style.dropout or self.critic_style.dropout
        if drops or is_on(config.observation_noise) or not type(self).__module__.startswith("offbench."):
            # Set on the instance, so that it also surrounds an `update` that a subclass writes anew.
            self.update = partial(self._with_noise, self.update)  # type: ignore[method-assign]

    @property
    def update_noise(self) -> Noise:
        """For a subclass's losses to draw from, while an update is under way."""
        assert self.dropout_source.noise
        return self.dropout_source.noise

    def make_actor(self, head: type[Head], noise: Noise, inputs: int | None = None) -> Head:
        obs_dim, action_dim = self.setup.dims
        return head(noise, inputs or obs_dim, action_dim, self.config.hidden, self.actor_style)

    def make_critics(
        self, noise: Noise, members: int = 2, inputs: int | None = None, hidden: Widths | None = None
    ) -> Critics:
        obs_dim, action_dim = self.setup.dims
        hidden, kind = hidden or self.config.hidden, ChoiceCritics if self.setup.discrete else Critics
        return kind(noise, inputs or obs_dim, action_dim, hidden, members, self.critic_style)

    def trainable(self, network: Trained, lr: float, **options: Any) -> Trained:
        """The network with its optimizer."""
        return network.with_adam(lr, weight_decay=self.config.weight_decay, **options)

    def _with_noise(self, update: Callable[..., Metrics], batch: Batch, noise: Noise, tick: int) -> Metrics:
        own = self.dropout_source.noise = noise.fork()
        if is_on(std := self.config.observation_noise):
            seen = {name: obs for name in OBSERVATIONS if (obs := getattr(batch, name)) is not None}
            noisy = {name: obs + aligned(std, obs) * own.normal_like(obs) for name, obs in seen.items()}
            batch = replace(batch, **noisy)
        try:
            return update(batch, noise, tick)
        finally:
            self.dropout_source.noise = None
