"""Each run's evaluations, estimates or a logged metric, against the step."""

import hashlib
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from offbench.errors import InputError, unknown_name
from offbench.grouping import grouped
from offbench.reporting.results.cells import Cell
from offbench.reporting.results.comparisons import Line
from offbench.reporting.results.labels import scoring_facts
from offbench.reporting.results.reading import Result, read_result
from offbench.reporting.results.selection import varied_settings
from offbench.runs.record import RunRecord, canonical
from offbench.settings import as_text

log = logging.getLogger(__name__)

ESTIMATE = "estimate"


def curve_lines(cells: Sequence[Cell], metric: str | None) -> list[Line]:
    """One for each point of each finished run, and one with no step for each other seed."""
    families = grouped(cells, lambda cell: cell.family).values()
    varied = {key for own in families for key in varied_settings(own)}
    lines, logged = [], {ESTIMATE for cell in cells if cell.estimates}
    for cell in cells:
        shared: Line = {"dataset": cell.dataset, "agent": cell.agent, "metric": metric}
        shared["settings"] = {key: value for key, value in cell.settings.items() if key in varied}
        for result in sorted(cell.results, key=lambda result: (len(str(result.seed)), str(result.seed))):
            try:
                points = list(_points(result, metric, logged)) if result.is_finished else [{}]
            except InputError as error:
                log.warning("Skipped a run's curve. %s", error)
                result, points = replace(result, outcome="unreadable"), [{}]
            own = {"seed": result.seed, "offline_steps": result.offline_steps, "run_status": result.outcome}
            line = shared | own | _task_columns(result.record)
            lines += [line | point for point in points]
    if metric is not None and metric not in logged:
        raise unknown_name("metric", metric, logged, None if logged else "No finished run has logged any.")
    return lines


def _points(result: Result, metric: str | None, logged: set[str]) -> Iterator[Line]:
    """The names of the run's metrics are added to `logged`."""
    if metric == ESTIMATE:
        for estimator, by_step in result.estimates.items():
            for step, each in sorted(by_step.items()):
                yield {
                    "step": step,
                    "value": each.estimate,
                    "estimator": estimator,
                    "supported": each.supported,
                }
    elif metric is not None:
        for line in result.run.read_metrics() if result.run else ():
            logged.update(line.keys() - {"step"})
            if math.isfinite(line.get(metric, math.nan)):
                yield {"step": int(line["step"]), "value": line[metric]}
    elif result.offline_steps is not None:
        whole = read_result(result.run) if result.run else result
        for step, (raw, _, score) in whole.evaluations.items():
            yield {"step": step, "return": raw, "score": score}


def _task_columns(record: RunRecord | None) -> Line:
    """Runs with one `task` have comparable returns, and with one `scoring` too, comparable scores."""
    if record is None or (task := record.experiment.task) is None:
        return {}
    facts = dict(scoring_facts(record))
    scoring = as_text([facts.pop("scored_by"), facts.pop("references")])
    return {"task": f"{task.env_id} {hashlib.sha256(canonical(facts)).hexdigest()[:6]}", "scoring": scoring}
