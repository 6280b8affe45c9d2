"""What a run takes over from the one that it starts from, and what of that goes into its identity."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from offbench.data.dataset import Dataset
from offbench.errors import InputError
from offbench.experiment.settings import Settings
from offbench.experiment.start.files import StartFile, read_start_file
from offbench.files import file_sha256
from offbench.nets.tensor_files import load_tensors
from offbench.replay.scaling import Scaling
from offbench.runs.folder import DYNAMICS, Run, checkpoint_path
from offbench.runs.inventory import key_of_any_draw
from offbench.runs.record import DatasetRecord, Experiment, Start, canonical
from offbench.settings import Positive, checked
from offbench.tasks.task import Bounds

ONLINE_ROWS = "rows.environment.ring.table"


@dataclass(frozen=True)
class StartingPoint:
    first: StartFile
    """That of every seed, or else of the first. It stands for the others, which are checked against it."""
    runs: Mapping[int, Run] | None
    """Where each seed starts from the run of its own seed."""
    is_same_agent: bool
    """The agent is the source's, or a subclass of it."""
    config: dict[str, Any]
    """The source's settings."""
    inherited: dict[str, Any]
    """Those of them that this run has too, unless the user changes them."""

    @property
    def source(self) -> Experiment | None:
        return self.first.run.record.experiment if self.first.run else None

    @property
    def continues(self) -> bool:
        """Whether the optimizers and the count of updates go on. If not, only weights are taken."""
        return self.is_same_agent and any(name.endswith(".adam.count") for name in self.first.shapes)

    @property
    def fitted(self) -> set[str]:
        """The settings whose fit to data is the source's, so that this run needs no data for them."""
        return self.inherited.keys() - ({"normalize_rewards"} if self.source is None else set())

    def with_bounds(self, dataset: Dataset) -> Dataset:
        """With no environment, the bounds are only the range of some rows, so the source's stay."""
        tensors = load_tensors(self.first.path, object)[0]
        low, high = (tuple(tensors[f"scaling.action_{side}"].tolist()) for side in ("low", "high"))
        if dataset.task or dataset.discrete or self.first.note.discrete or len(low) != dataset.action_dim:
            return dataset
        return dataset.with_bounds(Bounds(low, high))

    def with_reward_factor(self, settings: Settings) -> Settings:
        factor = self.config.get("reward_factor", 1.0) if settings.td.normalize_rewards else 1.0
        return replace(settings, reward_factor=checked("reward_factor", factor, Positive))

    def scaling(self, seed: int, fresh: Scaling) -> Scaling:
        """A source that read no rewards, as `bc`, leaves their unit to be fitted."""
        tensors = load_tensors(self.path_for(seed), object)[0]
        names = ["obs_mean", "obs_std", *["reward_unit"] * ("standardize_rewards" in self.inherited)]
        return fresh._replace(
            **{name: tensors.get(f"scaling.{name}", getattr(fresh, name)) for name in names}
        )

    def path_for(self, seed: int) -> Path:
        """A seed that only fills a slot may have no run of its own."""
        run = (self.runs or {}).get(seed)
        return checkpoint_path(run.path, run.record.step) if run and run.status == "done" else self.first.path

    def file_for(self, seed: int) -> StartFile:
        if self.runs is None:
            return self.first
        folder = self.first.path.parent.parent
        if seed not in self.runs:
            raise InputError(
                f"{folder} has no run of seed {seed}. Give --seeds {','.join(map(str, sorted(self.runs)))}, "
                "or start every seed from one run by giving that seed's folder."
            )
        if (file := read_start_file(self.runs[seed].path)).path.name != self.first.path.name:
            raise InputError(
                f"The runs in {folder} stopped at different steps. Start each seed from its own folder, in a "
                "command of its own."
            )
        return file

    def record(
        self, settings: Settings, dataset: Dataset, data: DatasetRecord, holdout: float, steps: int
    ) -> Start:
        first, source = self.first, self.source
        place = first.note.step or (first.path.stem.removeprefix("checkpoint-") if source else "policy")
        key = key_of_any_draw(first.run.record) if first.run else first.note.run
        content = file_sha256(first.path)
        start = Start(
            label=f"{first.note.agent}@{place}",
            content=content,
            family=f"{key}@{place}" if key else content,
            seed=first.note.seed,
            updates=first.updates * self.continues,
            online_rows=first.shapes[ONLINE_ROWS][0] if self._keeps_rows(settings, dataset) else 0,
            dynamics=bool(steps) and self._keeps_dynamics(settings, data, holdout),
            settings=self._chosen_settings(data),
        )
        return self.paired(start) if self.runs else start

    def paired(self, start: Start) -> Start:
        """As it is where each seed starts from the run of its own seed."""
        key = self.source.key if self.source else self.first.note.run
        if key and self.first.is_checkpoint:
            return replace(start, seed=None, content=f"{key}@{start.label.rpartition('@')[2]}")
        return replace(start, seed=None)

    def _chosen_settings(self, data: DatasetRecord) -> dict[str, Any]:
        if (source := self.source) is None:
            return {}
        chosen = {key: source.config[key] for key in source.changed_settings if key in source.config}
        chosen |= {"config": source.named_config.source} if source.named_config else {}
        is_other_data = source.dataset.lineage != data.lineage
        return chosen | ({"data": source.dataset.origin.label} if is_other_data else {})

    def _keeps_rows(self, settings: Settings, dataset: Dataset) -> bool:
        """The rows of several environments are interleaved, so their number must stay."""
        if not (self.continues and self.source and settings.online and ONLINE_ROWS in self.first.shapes):
            return False
        is_same_task = canonical(self.source.task) == canonical(dataset.task)
        return is_same_task and self.config.get("envs") == settings.online.envs

    def _keeps_dynamics(self, settings: Settings, data: DatasetRecord, holdout: float) -> bool:
        """Another seed holds out other episodes, so a run with a holdout fits its own."""
        source, own = self.source, settings.as_dict()
        if not (source and settings.rollouts and (self.first.path.parent / DYNAMICS).exists()):
            return False
        keys = [key for key in own if key.startswith("dynamics.")]
        is_same_fit = all(canonical(own[key]) == canonical(self.config.get(key)) for key in keys)
        return (
            is_same_fit and source.dataset.fingerprint == data.fingerprint and not (holdout or source.holdout)
        )
