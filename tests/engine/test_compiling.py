import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pytest
import torch

import offbench
from offbench.agents.registry import AGENTS
from offbench.engine import engine as engine_module
from offbench.engine.compiling import compile_ticks
from offbench.engine.engine import Engine
from offbench.engine.processor import onednn_is_exact
from offbench.engine.stepping import Stepper
from offbench.nets.noise import Stream
from offbench.nets.tensor_files import load_tensors
from offbench.nets.values import Critics
from tests.samples import brief, pendulum, tiny

CPU = torch.device("cpu")


@pytest.fixture
def traced(monkeypatch):
    """Whole graphs, without the minutes that generating code takes."""
    monkeypatch.setattr(engine_module, "compile_ticks", partial(compile_ticks, backend="aot_eager"))


def assert_compiled_matches_eager(name, **changes):
    options = brief(name, 8, **changes) | {"seeds": [0, 1, 2], "eval_episodes": 0, "device": "cpu"}
    eager, compiled = (
        offbench.train(name, engine=mode, out=mode, **options)[1] for mode in ("eager", "compiled")
    )
    assert (compiled.status, compiled.record.engine["mode"]) == ("done", "compiled")
    for ours, theirs in zip(compiled.read_metrics(), eager.read_metrics(), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-4)
    # Adam's moments are running means of the gradients, so this compares those too.
    states = [load_tensors(run.path / "checkpoint-8.safetensors", dict)[0] for run in (compiled, eager)]
    torch.testing.assert_close(*states, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in AGENTS if name not in ("her", "reinforce")])
@pytest.mark.usefixtures("traced")
def test_every_agent_traces_whole_and_matches_eager(name):
    assert_compiled_matches_eager(name)


@pytest.mark.usefixtures("traced")
def test_rollouts_with_a_learned_termination_rule_compile():
    assert_compiled_matches_eager("mopo", **{"dynamics.learn_termination": True})


@pytest.mark.usefixtures("traced")
def test_priorities_and_n_steps_trace_whole():
    assert_compiled_matches_eager("ddpg", prioritized=True, n_step=2, priority_beta="0.4..1")


@pytest.mark.parametrize(
    ("name", "changes"), [("iql", {"n_step": 2, "prioritized": True}), ("mopo", {"dynamics.lr_decay": True})]
)
def test_the_graphs_hold_no_number_of_rows_no_length_and_no_learning_rate(name, changes, monkeypatch):
    """The compiler's cache is keyed by a graph and by its inputs' shapes, in which a symbol has no value."""
    graphs = []

    def backend(graph, examples):
        graphs.append(graph.print_readable(print_output=False))
        return graph

    monkeypatch.setattr(engine_module, "compile_ticks", partial(compile_ticks, backend=backend))
    for rows, steps, lr in ((1400, 4, 1e-3), (2000, 6, 2e-3)):
        config = tiny(name) | changes | {"actor_lr": lr} | ({"dynamics.lr": lr} if name == "mopo" else {})
        data = pendulum().select(np.arange(rows))
        offbench.train(
            name, data, steps=steps, config=config, engine="compiled", eval_episodes=0, device="cpu"
        )
    assert graphs
    assert graphs[: len(graphs) // 2] == graphs[len(graphs) // 2 :]


def test_inductor_matches_eager(monkeypatch):
    matrix = "onednn" if onednn_is_exact() else "blas"  # Its narrow products cover the other path too.
    monkeypatch.setattr("offbench.engine.choice.fp32_path", lambda *_: matrix)
    assert_compiled_matches_eager("td3_bc", hidden=(64, 64), batch_size=64, actor_period=1, sampling="return")


@pytest.mark.usefixtures("traced")
def test_a_loss_on_a_gradient_compiles():
    def train(engine):
        stream = Stream([0, 1], "test")
        critics = Critics(stream.at(0), 3, 2, (8, 8), members=4).with_adam(0.01)

        def step(number, tick):
            noise = stream.at(number)
            action = noise.normal(5, 2) + 0 * critics.mlp.layers[-1].bias[:, 0]
            (slope,) = torch.autograd.grad(
                critics(noise.normal(5, 3), action).sum(), action, create_graph=True
            )
            loss = slope.square().sum(-1) + critics(noise.normal(5, 3), action).mean(1)
            critics.minimize(loss)
            return {"loss": loss.detach()}

        return engine.prepare(step, list(critics.state_dict().values()))(0, 3)["loss"]

    engine = Engine(CPU, compiled=True)
    torch.testing.assert_close(train(engine), train(Engine(CPU)))
    assert engine.compiled


@pytest.mark.usefixtures("traced")
def test_graphs_are_not_mixed_up_however_many_one_process_compiles():
    totals = [torch.zeros(1) for _ in range(10)]
    engine = Engine(CPU, compiled=True)

    def adder(total, amount):
        return lambda number, tick: {"total": total.add_(amount * number) + 0}

    runners = [engine.prepare(adder(total, amount), [total]) for amount, total in enumerate(totals)]
    assert [run(2, 4)["total"].item() for run in runners] == [7 * amount for amount in range(10)]
    assert engine.compiled


@pytest.mark.parametrize("kept", ["buffer", "number"])
@pytest.mark.usefixtures("traced")
def test_an_update_that_assigns_to_an_attribute_runs_eagerly(kept, caplog):
    """A graph would read the attribute's first value for ever."""
    engine = Engine(CPU, compiled=True)
    module = engine.adopt(torch.nn.Module())
    module.register_buffer("buffer", torch.zeros(()))
    module.number = 0

    def step(number, tick):
        setattr(module, kept, getattr(module, kept) + 1)
        return {"sum": number + getattr(module, kept)}

    assert engine.prepare(step, [module.buffer])(0, 5)["sum"] == 10
    assert engine.describe()["mode"] == "eager"
    assert f"assigns to Module.{kept}" in caplog.text


def test_every_graph_is_compiled_without_timings_or_advice_to_use_tf32(monkeypatch, recwarn):
    """Inductor's own warning is raised as on an A100: twice while compiling, and once after."""
    from torch._inductor import compile_fx, config

    deterministic = []
    warnings.simplefilter("always")

    def backend(graph, examples):
        deterministic.append(config.deterministic)
        with monkeypatch.context() as gpu:
            gpu.setattr(torch.cuda, "is_available", lambda: True)
            gpu.setattr(torch.cuda, "get_device_capability", lambda: (8, 0))
            compile_fx._warn_tf32_disabled.__wrapped__()
        return graph

    total = torch.zeros(1)
    stepper = Stepper(lambda number, tick: {"total": total.add_(tick) + 0}, 2, CPU)
    compile_ticks(stepper, [total], backend)
    assert (deterministic, config.deterministic) == ([True, True], False)
    backend(None, None)
    assert sum("TensorFloat32" in str(warning.message) for warning in recwarn) == 1


def test_with_no_compiler_it_says_so_once_and_trains_eagerly(monkeypatch):
    offbench.save_dataset(pendulum(), "data.hdf5")
    options = {
        "steps": 3,
        "seeds": [0, 1],
        "stack": 1,
        "eval_episodes": 0,
        "config": {"hidden": 8},
        "device": "cpu",
    }
    eager = offbench.train("bc", "data.hdf5", out="eager", **options)[1]
    monkeypatch.setenv("CXX", "no-such-compiler")
    line = "train bc data.hdf5 --steps 3 --seeds 0,1 --stack 1 --eval-episodes 0"
    line += " --set hidden=8 --engine compiled --device cpu"
    done = subprocess.run(
        [sys.executable, "-m", "offbench", *line.split()], capture_output=True, text=True, check=True
    )
    assert done.stderr.count("Compiling failed") == 1
    assert "Traceback" not in done.stderr
    runs = offbench.train("bc", "data.hdf5", **options)
    assert [run.record.engine["mode"] for run in runs] == ["eager", "eager"]
    assert (runs[1].path / "policy.safetensors").read_bytes() == (
        eager.path / "policy.safetensors"
    ).read_bytes()
