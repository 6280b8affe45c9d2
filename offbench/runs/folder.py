"""One seed's folder: its record, its logs and the names of its other files."""

import csv
import io
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from offbench.errors import InputError, check_format
from offbench.files import write_bytes
from offbench.runs.record import FORMAT_VERSION, SHORT_KEY, Experiment, RunRecord, Status

DEFAULT_OUT, DEFAULT_RERUNS = "results/runs", "results/reruns"
RECORD, EVALUATIONS, METRICS = "run.json", "evaluations.csv", "metrics.csv"
POLICY, DYNAMICS, LOCK = "policy.safetensors", "dynamics.safetensors", ".lock"
ESTIMATES = "estimates.csv"
BEST_POLICY, UNFINISHED_FIT, TENSORBOARD = (
    "policy-best.safetensors",
    "dynamics-checkpoint.safetensors",
    "tensorboard",
)


class EpisodeResult(NamedTuple):
    """One line of `evaluations.csv`."""

    step: int
    episode: int
    total_reward: float
    length: int
    success: bool | None


class EstimateResult(NamedTuple):
    """One line of `estimates.csv`: a policy's discounted return, estimated from data with no simulator."""

    step: int
    estimate: float
    low: float
    high: float
    supported: bool
    method: str
    discount: float
    data_return: float
    """The discounted return of the data's own episodes."""
    data: str
    """The fingerprint of the dataset that it was estimated on."""
    horizon: int = 0
    """The steps that it counts, where a horizon or a time limit was given. Otherwise it is 0."""
    settings: str = ""
    """Those of the method that differ from its defaults."""


EPISODE_COLUMNS = ("step", "episode", "return", "length", "success")
LONGEST_LINE = 128
"""In bytes, with room to spare: three counts, a float and a flag."""


@dataclass(frozen=True, repr=False)
class Run:
    """One seed's training, as its folder holds it."""

    path: Path
    record: RunRecord

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.status}>"

    @property
    def seed(self) -> int:
        return self.record.seed

    @property
    def status(self) -> Status:
        return self.record.status

    def save_record(self) -> None:
        write_bytes(self.path / RECORD, msgspec.json.format(msgspec.json.encode(self.record)) + b"\n")

    def read_evaluations(self, last: int | None = None) -> list[EpisodeResult]:
        """With `last`, only that many episodes from the end."""
        try:
            return [
                EpisodeResult(
                    int(step),
                    int(episode),
                    float(total),
                    int(length),
                    bool(int(success)) if success else None,
                )
                for step, episode, total, length, success in self._read_csv(EVALUATIONS, last)[1:]
            ]
        except (OSError, ValueError, csv.Error) as error:
            raise _damaged(self.path / EVALUATIONS, error) from None

    def write_evaluations(self, episodes: Iterable[EpisodeResult]) -> None:
        lines = [(*each[:-1], None if each.success is None else int(each.success)) for each in episodes]
        self._write_csv(EVALUATIONS, [EPISODE_COLUMNS, *lines])

    def read_estimates(self) -> list[EstimateResult]:
        try:
            return msgspec.convert(self._read_csv(ESTIMATES)[1:], list[EstimateResult], strict=False)
        except (OSError, ValueError, csv.Error) as error:
            raise _damaged(self.path / ESTIMATES, error) from None

    def write_estimates(self, estimates: Iterable[EstimateResult]) -> None:
        lines = [(each._asdict() | {"supported": int(each.supported)}).values() for each in estimates]
        self._write_csv(ESTIMATES, [EstimateResult._fields, *lines])

    def read_metrics(self) -> list[dict[str, float]]:
        names, *lines = self._read_csv(METRICS) or [[]]
        try:
            return [
                {name: float(text) for name, text in zip(names, line, strict=True) if text} for line in lines
            ]
        except ValueError as error:
            raise _damaged(self.path / METRICS, error) from None

    def write_metrics(self, metrics: Sequence[Mapping[str, float]]) -> None:
        names = sorted({name for line in metrics for name in line} - {"step"})
        lines = [
            [int(line["step"]), *(f"{line[name]:.7g}" if name in line else "" for name in names)]
            for line in metrics
        ]
        self._write_csv(METRICS, [["step", *names], *lines])

    def _read_csv(self, name: str, last: int | None = None) -> list[list[str]]:
        try:
            with (self.path / name).open("rb") as file:
                header = file.readline()
                if last:
                    file.seek(max(len(header), os.fstat(file.fileno()).st_size - (last + 1) * LONGEST_LINE))
                lines = file.read().rstrip().splitlines()[-(last or 0) :]
        except FileNotFoundError:
            return []
        return [
            line
            for line in csv.reader(each.decode() for each in (header.removeprefix(BOM_UTF8), *lines))
            if line
        ]

    def _write_csv(self, name: str, lines: Iterable[Iterable[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(lines)
        write_bytes(self.path / name, text.getvalue().encode())


def run_path(out: Path, experiment: Experiment, seed: int) -> Path:
    """`out/dataset/agent-key/seed-N`."""
    origin = experiment.dataset.origin
    parts = [origin.name[-80:], *(f"{selection.method}-{selection.rows}" for selection in origin.selections)]
    return (
        out
        / slug("+".join(parts))
        / f"{slug(experiment.agent)}-{experiment.key[:SHORT_KEY]}"
        / f"seed-{seed}"
    )


def snapshot_path(folder: Path, step: int) -> Path:
    return folder / f"policy-{step}.safetensors"


def policy_files(run: Run) -> dict[int, Path]:
    """By step: its snapshots, and its final policy in place of the last if it is done."""
    numbers = (path.stem.removeprefix("policy-") for path in run.path.glob("policy-*.safetensors"))
    files = {step: snapshot_path(run.path, step) for step in sorted(int(n) for n in numbers if n.isdecimal())}
    return files | ({run.record.step: run.path / POLICY} if run.status == "done" else {})


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"checkpoint-{step}.safetensors"


def checkpoint_steps(folder: Path) -> set[int]:
    numbers = (path.stem.removeprefix("checkpoint-") for path in folder.glob("checkpoint-*.safetensors"))
    return {int(number) for number in numbers if number.isdecimal()}


def open_run(path: Path) -> Run:
    file = path / RECORD
    try:
        fields = msgspec.json.decode(file.read_bytes(), type=dict)
        check_format(file, "run", fields.get("format", FORMAT_VERSION), FORMAT_VERSION)
        return Run(path, msgspec.convert(fields, RunRecord))
    except (OSError, RecursionError, msgspec.MsgspecError) as error:
        raise _damaged(file, error) from None


def find_run_folders(path: Path) -> list[Path]:
    if not path.is_dir():
        raise InputError(f"There is no folder {path}. Give a run's folder, or the --out of `offbench train`.")
    found = []
    for folder, below, files in os.walk(path):
        # A hidden one may hold a run that is about to replace its neighbour.
        below[:] = [name for name in below if not name.startswith(".")]
        if RECORD in files:
            found.append(folder)
    return list(map(Path, sorted(found)))


def open_single_run(path: Path) -> Run:
    """The run at `path`, or the only one below it."""
    folders = find_run_folders(path)
    if not folders:
        raise InputError(f"{path} holds no run. Give a folder that `offbench train` printed.")
    if len(folders) > 1:
        raise InputError(f"{path} holds {len(folders)} runs. Give one seed's folder, such as {folders[0]}.")
    return open_run(folders[0])


def slug(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", name, flags=re.ASCII).strip("._-")[:200] or "unnamed"


def _damaged(file: Path, error: Exception) -> InputError:
    return InputError(f"{file} is damaged: {error}. Restore it, or remove its folder and train again.")
