"""offbench's sampling and update, through the parts and the engine that `offbench train` uses."""

import numpy as np
import torch

from benchmarks import workload
from benchmarks.workload import ACTION, BATCH, OBS, Run
from offbench.agents.base import Setup
from offbench.agents.registry import AGENTS
from offbench.data.assembly import assemble
from offbench.data.dataset import Dataset
from offbench.dynamics.ensemble import Ensemble
from offbench.dynamics.fit import Fitter
from offbench.dynamics.rollouts import Rollouts, World
from offbench.dynamics.settings import DynamicsConfig
from offbench.engine.choice import EngineChoice
from offbench.engine.engine import Engine
from offbench.engine.stepping import Runner
from offbench.nets.noise import Stream
from offbench.replay.rows import pack_dataset
from offbench.replay.sampler import Sampler
from offbench.replay.scaling import fit_scaling, stack_scalings
from offbench.replay.stores import Ring, SharedRows
from offbench.tasks.termination import never
from offbench.training.loop import update_step
from offbench.training.phase import Phase
from offbench.training.policy import exploring


def build(
    case: str, seeds: int, rows: int, mode: str = "auto", precision: str = "fp32", device: str = "cpu"
) -> Run:
    engine = EngineChoice.from_options(device, mode, precision).engine_for(workload.STEPS)
    dataset = assemble(workload.transitions(rows), "benchmark")
    with engine.running():
        runner = _runner(case, tuple(range(seeds)), dataset, engine)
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


def _runner(case: str, seeds: tuple[int, ...], dataset: Dataset, engine: Engine) -> Runner:
    if case == "dynamics":
        return Fitter(dataset, DynamicsConfig(), 0, engine).run
    agent_class = AGENTS["mopo" if case == "rollouts" else case]
    agent = engine.adopt(agent_class(agent_class.defaults, Setup(OBS, ACTION, seeds, workload.STEPS)))
    scaling = fit_scaling(dataset.observations, dataset.action_bounds)
    scaling = stack_scalings([scaling] * len(seeds)).to(engine.device)
    real = SharedRows(pack_dataset(dataset).to(engine.device), [np.arange(len(dataset))] * len(seeds))
    if case == "rollouts":
        model = engine.adopt(Ensemble(DynamicsConfig(), OBS, ACTION, seeds).requires_grad_(False))
        world = World(model, exploring(agent, scaling), scaling, never, agent_class.imagination)
        rollouts = Rollouts(world, workload.ROLLOUT_ROWS, Stream(seeds, "rollouts", engine.device), engine)
        rollouts.obs.copy_(real.table[: workload.ROLLOUT_ROWS, :OBS])
        return rollouts.run
    parts = [(real, BATCH)]
    if case == "mopo":
        ring = Ring(len(seeds), len(dataset), real.table.shape[1], engine.device)
        for slot in range(len(seeds)):
            ring.add(slot, real.table)
        parts = [(real, workload.REAL_ROWS), (ring, BATCH - workload.REAL_ROWS)]
    step = update_step(agent, Phase(workload.STEPS, Sampler(parts, scaling, 0.99)), engine)
    return engine.prepare(step, list(agent.state_dict().values()), agent.period)
