"""Agents by name."""

from offbench.agents.base import Agent
from offbench.agents.bc import BC
from offbench.agents.iql import IQL
from offbench.agents.mopo import MOPO
from offbench.agents.td3_bc import TD3BC
from offbench.errors import unknown_name

AGENTS: dict[str, type[Agent]] = {"bc": BC, "td3_bc": TD3BC, "iql": IQL, "mopo": MOPO}


def find_agent(name: str) -> type[Agent]:
    if name not in AGENTS:
        raise unknown_name("agent", name, AGENTS)
    return AGENTS[name]
