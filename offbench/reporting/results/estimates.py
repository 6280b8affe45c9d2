"""Returns that were estimated from data. Only those of one estimator are ever pooled."""

import logging
import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from offbench.errors import InputError
from offbench.reporting.statistics.intervals import described
from offbench.runs.folder import EstimateResult, Run

log = logging.getLogger(__name__)

EstimatesByStep = dict[int, EstimateResult]


def read_estimates(run: Run) -> dict[str, EstimatesByStep]:
    """By estimator."""
    try:
        lines = run.read_estimates()
    except InputError as error:
        log.warning("Skipped a run's estimates. %s", error)
        return {}
    found: dict[str, EstimatesByStep] = {}
    for line in (line for line in lines if math.isfinite(line.estimate)):
        found.setdefault(_estimator(line, run), {})[line.step] = line
    return found


def _estimator(line: EstimateResult, run: Run) -> str:
    """A method and its discount, any given horizon or settings, and any data other than the run's own."""
    horizon = f"horizon {line.horizon}" * bool(line.horizon)
    other_data = f"data {line.data[:10]}" * (line.data != run.record.experiment.dataset.fingerprint)
    return ", ".join(
        filter(None, (line.method, f"discount {line.discount}", horizon, line.settings, other_data))
    )


class SeedEstimates(NamedTuple):
    """One estimator's estimates of a cell's final policies."""

    estimator: str | None = None
    lines: Sequence[EstimateResult] = ()

    @property
    def values(self) -> list[float]:
        return [line.estimate for line in self.lines]

    @property
    def unsupported(self) -> int:
        return sum(not line.supported for line in self.lines)

    def summary(self) -> dict[str, Any]:
        data_returns = [line.data_return for line in self.lines if math.isfinite(line.data_return)]
        return {
            "estimator": self.estimator,
            **described("estimate", self.values),
            "estimated_seeds": len(self.lines),
            "unsupported_seeds": self.unsupported,
            "data_discounted_return": fmean(data_returns) if data_returns else None,
        }
