"""Behaviour cloning: a squared error on continuous actions, and a cross-entropy on discrete ones."""

from dataclasses import dataclass

from offbench.agents.base import Agent, AgentConfig, Metrics, Setup
from offbench.nets.actors import CategoricalActor, DeterministicActor
from offbench.nets.noise import Noise
from offbench.replay.rows import Batch
from offbench.settings import Positive


@dataclass(frozen=True)
class BCConfig(AgentConfig):
    actor_lr: Positive = 3e-4


class BC(Agent[BCConfig]):
    """Behaviour cloning."""

    defaults = BCConfig()
    takes_discrete = True

    def __init__(self, config: BCConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        head = CategoricalActor if setup.discrete else DeterministicActor
        self.actor = head(setup.initial_noise(), *setup.dims, config.hidden).with_adam(config.actor_lr)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        if self.setup.discrete:
            actor_loss = -(batch.action * self.actor(batch.obs)).sum(-1)
        else:
            actor_loss = (self.actor(batch.obs) - batch.action).square().mean(-1)
        self.actor.minimize(actor_loss)
        return {"actor_loss": actor_loss}
