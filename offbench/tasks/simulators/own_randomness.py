"""Makes `reset(seed=)` repeat in environments that draw from NumPy's global generator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator


class OwnRandomness(gymnasium.Wrapper):
    """While the environment runs, the global generator is one of its own. The caller's is left as it was."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._generator = np.random.MT19937()

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> Any:
        if seed is not None:
            self._generator = np.random.MT19937(seed)
        with self._installed():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with self._installed():
            return self.env.step(action)

    @contextmanager
    def _installed(self) -> Iterator[None]:
        callers = get_bit_generator()
        set_bit_generator(self._generator)
        try:
            yield
        finally:
            set_bit_generator(callers)
