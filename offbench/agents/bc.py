"""Behaviour cloning: a squared error on continuous actions, and a cross-entropy on discrete ones."""

from dataclasses import dataclass

from torch import Tensor

from offbench.agents.base import Metrics, Setup
from offbench.agents.networks import NetworkAgent, NetworkConfig
from offbench.nets.actors import CategoricalActor, DeterministicActor
from offbench.nets.noise import Noise
from offbench.per_trial import PerTrial
from offbench.replay.rows import Batch
from offbench.settings import Flag, Positive, added


@dataclass(frozen=True)
class BCConfig(NetworkConfig):
    actor_lr: PerTrial[Positive] = 3e-4
    actor_lr_decay: Flag = added(False)


class BC(NetworkAgent[BCConfig]):
    """Behaviour cloning."""

    defaults = BCConfig()
    takes_discrete = True

    def __init__(self, config: BCConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        head = CategoricalActor if setup.discrete else DeterministicActor
        actor = self.make_actor(head, setup.initial_noise())
        self.actor = self.trainable(actor, config.actor_lr, decay_steps=config.actor_lr_decay * setup.steps)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        actor_loss = self.actor_loss(batch, self.actor(batch.obs))
        self.actor.minimize(actor_loss)
        return {"actor_loss": actor_loss}

    def actor_loss(self, batch: Batch, action: Tensor) -> Tensor:
        """Where actions are discrete, `action` has each choice's log probability."""
        if self.setup.discrete:
            return -(batch.action * action).sum(-1)
        return (action - batch.action).square().mean(-1)
