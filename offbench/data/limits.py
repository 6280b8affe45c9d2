"""Refusing a file by the size that it declares, before anything is allocated."""

import psutil

from offbench.errors import InputError

MEMORY_FACTOR = 3
"""Loading peaks below this many times the data's size as float32."""


def check_size(values: int, source: object) -> None:
    needed, memory = MEMORY_FACTOR * 4 * values, psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"{source} declares {values:,} values, which take about {needed / 1e9:,.0f} GB to load, and this "
            f"machine has {memory / 1e9:,.0f}. Split the file, or use a machine with more memory."
        )
