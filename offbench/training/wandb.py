"""The callback that copies a run's logs to Weights & Biases."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from offbench.errors import TrainingError
from offbench.runs.evaluations import summarize_by_step
from offbench.runs.folder import EpisodeResult, Run
from offbench.runs.record import SHORT_KEY, WandbRun

SETTINGS = {
    "reinit": "create_new",  # The trials of a stack are open at once.
    "console": "off",
    "quiet": True,
    # These describe the process, which a stack shares, and its own git would run what a repository names.
    **dict.fromkeys(("disable_git", "disable_code", "x_disable_meta", "x_disable_stats"), True),
}


class WandbLog:
    """One W&B run for one trial. `run.json` has its id, so every later attempt goes on with the same."""

    def __init__(self, run: Run, project: str) -> None:
        import wandb

        record, experiment = run.record, run.record.experiment
        is_resumed = bool(record.wandb and record.wandb.project == project)
        link = record.wandb if record.wandb and is_resumed else WandbRun(project, uuid.uuid4().hex[:16])
        self.task, self.next_step = experiment.task, record.step + 1 if is_resumed and record.step else 0
        name = f"{experiment.agent} on {experiment.dataset.origin.label}"
        try:
            self.remote = wandb.init(
                project=project,
                id=link.id,
                resume="allow",
                name=f"{name}, seed {record.seed} ({experiment.changes})"[:128],
                group=f"{name[:100]} {experiment.key[:SHORT_KEY]}",
                config=_config(run),
                dir=run.path.absolute(),  # Its service keeps the folder that it first started in.
                settings=wandb.Settings(**SETTINGS),  # type: ignore[arg-type]
            )
        except wandb.Error as error:
            raise TrainingError(
                f"Weights & Biases did not start: {error} Run `wandb login`, set WANDB_MODE=offline, or "
                "leave out --wandb."
            ) from error
        record.wandb = link
        if self.remote.resumed:  # The server keeps what came after the checkpoint, and takes no earlier step.
            self.next_step = self.remote.step

    def show(self, metrics: Sequence[Mapping[str, float]], episodes: Sequence[EpisodeResult]) -> None:
        """The latest step is sent again, since an evaluation or a callback may have added to it."""
        lines: dict[int, dict[str, float]] = {}
        for line in (line for line in metrics if line["step"] >= self.next_step):
            lines[int(line["step"])] = {f"training/{name}": line[name] for name in line if name != "step"}
        recent = [episode for episode in episodes if episode.step >= self.next_step]
        for step, evaluation in summarize_by_step(recent, self.task).items():
            for name, value in zip(("return", "length", "score"), evaluation, strict=True):
                if value is not None:
                    lines.setdefault(step, {})[f"evaluation/{name}"] = value
        for step in sorted(lines):
            self.remote.log(lines[step], step=step)
            self.next_step = step

    def close(self, is_done: bool) -> None:
        self.remote.finish(exit_code=0 if is_done else 1)


def send_finished_run(run: Run, project: str) -> None:
    if not (run.record.wandb and run.record.wandb.project == project):
        copy = WandbLog(run, project)
        copy.show(run.read_metrics(), run.read_evaluations())
        copy.close(is_done=True)
        run.save_record()


def _config(run: Run) -> dict[str, Any]:
    record, experiment = run.record, run.record.experiment
    return (
        experiment.config
        | experiment.protocol
        | {
            "agent": experiment.agent,
            "seed": record.seed,
            "dataset": experiment.dataset.origin.label,
            "env": experiment.task and experiment.task.env_id,
            "from": experiment.start and experiment.start.label,
            "experiment": experiment.key[:SHORT_KEY],
        }
    )
