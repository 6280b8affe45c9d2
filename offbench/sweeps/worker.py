"""The process that trains one stack of a sweep: `python -m offbench.sweeps.worker DEVICE`."""

import logging
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from offbench.agents.registry import find_agent
from offbench.api.distilling import distill
from offbench.catalog.loading import load_dataset
from offbench.data.dataset import Dataset
from offbench.data.formats.native import write_native
from offbench.errors import InputError, NewerFormatError, TrainingError
from offbench.executors.children import listen
from offbench.experiment.config import RunConfig, Trial
from offbench.experiment.configure import configure
from offbench.experiment.memory import default_stack_size
from offbench.experiment.released import configure_in
from offbench.experiment.source import Source
from offbench.experiment.validation import check_trials
from offbench.locks import BusyError, locked
from offbench.runs.folder import slug
from offbench.runs.ledger import Ledger, Ticket
from offbench.sweeps.grid_points import GridPoint, Subset
from offbench.sweeps.resolving import (
    STACK_BYTES,
    distiller_of,
    engine_of,
    options_of,
    point_key,
    source_of,
    subset_key,
)
from offbench.training.launch.stacks import Launch, train_trials

log = logging.getLogger("offbench")

EXPLAINED, BUSY = 74, 75
"""Exit statuses: a failure that is in the ledger, and seeds that another process is training."""


@dataclass(frozen=True)
class Order:
    points: dict[str, GridPoint]
    """By their keys in the ledger. They have one agent, one dataset, one subset and the same options."""
    out: str
    wait: bool


def carry_out(order: Order, device: str) -> None:
    ledger, by_key = Ledger(Path(order.out)), _trials(order)
    choice = engine_of(next(iter(order.points.values())), device)
    trials = [trial for own in by_key.values() for trial in own]
    config = trials[0].config
    own_rows = any(trial.config.dataset is not config.dataset for trial in trials)
    fitting = default_stack_size(config, choice.device, STACK_BYTES, own_rows)
    for key, own in by_key.items():
        check_trials(own)
        for trial in own:
            ledger.save_ticket(key, trial.seed, Ticket(trial.path(Path()).as_posix()))
    train_trials(trials, Launch(ledger.out, choice, config.options.stack or fitting, wait=order.wait))


def _trials(order: Order) -> dict[str, list[Trial]]:
    first, out = next(iter(order.points.values())), Path(order.out)
    agent, source, subset = find_agent(first.agent), source_of(first.data), first.subset
    for key, point in order.points.items():
        if point_key(point, whole := configure(agent, source, options_of(point))) != key:
            raise InputError(
                "The data or the agent differs from what the sweep was planned on. Run it again, with the "
                "same files, OFFBENCH_CACHE and code on every machine."
            )

    @cache
    def source_for(draw: int) -> Source:
        return source.of_subset(_stored_subset(out, subset, source, whole, draw)) if subset else source

    @cache
    def config_for(key: str, draw: int) -> RunConfig:
        return configure_in(out, agent, source_for(draw), options_of(order.points[key]))

    varies = subset and distiller_of(subset).method.is_random
    return {
        key: [Trial(config_for(key, seed if varies else 0), seed) for seed in point.seeds]
        for key, point in order.points.items()
    }


def _stored_subset(out: Path, subset: Subset, source: Source, whole: RunConfig, seed: int) -> Dataset:
    name = f"{slug(whole.dataset.origin.name[-80:])}+{slug(subset.method)}-{subset_key(subset, whole)[:10]}"
    path = out / "subsets" / name / f"seed-{seed}.hdf5"
    with locked(path.with_name(f".seed-{seed}.lock"), f"making {path}"):
        try:
            if path.exists():
                return load_dataset(path)
        except NewerFormatError:
            raise
        except InputError:
            log.warning("%s is damaged, so it is made again.", path)
        write_native(distill(source.rows, seed=seed, **vars(subset)), path)
    return load_dataset(path)


def work(message: bytes, device: str) -> int:
    """Return the exit status."""
    order = msgspec.json.decode(message, type=Order)
    try:
        carry_out(order, device)
    except BusyError:
        return BUSY
    except (InputError, TrainingError, OSError) as error:
        log.error("%s", error)
        for key, point in order.points.items():
            Ledger(Path(order.out)).save_error(key, point.seeds, str(error))
        return EXPLAINED
    return 0


def main() -> None:
    message = listen()
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    sys.exit(work(message, sys.argv[1]))


if __name__ == "__main__":
    main()
