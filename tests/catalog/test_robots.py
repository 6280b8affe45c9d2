from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

import offbench
from offbench.catalog import generated, robots
from offbench.nets.actors import SquashedGaussianActor
from offbench.nets.noise import Stream
from offbench.presets.lookup import find_presets


def test_the_numpy_actor_samples_as_sacs_does():
    actor = SquashedGaussianActor(Stream([0], "weights").at(0), 5, 3, (8, 8))
    layers = actor.mlp.layers.state_dict()
    layers["2.bias"][..., 3:] += torch.tensor([-9, 0, 9])  # Past both ends of the deviation's range.
    weights = {key: each.squeeze().numpy() for key, each in layers.items()}
    observation, noise = np.linspace(-2, 2, 5), Stream([0], "actions")

    class SameDraws:
        def standard_normal(self, size):
            return noise.at(0).normal(1, size).flatten().numpy()

    expected, _ = actor.sample(torch.tensor(observation).float().view(1, 1, -1), noise.at(0))
    action = robots.sample_action(weights, observation, SameDraws())
    assert action == pytest.approx(expected.flatten().tolist(), abs=0.51 / robots.ACTION_GRID)


@pytest.mark.parametrize("robot", robots.ROBOTS)
def test_mixed_has_equal_rows_from_untrained_to_skilled(robot, monkeypatch):
    monkeypatch.setattr(robots, "ROWS", 15_000)
    data = offbench.load_dataset(f"local/{robot}-mixed-v0")
    assert (len(data), data.has_whole_episodes, data.has_next_observation.all()) == (15_000, True, True)
    assert (data.timestep[::3000] == 0).all()
    ends = np.cumsum(data.episode_lengths)
    first, last = (data.episode_returns[(ends > start) & (ends <= start + 3000)] for start in (0, 12_000))
    assert data.task.score(first.max()) < 10
    assert data.task.score(last.max()) > 40


@pytest.mark.parametrize("name", robots.RECIPES)
def test_each_is_generated_once_and_again_if_damaged(name, monkeypatch):
    monkeypatch.setattr(robots, "ROWS", 100)
    first, path = offbench.load_dataset(name), generated.cached_path(name)
    written = path.stat().st_mtime_ns
    offbench.load_dataset(name)
    assert path.stat().st_mtime_ns == written
    path.write_bytes(path.read_bytes()[:500])
    assert (offbench.load_dataset(name).fingerprint, first.origin.name) == (first.fingerprint, name)


def test_they_are_not_taken_for_d4rl(monkeypatch, cli):
    monkeypatch.setattr(robots, "ROWS", 100)
    name = "local/hopper-medium-v0"
    (run,) = offbench.train("td3_bc", name, steps=2, eval_episodes=1)
    assert run.record.experiment.dataset.fingerprint == offbench.load_dataset(name).fingerprint
    assert (run.record.experiment.task.env_id, find_presets("iql", name)) == ("Hopper-v5", ())
    assert "No published score" in cli("report --published").output


@pytest.mark.parametrize("robot", robots.ROBOTS)
def test_the_shipped_policies_are_small(robot):
    path = Path(robots.__file__).parent / "policies" / f"{robot}.safetensors"
    assert path.stat().st_size < (250_000 if robot == "walker2d" else 100_000)  # Its layers are wider.
    assert {len(each) for each in safetensors.numpy.load_file(path).values()} == {5}
