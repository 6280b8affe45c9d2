"""A walk toward a cliff, with no environment. `python -m results.model_based.cliff` trains mopo on its logs.

A step pays the position that it starts from, and one that passes 1 ends the episode. So the best policy
walks up to the edge and stays there. A second column, the wind, pushes the walker a little.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import offbench
from offbench.runs.folder import Run

EDGE, STRIDE, LIMIT = 1.0, 0.1, 50
UNITS = {"as logged": ((1, 1), 1), "other units": ((1e4, 1e-4), 500)}
"""The factors of the two columns, and that of the rewards."""
SMALL = {"hidden": (64, 64), "dynamics.hidden": (64, 64), "real_ratio": 0}


def walk(policy: Callable[[np.ndarray], np.ndarray], episodes: int, seed: int) -> dict[str, np.ndarray]:
    """D4RL's arrays with no next observations, as most logs have none."""
    rng = np.random.default_rng(seed)
    states, actions = [np.column_stack([rng.uniform(0, 0.9, episodes), rng.normal(size=episodes)])], []
    for _ in range(LIMIT):
        position, wind = states[-1].T
        actions.append(policy(states[-1]))
        moved = np.maximum(0, position + STRIDE * (actions[-1][:, 0] + 0.1 * wind))
        states.append(np.column_stack([moved, 0.9 * wind + 0.4 * rng.normal(size=episodes)]))
    obs = np.stack(states, 1)
    falls = obs[:, 1:, 0] > EDGE
    kept = falls.cumsum(1) == falls
    arrays = {"observations": obs[:, :-1], "actions": np.stack(actions, 1), "rewards": obs[:, :-1, 0]}
    arrays |= {"terminals": falls, "timeouts": ~falls & (np.arange(LIMIT) == LIMIT - 1)}
    return {name: values[kept] for name, values in arrays.items()}


def random_walks(columns: tuple[float, float] = (1, 1), reward: float = 1) -> offbench.Dataset:
    rng = np.random.default_rng(0)
    arrays = walk(lambda obs: rng.uniform(-1, 1, (len(obs), 1)), 200, seed=0)
    scaled = {"observations": arrays["observations"] * columns, "rewards": arrays["rewards"] * reward}
    return offbench.Dataset.from_arrays(**arrays | scaled, name="cliff")


def outcome(run: Run, columns: tuple[float, float] = (1, 1)) -> dict[str, float]:
    policy = offbench.load_policy(run.path)
    arrays = walk(lambda obs: policy(obs * columns), 200, seed=1)
    ends = arrays["terminals"] | arrays["timeouts"]
    return {
        "falls": arrays["terminals"][ends].mean(),
        "last_position": arrays["observations"][ends, 0].mean(),
    }


def main() -> None:
    lines = []
    trials = [(units, True) for units in UNITS] + [("as logged", False)]
    for units, learns in trials:
        columns, reward = UNITS[units]
        config = SMALL if learns else SMALL | {"dynamics.learn_termination": False}
        with TemporaryDirectory() as out:
            data = random_walks(columns, reward)
            for run in offbench.train("mopo", data, steps=4000, seeds=range(3), config=config, out=out):
                lines.append({"units": units, "learns_termination": learns, "seed": run.seed})
                lines[-1] |= outcome(run, columns)
    table = pd.DataFrame(lines).round(3)
    table.to_csv(Path(__file__).with_suffix(".csv"), index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
