"""The names of a report's tables. `--help` reads them, so this imports nothing slow."""

from typing import Literal

View = Literal[
    "scores",
    "subsets",
    "aggregates",
    "profiles",
    "improvement",
    "paired",
    "winners",
    "tuning",
    "bandit",
    "estimates",
    "agreement",
    "runs",
    "published",
]
OF_EVERY_SETTING = ("tuning", "bandit", "agreement", "runs", "published")
"""The views that show all runs, whichever settings were picked."""
