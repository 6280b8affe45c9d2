"""A rehearsal of a user's variant of a shipped agent, for the mistakes that would train without an error."""

import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from offbench.agents.base import Agent, AgentConfig, Setup
from offbench.agents.made_up import LARGEST, batch_rows, made_up_input, smaller, states_after_an_update
from offbench.agents.networks import NetworkConfig
from offbench.agents.registry import NAMES
from offbench.agents.trial_check import check_trials_stay_apart
from offbench.agents.unread import lost_defaults, names_in, unread_members, untrained_weights
from offbench.errors import InputError
from offbench.nets.noise import Stream

log = logging.getLogger(__name__)

SEEDS, OTHER_NEIGHBOURS = (0, 1, 2), (0, 3, 4)
NETWORK_SETTINGS = ("activation", "layer_norm", "dropout", "actor_dropout", "weight_decay", "network")
STRONG = {"dropout": 0.77, "actor_dropout": 0.77, "weight_decay": 1e3}
"""Values that show in one update, where the user's own might be lost to rounding."""
ROW_VALUED = ("_loss", "td_target", "next_value", "policy_value")
"""The endings of the methods that return `[seed, row]`."""
OTHER_PARTS = ("networks", "values_and_penalty", "gap")
ACTING = ("act", "act_with_memory")


def check_variant(kind: type[Agent], config: AgentConfig, setup: Setup) -> None:
    """Refuse a replaced loss or network that cannot be right. A whole new `update` is for `check_agent`."""
    check_trials_stay_apart(kind, config, setup)
    _check_replaced_parts(kind, config, setup)


def _check_replaced_parts(kind: type[Agent], config: AgentConfig, setup: Setup) -> None:
    shipped = next((each for each in kind.__mro__ if each in NAMES), None)
    for message in lost_defaults(kind.defaults):
        _refuse_or_note(message, refuse=shipped is not None)  # The first release trained such an agent.
    if shipped is None or not isinstance(config, NetworkConfig):
        return
    functions = inspect.getmembers(kind, inspect.isfunction)
    methods = [name for name, function in functions if function is not getattr(shipped, name, None)]
    overridden = [name for name in methods if inspect.isfunction(getattr(shipped, name, None))]
    hooks = [name for name in dir(kind) if name.endswith(("loss", *ROW_VALUED)) or name in OTHER_PARTS]
    for message in unread_members(kind, shipped, methods, hooks):
        _refuse_or_note(message, refuse=not overridden)  # An override may reach it through other code.
    _check_signatures(kind, shipped, overridden)
    idle = kind.idle_settings(config, setup.steps)
    changed = {
        key for key in vars(config) if key not in idle and vars(config)[key] != vars(kind.defaults)[key]
    }
    doubtful = [key for key in NETWORK_SETTINGS if methods and key in changed]
    watched = [name for name in methods if name.endswith(ROW_VALUED) and hasattr(shipped, name)]
    if not (watched or doubtful or config.network or {*OTHER_PARTS, *ACTING} & set(methods)):
        return

    trial = _Rehearsal(kind, smaller(config), setup, watched)
    trial.check_randomness_and_seeds()
    for name in untrained_weights(trial.agent):
        log.warning(
            "%s has no optimizer for %s. Hold it in a parts.Network, give that to self.trainable, and call "
            "its minimize.",
            trial.name,
            name,
        )
    if set(ACTING) & set(methods):
        trial.check_saved_policy()
    for key in filter(trial.ignores, doubtful):
        raise InputError(
            f"{key} has no effect on {trial.name}, which builds its own networks. Leave it out, or build "
            "them with self.make_actor, self.make_critics and self.trainable."
        )
    unread = names_in(shipped, trial.called) - names_in(kind, methods) - set(LARGEST)
    for key in filter(trial.ignores, sorted(changed & unread)):
        log.warning(
            "%s seems to have no effect on %s, which replaces the loss that reads it.", key, trial.name
        )
    for method in sorted(set(watched) - trial.called):
        log.warning("With these settings, %s never calls its %s.", kind.__name__, method)


def _refuse_or_note(message: str, refuse: bool) -> None:
    if refuse:
        raise InputError(message)
    log.warning(message)


def _check_signatures(kind: type[Agent], shipped: type[Agent], overridden: list[str]) -> None:
    for name in overridden:
        wanted = list(inspect.signature(getattr(shipped, name)).parameters)
        is_static = isinstance(inspect.getattr_static(kind, name), staticmethod)
        try:
            inspect.signature(getattr(kind, name)).bind(*wanted[is_static:])
        except TypeError:
            raise InputError(
                f"{kind.__name__}.{name} has the wrong parameters. Write `def {name}({', '.join(wanted)})`."
            ) from None


class _Rehearsal:
    """One update of the variant, taken again with one thing changed at a time."""

    def __init__(self, kind: type[Agent], config: NetworkConfig, setup: Setup, watched: list[str]) -> None:
        self.kind, self.config, self.setup, self.watched = kind, config, setup, watched
        self.name = kind.__name__ + (f" with the network {config.network.name}" if config.network else "")
        self.called: set[str] = set()
        self.agent = self._build()
        self.usual = self._first_state(self.agent)

    def check_randomness_and_seeds(self) -> None:
        if not self._ends_as_usual(self.agent):
            raise InputError(
                f"{self.name} does not repeat an update. Draw from `self.update_noise`, never from torch, "
                "NumPy or `random`, and keep counters in buffers."
            )
        if not self._ends_as_usual(self._build()):
            raise InputError(f"{self.name} has other first weights each time. Draw them from `noise` alone.")
        if not self._ends_as_usual(self._build(OTHER_NEIGHBOURS)):
            raise InputError(
                f"{self.name} lets one seed's numbers into another's update. Look for a bare mean(), sum(), "
                "std() or max(), and use parts.mean_per_seed, or reduce over an axis other than the first."
            )

    def check_saved_policy(self) -> None:
        """A loaded policy has only its acting weights, and the rest stays on the meta device."""
        with torch.device("meta"):
            loaded = self._build()
        loaded.load_acting_weights(self.agent.acting_weights())
        noise = Stream(loaded.setup.seeds, "rehearsal").at(0)
        obs = made_up_input(loaded, noise, 1)
        try:
            self.agent.act_with_memory(obs, noise, {})
        except Exception as error:
            raise InputError(
                f"{self.name} cannot act, with {error!r}. Its observations are [seed, row, obs]."
            ) from error
        with suppress(RuntimeError):
            if not loaded.act_with_memory(obs, noise, {})[0].is_meta:
                return
        raise InputError(
            f"{self.name} acts with more than its actor, which is all that a saved policy holds. Add "
            "`def acting_weights(self): return self.state_dict()`."
        )

    def ignores(self, key: str) -> bool:
        other: Any = STRONG.get(key, getattr(self.kind.defaults, key))
        return self._ends_as_usual(self._build(**{key: other}))

    def _build(self, seeds: tuple[int, ...] = SEEDS, **changes: Any) -> Agent:
        seeds = seeds if self.kind.stacks else seeds[:1]
        agent = self.kind.for_trials(
            [replace(self.config, **changes)] * len(seeds), replace(self.setup, seeds=seeds)
        )
        for key, tensor in agent.state_dict().items():
            if tensor.shape[:1] != (len(seeds),):
                raise InputError(f"{self.name} shares {key} among its seeds. Build it as [seed, ...].")
        for name in self.watched:
            setattr(agent, name, partial(_checked_call, agent, getattr(agent, name), name, self.called))
        return agent

    def _first_state(self, agent: Agent) -> list[Tensor]:
        return [tensor[0] for tensor in states_after_an_update(agent, self.name)]

    def _ends_as_usual(self, agent: Agent) -> bool:
        state = self._first_state(agent)
        return len(state) == len(self.usual) and all(map(torch.equal, state, self.usual))


def _checked_call(
    agent: Agent, method: Callable[..., Any], name: str, called: set[str], *args: Any, **named: Any
) -> Tensor:
    called.add(name)
    where, wanted = f"{type(agent).__name__}.{name}", [len(agent.setup.seeds), batch_rows(agent)]
    try:
        result = method(*args, **named)
    except Exception as error:
        given = inspect.signature(method).bind(*args, **named).arguments
        shapes = [f"{key} {list(each.shape)}" for key, each in given.items() if isinstance(each, Tensor)]
        raise InputError(
            f"{where} raised {error!r}. Its tensors begin with the seed. In this trial, [seed, row] was "
            f"{', '.join([str(wanted), *shapes])}."
        ) from error
    found = list(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
    # Priorities weight each row of the critics' loss. Any other may be a mean for each seed already.
    may_be_a_mean = name.endswith("_loss") and name != "critic_loss"
    if found != wanted and not (may_be_a_mean and found == [wanted[0], 1]):
        raise InputError(
            f"{where} returns {found or 'one number'}, where [seed, row] is needed, here {wanted}. Leave out "
            "any final mean(), since offbench averages each seed's rows, and reduce only over other axes."
        )
    return result
