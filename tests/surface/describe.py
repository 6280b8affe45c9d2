"""The public surface, one promise a line. `python -m tests.surface.describe` adds new ones to the record."""

import inspect
import tomllib
from dataclasses import is_dataclass
from pathlib import Path
from typing import get_origin

import click

import offbench
from offbench import agents, parts
from offbench.api.listings import list_agents, list_datasets, list_methods
from offbench.cli.main import main
from offbench.distillation.request import Request
from offbench.distillation.teacher import Teacher
from offbench.dynamics.model import Dynamics
from offbench.policies.policy import Policy
from offbench.runs.folder import Run
from offbench.settings import as_text
from offbench.training.callbacks import Event

RECORD = Path(__file__).with_name("record.txt")
MEMBERS = tomllib.loads(RECORD.with_name("members.toml").read_text())
MODULES = (offbench, agents, parts)
HANDED_OUT = (Dynamics, Event, Policy, Request, Run, Teacher)


def parameters(name, function):
    # An internal type's instance, such as an MLPConfig, is nothing that a user can pass.
    everything = inspect.signature(function).parameters.values()
    own = [each for each in everything if each.name != "self" and not is_dataclass(each.default)]
    plain = [each for each in own if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    yield f"{name} requires ({', '.join(each.name for each in plain if each.default is each.empty)})"
    for place, each in enumerate(own):
        position = f"{place}: " * (each.kind == each.POSITIONAL_OR_KEYWORD)
        yield f"{name} takes {position}{each.replace(annotation=each.empty)}"


def members(name, kind):
    for member in MEMBERS[name]:
        value = getattr(kind, member, None)
        if callable(value):
            yield from parameters(f"{name}.{member}", value)
        elif hasattr(kind, member) or any(member in inspect.get_annotations(base) for base in kind.__mro__):
            yield f"{name}.{member}"


def library():
    named = {f"{each.__name__}.{name}": getattr(each, name) for each in MODULES for name in each.__all__}
    for name, value in (named | {kind.__name__: kind for kind in HANDED_OUT}).items():
        yield name
        if inspect.isclass(value):
            yield from members(name, value)
        elif callable(value) and not get_origin(value):  # An annotation is never called.
            yield from parameters(name, value)


def commands():
    for name, command in main.commands.items():
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        required = [each.opts[-1] for each in command.params if each.required]
        yield f"$ {name} requires ({', '.join(required)})"
        for each in command.params:
            facts = each.to_info_dict()
            spellings = [f"{arguments.index(each)}: {each.name}"] if each in arguments else each.opts
            default = "" if facts["default"] is None or facts.get("is_flag") else f"={facts['default']}"
            yield from (f"$ {name} takes {each}{default}" for each in (*spellings, *each.secondary_opts))
            for choice in facts["type"].get("choices", ()):
                yield f"$ {name} takes {spellings[-1]} {choice}"


def names():
    for entry in (*list_agents(), *list_methods()):
        yield entry["name"]
        yield from (
            f"{entry['name']} --set {key}={as_text(value)}" for key, value in entry["settings"].items()
        )
    yield from (entry["name"] for entry in list_datasets() if entry["name"].startswith("local/"))


def surface():
    return {*library(), *commands(), *names()}


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | surface())))
