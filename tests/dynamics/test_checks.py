import numpy as np
import pytest
import torch
from torch import nn

import offbench
from offbench import InputError, ReplayBuffer
from offbench.dynamics.checks import check_parts
from offbench.dynamics.config import DynamicsConfig, RolloutConfig
from offbench.dynamics.penalties import PENALTIES
from tests.dynamics.own_parts import Gaussian, Linear, Stateful, always, spread
from tests.samples import pendulum


def check(model="gaussian", members=3, **settings):
    dynamics = DynamicsConfig(members=members, elites=1, model=model)
    check_parts(RolloutConfig(**settings, dynamics=dynamics), 3, 1)


def predicting(change, base=Linear):
    class Model(base):
        def forward(self, obs, action):
            return change(super().forward(obs, action))

    return Model


class Listed(Linear):
    def __init__(self, obs_dim, action_dim):
        super().__init__(obs_dim, action_dim)
        self.blocks = [nn.Linear(4, 4)]


def with_loss(function):
    class Model(Linear):
        def loss(self, obs, action, target):
            return function(self(obs, action) - target)

    return Model


@pytest.mark.parametrize("members", [2, 7, 37])
def test_sound_parts_pass_without_a_note(members, caplog):
    for model in ("gaussian", Linear, Gaussian, Stateful):
        check(model, members, penalty=1, penalty_kind=spread, termination=always, halt=True)
    for kind, function in PENALTIES.items():
        check(Gaussian, members, penalty=1, penalty_kind=kind, termination="hopper")
        check(members=members, penalty=1, penalty_kind=function)
    assert not caplog.text


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (lambda mean: mean, r"TypeError.*\(mean, std\)"),
        (lambda mean, std: mean[..., 9], r"IndexError.* at line \d+ of test_checks.py"),
        (lambda mean, std: std.amax(1), r"shape \[2, 37, 4\], and not \[2, 37\]"),
        (lambda mean, std: mean.std(0).norm(dim=-1), r"shape \[3, 37\]"),
        (lambda mean, std: spread(mean, std).squeeze(), r"shape \[37\], and not \[1, 37\]"),
        (lambda mean, std: spread(mean, std) > 1, "torch.bool, and not as torch.float32"),
        (lambda mean, std: None, "NoneType, and not as a torch tensor"),
        (lambda mean, std: mean.sqrt().amax((1, 3)), "NaN"),
        (lambda mean, std: -spread(mean, std), "reward uncertainty"),
        (lambda mean, std: spread(mean, std) / std.mean(), "mixes seeds"),
        (lambda mean, std: spread(mean, std).softmax(-1), "mixes rows"),
        (lambda mean, std: torch.tensor(np.asarray(std).max((1, 3))), "NumPy"),
        (lambda mean, std: torch.from_numpy(std.detach().cpu().numpy().max((1, 3))), "NumPy"),
        (lambda mean, std: mean.abs_().amax((1, 3)), "changes its arguments"),
        (lambda mean, std: torch.rand_like(spread(mean, std)), "no random numbers"),
    ],
)
def test_a_mistake_in_a_penalty(penalty, message):
    with pytest.raises(InputError, match=message):
        check(penalty=1, penalty_kind=penalty)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda obs, action, next_obs: obs, "TypeError.*next observations"),
        (lambda obs: obs[0] < 0, r"shape \[3\], and not \[37\]"),
        (lambda obs: (obs[:, 0] < 0).float(), "not as torch.bool"),
        (lambda obs: np.abs(obs[:, 0]) > 1, "NumPy"),
        (lambda obs: obs[:, 0] > obs[:, 0].mean(), "mixes rows"),
        ("pen", "rule pen raised IndexError"),
        ("hoper", "Did you mean 'hopper'"),
    ],
)
def test_a_mistake_in_a_termination_rule(rule, message):
    with pytest.raises(InputError, match=message):
        check(termination=rule)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Linear(3, 1), "Give its class"),
        (lambda config: None, r"TypeError.*__init__\(self, obs_dim, action_dim\)"),
        (lambda *dims: dims, "made a tuple"),
        (Listed, "`blocks`.*nn.ModuleList"),
        (nn.Identity, "no parameter to fit"),
        (nn.Linear, r"TypeError.*forward\(self, obs, action\)"),
        (predicting(lambda mean: mean[:, :-1]), r"mean with shape \[37, 3\], and not \[37, 4\]"),
        (predicting(lambda mean: (mean[:, :-1], mean[:, -1])), "mean with shape"),
        (predicting(lambda mean: mean.double()), "float64"),
        (predicting(lambda mean: mean.detach().numpy()), "ndarray"),
        (predicting(lambda mean: mean.log()), "predicts NaN"),
        (predicting(lambda mean: mean - mean.mean(0)), "mixes rows"),
        (predicting(lambda mean: mean + np.random.default_rng().normal()), "does not repeat"),
        (predicting(lambda both: (both[0], both[1].log()), Gaussian), "negative std.*log variance"),
        (predicting(lambda mean: (mean, 0 * mean)), "Keep std above 0"),
        (with_loss(lambda error: error.square().mean().item()), "loss as float"),
        (with_loss(lambda error: error.detach()), "no gradient"),
        (with_loss(lambda error: error.exp().mul_(2)), "inplace operation"),
    ],
)
def test_a_mistake_in_a_model(model, message):
    with pytest.raises(InputError, match=message):
        offbench.fit_dynamics(pendulum(), config={"model": model})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": Linear, "penalty": 1}, "aleatoric is 0 on every row with a deterministic.*ensemble-std"),
        ({"model": Linear, "penalty": 1, "penalty_kind": lambda mean, std: std.mean((1, 3))}, "is 0"),
        ({"members": 1, "penalty": 1, "penalty_kind": "pairwise-diff"}, "0 on every row with one member"),
        ({"members": 1, "halt": True}, "Raise dynamics.members"),
    ],
)
def test_a_penalty_that_would_be_zero_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        check(**settings)


def test_what_may_be_meant_gets_a_note(caplog):
    check(penalty=1, penalty_kind=lambda mean, std: (spread(mean, std) - 100).relu())
    assert "is 0 on every row of a trial" in caplog.text
    check(predicting(lambda both: (both[0], torch.ones_like(both[0])), Gaussian), penalty=1)
    assert "no gradient to log_std.weight, log_std.bias" in caplog.text
    assert "aleatoric penalty is a constant" in caplog.text


def test_a_loop_of_ones_own_has_the_same_checks():
    model = offbench.fit_dynamics(pendulum(), config={"model": Linear, "max_updates": 1})

    def roll(**options):
        return model.rollout(lambda obs: obs[:, :1], ReplayBuffer.from_dataset(pendulum()), 4, 2, **options)

    with pytest.raises(InputError, match="deterministic"):
        roll(penalty=1)
    with pytest.raises(InputError, match=r"shape \[1\], and not \[4\]"):
        roll(termination=lambda obs: obs.any())
    with pytest.raises(InputError, match="hidden has no effect"):
        offbench.fit_dynamics(pendulum(), config={"model": Linear, "hidden": 8})


def test_idle_settings():
    assert RolloutConfig(penalty=1, halt=True).idle_settings() == {}
    assert set(RolloutConfig().idle_settings()) == {
        "penalty_kind",
        "halt_threshold",
        "halt_reward",
        "halt_ends",
    }
    all_real = RolloutConfig(penalty=1, halt=True, real_ratio=1)
    assert set(all_real.idle_settings()) == {"penalty", "penalty_kind", "halt_reward"}
