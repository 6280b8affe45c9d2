"""The one way to step environments: a grid of them, `[seed, lane]`, in lockstep.

Gymnasium's own vector restarts a finished episode at once. That wastes most steps when episodes differ in
length, and makes it easy to store a reset state as a successor. Here only `reset` begins an episode.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from offbench.errors import InputError, TrainingError
from offbench.tasks.environments import make_task_env
from offbench.tasks.layout import flatten_observation
from offbench.tasks.set_goals import reset_with_goal
from offbench.tasks.task import Task

Place = tuple[int, int]
"""A seed's slot in its stack, and one of that seed's lanes."""


class Transition(NamedTuple):
    """In the order of a packed row."""

    obs: np.ndarray
    next_obs: np.ndarray
    action: np.ndarray
    reward: float
    terminated: bool

    def pack(self) -> np.ndarray:
        return np.concatenate([*self[:3], self[3:]], dtype=np.float32)


@dataclass
class Episode:
    number: int
    total_reward: float = 0.0
    length: int = 0
    success: bool | None = None
    has_ended: bool = False
    transitions: list[Transition] = field(default_factory=list)


class VectorEnv:
    """An environment that raises, or meets a number that is not finite, ends only its own seed's episodes."""

    def __init__(
        self, task: Task, seeds: int, lanes: int, keeps_transitions: bool = True, with_goals: bool = False
    ) -> None:
        """`with_goals`, each observation has its episode's goal after it."""
        self.task, self.keeps_transitions, self.with_goals = task, keeps_transitions, with_goals
        self.obs = np.zeros((seeds, lanes, (1 + with_goals) * task.observation_dim), np.float32)
        self._states, self._goals = np.split(self.obs, [task.observation_dim], -1)
        self.rewards = np.zeros((seeds, lanes), np.float32)
        self.running: dict[Place, Episode] = {}
        self.failures: dict[int, str] = {}
        """Why a slot cannot go on."""
        self._envs: dict[Place, gymnasium.Env] = {}
        self._released: list[gymnasium.Env] = []

    def use(self, place: Place, env: gymnasium.Env) -> None:
        """Play this lane in a given environment of the task, such as one that is filmed. It is closed too."""
        self._envs[place] = env

    def reset(self, place: Place, seed: int, number: int = 0) -> Episode:
        episode = Episode(number)
        if place[0] not in self.failures:
            try:
                if place not in self._envs:
                    self._envs[place] = self._released.pop() if self._released else make_task_env(self.task)
                if self.with_goals:
                    first, self._goals[place] = reset_with_goal(self._envs[place], self.task, seed, number)
                else:
                    first = self._envs[place].reset(seed=seed)[0]
                self._observe(place, first, 0.0)
                self.running[place] = episode
            except Exception as error:
                self._fail(place[0], error)
        return episode

    def step(self, actions: np.ndarray) -> dict[Place, Episode]:
        """Advance the running episodes by their raw `[seed, lane, action]`, and return them."""
        advanced, finite = {}, np.isfinite(actions).all(-1).tolist()
        for place, episode in sorted(self.running.items()):
            if place[0] in self.failures:
                continue
            try:
                if not finite[place[0]][place[1]]:
                    raise TrainingError(
                        "The policy gave an action that is not finite. Lower the learning rates."
                    )
                self._step(place, episode, actions[place])
            except Exception as error:
                self._fail(place[0], error)
                continue
            advanced[place] = self.running.pop(place) if episode.has_ended else episode
        return advanced

    def release(self) -> None:
        """Forget all episodes and failures. Any lane may then take over an environment that is built."""
        self._released += self._envs.values()
        self._envs, self.running = {}, {}
        self.failures.clear()

    def close(self) -> None:
        self._released += self._envs.values()
        self._envs = {}
        while self._released:
            self._released.pop().close()

    def _step(self, place: Place, episode: Episode, action: np.ndarray) -> None:
        before = self.obs[place].copy() if self.keeps_transitions else None
        given = int(action[0]) if self.task.discrete else action.copy()
        observation, reward, terminated, truncated, info = self._envs[place].step(given)
        self._observe(place, observation, reward)
        episode.total_reward += float(reward)
        episode.length += 1
        episode.has_ended = bool(terminated or truncated)
        if (success := info.get("success", info.get("is_success"))) is not None:
            episode.success = bool(success)
        if before is not None:
            after = self.obs[place].copy()
            episode.transitions.append(Transition(before, after, action, float(reward), bool(terminated)))

    def _observe(self, place: Place, observation: Any, reward: Any) -> None:
        layout = self.task.observation_layout
        self._states[place] = flatten_observation(observation, layout) if layout else observation
        self.rewards[place] = reward
        # An observation that is not kept can spoil only the next action, which is checked.
        is_finite = not self.keeps_transitions or np.isfinite(self.obs[place]).all()
        if not (is_finite and math.isfinite(self.rewards[place])):
            raise TrainingError(
                f"{self.task.env_id} gave an observation or a reward that is not finite. Mend it, and run "
                "this again."
            )

    def _fail(self, slot: int, error: Exception) -> None:
        explained = isinstance(error, InputError | TrainingError)
        self.failures[slot] = (
            str(error) if explained else f"{self.task.env_id} raised {error!r}. Mend it, and run this again."
        )
        self.obs[slot] = self.rewards[slot] = 0
        self.running = {place: episode for place, episode in self.running.items() if place[0] != slot}
