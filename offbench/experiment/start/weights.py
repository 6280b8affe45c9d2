"""Which of a source's tensors go into a new agent."""

from collections.abc import Mapping

from offbench.agents.base import Agent

Shapes = Mapping[str, tuple[int, ...]]
NEVER = ("optimizers", "updates")
"""A plain agent's. Its optimizers would bring back the source's learning rates, so they begin afresh."""


def networks(shapes: Shapes) -> Mapping[str, Shapes]:
    """The weights of each attribute of an agent, less its optimizer and its target."""
    found: dict[str, dict[str, tuple[int, ...]]] = {}
    for name, shape in shapes.items():
        if (parts := name.split("."))[0] not in NEVER and not {"adam", "target"} & set(parts[1:-1]):
            found.setdefault(parts[0], {})[name] = shape
    return found


def own_shapes(agent: Agent) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in agent.snapshot(0).items()}


def carried(own: Shapes, saved: Shapes, continues: bool) -> dict[str, str]:
    """For each tensor of the agent that is taken over, its name in the source.

    A network comes whole or not at all. A target that the source lacks begins as a copy of its network.
    """
    theirs = networks(saved)
    fitting = {name for name, weights in networks(own).items() if theirs.get(name) == weights}
    origins = {name: name if name in saved else name.replace(".target.", ".") for name in own}
    return {
        name: origin
        for name, origin in origins.items()
        if name.split(".")[0] in fitting
        and saved.get(origin) == own[name]
        and (continues or ".adam." not in name)
    }
