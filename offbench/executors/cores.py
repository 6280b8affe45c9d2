"""How many cores a command may keep busy, and how it shares them out to its processes."""

import os

import loky

from offbench.errors import InputError

CORES_VARIABLE = "OFFBENCH_CORES"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def usable_cores() -> int:
    """By default those that this process's affinity and its container allow."""
    given = os.environ.get(CORES_VARIABLE, "").strip()
    if given and not (given.isdecimal() and int(given)):
        raise InputError(f"{CORES_VARIABLE} is {given!r}. Set it to a whole number from 1, or unset it.")
    return int(given or loky.cpu_count())


def core_share(processes: int) -> int:
    return max(1, usable_cores() // processes)


def child_variables(threads: int, cores: int) -> dict[str, str]:
    """The environment variables that hold a child process to its share."""
    return dict.fromkeys(THREAD_VARIABLES, str(threads)) | {CORES_VARIABLE: str(cores)}
