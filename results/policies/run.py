"""`make policies`: train the snapshots that play the built-in MuJoCo datasets, and pick five a robot."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy

import offbench
from offbench.catalog import generated, robots
from offbench.tasks.environments import make_task_env
from offbench.tasks.known import KNOWN_TASKS

HERE, OUT = Path(__file__).parent, Path("results/runs/policies")
STEPS, EVERY, TOP_SCORE, TRIAL_ROWS = 100_000, 5000, 45, 10_000
SETTINGS = {"hidden": (64, 64), "envs": 10, "random_steps": EVERY}
SETTINGS |= dict.fromkeys(("actor_lr", "critic_lr", "temperature_lr"), 1e-3)
HARDER = {"walker2d": {"hidden": (128, 128), "n_step": 3}}  # With either alone, it misses the top score.


def train(robot: str) -> Path:
    (run,) = offbench.train(
        "sac",
        env=robots.ROBOTS[robot],
        online_steps=STEPS,
        eval_every=EVERY,
        eval_episodes=2,
        save_policies=True,
        config=SETTINGS | HARDER.get(robot, {}),
        engine="compiled",
        out=OUT,
    )
    return run.path


def weights_at(run: Path, step: int) -> robots.Weights:
    saved, prefix = safetensors.numpy.load_file(run / f"policy-{step}.safetensors"), "agent.actor.mlp.layers."
    return {
        key.removeprefix(prefix): saved[key].squeeze().astype(np.float16) for key in saved if prefix in key
    }


def sampled_score(robot: str, weights: robots.Weights) -> float:
    exact = {key: each.astype(np.float64) for key, each in weights.items()}
    with make_task_env(KNOWN_TASKS[robots.ROBOTS[robot]]) as env:
        episodes = (robots.episode(env, exact, "trial", number) for number in itertools.count())
        rows = list(itertools.islice(itertools.chain.from_iterable(episodes), TRIAL_ROWS))
    returns = generated.as_dataset(rows, robot).episode_returns[:-1]  # The last may be unfinished.
    return KNOWN_TASKS[robots.ROBOTS[robot]].score(returns.mean())


def pick(robot: str, run: Path) -> None:
    """The untrained snapshot, the first to reach the top score, and those nearest to the quarters between."""
    scores = pd.Series(dtype=float, name="score").rename_axis("step")
    for step in range(EVERY, STEPS + 1, EVERY):
        scores[step] = sampled_score(robot, weights_at(run, step))
        if scores[step] >= TOP_SCORE:
            break
    else:
        sys.exit(f"No snapshot of {robot} scored {TOP_SCORE}. Give it more STEPS.")
    between, chosen = scores.iloc[1:-1], [EVERY]
    for target in np.linspace(scores.iloc[0], scores.iloc[-1], 5)[1:-1]:
        chosen.append((between.drop(chosen[1:]) - target).abs().idxmin())
    snapshots = [weights_at(run, each) for each in (*chosen, step)]
    stacked = {key: np.stack([each[key] for each in snapshots]) for key in snapshots[0]}
    safetensors.numpy.save_file(stacked, Path(robots.__file__).parent / "policies" / f"{robot}.safetensors")
    scores[[*chosen, step]].round(1).to_csv(HERE / f"{robot}.csv")


if __name__ == "__main__":
    for name in sys.argv[1:] or robots.ROBOTS:
        pick(name, train(name))
