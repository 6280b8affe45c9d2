import numpy as np
import pytest
import torch

import offbench
from offbench.dynamics.config import DynamicsConfig
from offbench.dynamics.ensemble import build_dynamics
from offbench.dynamics.fit import fit_ensemble
from offbench.engine.engine import Engine
from offbench.nets.axes import load_slot, slot_state
from offbench.nets.noise import Stream
from tests.dynamics.own_parts import Gaussian, Linear, Stateful
from tests.samples import independent_rows, pendulum

CPU = Engine(torch.device("cpu"))
PAIR = {"members": 2, "elites": 1, "batch_size": 64}


def linear_system(noise=0.0):
    """An epoch outlasts these fits, so early stopping cannot pick weights from on the way."""
    rng, rows = np.random.default_rng(0), 30_000
    obs, action = rng.normal(5, 2, (rows, 1)), rng.uniform(-1, 1, (rows, 1))
    reward = 2 * action[:, 0] + rng.normal(0, noise, rows)
    return independent_rows(obs, action, reward, obs + action + rng.normal(0, noise, obs.shape))


class Physical(Linear):
    raw_inputs = True

    def forward(self, obs, action):
        return torch.cat([action, obs], -1) + 0 * super().forward(obs, action)


class Biased(Linear):
    def loss(self, obs, action, target):
        return (self(obs, action) - target - 1).square()


@pytest.mark.parametrize(
    ("model", "standardize", "expected"),
    [
        (Linear, True, [6.5, 1]),
        (Biased, False, [7.5, 2]),
        (Biased, True, [6.5 + 3**-0.5, 1 + 2 * 3**-0.5]),
        (Physical, True, [6.5, 6]),
    ],
)
def test_a_deterministic_model_learns_by_its_own_loss_and_inputs(model, standardize, expected):
    config = PAIR | {"model": model, "lr": 0.1, "max_updates": 150, "standardize": standardize}
    next_obs, reward = offbench.fit_dynamics(linear_system(), config=config).predict([6], [0.5])
    assert [next_obs.item(), reward.item()] == pytest.approx(expected, abs=0.05)


def test_a_gaussian_model_learns_the_noise():
    config = DynamicsConfig(members=1, elites=1, batch_size=64, model=Gaussian, lr=0.03, max_updates=300)
    model, _ = fit_ensemble(linear_system(noise=0.3), config, 0, CPU)
    _, std = model.predict(torch.tensor([[5.0]]), torch.tensor([[0.0]]))
    assert std.flatten().tolist() == pytest.approx([0.3, 0.3], abs=0.06)


def test_each_member_has_its_own_weights_and_buffers():
    config = DynamicsConfig(**PAIR, model=Stateful, max_updates=5)
    unfitted = slot_state(build_dynamics(config, 3, 1, [4]), 0)
    fitted = slot_state(fit_ensemble(pendulum(), config, 4, CPU)[0], 0)
    assert fitted["members.updates"].tolist() == fitted["members.norm/num_batches_tracked"].tolist() == [5, 5]
    assert torch.equal(fitted["members.prior/weight"], unfitted["members.prior/weight"])
    for name in ("prior/weight", "layer/weight", "norm/running_mean"):
        assert not torch.equal(*fitted[f"members.{name}"])

    refitted = slot_state(fit_ensemble(pendulum(), config, 5, CPU, earlier=fitted)[0], 0)
    assert refitted["members.updates"].tolist() == [10, 10]
    assert torch.equal(refitted["members.prior/weight"], unfitted["members.prior/weight"])


def test_a_seed_predicts_in_a_stack_as_alone_and_leaves_torchs_generator_alone():
    config, before = DynamicsConfig(**PAIR, model=Stateful), torch.get_rng_state()
    stacked, alone = build_dynamics(config, 3, 1, [0, 1]), build_dynamics(config, 3, 1, [7])
    load_slot(alone, 0, slot_state(stacked, 1))

    def predict(model, seeds, step):
        return model.predict(torch.ones(9, 3), torch.ones(9, 1), Stream(seeds, "test").at(step))[0][-1]

    assert torch.equal(predict(stacked, [0, 1], 0), predict(alone, [1], 0))
    assert not torch.equal(predict(alone, [1], 0), predict(alone, [1], 1))
    assert torch.equal(before, torch.get_rng_state())


def test_it_is_built_on_the_meta_device_for_the_memory_estimate():
    with torch.device("meta"):
        model = build_dynamics(DynamicsConfig(members=10**9, model=Linear), 3, 1, [0])
    assert sum(weight.numel() for weight in model.parameters()) == 20 * 10**9
