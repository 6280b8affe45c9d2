"""The row source of online training: each seed's environments."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from offbench.agents.base import Agent, Memory
from offbench.experiment.config import RunConfig
from offbench.nets.noise import Stream
from offbench.online.exploration import perturb, uniform_like
from offbench.replay.rows import Batch, unpack
from offbench.replay.sampler import Part
from offbench.replay.stores import EPISODE_STRIDE, RingBuffer
from offbench.replay.views import Transitions
from offbench.tasks.vector_env import Episode, Transition, VectorEnv
from offbench.training.phases.phase import RowSource
from offbench.training.process_group import ProcessGroup

Row = tuple[Transition, int, dict[str, np.ndarray]]
"""With its place and its extra columns."""


class Collector(RowSource):
    """Episodes under way are not checkpointed. A resumed run begins new ones, and the cut ones have ended."""

    agent: Agent
    episodes_begun: Tensor

    def __init__(
        self,
        config: RunConfig,
        agent: Agent,
        ring: RingBuffer,
        view: Transitions,
        part: Part,
        group: ProcessGroup,
    ) -> None:
        """`part` is the share of a batch that the ring's rows are drawn for."""
        super().__init__()
        online, task, seeds, device = (
            config.settings.online,
            config.observed.task,
            agent.setup.seeds,
            ring.table.device,
        )
        assert online
        assert task
        vars(self)["agent"] = agent  # Not a submodule, whose weights would be checkpointed here too.
        self.online, self.ring, self.view, self.part, self.group = online, ring, view, part, group
        self.period, self.steps = online.period, config.experiment.online_steps
        self.exploration, self.starts, self.new_row_noise = (
            Stream(seeds, name, device, group.rank) for name in ("exploration", "training starts", "hearing")
        )
        self.register_buffer("episodes_begun", torch.zeros(len(seeds), dtype=torch.int64))
        self.envs = VectorEnv(task, len(seeds), online.envs)
        self.failures = self.envs.failures
        self.drift = torch.zeros(len(seeds), online.envs, agent.setup.action_dim, device=device)
        self.memory: Memory = {}
        self.latest: list[dict[str, float]] = [{} for _ in seeds]

    @torch.no_grad()
    def refresh(self, step: int) -> None:
        stop, rows = min(step + self.period, self.steps), [list[Row]() for _ in self.latest]
        for now in range(step, stop, self.online.envs):
            self._begin_episodes()
            for (slot, _), episode in self.envs.step(self._choose(now)).items():
                rows[slot] += self._new_rows(episode)
                if episode.has_ended:
                    self._finish(slot, episode)
        for slot, own in enumerate(rows):
            if own:
                self._store(slot, own)
            elif stop > (self.online.random_steps or 0) and not self.ring.written[slot]:
                self.failures.setdefault(
                    slot, "No episode has outlasted the delay. Lower it, or raise random_steps."
                )
        if type(self.agent).on_new_rows is not Agent.on_new_rows:
            newest = self.ring.nth(
                self.ring.count() - torch.arange(stop - step, 0, -1, device=self.drift.device)
            )
            batch = Batch(**self.view(self.ring, newest, self.new_row_noise.at(step)))
            self.agent.on_new_rows(batch.map(self.group.gather))

    def take_over(self, slot: int, saved: Mapping[str, Tensor]) -> None:
        """Go on from the rows and the episodes of another run's collector, whose ring had another size."""
        written, size = int(saved["ring.written"]), len(saved["ring.table"])
        oldest_first = torch.arange(max(0, written - size), written) % size
        names = ("table", "place", *self.ring.extras)
        self._add(slot, **{name: saved[f"ring.{name}"][oldest_first].to(self.drift.device) for name in names})
        self.episodes_begun[slot] = saved["episodes_begun"]

    def metrics(self, slot: int) -> dict[str, float]:
        return self.latest[slot]

    def close(self) -> None:
        self.envs.close()

    def _begin_episodes(self) -> None:
        for slot, lane in np.ndindex(self.envs.rewards.shape):
            if (slot, lane) not in self.envs.running and slot not in self.failures:
                number = int(self.episodes_begun[slot].add_(1)) - 1
                self.envs.reset((slot, lane), int(self.starts.at(number).integers(2**31, 1)[slot]), number)
                for carried in (self.drift, *self.memory.values()):
                    carried[slot, lane] = 0

    def _choose(self, step: int) -> np.ndarray:
        noise, scaling = self.exploration.at(step), self.view.scaling
        if step < (self.online.random_steps or 0):
            action = uniform_like(self.drift, noise)
        else:
            obs = scaling.observation(torch.from_numpy(self.envs.obs).to(self.drift.device))
            action, self.memory = self.agent.explore_with_memory(obs, noise, self.memory)
            action = perturb(action, self.drift, noise, self.online)
        return scaling.raw_action(action).cpu().numpy()

    def _new_rows(self, episode: Episode) -> list[Row]:
        """Where a delay is undone, the decision whose effect the last step revealed, and its true states."""
        task, last = self.envs.task, episode.transitions[-1]
        place = episode.number * EPISODE_STRIDE + episode.length - 1
        if not (task.delay and self.ring.extras):
            return [(last, place, {})]
        if episode.length <= task.delay.total:
            return []
        decision = episode.transitions[-1 - task.delay.total]._replace(
            reward=last.reward, terminated=last.terminated
        )
        width = task.observation_dim - task.pending_width
        return [(decision, place, {"true_obs": last.obs[:width], "true_next_obs": last.next_obs[:width]})]

    def _finish(self, slot: int, episode: Episode) -> None:
        rows = unpack(
            self._tensor([each.pack() for each in episode.transitions]), self.envs.task.observation_dim
        )
        batch = self.view.scaling.slot(slot).batch(rows, cast(Tensor, self.view.discount)[slot])
        self.latest[slot] = {"episode_return": episode.total_reward} | self.agent.on_episode_end(slot, batch)

    def _store(self, slot: int, rows: list[Row]) -> None:
        transitions, places, extras = zip(*rows, strict=True)
        columns = {name: self._tensor([each[name] for each in extras]) for name in self.ring.extras}
        table = self._tensor([each.pack() for each in transitions])
        self._add(slot, table, self._tensor(places), **columns)

    def _add(self, slot: int, table: Tensor, place: Tensor, **extras: Tensor) -> None:
        index = self.ring.add(slot, table, place, **extras)
        if self.part.priorities:  # In a pool, the ring's rows come after the offline ones.
            self.part.priorities.admit(slot, self._tensor(self.part.store.size - self.ring.size + index))

    def _tensor(self, values: Any) -> Tensor:
        return torch.from_numpy(np.array(values)).to(self.drift.device)
