"""Agents by name: offbench's own, those of installed packages, and `package.module:Class`."""

import hashlib
import inspect
import pkgutil
import sys
from dataclasses import dataclass
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path

from offbench.agents import (
    awac,
    bc,
    bpql,
    cal_ql,
    combo,
    cql,
    ddpg,
    dt,
    edac,
    fql,
    her,
    iql,
    mbpo,
    mobile,
    mopo,
    morel,
    rebrac,
    redq_bc,
    reinforce,
    sac,
    sac_n,
    td3,
    td3_bc,
)
from offbench.agents.base import Agent, AgentConfig
from offbench.agents.plain import PlainAgent, adapted
from offbench.errors import InputError, unknown_name

AgentLike = str | type[Agent] | type[PlainAgent]

ENTRY_POINTS = "offbench.agents"
AGENTS: dict[str, type[Agent]] = {
    "bc": bc.BC,
    "td3_bc": td3_bc.TD3BC,
    "rebrac": rebrac.ReBRAC,
    "iql": iql.IQL,
    "awac": awac.AWAC,
    "cql": cql.CQL,
    "sac_n": sac_n.SACN,
    "edac": edac.EDAC,
    "dt": dt.DT,
    "fql": fql.FQL,
    "mopo": mopo.MOPO,
    "morel": morel.MOReL,
    "combo": combo.COMBO,
    "mobile": mobile.MOBILE,
    "cal_ql": cal_ql.CalQL,
    "redq_bc": redq_bc.REDQBC,
    "sac": sac.OnlineSAC,
    "td3": td3.OnlineTD3,
    "ddpg": ddpg.DDPG,
    "mbpo": mbpo.MBPO,
    "her": her.HER,
    "reinforce": reinforce.Reinforce,
    "bpql": bpql.BPQL,
}


@dataclass(frozen=True)
class NamedAgent:
    name: str
    kind: type[Agent]
    code: str | None = None
    """A hash of an outside agent's source, so that an edited agent is not taken for one already trained."""


def agent_names() -> list[str]:
    return [*AGENTS, *sorted(_installed().names - set(AGENTS))]


def find_agent(agent: AgentLike) -> NamedAgent:
    if not isinstance(agent, str):
        return _outside(f"{getattr(agent, '__module__', '')}:{getattr(agent, '__qualname__', agent)}", agent)
    if agent in AGENTS:
        return NamedAgent(agent, AGENTS[agent])
    if ":" in agent:
        if str(Path.cwd()) not in sys.path:  # Python adds it for a script, and not for a command.
            sys.path.append(str(Path.cwd()))
        return _outside(agent, _imported(agent))
    if agent in _installed().names:
        return _outside(agent, _imported(_installed()[agent].value))
    raise unknown_name("agent", agent, agent_names())


def find_stored_agent(name: str, given: AgentLike | None = None) -> type[Agent]:
    """The class for a name that was read from a file, which must never decide what is imported."""
    if given is None and name not in agent_names():
        raise InputError(
            f"That run was trained by the outside agent {name}, and a file cannot name code to run. Give "
            "its class with --agent package.module:Class, or agent= in Python."
        )
    return find_agent(given or name).kind


def _installed() -> EntryPoints:
    return entry_points(group=ENTRY_POINTS)


def _imported(path: str) -> object:
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        raise InputError(
            f"Cannot load {path}: {error!r}. Give package.module:Class, from this folder or an installed "
            "package."
        ) from error


def _outside(name: str, found: object) -> NamedAgent:
    if not (isinstance(found, type) and issubclass(found, Agent | PlainAgent)):
        raise InputError(f"{name} is not an agent. Derive it from offbench.parts.PlainAgent or Agent.")
    if not isinstance(getattr(found, "defaults", None), AgentConfig):
        raise InputError(f"{name} has no settings. Set its `defaults` to an AgentConfig or a TDConfig.")
    return NamedAgent(name, adapted(found) if issubclass(found, PlainAgent) else found, _code_hash(found))


def _code_hash(kind: type) -> str:
    """Of its module. A script or a notebook holds much else, so there it is of the class's own methods."""
    module = sys.modules.get(kind.__module__)
    methods = [each for each in vars(kind).values() if inspect.isfunction(each)]
    try:
        source = "".join(map(inspect.getsource, [module] if module and module.__spec__ else methods))
    except (OSError, TypeError):
        source = "".join(method.__code__.co_code.hex() for method in methods)
    return hashlib.sha256(source.encode()).hexdigest()[:10]
