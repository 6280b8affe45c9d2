"""Training by name."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from offbench.agents.registry import AgentLike, find_agent
from offbench.api.estimating import check_estimable, estimate_runs
from offbench.catalog.loading import DatasetLike, load_dataset
from offbench.engine.choice import EngineChoice, Mode, Precision
from offbench.engine.devices import total_memory
from offbench.errors import InputError
from offbench.experiment.config import Trial
from offbench.experiment.configure import announce, for_seeds
from offbench.experiment.memory import default_stack_size
from offbench.experiment.options import OPTION_TYPES, ConfigLike, RunOptions, checked_seeds
from offbench.experiment.presets import small_data_note
from offbench.experiment.released import configure_in
from offbench.experiment.source import Source
from offbench.experiment.start.files import start_path
from offbench.experiment.start_checks import announce_start
from offbench.experiment.validation import check_trials
from offbench.files import PathLike, as_path, check_writable_folder
from offbench.notes import NOTICE
from offbench.runs.folder import DEFAULT_OUT, Run
from offbench.settings import Count, check_keywords, checked
from offbench.training.launch.distributed import torchrun_group, train_distributed
from offbench.training.launch.processes import train_in_processes
from offbench.training.launch.stacks import Launch

log = logging.getLogger(__name__)


def train(
    agent: AgentLike,
    dataset: DatasetLike | None = None,
    *,
    env: str | None = None,
    legacy: bool = False,
    steps: int | None = None,
    online_steps: int | None = None,
    start_from: PathLike | Run | Sequence[Run] | None = None,
    observation_delay: int = 0,
    action_delay: int = 0,
    seeds: Iterable[int] = (0,),
    eval_every: int | None = None,
    eval_episodes: int | None = None,
    checkpoint_every: int | None = None,
    save_policies: bool = False,
    keep_best: bool = False,
    estimate: bool = False,
    tensorboard: bool = False,
    wandb: str | None = None,
    callbacks: Sequence[str | Callable[..., object]] = (),
    holdout: float = 0.0,
    action_bounds: tuple[float, float] | None = None,
    config: ConfigLike = None,
    presets: bool = True,
    device: str = "auto",
    precision: Precision = "fp32",
    engine: Mode = "auto",
    stack: int | None = None,
    jobs: int = 1,
    workers: int = 1,
    force: bool = False,
    out: PathLike = DEFAULT_OUT,
    progress: bool = True,
    **reading: Any,
) -> list[Run]:
    """Train one run a seed, under `out`. The same call again resumes what is unfinished and skips the rest.

    `agent` is a name, "package.module:Class" or a class. `config` changes settings by name, as `--set` does.
    It may also name shipped settings, as "small-data", or do both, as ("small-data", {"dropout": 0.2}).
    A seed that fails does not raise: its run has the status "failed", and the others go on. `force` trains
    again, and keeps the old run until the new one has finished. `legacy` evaluates in the old gym. `reading`
    goes to `load_dataset`. `start_from` is `--from`: a run, the runs of several seeds, or a file of one.
    """
    workers = group.size if (group := torchrun_group()) else workers
    start_from = None if start_from is None else start_path(start_from)
    options = RunOptions.of(**{name: value for name, value in locals().items() if name in OPTION_TYPES})
    check_keywords(reading, train, load_dataset)
    found, seed_list, jobs = find_agent(agent), checked_seeds(seeds), checked("jobs", jobs, Count)
    if options.workers > 1 and (jobs > 1 or (options.stack or 1) > 1):
        raise InputError("Workers train one seed at a time. Leave out --jobs and --stack.")
    choice = EngineChoice.from_options(device, options.engine, options.precision)
    check_writable_folder(out := as_path(out))

    run_config = configure_in(out, found, Source(dataset, env, legacy, action_bounds, reading), options)
    run_config = for_seeds(run_config, seed_list)
    trials = [Trial(run_config, seed) for seed in seed_list]
    fitting = default_stack_size(run_config, choice.device, total_memory(choice.device) // (2 * jobs))
    announce(run_config)
    check_trials(trials)
    check_estimable(run_config)
    announce_start(run_config)
    if suggestion := small_data_note(found, run_config.dataset, run_config.options):
        log.log(NOTICE, suggestion)

    launch = Launch(out, choice, options.stack or fitting, progress, tuple(seed_list))
    runs = (
        train_distributed(trials, launch) if options.workers > 1 else train_in_processes(trials, launch, jobs)
    )
    if options.estimate:
        how = {"horizon": reading.get("time_limit"), "device": device, "progress": progress}
        estimate_runs(run_config.dataset, runs, agent, options.config, **how)
    return runs
