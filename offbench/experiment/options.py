"""What a user may ask of a run. `train` and a sweep file both take their options from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, cast, get_type_hints

from msgspec import Meta

from offbench.agents.base import Agent
from offbench.errors import InputError, unknown_name
from offbench.plugins import Plugin, Registry
from offbench.presets.lookup import CONFIG_FILES
from offbench.seeding import check_seed
from offbench.settings import Count, Flag, Fraction, Whole, checked, flatten

MOST_EPISODES = 10_000
Episodes = Annotated[
    int, Meta(ge=0, le=MOST_EPISODES, description=f"a whole number of episodes, up to {MOST_EPISODES:,}")
]
CALLBACKS = Registry("callback", (), "package.module:function")
Text = Annotated[str, Meta(min_length=1, description="a name in quotes")]
Project = Annotated[
    str, Meta(pattern=r"^[^/\\#?%:]{1,128}$", description="a project's name, with none of / \\ # ? % :")
]
ConfigLike = str | Mapping[str, Any] | tuple[str, Mapping[str, Any]] | None
"""The name of a shipped config, changes to the settings, or both."""


@dataclass(frozen=True)
class RunOptions:
    """None leaves an option to the presets, or else to the agent."""

    steps: Whole | None = None
    online_steps: Whole | None = None
    start_from: Text | None = None
    """The path of a trained run."""
    observation_delay: Whole = 0
    action_delay: Whole = 0
    eval_every: Count | None = None
    eval_episodes: Episodes | None = None
    checkpoint_every: Count | None = None
    holdout: Fraction = 0.0
    presets: Flag = True
    save_policies: Flag = False
    keep_best: Flag = False
    estimate: Flag = False
    tensorboard: Flag = False
    wandb: Project | None = None
    precision: Literal["fp32", "bf16"] = "fp32"
    engine: Literal["auto", "eager", "compiled", "cuda-graph"] = "auto"
    stack: Count | None = None
    workers: Count = 1
    force: Flag = False
    config: dict[str, Any] = field(default_factory=dict)
    """Changes to the settings, under dotted keys."""
    config_name: str | None = None
    """The shipped config that those changes go on top of."""
    callbacks: tuple[Plugin, ...] = ()

    @classmethod
    def of(cls, config: ConfigLike = None, callbacks: Any = (), **given: Any) -> "RunOptions":
        config_name, changes = _name_and_changes(config)
        listed = callbacks if isinstance(callbacks, list | tuple) else [callbacks] * (callbacks is not None)
        return cls(
            config=flatten(changes),
            config_name=config_name,
            callbacks=tuple(cast(Plugin, CALLBACKS.resolve(each)) for each in listed),
            **{name: checked(name, value, OPTION_TYPES[name]) for name, value in given.items()},
        )

    def with_lengths(self, agent: type[Agent]) -> "RunOptions":
        """A short pretraining gets a fine-tuning in proportion."""
        steps = agent.default_steps if self.steps is None else self.steps
        online = agent.default_online_steps
        if agent.traits().offline:
            online = online * steps // agent.default_steps
        return replace(
            self, steps=steps, online_steps=online if self.online_steps is None else self.online_steps
        )

    def after_start(self, agent: type[Agent]) -> "RunOptions":
        """A run that starts trained and has online steps makes no offline update that was not asked for."""
        online = agent.default_online_steps if self.online_steps is None else self.online_steps
        if self.start_from is None or self.steps or not online:
            return self
        return replace(self, steps=0, online_steps=online)


OPTION_TYPES = get_type_hints(RunOptions, include_extras=True)


def _name_and_changes(config: ConfigLike) -> tuple[str | None, Mapping[str, Any]]:
    match config:
        case None | Mapping():
            return None, config or {}
        case str(name):
            return _name_and_changes((name, {}))
        case (str(name), Mapping() as changes):
            if name not in CONFIG_FILES:
                remedy = f"Give a dict of settings, or one of these names: {', '.join(CONFIG_FILES)}."
                raise unknown_name("config", name, CONFIG_FILES, remedy)
            return name, changes
    raise InputError(
        f"config cannot be {config!r}. Give a dict, such as {{'batch_size': 128}}, a config's name, or both "
        "as (name, dict)."
    )


def checked_seeds(seeds: Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        raise InputError(
            f"seeds is a list of seeds, not their number. Give one such as [0, 1, 2], not {seeds!r}."
        )
    listed = [check_seed(seed) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"The seeds cannot be {listed}. Give one or more, each once, such as 0,1,2.")
    return listed
