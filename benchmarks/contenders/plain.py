"""Plain PyTorch as single-file libraries write it: one seed, separate networks, default Adam.

It shares no code with offbench, so the tests also use it as the reference for each agent's update.
"""

import copy
import itertools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, silu, softplus

from benchmarks import workload
from benchmarks.workload import ACTION, BATCH, HIDDEN, OBS, Act, Run

GAMMA, TAU = 0.99, 0.005


def mlp(*widths: int) -> nn.Sequential:
    layers = [part for pair in itertools.pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


@torch.no_grad()
def follow(target: nn.Module, source: nn.Module) -> None:
    for old, new in zip(target.parameters(), source.parameters(), strict=True):
        old.lerp_(new, TAU)


def values(critics: Sequence[nn.Module], obs: Tensor, action: Tensor) -> list[Tensor]:
    pair = torch.cat([obs, action], 1)
    return [critic(pair).squeeze(1) for critic in critics]


class ActorCritic:
    def __init__(self, obs: int, action: int, hidden: Sequence[int], outputs: int) -> None:
        self.actor = mlp(obs, *hidden, outputs)
        self.critics = nn.ModuleList(mlp(obs + action, *hidden, 1) for _ in range(2))
        self.critic_targets = copy.deepcopy(self.critics)
        self.critic_adam = torch.optim.Adam(self.critics.parameters(), 3e-4)
        self.normal: Callable[[Tensor], Tensor] = torch.randn_like


class TD3BC(ActorCritic):
    def __init__(self, obs: int, action: int, hidden: Sequence[int], steps: int) -> None:
        super().__init__(obs, action, hidden, action)
        self.actor_target = copy.deepcopy(self.actor)
        self.actor_adam = torch.optim.Adam(self.actor.parameters(), 3e-4)
        self.updates = 0

    def update(self, obs: Tensor, action: Tensor, reward: Tensor, next_obs: Tensor, done: Tensor) -> dict:
        self.updates += 1
        with torch.no_grad():
            noise = (0.2 * self.normal(action)).clamp(-0.5, 0.5)
            next_action = (self.actor_target(next_obs).tanh() + noise).clamp(-1, 1)
            y = reward + GAMMA * (1 - done) * torch.min(*values(self.critic_targets, next_obs, next_action))
        critic_loss = sum(mse_loss(q, y) for q in values(self.critics, obs, action))
        descend(self.critic_adam, critic_loss)
        if self.updates % 2:
            return {"critic_loss": critic_loss}
        pi = self.actor(obs).tanh()
        (q,) = values([self.critics[0]], obs, pi)
        actor_loss = mse_loss(pi, action) - 2.5 / q.abs().mean().detach() * q.mean()
        descend(self.actor_adam, actor_loss)
        follow(self.critic_targets, self.critics)
        follow(self.actor_target, self.actor)
        return {"critic_loss": critic_loss, "actor_loss": actor_loss}


class IQL(ActorCritic):
    def __init__(self, obs: int, action: int, hidden: Sequence[int], steps: int) -> None:
        super().__init__(obs, action, hidden, action)
        self.log_std = nn.Parameter(torch.zeros(action))
        self.value = mlp(obs, *hidden, 1)
        self.value_adam = torch.optim.Adam(self.value.parameters(), 3e-4)
        self.actor_adam = torch.optim.Adam([*self.actor.parameters(), self.log_std], 3e-4)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.actor_adam, steps)

    def update(self, obs: Tensor, action: Tensor, reward: Tensor, next_obs: Tensor, done: Tensor) -> dict:
        with torch.no_grad():
            y = reward + GAMMA * (1 - done) * self.value(next_obs).squeeze(1)
            target_q = torch.min(*values(self.critic_targets, obs, action))
        u = target_q - self.value(obs).squeeze(1)
        value_loss = ((0.7 - (u < 0).float()).abs() * u**2).mean()
        descend(self.value_adam, value_loss)
        critic_loss = sum(mse_loss(q, y) for q in values(self.critics, obs, action)) / 2
        descend(self.critic_adam, critic_loss)
        follow(self.critic_targets, self.critics)
        pi = torch.distributions.Normal(self.actor(obs).tanh(), self.log_std.clamp(-20, 2).exp(), False)
        actor_loss = -((3 * u.detach()).exp().clamp(max=100) * pi.log_prob(action).sum(1)).mean()
        descend(self.actor_adam, actor_loss)
        self.schedule.step()
        return {"value_loss": value_loss, "critic_loss": critic_loss, "actor_loss": actor_loss}


class MOPO(ActorCritic):
    def __init__(self, obs: int, action: int, hidden: Sequence[int], steps: int) -> None:
        super().__init__(obs, action, hidden, 2 * action)
        self.log_alpha = nn.Parameter(torch.zeros(()))
        self.alpha_adam = torch.optim.Adam([self.log_alpha], 1e-4)
        self.actor_adam = torch.optim.Adam(self.actor.parameters(), 1e-4)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.actor_adam, steps)

    def sample(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.actor(obs).chunk(2, 1)
        normal = torch.distributions.Normal(mean, log_std.clamp(-5, 2).exp(), False)
        unsquashed = mean + normal.scale * self.normal(mean)
        action = unsquashed.tanh()
        return action, (normal.log_prob(unsquashed) - (1 - action**2 + 1e-6).log()).sum(1)

    def update(self, obs: Tensor, action: Tensor, reward: Tensor, next_obs: Tensor, done: Tensor) -> dict:
        with torch.no_grad():
            alpha = self.log_alpha.exp().clamp(max=1)
            next_action, next_log_prob = self.sample(next_obs)
            next_q = torch.min(*values(self.critic_targets, next_obs, next_action))
            y = reward + GAMMA * (1 - done) * (next_q - alpha * next_log_prob)
        critic_loss = sum(mse_loss(q, y) for q in values(self.critics, obs, action))
        descend(self.critic_adam, critic_loss)
        pi, log_prob = self.sample(obs)
        actor_loss = (alpha * log_prob - torch.min(*values(self.critics, obs, pi))).mean()
        descend(self.actor_adam, actor_loss)
        self.schedule.step()
        descend(self.alpha_adam, -self.log_alpha * (log_prob.detach() - action.shape[1]).mean())
        follow(self.critic_targets, self.critics)
        return {"critic_loss": critic_loss, "actor_loss": actor_loss, "temperature": alpha}


class Dynamics(nn.Module):
    """Members are batched here, as they are in every model-based library."""

    def __init__(self, obs: int, action: int, hidden: Sequence[int], members: int) -> None:
        super().__init__()
        pairs = list(itertools.pairwise((obs + action, *hidden, 2 * (obs + 1))))
        self.weights = nn.ParameterList(
            torch.randn(members, *pair) / (2 * math.sqrt(pair[0])) for pair in pairs
        )
        self.biases = nn.ParameterList(torch.zeros(members, 1, outputs) for _, outputs in pairs)
        self.high = nn.Parameter(torch.full((obs + 1,), 0.5))
        self.low = nn.Parameter(torch.full((obs + 1,), -10.0))
        self.adam = torch.optim.Adam(self.parameters(), 1e-3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, silu(x) if depth else x, weight)
        mean, log_variance = x.chunk(2, -1)
        log_variance = self.high - softplus(self.high - log_variance)
        return mean, self.low + softplus(log_variance - self.low)

    def update(self, inputs: Tensor, targets: Tensor) -> Tensor:
        mean, log_variance = self(inputs)
        loss = ((mean - targets) ** 2 * (-log_variance).exp() + log_variance).mean((1, 2)).sum()
        loss = loss + 0.01 * (self.high.sum() - self.low.sum())
        loss = loss + sum(
            c / 2 * (w**2).sum() for c, w in zip(workload.MODEL_DECAY, self.weights, strict=True)
        )
        descend(self.adam, loss)
        return loss


AGENTS = {"td3_bc": TD3BC, "iql": IQL, "mopo": MOPO}


def build(case: str, seeds: int, rows: int) -> Run:
    if case in ("dynamics", "rollouts"):
        return workload.repeat(_model_update(case, _columns(rows)))
    return build_with_policy(case, seeds, rows)[0]


def build_with_policy(case: str, seeds: int, rows: int) -> tuple[Run, Act]:
    agent = AGENTS[case](OBS, ACTION, HIDDEN, workload.STEPS)
    act = torch.inference_mode()(lambda obs: agent.actor(torch.from_numpy(obs)).tanh().numpy())
    return workload.repeat(_agent_update(agent, _columns(rows))), act


def _columns(rows: int) -> list[Tensor]:
    data = workload.transitions(rows)
    keys = ("observations", "actions", "rewards", "next_observations", "terminals")
    return [torch.from_numpy(data[key]) for key in keys]


def _agent_update(agent: TD3BC | IQL | MOPO, real: list[Tensor]) -> Callable[[], object]:
    def draw(columns: list[Tensor], size: int) -> list[Tensor]:
        picks = torch.randint(len(columns[0]), (size,))
        return [column[picks] for column in columns]

    if not isinstance(agent, MOPO):
        return lambda: agent.update(*draw(real, BATCH))
    imagined = [column.clone() for column in real]

    def update() -> None:
        parts = zip(draw(real, workload.REAL_ROWS), draw(imagined, BATCH - workload.REAL_ROWS), strict=True)
        agent.update(*map(torch.cat, parts))

    return update


def _model_update(case: str, real: list[Tensor]) -> Callable[[], object]:
    obs, action, reward, next_obs, _ = real
    inputs, targets = torch.cat([obs, action], 1), torch.cat([next_obs - obs, reward[:, None]], 1)
    model = Dynamics(OBS, ACTION, workload.MODEL_HIDDEN, workload.MEMBERS)
    agent, starts = MOPO(OBS, ACTION, HIDDEN, workload.STEPS), obs[: workload.ROLLOUT_ROWS]

    def fit() -> None:
        picks = torch.randint(len(inputs), (workload.MEMBERS, BATCH))
        model.update(inputs[picks], targets[picks])

    @torch.no_grad()
    def imagine() -> tuple[Tensor, Tensor]:
        pair = torch.cat([starts, agent.sample(starts)[0]], 1)
        mean, log_variance = model(pair.expand(workload.MEMBERS, -1, -1))
        std, own = (log_variance / 2).exp(), (torch.randint(workload.ELITES, (len(pair),)), range(len(pair)))
        outcome = torch.normal(mean[own], std[own])
        return starts + outcome[:, :-1], outcome[:, -1] - 0.5 * std.norm(dim=2).amax(0)

    return fit if case == "dynamics" else imagine
