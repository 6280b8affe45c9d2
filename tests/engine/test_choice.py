import pytest
import torch

import offbench
from offbench.engine import processor
from offbench.engine.choice import EngineChoice
from offbench.experiment.memory import stack_width
from offbench.nets.tensor_files import load_tensors
from tests.samples import pendulum, run_config

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("device", "mode", "updates", "expected"),
    [
        ("cpu", "auto", 14_999, ("eager", False)),
        ("cpu", "auto", 15_000, ("compiled", True)),
        ("cpu", "eager", 10**6, ("eager", False)),
        ("cpu", "compiled", 1, ("compiled", True)),
        ("cuda", "auto", 50_000, ("cuda-graph", False)),
        ("cuda", "auto", 10**6, ("cuda-graph", True)),
        ("cuda", "compiled", 10**6, ("compiled", True)),
    ],
)
def test_the_way_follows_the_device_the_length_and_the_flag(device, mode, updates, expected):
    engine = EngineChoice(torch.device(device), mode, "fp32", 1).engine_for(updates).describe()
    assert (engine["mode"], engine["compiled"]) == expected


@pytest.mark.parametrize(
    ("agent", "config", "width"), [("td3_bc", {}, 4), ("dt", {}, 4), ("td3_bc", {"hidden": (32, 32)}, 1)]
)
def test_narrow_seeds_count_for_less_toward_compiling(agent, config, width):
    assert stack_width(run_config(agent, pendulum(), config=config), 4) == width


def test_a_resumed_run_keeps_its_way_and_threads_unless_told_otherwise():
    recorded = EngineChoice(CPU, "eager", "fp32", 3).engine_for(10**6).describe()
    assert EngineChoice(CPU, "auto", "fp32", 8).engine_for(10**6, 1, recorded).describe() == recorded
    assert EngineChoice(CPU, "compiled", "fp32", 8).engine_for(10**6, 1, recorded).compiled


@pytest.mark.parametrize(
    ("name", "vectors", "works", "path"),
    [
        ("AMD EPYC of Zen 5", "AVX512", True, "onednn"),
        ("AMD EPYC of Zen 5", "AVX512", False, "blas"),
        ("AMD EPYC of Zen 4", "AVX512", True, "blas"),
        ("AMD EPYC", "AVX2", True, "blas"),
        ("Intel Xeon", "AVX512", True, "blas"),
    ],
)
def test_the_matrix_path_follows_the_processor(monkeypatch, name, vectors, works, path):
    monkeypatch.setattr(processor, "cpu_name", lambda: name)
    monkeypatch.setattr(processor, "onednn_is_exact", lambda: works)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: vectors)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_vp2intersect": "Zen 4" not in name})
    assert processor.fp32_path(CPU) == path
    assert processor.fp32_path(CPU, earlier="blas") == "blas"
    assert (processor.fp32_path(CPU, earlier="onednn") == "onednn") == ("Zen" in name and works)


@pytest.mark.parametrize(
    "operator", [lambda a, b: (a.bfloat16() @ b.bfloat16()).float(), lambda a, b: a.missing]
)
def test_an_operator_that_rounds_or_is_missing_is_not_used(monkeypatch, operator):
    monkeypatch.setattr(processor, "onednn_product", operator)
    assert not processor.onednn_is_exact.__wrapped__()


def test_bf16_keeps_fp32_state_and_warns_where_it_is_emulated(monkeypatch, caplog):
    monkeypatch.setattr("offbench.engine.choice.has_bf16", lambda device: False)
    options = {"steps": 4, "eval_episodes": 0, "config": {"hidden": (64, 64), "batch_size": 64}}
    (full,), (half,) = (
        offbench.train("iql", pendulum(), precision=each, **options) for each in ("fp32", "bf16")
    )
    assert "emulates bf16" in caplog.text
    assert half.record.last_metrics != full.record.last_metrics
    assert half.record.last_metrics == pytest.approx(full.record.last_metrics, rel=0.02)
    state, _ = load_tensors(half.path / "checkpoint-4.safetensors", dict)
    assert {tensor.dtype for tensor in state.values()} == {torch.float32, torch.int64}
