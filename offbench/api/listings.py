"""What there is to choose from."""

import inspect
from typing import Any

from offbench.catalog.lookup import list_datasets
from offbench.distillation.methods import METHODS
from offbench.settings import flatten

__all__ = ["list_agents", "list_datasets", "list_methods"]


def list_agents() -> list[dict[str, Any]]:
    from offbench.agents.registry import AGENTS  # Only this listing needs torch.

    return [
        {
            "name": name,
            "description": inspect.getdoc(agent),
            "steps": agent.default_steps,
            "settings": flatten(agent.defaults) | flatten(agent.imagination or {}),
        }
        for name, agent in AGENTS.items()
    ]


def list_methods() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "description": method.description,
            "unit": method.unit,
            "settings": flatten(method.defaults),
        }
        for name, method in METHODS.items()
    ]
