"""The schema of `run.json`."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

from offbench.origin import Origin
from offbench.runs.git import GitState
from offbench.settings import as_text
from offbench.tasks.task import Bounds, Task

FORMAT_VERSION = 1
IDENTITY_VERSION = 2
"""Version 1 did not record `discrete`, `column_names` and `env_code`, so there None means unknown."""
SHORT_KEY = 10
PROTOCOL = ("steps", "online_steps", "workers", "holdout", "precision", "eval_every", "eval_episodes")
"""The options of `train` that are fields of an Experiment."""

Status = Literal["running", "interrupted", "failed", "done"]


@dataclass(frozen=True)
class DatasetRecord:
    """A run that is online from the start has no rows, and its environment's name."""

    origin: Origin
    fingerprint: str
    rows: int
    mean_return: float | None = None
    """Of its own episodes, where that can be set beside an agent's."""

    @property
    def lineage(self) -> tuple[str, tuple[bytes, ...]]:
        """The full dataset and the ways it was cut, whatever the files are called and the seeds were."""
        selections = self.origin.selections
        root = selections[0].parent_fingerprint if selections else self.fingerprint
        recipes = (
            (each.method, each.code, each.unit, each.rows, each.settings, each.teacher)
            + ("synthetic",) * each.synthetic
            for each in selections
        )
        return root, tuple(canonical(recipe) for recipe in recipes)


@dataclass(frozen=True)
class DataSource:
    """What `load_dataset` was given, so that the data can be read again."""

    name: str
    """A name or an absolute path."""
    env: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Preset:
    source: str
    settings: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Start:
    """The trained agent that a run starts from, by what it is and never by where it is."""

    label: str
    """Its agent, and its step or the name of its policy's file."""
    content: str
    """The file's SHA-256. Where each seed has its own checkpoint, their experiment's key and their step."""
    family: str
    """What it shares with the same file of its run's other seeds."""
    seed: int | None
    """The source's, or None where each seed starts from the run of its own seed."""
    updates: int
    """Those that the count goes on from. It is 0 where the optimizers begin afresh."""
    online_rows: int = 0
    """The room for the source's online rows, if they are taken over."""
    dynamics: bool = False
    """Whether the source's fitted dynamics are."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What the user chose for the source, for a report's labels."""

    @property
    def identity(self) -> tuple[object, ...]:
        return self.content, self.seed, self.updates, self.online_rows, self.dynamics


@dataclass(frozen=True)
class StartedFrom:
    """The file that one seed started from."""

    path: str
    sha256: str


@dataclass(frozen=True)
class WandbRun:
    project: str
    id: str


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """All that decides a run's result, besides its seed and its machine. To change any is a new run."""

    identity: int = 1
    agent: str
    config: dict[str, Any]
    """Every setting, resolved."""
    added_settings: dict[str, Any] = field(default_factory=dict)
    """Those of them that came after the first release, each with the value of the runs that lack it."""
    changed_settings: tuple[str, ...]
    """Those of them that the user moved off their defaults and presets."""
    presets: tuple[Preset, ...] = ()
    """What published settings for this dataset went into `config`."""
    named_config: Preset | None = None
    """The shipped config that was asked for by name, with its settings before any changes."""
    agent_code: str | None = None
    """A hash of an outside agent's source."""
    dataset: DatasetRecord
    task: Task | None
    action_bounds: Bounds
    steps: int
    """Offline updates."""
    online_steps: int = 0
    """Environment steps after them, for each worker."""
    workers: int = 1
    eval_every: int
    eval_episodes: int
    holdout: float
    precision: str = "fp32"
    discrete: bool | None = None
    """Given where the same rows could be read with either kind of action."""
    column_names: dict[str, tuple[str, ...]] | None = None
    env_code: str | None = None
    """A hash of the registration and the code of an environment that is not as its package ships it."""
    corrections: tuple[str, ...] | None = None
    """The faults of earlier releases that would have changed this result."""
    start: Start | None = None

    @property
    def earlier_updates(self) -> int:
        return self.start.updates if self.start else 0

    @property
    def schedule_steps(self) -> int:
        """The updates that an agent's schedules span: its offline ones, after any that it goes on from."""
        return self.earlier_updates + self.steps

    @property
    def online_rows(self) -> int:
        """The most that it can come to hold."""
        return self.online_steps + (self.start.online_rows if self.start else 0)

    @property
    def total_steps(self) -> int:
        return self.steps + self.online_steps

    @property
    def protocol(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in PROTOCOL}

    @property
    def changes(self) -> str:
        """The settings that the user chose, in words for a log or a name."""
        chosen = (f"{key}={as_text(self.config[key])}" for key in self.changed_settings if key in self.config)
        return ", ".join(chosen) or "default settings"

    @property
    def key(self) -> str:
        """Prose and whatever is None are left out, so that a release which adds either finds its runs."""
        task = self.task and _given(vars(replace(self.task, caveat=None, no_score=None, d4rl_name=None)))
        earlier = {name: canonical(value) for name, value in self.added_settings.items()}
        config = {name: value for name, value in self.config.items() if canonical(value) != earlier.get(name)}
        facts = vars(self) | dict.fromkeys(("identity", "changed_settings", "added_settings", "presets"))
        facts["config"] = _given(config)
        facts |= {"dataset": (self.dataset.fingerprint, self.dataset.lineage), "task": task}
        facts["start"] = self.start and self.start.identity
        return hashlib.sha256(canonical(_given(facts))).hexdigest()


@dataclass(kw_only=True)
class RunRecord:
    format: int = FORMAT_VERSION
    seed: int
    status: Status = "running"
    step: int = 0
    stopped_early: bool = False
    """A callback ended it, so it is done though `step` is below its total."""
    error: str | None = None
    experiment: Experiment
    stack: tuple[int, ...]
    """The seeds that trained together, in their slots."""
    stack_keys: tuple[str, ...] = ()
    """Where their settings differed, the start of each slot's experiment key, as its folder's name has it."""
    requested_seeds: tuple[int, ...] = ()
    """All that its command asked for, so that a report can count those that never began."""
    command: str | None = None
    """To paste into a shell in `working_folder`. None where only Python can give what the run was given."""
    working_folder: str | None = None
    git: GitState | None = None
    """Of the working folder."""
    data_source: DataSource | None = None
    """None for data that no name or file holds."""
    started_from: StartedFrom | None = None
    is_rerun: bool = False
    """`rerun` made it, and may replace it."""
    wandb: WandbRun | None = None
    device: str
    engine: dict[str, Any]
    versions: dict[str, str]
    simulator: dict[str, str] | None
    """None where the run had no evaluation."""
    started: str
    seconds: float = 0.0
    """The whole stack's time, over all attempts."""
    peak_memory_mb: float | None = None
    resumed_from: list[int] = field(default_factory=list)
    holdout_episodes: list[int] = field(default_factory=list)
    dynamics: dict[str, Any] | None = None
    last_metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def stacked_seeds(self) -> tuple[int, ...]:
        """Those of its stack that are known to have had its settings."""
        if not self.stack_keys:
            return self.stack
        own = self.experiment.key[:SHORT_KEY]
        return tuple(seed for seed, key in zip(self.stack, self.stack_keys, strict=False) if key == own)


def canonical(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
