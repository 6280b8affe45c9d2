"""Update rates beside the peers and the floor, and against the number of rows."""

from contextlib import ExitStack

import pandas as pd
import torch

from benchmarks.race import Contender, race
from benchmarks.workload import AS_D3RLPY, ROWS
from offbench.agents.registry import AGENTS
from offbench.engine.processor import has_bf16
from offbench.files import cache_folder

AGENT_CASES = ("td3_bc", "iql", "mopo")
CASES = (*AGENT_CASES, "dynamics", "rollouts")
HEAVY_AGENTS = ("cql", "combo", "mobile", "sac_n", "edac", "fql", "dt")
UPDATES_PER_ROUND = 10
# The environment paces the first two, and the others update as sac does.
NO_UPDATE_OF_THEIR_OWN = ("her", "reinforce", "mbpo", "bpql")


def beside_peers(case: str, seeds: int, rounds: int) -> pd.DataFrame:
    stacked = {"case": case, "seeds": seeds, "rows": ROWS}
    alone = stacked | {"seeds": 1}  # These would run their seeds one after another.
    entries = {
        "floor": ("floor", alone),
        "offbench": ("ours", stacked),
        "offbench, short run": ("ours", stacked | {"steps": 1000}),
        "offbench eager": ("ours", stacked | {"mode": "eager"}),
        "JAX": ("jitted", stacked),
        "plain PyTorch": ("plain", alone),
    }
    if has_bf16(torch.device("cpu")):
        entries["offbench bf16"] = ("ours", stacked | {"precision": "bf16"})
    if case in ("td3_bc", "iql"):
        entries["d3rlpy"] = ("d3rlpy_loop", alone)
    built = _built_kernels()
    with Contender("ours", **stacked) as first:
        cold_start = first.start_seconds if _built_kernels() > built else None
    table = _race(entries, "floor", rounds)
    table.loc["offbench", "cold_start_s"] = cold_start
    return table.reset_index().assign(case=case, seeds=seeds)


def at_each_stack_size(case: str, rounds: int) -> pd.DataFrame:
    return pd.concat(beside_peers(case, seeds, rounds) for seeds in ((1, 4) if case in AGENT_CASES else (1,)))


def heavy_agents(rounds: int) -> pd.DataFrame:
    tables = []
    for case in HEAVY_AGENTS:
        same = {"case": case, "seeds": 1, "rows": ROWS}
        table = _race({"floor": ("floor", same), "offbench": ("ours", same)}, "floor", rounds, updates=2)
        tables.append(table.reset_index().assign(case=case))
    return pd.concat(tables)


def every_agent(rounds: int, mode: str) -> pd.DataFrame:
    """Each agent's update with its default settings, beside td3_bc's."""
    lines = []
    with Contender("ours", case="td3_bc", seeds=1, rows=ROWS, mode=mode) as reference:
        for name in (name for name in AGENTS if name not in NO_UPDATE_OF_THEIR_OWN):
            with Contender("ours", case=name, seeds=1, rows=ROWS, mode=mode) as agent:
                table = race({"reference": reference, name: agent}, "reference", rounds, 4)
            lines.append(table.loc[[name]])
    return (
        pd.concat(lines)
        .reset_index()
        .assign(engine=mode, updates_per_second=lambda table: 1000 / table["ms"])
    )


def beside_d3rlpy(rounds: int) -> pd.DataFrame:
    tables = []
    for case, config in AS_D3RLPY.items():
        same = {"case": case, "seeds": 1, "rows": ROWS}
        entries = {"offbench": ("ours", same | {"config": config}), "d3rlpy": ("d3rlpy_loop", same)}
        tables.append(_race(entries, "offbench", rounds).reset_index().assign(case=case))
    return pd.concat(tables)


def against_rows(rounds: int) -> pd.DataFrame:
    sizes = ((ROWS, 1), (10 * ROWS, 1), (ROWS, 4), (10 * ROWS, 4))
    entries = {
        f"{rows:,} rows, {seeds} seeds": ("ours", {"case": "td3_bc", "seeds": seeds, "rows": rows})
        for rows, seeds in sizes
    }
    return _race(entries, next(iter(entries)), rounds).reset_index()


def _built_kernels() -> int:
    return len(list((cache_folder() / "compiled").rglob("*.so")))


def _race(
    entries: dict[str, tuple[str, dict]], reference: str, rounds: int, updates: int = UPDATES_PER_ROUND
) -> pd.DataFrame:
    with ExitStack() as running:
        started = {
            name: running.enter_context(Contender(module, **arguments))
            for name, (module, arguments) in entries.items()
        }
        return race(started, reference, rounds, updates)
