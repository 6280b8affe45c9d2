"""offbench's sampling and update, through the parts and the engine that `offbench train` uses."""

import torch

from benchmarks import workload
from benchmarks.workload import ACTION, OBS, Run
from offbench.agents.registry import find_agent
from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.dynamics.config import DynamicsConfig
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.fit import Fitter
from offbench.engine.choice import EngineChoice
from offbench.engine.engine import Engine
from offbench.engine.stepping import Runner
from offbench.experiment.config import Trial
from offbench.experiment.configure import configure
from offbench.experiment.options import RunOptions
from offbench.experiment.source import Source
from offbench.nets.products import MatrixPath
from offbench.training.learner import Learner


def build(
    case: str,
    seeds: int,
    rows: int,
    mode: str = "auto",
    precision: str = "fp32",
    device: str = "cpu",
    config: dict | None = None,
    matrix: MatrixPath | None = None,
    steps: int = workload.STEPS,
) -> Run:
    """The engine is the one that a run of that many `steps` gets."""
    engine = EngineChoice.from_options(device, mode, precision).engine_for(steps, is_shipped=True)
    engine.matrix = matrix or engine.matrix
    dataset = assemble(workload.transitions(rows), "benchmark")
    with engine.running():
        runner = _runner(case, tuple(range(seeds)), dataset, engine, config or {})
    if engine.given_up:
        raise RuntimeError(f"The engine fell back to {engine.describe()}, so there is nothing to measure.")
    done = 0

    def run(updates: int) -> None:
        nonlocal done
        with engine.running():
            runner(done, done + updates)
        done += updates
        if engine.device.type == "cuda":
            torch.cuda.synchronize()

    return run


def _runner(case: str, seeds: tuple[int, ...], dataset: Dataset, engine: Engine, config: dict) -> Runner:
    if case == "dynamics":
        return Fitter(dataset, DynamicsConfig(), 0, engine).run
    if case == "rollouts":
        case, config = "mopo", {"rollouts": workload.ROLLOUT_ROWS}
    options = RunOptions(steps=workload.STEPS, online_steps=0, eval_episodes=0, config=config)
    run_config = configure(find_agent(case), Source(dataset), options)
    rollouts = run_config.settings.rollouts
    unfitted = rollouts and engine.adopt(build_dynamics(rollouts.dynamics, OBS, ACTION, seeds))
    learner = Learner([Trial(run_config, seed) for seed in seeds], engine, unfitted)
    (phase,) = learner.phases
    if source := phase.sources.get("rollouts"):
        real = source.sample_real(source.starts.at(0), len(dataset))[0]
        if "rollouts" in config:
            source.rollouts.obs.copy_(real[: workload.ROLLOUT_ROWS, :OBS])
            return source.rollouts.run
        for slot in range(len(seeds)):  # Real rows stand in for imagined ones.
            source.ring.add(slot, real)
    return learner.prepare_updates(phase)
