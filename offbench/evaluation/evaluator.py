"""Every episode of every seed, played in lockstep with one policy call a step."""

from collections.abc import Sequence
from functools import partial

import torch

from offbench.errors import TrainingError
from offbench.evaluation.workers import EnvWorkers, Parts, outcomes
from offbench.executors.pool import beat
from offbench.policies.runner import Runner
from offbench.seeding import keyed_generator
from offbench.tasks.task import Task
from offbench.tasks.vector_env import Episode, VectorEnv

MOST_LANES = 250
"""Environments for each seed. Further episodes are played in further rounds."""

EpisodeKey = tuple[int, int]
"""A seed's slot, and the number of one of its episodes."""


class Evaluator:
    """It keeps its environments between evaluations. `failures` says why a slot has no episodes."""

    def __init__(
        self,
        task: Task,
        seeds: Sequence[int],
        episodes: int,
        lanes: int | None = None,
        evaluations: int = 1,
        with_goals: bool = False,
    ) -> None:
        self.seeds, self.episodes = seeds, episodes
        self.envs = VectorEnv(task, len(seeds), min(episodes, lanes or MOST_LANES), False, with_goals)
        planned_steps = evaluations * len(seeds) * episodes * (task.time_limit or 0)
        self.workers = EnvWorkers(self.envs, planned_steps, most=max(2, len(seeds), episodes // evaluations))
        self.failures: dict[int, str] = {}

    @property
    def at_once(self) -> int:
        """How many evaluations it takes to keep every worker busy."""
        return -(-self.workers.count // len(self.seeds))

    def play(self, policy: Runner, slots: Sequence[int]) -> dict[int, list[Episode]]:
        return self.result(self.begin(policy, slots, is_awaited=True), slots)

    def begin(self, policy: Runner, slots: Sequence[int], is_awaited: bool) -> Parts:
        """Each part calls the policy itself, so a seed's episodes are split only if someone waits."""
        if not policy.can_be_copied:
            self.workers.stay_here()
        keys = [(slot, number) for slot in slots for number in range(self.episodes)]
        job = partial(_play, policy, self.seeds)
        return self.workers.begin(job, keys, len(keys) if is_awaited else len(slots))

    def result(self, parts: Parts, slots: Sequence[int]) -> dict[int, list[Episode]]:
        played: dict[int, list[Episode]] = {slot: [] for slot in slots}
        try:
            found = outcomes(parts)
        except TrainingError as error:
            found = {(slot, 0): str(error) for slot in slots}
        for (slot, _), outcome in sorted(found.items()):
            if isinstance(outcome, str):
                self.failures.setdefault(slot, outcome)
            elif slot in played:
                played[slot].append(outcome)
        return {slot: episodes for slot, episodes in played.items() if slot not in self.failures}

    def close(self) -> None:
        self.workers.close()


def _play(
    policy: Runner, seeds: Sequence[int], envs: VectorEnv, keys: Sequence[EpisodeKey]
) -> dict[EpisodeKey, Episode | str]:
    """Each episode, or why its slot failed."""
    lanes, played = envs.rewards.shape[1], {}
    obs, rewards = torch.from_numpy(envs.obs), torch.from_numpy(envs.rewards)
    for first in sorted({number - number % lanes for _, number in keys}):
        for slot, number in keys:
            if first <= number < first + lanes:
                start = keyed_generator(seeds[slot], "evaluation starts", number).integers(2**31)
                played[slot, number] = envs.reset((slot, number - first), int(start), number)
                beat()
        policy.reset(f"from episode {first}" if first else None)
        actions = policy.actions(obs, rewards)
        while envs.running:
            envs.step(next(actions).numpy())
            beat()
    return {key: envs.failures.get(key[0], episode) for key, episode in played.items()}
