"""Exactly the rows of `d4rl.qlearning_dataset`, faults included, for reproducing old results."""

from dataclasses import replace
from typing import Any

import numpy as np

from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.data.options import ReadOptions
from offbench.data.validation import as_flags
from offbench.errors import InputError


def qlearning_rows(arrays: dict[str, Any], name: str, options: ReadOptions, source: str) -> Dataset:
    """The file's last row and every timeout are dropped, and row i+1 is always the next observation."""
    arrays.pop("next_observations", None)
    if "timeouts" not in arrays:
        if options.time_limit is None:
            raise InputError(
                f"{source} has no timeouts, so D4RL's rows depend on the limit. Give --env or --time-limit."
            )
        arrays["timeouts"] = _counted_timeouts(
            as_flags(arrays["terminals"], "terminals", source), options.time_limit
        )
    whole = assemble(arrays, f"{name} (D4RL's rows)", replace(options, largest_move=None), source)
    rows = np.flatnonzero(~whole.truncated[:-1])
    if not rows.size:
        raise InputError(f"d4rl.qlearning_dataset keeps no row of {source}. Leave out --d4rl-compat.")
    # A terminal row gets the next reset state, as in D4RL. It stays marked as having no next observation.
    kept = replace(whole.select(rows), next_observations=whole.observations[rows + 1]).with_closed_episodes()
    return kept.with_notes(
        f"As d4rl.qlearning_dataset does, this drops {len(whole) - len(kept):,} rows and their rewards."
    )


def _counted_timeouts(terminals: np.ndarray, limit: int) -> np.ndarray:
    """D4RL's counter restarts at 1 after a terminal, and so cuts the following episode one row early."""
    timeouts, step = np.zeros_like(terminals), 0
    for row, terminal in enumerate(terminals.tolist()):
        if step == limit - 1:
            timeouts[row], step = True, 0
        else:
            step = 1 if terminal else step + 1
    return timeouts
