import os
import socket
import subprocess
import sys

import gymnasium
import torch

import offbench
from offbench.nets.tensor_files import load_tensors
from offbench.tasks.simulators.toy import Toy

SMALL = {"hidden": (8,), "batch_size": 16, "collect": 6, "target_period": 2}


def assert_one_agent_from_different_rows(folder, step):
    first, second = (
        load_tensors(each / f"checkpoint-{step}.safetensors", dict)[0]
        for each in (folder, folder / "worker-1")
    )
    shared = [name for name in first if name.startswith(("agent.actor", "agent.critics", "agent.statistics"))]
    assert all(torch.equal(first[name], second[name]) for name in shared)
    assert first["agent.actor.adam.count"] > 0
    assert first["agent.statistics.count"] == 2 * step
    assert not torch.equal(first["rows.environment.ring.table"], second["rows.environment.ring.table"])


class Fatal(Toy):
    """It kills any process but its maker's on that one's 15th step, unless a file named `mended` exists."""

    steps = 0

    def __init__(self, maker):
        super().__init__(1)
        self.maker = maker

    def step(self, action):
        self.steps += 1
        if os.getpid() != self.maker and self.steps == 15 and "mended" not in os.listdir():  # noqa: PTH208
            os._exit(9)
        return super().step(action)


def test_a_dead_worker_fails_the_run_and_both_then_end_with_the_same_weights(monkeypatch, tmp_path):
    spec = gymnasium.envs.registration.EnvSpec(
        "Fatal-v0", f"{__name__}:Fatal", max_episode_steps=3, kwargs={"maker": os.getpid()}
    )
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    options = {"env": spec.id, "online_steps": 30, "checkpoint_every": 6, "workers": 2, "config": SMALL}
    (run,) = offbench.train("her", **options)
    assert run.status == "failed"
    assert "worker has stopped" in run.record.error
    (tmp_path / "mended").touch()
    (run,) = offbench.train("her", **options)
    assert (run.status, run.record.resumed_from) == ("done", [12])
    assert_one_agent_from_different_rows(run.path, 30)


def test_torchrun(tmp_path):
    (tmp_path / "script.py").write_text(
        "import offbench\nfrom offbench.tasks.simulators.toy import toy_id\n"
        f"offbench.train('her', env=toy_id(1), online_steps=12, config={SMALL})"
    )
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    line = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} script.py"
    )
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    subprocess.run([sys.executable, *line.split()], check=True, env=os.environ | loopback, timeout=300)
    (record,) = tmp_path.rglob("run.json")
    assert_one_agent_from_different_rows(record.parent, 12)
