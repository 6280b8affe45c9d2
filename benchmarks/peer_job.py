"""A peer's share of the whole job: two seeds of TD3+BC, evaluated as often as offbench does by default.

All episodes of an evaluation are played in lockstep, with one call of the policy a step.
"""

import importlib
import sys

import gymnasium
import numpy as np

from benchmarks.workload import OBS, ROWS, Act

SEEDS, EVAL_EVERY, EPISODES = 2, 5000, 10


def mean_returns(act: Act, envs: list[gymnasium.Env]) -> np.ndarray:
    """HalfCheetah's episodes all end at the time limit."""
    obs, returns = np.array([env.reset()[0] for env in envs], np.float32), np.zeros(len(envs))
    for _ in range(envs[0].spec.max_episode_steps):
        actions = act(obs.reshape(-1, EPISODES, OBS)).reshape(len(envs), -1)
        for index, env in enumerate(envs):
            obs[index], reward, *_ = env.step(actions[index])
            returns[index] += reward
    return returns.reshape(-1, EPISODES).mean(1)


def main(module: str, env_id: str, steps: int) -> None:
    build = importlib.import_module(f"benchmarks.contenders.{module}").build_with_policy
    together = SEEDS if module == "jitted" else 1
    envs = [gymnasium.make(env_id) for _ in range(together * EPISODES)]
    for _ in range(SEEDS // together):
        run, act = build("td3_bc", together, ROWS)
        for done in range(0, steps, EVAL_EVERY):
            run(min(EVAL_EVERY, steps - done))
            print(module, mean_returns(act, envs))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
