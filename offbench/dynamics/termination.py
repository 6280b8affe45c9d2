"""A learned termination rule: the chance that a state and an action end the episode, and what that pays.

It reads no next state, since many logs have none for a terminal row. The dynamics ensemble beside it models
the rows that go on.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import silu, softplus

from offbench.dynamics.best_members import BestMembers
from offbench.nets.axes import MEMBER
from offbench.nets.initialization import uniform
from offbench.nets.layers import MLP, MLPConfig
from offbench.nets.network import Network
from offbench.nets.noise import Stream
from offbench.seeding import keyed_generator

FOLDS, HIDDEN, LR, HALF_BATCH = 5, (64, 64), 1e-2, 128
MOST_UPDATES, VALIDATE_EVERY, MOST_HELD_OUT = 3000, 50, 4000


class TerminationModel(Network):
    """One member for each fold of the rows, so that even a few terminals are all learned from."""

    prior: Tensor
    """The log odds of a terminal among all rows."""
    reward_mean: Tensor
    reward_std: Tensor

    def __init__(self, inputs: int, seeds: Sequence[int]) -> None:
        super().__init__()
        noise = Stream(seeds, "termination initialization").at(0)
        self.mlp = MLP(
            noise, (inputs, *HIDDEN, 2), FOLDS, MLPConfig(last_init=uniform(1e-3), activation=silu)
        )
        for name in ("prior", "reward_mean", "reward_std"):
            self.register_buffer(name, torch.zeros(len(seeds), 1))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The probability of a terminal and its raw reward, each `[seed, row]`, from standardized inputs."""
        logit, reward = self.mlp(inputs).unbind(-1)
        probability = (logit + self.prior.unsqueeze(MEMBER)).sigmoid()
        return probability.mean(MEMBER), self.reward_mean + self.reward_std * reward.mean(MEMBER)

    def loss(self, reward: Tensor, ending: Tensor, going_on: Tensor | None = None) -> Tensor:
        """`[1, member]`: the log loss per terminal, plus the squared error of its standardized reward.

        Terminals are rare, so a batch draws both kinds of row apart, and weights undo that.
        """
        if going_on is None:  # Every episode has one step, so only its reward is left to learn.
            return (self.mlp(ending)[..., 1] - reward).square().mean(-1)
        logit, predicted = self.mlp(torch.cat([ending, going_on], 2)).unbind(-1)
        of_ending, of_others = (logit + self.prior).split([ending.shape[2], going_on.shape[2]], -1)
        log_loss = softplus(-of_ending).mean(-1) + (-self.prior).exp() * softplus(of_others).mean(-1)
        return log_loss + (predicted[..., : ending.shape[2]] - reward).square().mean(-1)


def fit_termination(
    model: TerminationModel, inputs: Tensor, terminated: np.ndarray, rewards: np.ndarray, seed: int, cap: int
) -> None:
    """Fit one seed's model in place to standardized `inputs`, `[row, dim]`, in at most `cap` updates."""
    rng, ends = keyed_generator(seed, "termination fit"), int(terminated.sum())
    if not ends:
        model.prior.fill_(-math.inf)
        return
    model.reward_mean.fill_(float(rewards[terminated].mean(dtype=np.float64)))
    model.reward_std.fill_(std := float(rewards[terminated].std(dtype=np.float64)))
    model.prior.fill_(math.log(ends / (len(terminated) - ends)) if ends < len(terminated) else math.inf)
    targets = (torch.tensor(rewards, device=inputs.device) - model.reward_mean[0]) / (std or math.inf)
    kinds = [
        _folds(rng.permutation(np.flatnonzero(kind))) for kind in (terminated, ~terminated) if kind.any()
    ]

    def loss(*rows_by_kind: np.ndarray) -> Tensor:
        picks = [torch.from_numpy(each).to(inputs.device)[None] for each in rows_by_kind]
        return model.loss(targets[picks[0]], *(inputs[each] for each in picks))

    best, limit = BestMembers(list(model.parameters())), min(cap, MOST_UPDATES)
    model.requires_grad_().with_adam(LR, decay_steps=limit)
    # A member starts at the constant rate, and stays there if the inputs say nothing of the ends.
    for update in range(limit + 1):
        if update % VALIDATE_EVERY == 0 or update == limit:
            with torch.no_grad():
                best.consider(loss(*(held for _, held in kinds))[0], update, is_settled=update == limit)
        model.minimize(loss(*(rows[:, rng.integers(rows.shape[1], size=HALF_BATCH)] for rows, _ in kinds)))
    best.restore()
    del model.requires_grad_(False).adam


def _folds(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each member's training rows and its held-out ones. Too few to share out serve as both."""
    size = len(rows) // FOLDS
    turned = np.stack([np.roll(rows, -fold * size) for fold in range(FOLDS)])
    held = min(size, MOST_HELD_OUT)
    return turned[:, held:], turned[:, : held or None]
