"""Training by name."""

from collections.abc import Iterable, Mapping
from typing import Any

from offbench.agents.registry import AgentLike, find_agent
from offbench.api import preflight
from offbench.api.jobs import announce, make_job
from offbench.api.sources import Source
from offbench.data.dataset import Dataset
from offbench.engine.choice import EngineChoice, Mode, Precision
from offbench.engine.devices import total_memory
from offbench.errors import InputError
from offbench.files import PathLike, as_path, check_writable_folder
from offbench.runs.folder import DEFAULT_OUT, Run
from offbench.settings import Count, checked
from offbench.training.memory import default_stack_size
from offbench.training.parallel import train_in_parallel
from offbench.training.workers import launched_team, train_with_workers


def train(
    agent: AgentLike,
    dataset: Dataset | PathLike | None = None,
    *,
    env: str | None = None,
    legacy: bool = False,
    steps: int | None = None,
    online_steps: int | None = None,
    observation_delay: int = 0,
    action_delay: int = 0,
    seeds: Iterable[int] = (0,),
    eval_every: int | None = None,
    eval_episodes: int | None = None,
    checkpoint_every: int | None = None,
    save_policies: bool = False,
    tensorboard: bool = False,
    holdout: float = 0.0,
    action_bounds: tuple[float, float] | None = None,
    config: Mapping[str, Any] | None = None,
    presets: bool = True,
    device: str = "auto",
    precision: Precision = "fp32",
    engine: Mode = "auto",
    stack: int | None = None,
    jobs: int = 1,
    workers: int = 1,
    out: PathLike = DEFAULT_OUT,
    progress: bool = True,
    **reading: Any,
) -> list[Run]:
    """Train one run a seed, under `out`. The same call again resumes what is unfinished and skips the rest.

    `agent` is a name, "package.module:Class" or a class. `config` changes settings by name, as `--set` does.
    A seed that fails does not raise: its run has the status "failed", and the others go on. `legacy`
    evaluates in the old gym. `reading` goes to `load_dataset`.
    """
    found, seed_list = find_agent(agent), preflight.checked_seeds(seeds)
    stack, jobs = checked("stack", stack, Count | None), checked("jobs", jobs, Count)
    workers = team.size if (team := launched_team()) else checked("workers", workers, Count)
    if workers > 1 and (jobs > 1 or (stack or 1) > 1):
        raise InputError("Workers train one seed at a time. Leave out --jobs and --stack.")
    choice = preflight.engine_for(found, EngineChoice.from_options(device, engine, precision), stack, workers)
    out = as_path(out)
    check_writable_folder(out)
    job = make_job(
        found,
        Source(dataset, env, legacy, action_bounds, reading),
        steps=steps,
        online_steps=online_steps,
        observation_delay=observation_delay,
        action_delay=action_delay,
        workers=workers,
        save_policies=save_policies,
        tensorboard=tensorboard,
        eval_every=eval_every,
        eval_episodes=eval_episodes,
        checkpoint_every=checkpoint_every,
        holdout=holdout,
        config=config,
        presets=presets,
        precision=precision,
    )
    announce(job)
    for seed in seed_list:
        preflight.check_rows(job, seed)
    fitting = default_stack_size(job, choice.device, total_memory(choice.device) // (2 * jobs))
    if workers > 1:
        return train_with_workers(job, seed_list, out, choice, progress)
    return train_in_parallel(job, seed_list, out, stack or fitting, choice, jobs, progress)
