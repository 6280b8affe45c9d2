"""The policy of a run's best evaluation so far.

A resumed run forgets the evaluations after its checkpoint, so every policy that was once the best stays in a
hidden file until the run ends.
"""

from pathlib import Path

from offbench.files import write_bytes
from offbench.runs.folder import BEST_POLICY


def candidate_path(folder: Path, step: int) -> Path:
    return folder / f".best-{step}.safetensors"


def publish(folder: Path, step: int | None) -> None:
    """There is no best policy if that of `step` was not kept."""
    if step is not None and candidate_path(folder, step).exists():
        write_bytes(folder / BEST_POLICY, candidate_path(folder, step).read_bytes())
    else:
        (folder / BEST_POLICY).unlink(missing_ok=True)


def judge(folder: Path, step: int, best_step: int | None) -> None:
    """Publish the candidate of a step whose evaluation has come back, or else drop it."""
    if step == best_step:
        publish(folder, step)
    else:
        candidate_path(folder, step).unlink(missing_ok=True)


def remove_candidates(folder: Path) -> None:
    for path in folder.glob(".best-*.safetensors"):
        path.unlink()
