"""Behaviour cloning: regress the logged action on the observation."""

from dataclasses import dataclass

from offbench.agents.base import Agent, AgentConfig, Metrics, Setup
from offbench.nets.actors import DeterministicActor
from offbench.nets.noise import Noise
from offbench.replay.rows import Batch
from offbench.settings import Positive


@dataclass(frozen=True)
class BCConfig(AgentConfig):
    actor_lr: Positive = 3e-4


class BC(Agent[BCConfig]):
    """Behaviour cloning."""

    defaults = BCConfig()

    def __init__(self, config: BCConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        noise = setup.initial_noise()
        self.actor = DeterministicActor(noise, *setup.dims, config.hidden).with_adam(config.actor_lr)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        actor_loss = (self.actor(batch.obs) - batch.action).square().mean(-1)
        self.actor.minimize(actor_loss)
        return {"actor_loss": actor_loss}
