"""The policy that a distillation method consults, and its name in the subset's origin."""

import hashlib
import logging
import tempfile
from collections.abc import Callable

import numpy as np

from offbench.api.policies import load_policy, policy_file
from offbench.api.training import train
from offbench.data.dataset import Dataset
from offbench.distillation import best
from offbench.distillation.methods import METHODS, make_subset
from offbench.distillation.request import Budget, Request
from offbench.errors import InputError, TrainingError
from offbench.files import PathLike

log = logging.getLogger(__name__)

Teacher = Callable[[np.ndarray], np.ndarray]

QUICK_BC_STEPS = 5000
QUICK_BC_EPOCHS = 100


def consult_teacher(policy: PathLike | Teacher | None, dataset: Dataset, seed: int) -> tuple[np.ndarray, str]:
    """The teacher's action on every row, and its name."""
    if dataset.discrete:
        raise InputError(
            f"{dataset.origin.name} has discrete actions, which have no distance. Use random or best."
        )
    if policy is None:
        return _quick_bc(dataset, seed)(dataset.observations), "bc on the best tenth"
    teacher = policy if callable(policy) else load_policy(policy)
    actions = np.asarray(teacher(dataset.observations.copy()), np.float32)
    if actions.shape != dataset.actions.shape or not np.isfinite(actions).all():
        raise InputError(
            f"The policy must give finite actions of shape {dataset.actions.shape}, and gave shape "
            f"{actions.shape}. Use one that was trained on this task."
        )
    # A run is named by its weights, which are the same on every machine; a function, by its actions.
    identity = actions.tobytes() if callable(policy) else policy_file(policy).read_bytes()
    return actions, f"policy {hashlib.sha256(identity).hexdigest()[:10]}"


def _quick_bc(dataset: Dataset, seed: int) -> Teacher:
    request = Request(dataset, Budget(ratio=0.1), "episode", np.random.default_rng(seed))
    tenth = make_subset(METHODS["best"], request, best.Settings(ratio_of="episodes"), seed, teacher=None)
    steps = min(QUICK_BC_STEPS, max(200, QUICK_BC_EPOCHS * len(tenth) // 256))
    log.info("No policy was given, so bc is fitted to the best tenth of the episodes.")
    with tempfile.TemporaryDirectory() as out:
        (run,) = train("bc", tenth, steps=steps, seeds=[seed], eval_episodes=0, device="cpu", out=out)
        if run.status != "done":
            raise TrainingError(f"The quick bc failed. {run.record.error}")
        return load_policy(run.path)
