"""The ogbench package's own environments."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import gymnasium

from offbench.tasks.simulators.own_randomness import OwnRandomness


def build_tidily(make: Callable[[], gymnasium.Env]) -> gymnasium.Env:
    """Each maze writes a temporary file, and would leave both it and its descriptor behind."""
    made = []

    def mkstemp(**options: Any) -> tuple[int, str]:
        made.append(tempfile.mkstemp(**options))
        return made[-1]

    try:
        with patch("ogbench.locomaze.maze.tempfile", SimpleNamespace(mkstemp=mkstemp)):
            return OwnRandomness(make())
    finally:
        for descriptor, name in made:
            os.close(descriptor)
            Path(name).unlink()
