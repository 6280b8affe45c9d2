"""Random streams keyed by (seed, stream, step), so that no draw depends on an earlier one."""

import hashlib

import numpy as np

from offbench.errors import InputError

SEED_LIMIT = 2**32


def check_seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < SEED_LIMIT:
        raise InputError(f"A seed is a whole number from 0 to {SEED_LIMIT - 1}, not {seed!r}.")
    return int(seed)


def stream_key(seed: int, stream: str) -> tuple[int, int]:
    """Two 32-bit words that stand for one seed's stream."""
    digest = hashlib.blake2b(f"{seed}/{stream}".encode(), digest_size=8).digest()
    return int.from_bytes(digest[:4]), int.from_bytes(digest[4:])


def keyed_generator(seed: int, stream: str, step: int = 0) -> np.random.Generator:
    return np.random.default_rng([*stream_key(seed, stream), step])
