"""Resets that were stored as if they were steps. Certain ones are removed, and the others get a note."""

from dataclasses import dataclass

import numpy as np

from offbench.data.episodes import following
from offbench.data.logs.distances import StepSizes, hash_rows, sample_rows
from offbench.data.logs.final_observations import fold_final_rows
from offbench.data.logs.named_arrays import Rows, flagged, select
from offbench.data.validation import describe_rows

AUTORESET = "as Gymnasium's auto-resetting vector environments write them"
RARE = 0.01


@dataclass(frozen=True)
class StoredSteps:
    """What each row claims to lead to, beside how far a true step goes."""

    before: np.ndarray
    after: np.ndarray
    sizes: StepSizes

    @staticmethod
    def fit(before: np.ndarray, after: np.ndarray, ends: np.ndarray) -> "StoredSteps":
        inside = sample_rows(~ends & ~np.roll(ends, 1))
        return StoredSteps(before, after, StepSizes.fit(before[inside], after[inside]))

    def jump(self, flags: np.ndarray) -> bool:
        rows = sample_rows(flags)
        return self.sizes.are_jumps(self.before[rows], self.after[rows])

    def are_unrelated(self, flags: np.ndarray) -> bool:
        """A crash is a large step too, but it ends nearer to where it began than other crashes do."""
        before, after = self.before[sample_rows(flags)], self.after[sample_rows(flags)]
        return self.sizes.median(before, after) > 0.7 * self.sizes.median(np.roll(before, 1, 0), after)


def remove_resets(
    rows: Rows, terminals_end: bool, runs_on: bool, may_be_qlearning: bool, notes: list[str]
) -> Rows:
    """`runs_on` says that the successors are just the following observations, even across episodes."""
    ended = flagged(rows, "timeouts", *["terminals"] * terminals_end)
    stream_ends = flagged(rows, "stream_ends")
    stream_ends[-1] = True
    ends = ended | stream_ends | flagged(rows, "episode_ends")
    if "next_observations" not in rows:
        return _without_successors(rows, ended & ~stream_ends, ends, notes) if terminals_end else rows

    steps = StoredSteps.fit(rows["observations"], rows["next_observations"], ends)
    known = rows.get("has_next_observation", np.ones(len(ends), bool))
    firsts, judged = np.roll(ends, 1), ended if ended.any() else ends
    chained = _found_among(steps.after, judged & known, steps.before, firsts)

    resets = np.zeros_like(ends)
    if 2 * (chained & ~stream_ends).sum() >= max((judged & ~stream_ends).sum(), 1):
        # Most episodes begin where another ended. The reset is then in the last row, the first, or nowhere.
        restarts = _found_among(steps.before, firsts, steps.after, chained)
        pays_the_same = "rewards" not in rows or np.ptp(rows["rewards"][restarts]) == 0
        are_resets = (pays_the_same and steps.jump(restarts)) or (
            terminals_end and _alone_unpaid(rows, restarts)
        )
        if are_resets and not ended[restarts].any() and not steps.jump(chained):
            notes.append(_dropped(restarts))
            return select(rows, ~restarts)
        if runs_on or steps.jump(chained):
            kinds = [kind for kind in ("terminals", "timeouts") if (flagged(rows, kind) & chained).any()]
            resets = chained | (flagged(rows, *kinds) & ends)
        elif steps.sizes.largest > 0 and not may_be_qlearning:
            notes.append(
                f"On {describe_rows(chained)} an episode's final observation is another's first. That is "
                "right if the task never resets. If those are reset states, give --column "
                "next_observations=. If the row after each is a reset, as in auto-resetting vector "
                "environments, remove that row."
            )
    if may_be_qlearning and (falls := ended & flagged(rows, "terminals")).any():
        resets |= _reset_after_terminals(steps, falls)
    elif "episode_ends" not in rows and not flagged(rows, "timeouts").any():
        resets |= ended & (steps.jump(ended) and steps.are_unrelated(ended))
    if not resets.any():
        return rows
    notes.append(
        f"On {describe_rows(resets)} the stored next observation is a reset state, as d4rl.qlearning_dataset "
        "and auto-resetting environments store it. Those rows are kept, with no successor."
    )
    return rows | {"has_next_observation": known & ~resets}


def _reset_after_terminals(steps: StoredSteps, terminals: np.ndarray) -> np.ndarray:
    """For rows in any order, of which those that start from the reset states may be missing."""
    hashes = np.sort(hash_rows(steps.before))
    repeated = float(np.mean(hashes[1:] == hashes[:-1])) if len(hashes) > 1 else 1
    # No action is ever taken in a true terminal state, unless states repeat by chance.
    acted_in = terminals.copy()
    acted_in[terminals] = np.isin(hash_rows(steps.after[terminals]), hashes)
    share = acted_in.sum() / terminals.sum()
    if steps.jump(terminals) and (share > 3 * repeated or steps.are_unrelated(terminals)):
        return terminals
    return acted_in & (share > max(3 * repeated, 0.2))


def _without_successors(rows: Rows, ended: np.ndarray, ends: np.ndarray, notes: list[str]) -> Rows:
    """A reset shows as an unpaid row after each ending, with the jump after that row and not before it."""
    restarts, states = np.roll(ended, 1), rows["observations"]
    if "rewards" not in rows or not ended.any() or rows["rewards"][restarts].any():
        return rows
    steps = StoredSteps.fit(states, following(states, np.arange(len(states)) < len(states) - 1), ends)
    if steps.jump(ended) or flagged(rows, "terminals", "timeouts")[restarts].any():
        return rows
    signs = [_alone_unpaid(rows, restarts), steps.jump(restarts & ~ends)]
    if all(signs):
        notes.append(_dropped(restarts))
        return fold_final_rows(rows, restarts)
    if any(signs):
        notes.append(
            f"Nothing is paid on {describe_rows(restarts)}, just after an episode's end. Such rows may be "
            f"resets, {AUTORESET}, with false successors. If so, remove the row after each end."
        )
    return rows


def _found_among(values: np.ndarray, asked: np.ndarray, others: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Those of the `asked` rows of `values` that equal one of the `among` rows of `others`."""
    found = asked.copy()
    found[asked] = np.isin(hash_rows(values[asked]), hash_rows(others[among]))
    return found


def _alone_unpaid(rows: Rows, which: np.ndarray) -> bool:
    if "rewards" not in rows or (~which).sum() <= 2 * which.sum():
        return False
    return not rows["rewards"][which].any() and bool(np.mean(rows["rewards"][~which] == 0) < RARE)


def _dropped(restarts: np.ndarray) -> str:
    return f"A final state leads to a reset on {describe_rows(restarts)}, {AUTORESET}. Such rows are dropped."
