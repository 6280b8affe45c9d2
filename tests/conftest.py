import os
import signal
from pathlib import Path

import gymnasium
import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from offbench.cli.main import main
from tests.samples import ForkEnv, SumEnv

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.update(OMP_NUM_THREADS="1", MPLBACKEND="agg", ORT_DISABLE_TELEMETRY="1")
os.environ.update(OFFBENCH_CORES="1")  # The tests of the workers ask for more.
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
torch.set_num_threads(1)
gymnasium.register("Fork-v0", ForkEnv, max_episode_steps=20)
gymnasium.register("Sum-v0", SumEnv, max_episode_steps=8, disable_env_checker=True)
gymnasium.register("Brink-v0", SumEnv, max_episode_steps=8, disable_env_checker=True, kwargs={"limit": 1})


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """No test touches the user's caches, the checkout or the network."""
    monkeypatch.chdir(tmp_path)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores Ctrl-C.
    monkeypatch.setenv("OFFBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("D4RL_DATASET_DIR", str(tmp_path / "d4rl"))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setenv("OFFBENCH_D4RL_URL", "nowhere://")
    monkeypatch.setenv("OGBENCH_DATASET_DIR", str(tmp_path / "ogbench"))
    monkeypatch.setenv("OFFBENCH_OGBENCH_URL", "nowhere://")
    monkeypatch.setenv("OFFBENCH_MINARI_URL", "nowhere://")


@pytest.fixture
def public_data():
    if not (folder := os.environ.get("OFFBENCH_PUBLIC_DATA")):
        pytest.skip("OFFBENCH_PUBLIC_DATA is not set")
    return Path(folder)


@pytest.fixture
def cli():
    def run(line, *more, status=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
