"""The replay buffer for a user's own loop: one seed, and no seed axis."""

import logging
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from offbench.data.dataset import Dataset
from offbench.data.episodes import episode_ids, episode_lengths, episode_sums
from offbench.errors import InputError, unknown_name
from offbench.replay.rows import Batch, Rows, as_float_tensor, pack_dataset, packed_width, unpack
from offbench.replay.scaling import action_scaling, fit_scaling
from offbench.replay.stores import RingBuffer
from offbench.seeding import keyed_generator
from offbench.settings import Count, Share, checked, share_of
from offbench.tasks.task import Bounds

log = logging.getLogger(__name__)

MAX_VALIDATION_SHARE = 0.2


class EpisodeStatistics(NamedTuple):
    returns: np.ndarray
    lengths: np.ndarray


class ReplayBuffer:
    """A ring of transitions. Rows go in raw, and come out as a `Batch` through `scaling`.

    `len` and the statistics count every row. `sample` and `all` skip a row that timed out with no next
    observation, since nothing can be bootstrapped from it.
    """

    def __init__(
        self,
        observation_dim: int,
        action_dim: int,
        capacity: int,
        *,
        action_bounds: tuple[ArrayLike, ArrayLike] = (-1.0, 1.0),
        discount: float = 0.99,
        device: torch.device | str = "cpu",
        seed: int = 0,
        discrete: bool = False,
    ) -> None:
        """A `discrete` action is one whole number within `action_bounds`, and is one-hot in a batch."""
        self.discrete = discrete
        self.observation_dim, self.action_dim = observation_dim, action_dim
        self.capacity: int = checked("capacity", capacity, Count)
        self.discount: float = checked("discount", discount, Share)
        self.device = torch.device(device)
        low, high = (
            tuple(np.broadcast_to(np.array(limit, float), action_dim).tolist()) for limit in action_bounds
        )
        if not np.isfinite([low, high]).all() or np.greater(low, high).any():
            raise InputError(
                f"The action bounds cannot be {action_bounds}. Give finite ones, the lower first."
            )
        if discrete and (action_dim != 1 or np.mod([low, high], 1).any()):
            raise InputError("Discrete actions need action_dim=1, and the first and last choice as bounds.")
        self._bounds = Bounds(low, high)
        self.scaling = action_scaling(observation_dim, self._bounds, discrete).to(self.device)
        self._ring = RingBuffer(1, self.capacity, packed_width(observation_dim, action_dim), self.device)
        self._episode = np.zeros(self.capacity, np.int64)
        self._has_target = np.zeros(self.capacity, bool)
        self._next_episode = 0
        self._warn_on_overwrite, self._warn_on_clipping = False, True
        self._rng = keyed_generator(seed, "buffer")

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        capacity: int | None = None,
        *,
        normalize: bool = False,
        keep_dataset: bool | None = None,
        discount: float = 0.99,
        device: torch.device | str = "cpu",
        seed: int = 0,
    ) -> "ReplayBuffer":
        """Copy a dataset in. With `keep_dataset`, later rows replace only each other once the ring is full.

        Otherwise the dataset's rows go first, with a warning unless `keep_dataset` is False.
        """
        capacity = len(dataset) if capacity is None else capacity
        if capacity < len(dataset) + bool(keep_dataset):
            raise InputError(
                f"A capacity of {capacity:,} leaves too little room for {len(dataset):,} rows. "
                "Raise it, or distill the dataset first."
            )
        dataset.require_rewards("A replay buffer")
        bounds = dataset.action_bounds
        buffer = cls(
            dataset.observation_dim,
            dataset.action_dim,
            capacity,
            action_bounds=(bounds.low, bounds.high),
            discount=discount,
            device=device,
            seed=seed,
            discrete=dataset.discrete,
        )
        buffer._ring.kept = len(dataset) if keep_dataset else 0
        buffer._store(pack_dataset(dataset), dataset.episode, dataset.has_target)
        buffer._warn_on_overwrite = keep_dataset is None
        if normalize:
            buffer.fit_normalizer()
        return buffer

    def __len__(self) -> int:
        return min(int(self._ring.written), self.capacity)

    def add(
        self,
        obs: ArrayLike | Tensor,
        action: ArrayLike | Tensor,
        reward: ArrayLike | Tensor,
        next_obs: ArrayLike | Tensor,
        terminated: ArrayLike | Tensor,
        truncated: ArrayLike | Tensor = False,
    ) -> None:
        """Add one raw transition, or many in time order. Either flag ends an episode."""
        count = as_float_tensor(reward, self.device).numel()
        rows = Rows(
            self._column("obs", obs, count, self.observation_dim),
            self._column("action", action, count, self.action_dim),
            self._column("reward", reward, count),
            self._column("next_obs", next_obs, count, self.observation_dim),
            self._flags("terminated", terminated, count),
        )
        if self.discrete and not self.scaling.action(rows.action).any(-1).all():
            (low,), (high,) = self._bounds.low, self._bounds.high
            raise InputError(f"An action is none of this buffer's choices. Give {low:g} to {high:g}.")
        if (
            self._warn_on_clipping
            and not self.discrete
            and (rows.action != rows.action.clamp(self.scaling.action_low, self.scaling.action_high)).any()
        ):
            self._warn_on_clipping = False
            log.warning("Some actions are outside the buffer's action_bounds, and batches will clip them.")
        ends = (rows.terminated | self._flags("truncated", truncated, count)).cpu().numpy()
        first = self._next_episode
        self._store(rows.pack(), first + episode_ids(ends), np.ones(count, bool))
        self._next_episode = first + int(ends.sum())

    def fit_normalizer(self) -> None:
        """Normalize observations by the rows held now, until this is called again."""
        self._require_rows()
        observations = self._rows(np.arange(len(self))).obs.cpu().numpy()
        self.scaling = fit_scaling(observations, self._bounds, self.discrete).to(self.device)

    def sample(self, size: int) -> Batch:
        """`size` rows, uniformly and with replacement."""
        return self.scaling.batch(self.sample_raw(size), self.discount)

    def sample_raw(self, size: int) -> Rows:
        """As `sample`, in raw units."""
        places = np.zeros(size, np.int64)
        missing = np.ones(size, bool)
        while missing.any():
            self._require_rows()
            places[missing] = self._rng.integers(len(self), size=missing.sum())
            missing = ~self._has_target[places]
        return self._rows(places)

    def all(self) -> Batch:
        """Every row, oldest first."""
        places = self._ring.oldest_first(0)
        return self.scaling.batch(self._rows(places[self._has_target[places]]), self.discount)

    def episode_statistics(self) -> EpisodeStatistics:
        """The undiscounted return and length of each episode, over the rows held, oldest first."""
        self._require_rows()
        places = self._ring.oldest_first(0)
        rewards, episode = self._rows(places).reward.cpu().numpy(), self._episode[places]
        return EpisodeStatistics(episode_sums(rewards, episode), episode_lengths(episode))

    def split(
        self, validation: float, by: Literal["row", "episode"] = "row"
    ) -> tuple["ReplayBuffer", "ReplayBuffer"]:
        """Two new buffers with this one's scaling: training and validation.

        `validation` is a share of the rows or episodes if below 1. Otherwise it is their number, which is
        capped at a fifth of them.
        """
        if by not in ("row", "episode"):
            raise unknown_name("split", by, ("row", "episode"))
        places = self._ring.oldest_first(0)
        unit = places if by == "row" else self._episode[places]
        units = np.unique(unit)
        count = share_of(len(units), validation if validation < 1 else MAX_VALIDATION_SHARE)
        if validation >= 1:
            if count < validation:
                log.warning(
                    "Holding out %d of %d %ss, a fifth of them, and not %d.",
                    count,
                    len(units),
                    by,
                    validation,
                )
            count = min(count, int(validation))
        if count < 1:
            raise InputError(
                f"Splitting {validation} from {len(units)} {by}s holds out none. Give a larger share."
            )
        held = np.isin(unit, self._rng.choice(units, count, replace=False))
        return self._copy_of(places[~held]), self._copy_of(places[held])

    def empty_like(self, capacity: int) -> "ReplayBuffer":
        """A buffer for rows of the same kind, with this one's scaling."""
        twin = ReplayBuffer(
            self.observation_dim,
            self.action_dim,
            capacity,
            action_bounds=(self._bounds.low, self._bounds.high),
            discount=self.discount,
            device=self.device,
            seed=int(self._rng.integers(2**32)),
            discrete=self.discrete,
        )
        twin.scaling = self.scaling
        return twin

    def _copy_of(self, places: np.ndarray) -> "ReplayBuffer":
        part = self.empty_like(len(places))
        part._store(self._rows(places).pack(), self._episode[places], self._has_target[places])
        return part

    def _store(self, table: Tensor, episode: np.ndarray, has_target: np.ndarray) -> None:
        if self._warn_on_overwrite and len(self) + len(table) > self.capacity:
            self._warn_on_overwrite = False
            log.warning(
                "The buffer is full, so new rows now replace the dataset's. Set keep_dataset to choose."
            )
        places = self._ring.add(0, table.to(self.device))
        skipped = len(table) - len(places)
        self._episode[places], self._has_target[places] = episode[skipped:], has_target[skipped:]
        self._next_episode = int(episode.max(initial=-1)) + 1

    def _rows(self, places: np.ndarray) -> Rows:
        return unpack(self._ring.table[0, torch.from_numpy(places)], self.observation_dim)

    def _require_rows(self) -> None:
        if not self._has_target.any():
            raise InputError("The buffer has no rows to learn from. Add some first.")

    def _column(self, name: str, values: ArrayLike | Tensor, count: int, *width: int) -> Tensor:
        tensor = as_float_tensor(values, self.device)
        if [size for size in tensor.shape if size != 1] != [size for size in (count, *width) if size != 1]:
            raise InputError(
                f"{name} has shape {tuple(tensor.shape)}. Give {(count, *width)}: one row a reward."
            )
        if not tensor.isfinite().all():
            raise InputError(f"{name} holds NaN or infinity. Leave those rows out.")
        return tensor.reshape(count, *width)

    def _flags(self, name: str, values: ArrayLike | Tensor, count: int) -> Tensor:
        tensor = as_float_tensor(values, self.device)
        return self._column(name, tensor.expand(count) if tensor.ndim == 0 else tensor, count) != 0
