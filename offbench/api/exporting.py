"""Taking a trained policy out of offbench."""

from pathlib import Path
from typing import Any

from offbench.agents.registry import AgentLike
from offbench.engine.conditions import torch_defaults
from offbench.errors import InputError
from offbench.files import PathLike, as_path, check_new_file, write_bytes
from offbench.policies.loading import PolicyLike, find_policy, read_policy
from offbench.policies.module import PolicyModule
from offbench.policies.onnx.exporting import to_onnx
from offbench.policies.onnx.format import SUFFIX, is_onnx
from offbench.policies.policy import Policy


@torch_defaults()
def export(
    policy: PolicyLike, path: PathLike, *, agent: AgentLike | None = None, network: Any = None
) -> Path:
    """Write a new ONNX file, from the raw `observation` to the raw `action`, and return its path.

    `policy` is a run's folder, a policy's file, a checkpoint, or what `load_policy` made of one. `agent` and
    `network` are as for `load_policy`.
    """
    path = as_path(path)
    if not is_onnx(path):
        raise InputError(f"{path} must end in {SUFFIX}, by which offbench knows an ONNX file. Rename it.")
    check_new_file(path)
    found = find_policy(policy)
    if isinstance(found, Path):
        module = read_policy(found, agent, network)
    elif isinstance(found, Policy) and isinstance(found.module, PolicyModule):
        module = found.module
    else:
        raise InputError("Only a policy that offbench trained can be exported. Give its run's folder.")
    write_bytes(path, to_onnx(module))
    return path
