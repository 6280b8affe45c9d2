"""Agents by name: offbench's own, those of installed packages, and `package.module:Class`."""

from dataclasses import dataclass, replace

from offbench import agents
from offbench.agents.base import Agent, AgentConfig
from offbench.agents.plain import PlainAgent, adapted
from offbench.errors import InputError
from offbench.plugins import Registry, code_hash

AgentLike = str | type[Agent] | type[PlainAgent]

AGENTS: dict[str, type[Agent]] = {
    "bc": agents.BC,
    "td3_bc": agents.TD3BC,
    "rebrac": agents.ReBRAC,
    "iql": agents.IQL,
    "awac": agents.AWAC,
    "cql": agents.CQL,
    "sac_n": agents.SACN,
    "edac": agents.EDAC,
    "dt": agents.DT,
    "fql": agents.FQL,
    "ifql": agents.IFQL,
    "qc": agents.QC,
    "gcbc": agents.GCBC,
    "gciql": agents.GCIQL,
    "mopo": agents.MOPO,
    "morel": agents.MOReL,
    "combo": agents.COMBO,
    "mobile": agents.MOBILE,
    "cal_ql": agents.CalQL,
    "redq_bc": agents.REDQBC,
    "rlpd": agents.RLPD,
    "sac": agents.SAC,
    "td3": agents.TD3,
    "ddpg": agents.DDPG,
    "mbpo": agents.MBPO,
    "her": agents.HER,
    "reinforce": agents.Reinforce,
    "bpql": agents.BPQL,
}
NAMES = {form: name for name, kind in AGENTS.items() for form in (kind, kind.for_actions(discrete=True))}
REGISTRY = Registry("agent", AGENTS, "package.module:Class")


@dataclass(frozen=True)
class NamedAgent:
    name: str
    kind: type[Agent]
    code: str | None = None
    """A hash of an outside agent's source, so that an edited agent is not taken for one already trained."""

    def for_actions(self, discrete: bool) -> "NamedAgent":
        return replace(self, kind=self.kind.for_actions(discrete))

    @property
    def lineage(self) -> tuple[str, ...]:
        """The shipped agents whose presets apply, nearest first. A subclass of EDAC gets none of SAC-N's."""
        shipped = [kind for kind in self.kind.__mro__ if kind in NAMES]
        return tuple(NAMES[kind] for kind in shipped if not any(kind in each.__mro__[1:] for each in shipped))


def find_agent(agent: AgentLike) -> NamedAgent:
    if isinstance(agent, str) and agent in AGENTS:
        return NamedAgent(agent, AGENTS[agent])
    name, found = REGISTRY.load(agent)
    if not (isinstance(found, type) and issubclass(found, Agent | PlainAgent)):
        raise InputError(f"{name} is not an agent. Derive it from offbench.parts.PlainAgent or Agent.")
    if found in NAMES and ":" in name:
        return find_agent(NAMES[found])
    if not isinstance(getattr(found, "defaults", None), AgentConfig):
        raise InputError(f"{name} has no settings. Set its `defaults` to an AgentConfig or a TDConfig.")
    for shipped in NAMES:
        if issubclass(found, shipped) and not isinstance(found.defaults, settings := type(shipped.defaults)):
            raise InputError(f"{name} lacks its parent's settings. Derive its own from {settings.__name__}.")
    return NamedAgent(name, adapted(found) if issubclass(found, PlainAgent) else found, code_hash(found))


def find_stored_agent(name: str, given: AgentLike | None = None) -> type[Agent]:
    """The class for a name that was read from a file, which must never decide what is imported."""
    if given is None and name not in REGISTRY.names():
        raise InputError(
            f"That run was trained by the outside agent {name}, and a file cannot name code to run. Give "
            "its class with --agent package.module:Class, or agent= in Python."
        )
    return find_agent(given or name).kind
