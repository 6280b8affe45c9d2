"""From flat arrays in D4RL's convention to a Dataset: where episodes end, and what follows each row."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from offbench.data.dataset import Dataset
from offbench.data.episodes import episode_ids, following, timesteps
from offbench.data.validation import as_flags, as_matrix, as_vector, check_lengths
from offbench.errors import InputError
from offbench.origin import Origin

CONVERTERS = {
    "observations": as_matrix,
    "actions": as_matrix,
    "rewards": as_vector,
    "terminals": as_flags,
    "timeouts": as_flags,
    "next_observations": as_matrix,
}


def assemble(
    arrays: Mapping[str, ArrayLike],
    name: str,
    *,
    source: str | None = None,
    time_limit: int | None = None,
    discrete: bool = False,
    terminals_end_episodes: bool = True,
) -> Dataset:
    """Validate `arrays` and take ownership of them. `timeouts` and `next_observations` may be absent."""
    source = source or name
    columns = {key: convert(arrays[key], key, source) for key, convert in CONVERTERS.items() if key in arrays}
    check_lengths(columns, source)
    observations, actions, terminated = columns["observations"], columns["actions"], columns["terminals"]
    stored_next = columns.get("next_observations")
    if discrete and actions.shape[1] != 1:
        raise InputError(f"{source}: discrete actions has {actions.shape[1]} columns. Store one index a row.")

    notes = []
    ends = terminated & terminals_end_episodes
    jumps = np.zeros_like(ends)
    if stored_next is not None:
        jumps[:-1] = (stored_next[:-1] != observations[1:]).any(1)
    if "timeouts" in columns:
        truncated = columns["timeouts"]
        if (unflagged := np.flatnonzero(jumps & ~ends & ~truncated)).size:
            notes.append(
                f"On {unflagged.size:,} rows (first: row {unflagged[0]}) the stored next observation is not "
                "the following row, yet no flag ends the episode. Episodes and returns follow the flags."
            )
    else:
        truncated = _inferred_timeouts(ends, jumps, time_limit)
        notes.append(_inference_note(stored_next is not None, time_limit))
    truncated[-1] |= not ends[-1]
    ends |= truncated

    if stored_next is None:
        has_next, next_observations = ~ends, following(observations, ~ends)
    elif "timeouts" in columns:
        has_next, next_observations = np.ones_like(ends), stored_next
    else:
        # d4rl.qlearning_dataset, whose output has no timeouts, gives a terminal row the next reset state.
        has_next, next_observations = jumps | ~terminated, stored_next
        next_observations[~has_next] = observations[~has_next]
    episode = episode_ids(ends)
    has_next_action = ~ends & ~jumps
    return Dataset(
        observations=observations,
        actions=actions,
        rewards=columns["rewards"],
        next_observations=next_observations,
        has_next_observation=has_next,
        next_actions=following(actions, has_next_action),
        has_next_action=has_next_action,
        terminated=terminated,
        truncated=truncated,
        episode=episode,
        timestep=timesteps(episode),
        source_row=np.arange(len(episode)),
        origin=Origin(name),
        discrete=discrete,
        notes=tuple(notes),
    )


def _inferred_timeouts(ends: np.ndarray, jumps: np.ndarray, time_limit: int | None) -> np.ndarray:
    timeouts = jumps.copy()
    if time_limit is not None:
        timeouts |= (timesteps(episode_ids(ends | jumps)) + 1) % time_limit == 0
    return timeouts & ~ends


def _inference_note(has_next: bool, time_limit: int | None) -> str:
    evidence = []
    if has_next:
        evidence.append("breaks in next_observations")
    if time_limit is not None:
        evidence.append(f"the task's time limit of {time_limit} steps")
    if evidence:
        return f"There are no timeouts, so episode ends are inferred from {' and '.join(evidence)}."
    return (
        "There are no timeouts and no time limit is known, so only terminals end episodes. If some "
        "episodes timed out, their returns are merged and resets pass for steps: give the limit with --env."
    )
