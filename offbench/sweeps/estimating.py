"""A sweep's estimates, once its runs have ended."""

from collections import defaultdict
from collections.abc import Sequence

from offbench.api.estimating import estimate_runs
from offbench.catalog.loading import load_dataset
from offbench.runs.ledger import Ledger
from offbench.runs.record import canonical
from offbench.runs.standing import standings_of
from offbench.sweeps.planning import Assignment


def record_estimates(assignments: Sequence[Assignment], ledger: Ledger, device: str) -> None:
    """A run on a subset is estimated on the whole dataset, so that all its runs face one model."""
    groups = defaultdict(list)
    for each in (each for each in assignments if each.point.options.get("estimate")):
        groups[canonical((each.point.data, each.point.agent, each.point.config.get("network")))].append(each)
    for group in groups.values():
        point, data = group[0].point, group[0].point.data
        runs = [each.run for each in standings_of(ledger, [each.entry for each in group]) if each.run]
        assert data.name
        dataset = load_dataset(data.name, data.env, **data.reading)
        horizon = data.reading.get("time_limit")
        estimate_runs(dataset, runs, point.agent, point.config, horizon=horizon, device=device)
