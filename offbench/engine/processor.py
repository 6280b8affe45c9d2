"""What this processor does fastest."""

from functools import cache

import torch

from offbench.engine.conditions import torch_defaults
from offbench.nets.onednn import onednn_product
from offbench.nets.products import MatrixPath


def fp32_path(device: torch.device, earlier: str | None = None) -> MatrixPath:
    """By the kind of processor and never by a timing, so that one machine always computes the same numbers.

    MKL leaves AVX-512 unused on AMD. That halves its speed from Zen 5 on, and costs nothing on Zen 4, whose
    units are half as wide. A run that began on an `earlier` path keeps it.
    """
    if device.type != "cpu" or "AMD" not in cpu_name() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return "blas"
    is_zen_5 = torch.cpu.get_capabilities().get("avx512_vp2intersect")
    wanted = earlier == "onednn" if earlier else is_zen_5
    return "onednn" if wanted and onednn_is_exact() else "blas"


def cpu_name() -> str:
    return str(torch.cpu.get_capabilities().get("cpu_name", "CPU"))


@cache
def onednn_is_exact() -> bool:
    """Whether the private operator exists, and has not been told by the environment to round to bf16."""
    with torch_defaults():
        needs_every_bit = torch.full((1, 64, 64), 1 + 2**-20)
        try:
            return torch.equal(onednn_product(needs_every_bit, torch.eye(64)[None]), needs_every_bit)
        except (AttributeError, RuntimeError):
            return False


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.version.hip) or torch.cuda.get_device_capability(device) >= (8, 0)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
