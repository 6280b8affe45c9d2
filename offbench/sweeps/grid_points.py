"""One point of a grid, as plain data that can be sent to a worker."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from offbench.distillation.request import Unit
from offbench.experiment.options import OPTION_TYPES
from offbench.presets.lookup import CONFIG_FILES
from offbench.settings import Count, as_text

FULL = "full"
"""The `method` of a grid point that trains on the whole dataset."""

OPTIONS: dict[str, Any] = {
    **{
        name: kind
        for name, kind in OPTION_TYPES.items()
        if name not in ("workers", "force", "config_name", "start_from")
    },
    "from": OPTION_TYPES["start_from"],
    "config": Literal[*CONFIG_FILES],
    "callbacks": Annotated[list[str], Meta(description='a list of names, such as ["mine:stop"]')],
    "threads": Count,
}
"""Those of `train` that a sweep can set, and `threads`."""


@dataclass(frozen=True)
class Data:
    label: str
    name: str | None
    """A name, an absolute path, or None for runs that are online from the start."""
    env: str | None = None
    legacy: bool = False
    action_bounds: tuple[float, float] | None = None
    reading: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Subset:
    method: str
    ratio: float | None = None
    size: int | None = None
    min_size: int = 0
    unit: Unit | None = None
    policy: str | None = None
    config: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.method} {f'{self.size:,} rows' if self.ratio is None else f'{100 * self.ratio:.3g}%'}"


@dataclass(frozen=True)
class GridPoint:
    data: Data
    subset: Subset | None
    agent: str
    config: dict[str, Any]
    options: dict[str, Any]
    varied: tuple[str, ...]
    seeds: tuple[int, ...]

    @property
    def dataset_label(self) -> str:
        if not self.subset:
            return self.data.label
        settings = ", ".join(f"{key}={as_text(value)}" for key, value in sorted(self.subset.config.items()))
        return f"{self.data.label} [{self.subset.label}]" + f" ({settings})" * bool(settings)

    @property
    def agent_label(self) -> str:
        values = self.config | self.options
        parts = [self.options["config"]] if "config" in self.options else []
        parts += [f"{key}={as_text(values[key])}" for key in self.varied if key != "config"]
        return f"{self.agent} ({', '.join(parts)})" if parts else self.agent

    @property
    def label(self) -> str:
        return f"{self.agent_label} on {self.dataset_label}"
