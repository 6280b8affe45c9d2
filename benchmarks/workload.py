"""The job that every contender does: HalfCheetah's shapes, with the published networks."""

from collections.abc import Callable

import numpy as np

OBS, ACTION, BATCH, ROWS = 17, 6, 256, 1_000_000
HIDDEN = (256, 256)
MEMBERS, ELITES, MODEL_HIDDEN = 7, 5, (200, 200, 200, 200)
MODEL_DECAY = (2.5e-5, 5e-5, 7.5e-5, 7.5e-5, 1e-4)
REAL_ROWS = 12
"""MOPO's real rows in a batch. The others come from a second table."""
ROLLOUT_ROWS = 512
"""The case `rollouts` counts one model step of this many states as an update."""
STEPS = 1_000_000
AS_D3RLPY = {
    "iql": {"normalize": False, "actor_lr_decay": False},
    "cql": {
        "normalize": False,
        "hidden": HIDDEN,
        "actor_lr": 1e-4,
        "temperature_lr": 1e-4,
        "min_q_weight": 5,
    },
}
"""The settings that make offbench's agents those of d3rlpy."""

Run = Callable[[int], object]
"""Does that many updates of every seed."""
Act = Callable[[np.ndarray], np.ndarray]
"""From observations `[seed, episode, ...]` to actions."""


def transitions(rows: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    observations = rng.standard_normal((rows, OBS), np.float32)
    return {
        "observations": observations,
        "actions": 2 * rng.random((rows, ACTION), np.float32) - 1,
        "rewards": rng.standard_normal(rows, np.float32),
        "next_observations": observations + 0.1 * rng.standard_normal((rows, OBS), np.float32),
        "terminals": np.zeros(rows, np.float32),
        "timeouts": np.arange(rows) % 1000 == 999,
    }


def repeat(update: Callable[[], object]) -> Run:
    def run(updates: int) -> None:
        for _ in range(updates):
            update()

    return run
