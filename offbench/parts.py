"""What an agent of your own is built from. See docs/own-agent.md."""

from offbench.agents.base import Agent, AgentConfig, Setup, TDConfig
from offbench.agents.plain import PlainAgent
from offbench.nets.actors import DeterministicActor, GaussianActor, SquashedGaussianActor
from offbench.nets.axes import MEMBER, mean_per_seed, td_error
from offbench.nets.layers import MLP
from offbench.nets.network import Network
from offbench.nets.noise import Noise
from offbench.nets.values import Critics, StateValue
from offbench.per_trial import PerTrial

__all__ = [
    "MEMBER",
    "MLP",
    "Agent",
    "AgentConfig",
    "Critics",
    "DeterministicActor",
    "GaussianActor",
    "Network",
    "Noise",
    "PerTrial",
    "PlainAgent",
    "Setup",
    "SquashedGaussianActor",
    "StateValue",
    "TDConfig",
    "mean_per_seed",
    "td_error",
]
