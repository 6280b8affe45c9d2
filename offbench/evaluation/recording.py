"""A policy's episodes as packed rows, several at a time."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import count

import numpy as np
import torch
from torch import Tensor

from offbench.errors import TrainingError
from offbench.evaluation.workers import EnvWorkers, outcomes
from offbench.executors.pool import beat
from offbench.nets.noise import Stream
from offbench.online.config import OnlineConfig
from offbench.online.exploration import perturb
from offbench.policies.runner import Runner
from offbench.replay.scaling import action_scaling
from offbench.replay.stores import EPISODE_STRIDE
from offbench.seeding import keyed_generator
from offbench.tasks.task import Task
from offbench.tasks.vector_env import VectorEnv
from offbench.terminal import progress_bar

MOST_LANES = 16


def record(
    task: Task, policy: Runner | None, size: int, noise: float, seed: int, progress: bool
) -> tuple[Tensor, Tensor]:
    """`size` rows and their places. With no policy, actions are uniform."""
    assert task.time_limit
    exploration = OnlineConfig(random_share=noise) if task.discrete else OnlineConfig(exploration_std=noise)
    exploration = exploration if policy else OnlineConfig(random_share=1.0)
    lanes = min((policy and policy.most_lanes) or MOST_LANES, -(-size // task.time_limit))
    tables: list[np.ndarray] = []
    recorded = draws = 0
    workers = EnvWorkers(VectorEnv(task, 1, lanes), size, most=lanes)
    with closing(workers), progress_bar(visible=progress) as bars:
        if policy and not policy.can_be_copied:
            workers.stay_here()
        bar = bars.add_task("recording", total=size)
        while recorded < size:
            job = partial(_play_round, policy, exploration, seed, len(tables), draws)
            played = list(outcomes(workers.begin(job, range(lanes), lanes)).values())
            if failure := next((each for each in played if isinstance(each, str)), None):
                raise TrainingError(failure)
            tables += played
            recorded, draws = recorded + sum(map(len, played)), draws + max(map(len, played))
            bars.update(bar, completed=recorded)
    places = [number * EPISODE_STRIDE + np.arange(len(table)) for number, table in enumerate(tables)]
    return torch.from_numpy(np.concatenate(tables)[:size]), torch.from_numpy(np.concatenate(places)[:size])


def _play_round(
    policy: Runner | None,
    exploration: OnlineConfig,
    seed: int,
    earlier_episodes: int,
    earlier_draws: int,
    envs: VectorEnv,
    lanes: Sequence[int],
) -> dict[int, np.ndarray | str]:
    """The packed rows of one episode in each of these lanes, or why there are none."""
    task, width, draws = envs.task, envs.rewards.shape[1], count(earlier_draws)
    assert task.action_bounds
    scaling, stream = action_scaling(0, task.action_bounds, task.discrete), Stream([seed], "recording")
    starts = keyed_generator(seed, "recording starts", earlier_episodes).integers(2**31, size=width)
    episodes = {lane: envs.reset((0, lane), int(starts[lane])) for lane in lanes}
    if policy:
        policy.reset(f"recording {seed}, from episode {earlier_episodes}")
    obs, rewards = torch.from_numpy(envs.obs), torch.from_numpy(envs.rewards)
    while envs.running:
        meant = scaling.action(policy(obs, rewards) if policy else torch.zeros(1, width, task.action_dim))
        actions = scaling.raw_action(perturb(meant, meant, stream.at(next(draws)), exploration))
        if policy:
            policy.did_instead(actions)
        envs.step(actions.numpy())
        beat()
    if envs.failures:
        return dict.fromkeys(lanes, envs.failures[0])
    return {lane: np.stack([step.pack() for step in each.transitions]) for lane, each in episodes.items()}
