"""The wall time from a command to a scored run, and of the start-up within that."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd

import offbench
from benchmarks import workload
from benchmarks.race import ONE_THREAD, PEER_MODULES, PEERS_PYTHON
from benchmarks.turns import take_turns
from offbench.data.assembly import assemble
from offbench.files import cache_folder

JOB_STEPS, ENV = 50_000, "HalfCheetah-v4"
PEERS = {"JAX": "jitted", "plain PyTorch": "plain", "d3rlpy": "d3rlpy_loop"}


def whole_job(steps: int, peers: Sequence[str]) -> pd.DataFrame:
    """Four seeds of td3_bc with the default evaluation, as two processes of two seeds, with warm caches."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    with TemporaryDirectory() as folder:
        file = _data_file(Path(folder), workload.ROWS)

        def scripts(steps: int) -> dict[str, str]:
            flags = f"--steps {steps} --seeds 0,1,2,3 --jobs 2 --engine compiled"
            ours = _on(cores, _train("td3_bc", file, flags))
            return {"offbench": ours} | {name: _peer(PEERS[name], steps, cores) for name in peers}

        take_turns(scripts(10))
        return _table(take_turns(scripts(steps)), "offbench").assign(steps=steps)


def mostly_evaluation() -> pd.DataFrame:
    cores = sorted(os.sched_getaffinity(0))[:2]
    with TemporaryDirectory() as folder:
        file, flags = _data_file(Path(folder), 10_000), "--steps 2000 --eval-every 100 --seeds 0,1,2,3"
        flags += " --set hidden=64,64"
        scripts = {f"{count} cores": _on(cores[:count], _train("bc", file, flags)) for count in (1, 2)}
        return _table(take_turns(scripts), "1 cores")


def starts() -> pd.DataFrame:
    """A command of ten compiled updates. The cache is empty for the first, which the others follow."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        file, smaller = _data_file(folder, workload.ROWS), _data_file(folder, workload.ROWS - 1000)

        def start(file: Path, flags: str = "--steps 10") -> str:
            command = _train("td3_bc", file, f"{flags} --engine compiled --eval-episodes 0")
            return f"OFFBENCH_CACHE={shlex.quote(name)} {command}"

        cold = take_turns({"cold": start(file)})
        others = {
            "warm": start(file),
            "other rows": start(smaller),
            "other length": start(file, "--steps 20"),
        }
        others["other learning rate"] = start(file, "--steps 10 --set actor_lr=1e-4")
        return _table(cold | take_turns(others), "warm")


def _data_file(folder: Path, rows: int) -> Path:
    offbench.save_dataset(assemble(workload.transitions(rows), "benchmark"), file := folder / f"{rows}.hdf5")
    return file


def _train(agent: str, file: Path, flags: str) -> str:
    words = [sys.executable, "-m", "offbench", "train", agent, str(file), "--out", mkdtemp(dir=file.parent)]
    return f"{shlex.join(words)} --env {ENV} {flags}"


def _peer(module: str, steps: int, cores: list[int]) -> str:
    python = PEERS_PYTHON if module in PEER_MODULES else sys.executable
    variables = ONE_THREAD | {"JAX_COMPILATION_CACHE_DIR": cache_folder() / "jax"}
    words = ["env", *(f"{key}={value}" for key, value in variables.items()), str(python)]
    command = shlex.join([*words, "-m", "benchmarks.peer_job", module, ENV, str(steps)])
    return f"{_on(cores[:1], command)} & {_on(cores[1:], command)} && wait $!"


def _on(cores: list[int], command: str) -> str:
    return f"taskset -c {','.join(map(str, cores))} {command}"


def _table(seconds: dict[str, float], reference: str) -> pd.DataFrame:
    table = pd.DataFrame({"contender": seconds.keys(), "seconds": seconds.values()})
    return table.assign(ratio=table["seconds"] / seconds[reference])
