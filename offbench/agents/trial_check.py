"""A rehearsal of a user's per-trial settings, since one that meets the wrong axis may raise no error."""

from dataclasses import replace

import torch
from torch import Tensor

from offbench.agents.base import Agent, AgentConfig, Setup, has_users_code
from offbench.agents.made_up import made_up_input, smaller, states_after_an_update
from offbench.errors import InputError
from offbench.nets.noise import Stream
from offbench.nets.per_trial import with_values

SEEDS, ROWS = (0, 1, 2), 7
REMEDY = (
    "A PerTrial setting is a [seed, 1] tensor. It fits [seed, row] as it is, and needs .unsqueeze(-1) to fit "
    "[seed, member, row] or [seed, row, dim]. In place of an `if` on it, use torch.where."
)


def check_trials_stay_apart(kind: type[Agent], config: AgentConfig, setup: Setup) -> None:
    """Each trial must update and act as it would if all had its values."""
    if not has_users_code(kind) or not (values := kind.trial_values(config)):
        return
    own, setup, names = smaller(config), replace(setup, seeds=SEEDS), " or ".join(values)
    other = with_values(own, {key: value / 2 or 0.5 for key, value in values.items()})
    stacks = ((own, own, own), (own, other, own), (other, other, other))
    try:
        alike, mixed, others = (_outcome(kind.for_trials(configs, setup)) for configs in stacks)
    except Exception as error:
        raise InputError(
            f"{kind.__name__} fails a rehearsal with {error.__cause__ or error!r}. Check how it uses "
            f"{names}. {REMEDY}"
        ) from error
    for slot, expected in enumerate((alike, others, alike)):
        if not all(torch.equal(ours[slot], each[slot]) for ours, each in zip(mixed, expected, strict=True)):
            raise InputError(
                f"{kind.__name__} lets one trial's {names} reach another, or does not repeat an update. "
                f"{REMEDY} Look also for a bare mean() or sum(), and for draws from torch."
            )


def _outcome(agent: Agent) -> list[Tensor]:
    noise = Stream(SEEDS, "rehearsal").at(0)
    obs = made_up_input(agent, noise, ROWS)
    with torch.no_grad():
        actions = [agent.act_with_memory(obs, noise, {})[0]]
        actions += [] if agent.has_memory else [agent.explore(obs, noise)]
    return [*actions, *states_after_an_update(agent, type(agent).__name__)]
