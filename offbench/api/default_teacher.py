"""The teacher that is trained from the data, with no simulator, when the user gives none."""

import logging
import tempfile
from pathlib import Path

from offbench.agents.registry import find_agent
from offbench.api.policies import load_policy
from offbench.data.dataset import Dataset
from offbench.distillation.lessons import Lesson
from offbench.engine.choice import EngineChoice
from offbench.errors import InputError, TrainingError
from offbench.experiment.config import Trial
from offbench.experiment.configure import configure
from offbench.experiment.options import RunOptions
from offbench.experiment.source import Source
from offbench.notes import NOTICE
from offbench.policies.policy import Policy
from offbench.training.launch.stacks import Launch, train_trials

log = logging.getLogger(__name__)


def fit_teacher(lesson: Lesson, dataset: Dataset, seed: int) -> Policy:
    dataset.require_rewards("A teacher, with no --policy,")
    if not dataset.has_whole_episodes:
        raise InputError(f"{dataset.origin.label} has no whole episodes to fit a teacher to. Give --policy.")
    rows = lesson.rows(dataset)
    log.log(NOTICE, "No policy was given, so the teacher is %s (%s rows).", lesson.name, f"{len(rows):,}")
    # With no presets, the teacher is the same whatever the dataset is called.
    options = RunOptions.of(lesson.config, steps=lesson.steps(len(rows)), eval_episodes=0, presets=False)
    trial = Trial(configure(find_agent("bc"), Source(rows), options), seed)
    engine = EngineChoice.from_options("cpu", options.engine, options.precision)
    with tempfile.TemporaryDirectory() as out:
        (run,) = train_trials([trial], Launch(Path(out), engine, stack_size=1, progress=True))
        if run.status != "done":
            raise TrainingError(f"The teacher's training failed. {run.record.error}")
        return load_policy(run.path)
