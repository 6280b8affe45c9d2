"""Every episode of every seed, played in lockstep with one policy call a step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch

from offbench.errors import TrainingError
from offbench.seeding import keyed_generator
from offbench.tasks.environments import make_task_env
from offbench.tasks.layout import flatten_observation
from offbench.tasks.task import Task
from offbench.training.policy import StackPolicy


@dataclass
class Outcome:
    total_reward: float = 0.0
    length: int = 0
    success: bool | None = None


class Evaluator:
    """A vector of environments, kept between evaluations.

    Gymnasium's own vector restarts finished episodes and steps them to no purpose; this one leaves them.
    """

    def __init__(self, task: Task, seeds: Sequence[int], episodes: int) -> None:
        self.task, self.seeds, self.episodes = task, seeds, episodes
        self._envs: dict[tuple[int, int], gymnasium.Env] = {}

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()

    def play(self, policy: StackPolicy, slots: Sequence[int]) -> dict[int, list[Outcome]]:
        """The outcomes of the seeds in `slots`. An action that is not finite gives a return of NaN."""
        observations = np.zeros((len(self.seeds), self.episodes, self.task.observation_dim), np.float32)
        rewards = np.zeros(observations.shape[:2], np.float32)
        outcomes = {(slot, episode): Outcome() for slot in slots for episode in range(self.episodes)}
        for place in outcomes:
            observations[place] = self._reset(*place)
        policy.reset()
        playing = list(outcomes)
        while playing:
            actions = policy(torch.from_numpy(observations), torch.from_numpy(rewards)).numpy()
            playing = [
                place
                for place in playing
                if self._step(place, actions, observations, rewards, outcomes[place])
            ]
        return {slot: [outcomes[slot, episode] for episode in range(self.episodes)] for slot in slots}

    def _reset(self, slot: int, episode: int) -> Any:
        if (slot, episode) not in self._envs:
            self._envs[slot, episode] = make_task_env(self.task)
        start = keyed_generator(self.seeds[slot], "evaluation starts", episode).integers(2**31)
        return flatten_observation(
            self._envs[slot, episode].reset(seed=int(start))[0], self.task.observation_layout
        )

    def _step(
        self,
        place: tuple[int, int],
        actions: np.ndarray,
        observations: np.ndarray,
        rewards: np.ndarray,
        outcome: Outcome,
    ) -> bool:
        """Advance one episode, and say whether it goes on."""
        if not np.isfinite(actions[place]).all():
            outcome.total_reward = math.nan
            return False
        action = int(actions[place][0]) if self.task.discrete else actions[place]
        try:
            observation, reward, terminated, truncated, info = self._envs[place].step(action)
        except Exception as error:
            raise TrainingError(f"{self.task.env_id} raised {error!r} during evaluation.") from error
        observations[place] = flatten_observation(observation, self.task.observation_layout)
        rewards[place] = reward
        outcome.total_reward += float(reward)
        outcome.length += 1
        if (success := info.get("success", info.get("is_success"))) is not None:
            outcome.success = bool(success)
        return not (terminated or truncated)
