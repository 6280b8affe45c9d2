"""The settings of torch and of the process that a run computes under, whatever its caller has set."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3

_turn = threading.RLock()
"""Threads take turns: they share most of these settings, torch's generator and the compiler."""


@contextmanager
def step_conditions(threads: int) -> Iterator[None]:
    _keep_freed_memory()
    with torch_defaults(), ExitStack() as restore:
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        # The Adam moments of dead units decay into denormal numbers, which some processors handle slowly.
        was_flushing = not (torch.tensor(1e-30) * 1e-10).item()
        restore.callback(torch.set_flush_denormal, was_flushing)
        torch.set_flush_denormal(True)
        yield


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Gradients are on, arithmetic is in true fp32, and a new tensor is on the CPU. It can decorate, too."""
    with _turn, torch.inference_mode(False), torch.enable_grad(), _true_fp32(), ExitStack() as restore:
        restore.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":  # This context slows every operation down.
            restore.enter_context(torch.device("cpu"))
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            # With the cache on, an agent's own autocast would keep its first weights until the caller's ends.
            restore.enter_context(torch.autocast(kind, enabled=False, cache_enabled=False))
        yield


@contextmanager
def no_collection() -> Iterator[None]:
    """Python's garbage collector is off."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _true_fp32() -> Iterator[None]:
    """torch has an older and a newer switch for this, and raises if it reads them while they disagree."""
    with ExitStack() as restore:
        for backend in (torch.backends.mkldnn.matmul, torch.backends.cuda.matmul):  # type: ignore[attr-defined]
            restore.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "ieee"
        restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
        yield


@cache
def _keep_freed_memory() -> None:
    """glibc hands freed activations back to the system, and each update then pays page faults for them."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 256 * 2**20)
