"""CUDA graphs: their scheduling and their guard with a stand-in on the CPU, and the real thing on a GPU."""

import pytest
import torch

import offbench
from offbench.agents.registry import AGENTS
from offbench.engine import engine as engine_module
from offbench.engine.engine import Engine
from tests.samples import independent_rows, tiny


def prepare(monkeypatch, capture):
    """A step whose result depends on every number and tick, in order."""
    monkeypatch.setattr(engine_module, "cuda_capture", lambda device: capture)
    engine, total = Engine(torch.device("cpu"), captured=True), torch.zeros(1, dtype=torch.float64)

    def step(number, tick):
        return {f"tick {tick}": total.mul_(0.99).add_(number * (tick + 1)).clone()}

    return engine, engine.prepare(step, [total], period=3), total


def expected_total(stop):
    return sum(0.99 ** (stop - number) * number * (number % 3 + 1) for number in range(1, stop + 1))


def test_blocks_and_single_steps_cover_any_range(monkeypatch):
    launches = []
    engine, run, total = prepare(monkeypatch, lambda function: lambda: launches.append(1) or function())
    launches.clear()
    for start, stop in [(0, 1), (1, 100), (100, 102), (102, 400)]:
        assert (
            run(start, stop)[f"tick {stop % 3}"].item() == total.item() == pytest.approx(expected_total(stop))
        )
    assert engine.captured
    assert len(launches) < 50


def fails_to_capture(function):
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize("capture", [fails_to_capture, lambda function: dict], ids=["error", "lost writes"])
def test_a_bad_graph_falls_back_to_eager_and_leaves_no_trace(monkeypatch, caplog, capture):
    engine, run, total = prepare(monkeypatch, capture)
    run(0, 50)
    assert total.item() == pytest.approx(expected_total(50))
    assert engine.describe()["mode"] == "eager"
    assert "CUDA graph was given up" in caplog.text


@pytest.mark.gpu
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", [name for name, agent in AGENTS.items() if agent.default_steps])
def test_a_cuda_graph_trains_as_the_cpu_does(name, compiled, monkeypatch):
    monkeypatch.setattr("offbench.engine.choice.GPU_COMPILES_FROM_STEPS", 0 if compiled else 10**9)
    obs, action = torch.rand(2, 500, 3, generator=torch.Generator().manual_seed(0)).numpy()
    data = independent_rows(obs, action, action[:, 0], obs + action / 10)
    options = {"steps": 300, "seeds": [0, 1, 2], "config": tiny(name)}
    cpu = offbench.train(name, data, device="cpu", engine="eager", out="cpu", **options)[1]
    gpu = offbench.train(name, data, device="cuda", out="gpu", **options)[1]
    assert (gpu.record.engine["mode"], gpu.record.engine["compiled"]) == ("cuda-graph", compiled)
    assert gpu.record.last_metrics == pytest.approx(cpu.record.last_metrics, rel=0.02, abs=0.002)
    assert offbench.load_policy(gpu.path)(obs) == pytest.approx(offbench.load_policy(cpu.path)(obs), abs=0.01)
