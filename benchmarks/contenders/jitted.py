"""JAX as its best user would write it: sampling and updates jitted, ten updates a call, seeds mapped."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from benchmarks import workload
from benchmarks.workload import ACTION, BATCH, HIDDEN, MEMBERS, OBS, Act, Run

GAMMA, TAU, UPDATES_PER_CALL = 0.99, 0.005, 10
ADAM = optax.adam(3e-4)
DECAYING_ADAM = optax.adam(optax.cosine_decay_schedule(3e-4, workload.STEPS))

Array = jax.Array
Tree = Any


def init_mlp(key: Array, *widths: int) -> Tree:
    keys = jax.random.split(key, len(widths) - 1)
    return [
        (jax.random.uniform(own, pair, minval=-1, maxval=1) / pair[0] ** 0.5, jnp.zeros(pair[1]))
        for own, pair in zip(keys, itertools.pairwise(widths), strict=True)
    ]


def mlp(layers: Tree, x: Array, activation: Callable = jax.nn.relu) -> Array:
    for weight, bias in layers[:-1]:
        x = activation(x @ weight + bias)
    return x @ layers[-1][0] + layers[-1][1]


def values(critics: Tree, obs: Array, action: Array) -> Array:
    pair = jnp.concatenate([obs, action], 1)
    return jnp.stack([mlp(critic, pair)[:, 0] for critic in critics])


def descend(state: Tree, name: str, loss: Callable, adam: Any = ADAM) -> tuple[Tree, Any]:
    """Step `state[name]` on a loss that returns (value, anything else)."""
    gradient, extra = jax.grad(loss, has_aux=True)(state[name])
    change, moments = adam.update(gradient, state[f"{name}_adam"])
    return state | {name: optax.apply_updates(state[name], change), f"{name}_adam": moments}, extra


def follow(state: Tree, name: str) -> Tree:
    return state | {f"{name}_target": optax.incremental_update(state[name], state[f"{name}_target"], TAU)}


def fit_critics(state: Tree, obs: Array, action: Array, y: Array) -> Tree:
    return descend(state, "critics", lambda own: (((values(own, obs, action) - y) ** 2).mean(1).sum(), None))[
        0
    ]


def draw(columns: Tree, key: Array, *shape: int) -> Tree:
    picks = jax.random.randint(key, shape, 0, len(columns[0]))
    return [column[picks] for column in columns]


def td3_bc(state: Tree, key: Array, data: Tree) -> Tree:
    """Two updates, so that the delayed step needs no branch."""
    for sampling, smoothing in jax.random.split(key, (2, 2)):
        obs, action, reward, next_obs, done = draw(data["real"], sampling, BATCH)
        noise = jnp.clip(0.2 * jax.random.normal(smoothing, action.shape), -0.5, 0.5)
        next_action = jnp.clip(jnp.tanh(mlp(state["actor_target"], next_obs)) + noise, -1, 1)
        y = reward + GAMMA * (1 - done) * values(state["critics_target"], next_obs, next_action).min(0)
        state = fit_critics(state, obs, action, y)

    def actor_loss(actor: Tree) -> tuple[Array, None]:
        pi = jnp.tanh(mlp(actor, obs))
        q = values(state["critics"][:1], obs, pi)
        return ((pi - action) ** 2).mean() - 2.5 / jax.lax.stop_gradient(abs(q).mean()) * q.mean(), None

    return follow(follow(descend(state, "actor", actor_loss)[0], "actor"), "critics")


def iql(state: Tree, key: Array, data: Tree) -> Tree:
    obs, action, reward, next_obs, done = draw(data["real"], key, BATCH)
    y = reward + GAMMA * (1 - done) * mlp(state["value"], next_obs)[:, 0]
    q = values(state["critics_target"], obs, action).min(0)

    def value_loss(value: Tree) -> tuple[Array, Array]:
        u = q - mlp(value, obs)[:, 0]
        return (jnp.where(u < 0, 0.3, 0.7) * u**2).mean(), u

    state, advantage = descend(state, "value", value_loss)
    state = follow(fit_critics(state, obs, action, y), "critics")

    def actor_loss(actor: Tree) -> tuple[Array, None]:
        mean, std = jnp.tanh(mlp(actor[0], obs)), jnp.exp(jnp.clip(actor[1], -20, 2))
        log_prob = jax.scipy.stats.norm.logpdf(action, mean, std).sum(1)
        return -(jnp.minimum(jnp.exp(3 * advantage), 100) * log_prob).mean(), None

    return descend(state, "actor", actor_loss, DECAYING_ADAM)[0]


def squashed_sample(actor: Tree, obs: Array, key: Array) -> tuple[Array, Array]:
    mean, log_std = jnp.split(mlp(actor, obs), 2, 1)
    log_std, noise = jnp.clip(log_std, -5, 2), jax.random.normal(key, mean.shape)
    action = jnp.tanh(mean + jnp.exp(log_std) * noise)
    return action, (jax.scipy.stats.norm.logpdf(noise) - log_std - jnp.log(1 - action**2 + 1e-6)).sum(1)


def mopo(state: Tree, key: Array, data: Tree) -> Tree:
    keys = jax.random.split(key, 4)
    real = draw(data["real"], keys[0], workload.REAL_ROWS)
    imagined = draw(data["imagined"], keys[1], BATCH - workload.REAL_ROWS)
    obs, action, reward, next_obs, done = map(jnp.concatenate, zip(real, imagined, strict=True))
    alpha = jnp.minimum(jnp.exp(state["log_alpha"]), 1)
    next_action, next_log_prob = squashed_sample(state["actor"], next_obs, keys[2])
    next_q = values(state["critics_target"], next_obs, next_action).min(0)
    state = fit_critics(state, obs, action, reward + GAMMA * (1 - done) * (next_q - alpha * next_log_prob))

    def actor_loss(actor: Tree) -> tuple[Array, Array]:
        pi, log_prob = squashed_sample(actor, obs, keys[3])
        return (alpha * log_prob - values(state["critics"], obs, pi).min(0)).mean(), log_prob

    state, log_prob = descend(state, "actor", actor_loss, DECAYING_ADAM)
    state, _ = descend(state, "log_alpha", lambda log_alpha: (-log_alpha * (log_prob - ACTION).mean(), None))
    return follow(state, "critics")


def predict(model: Tree, inputs: Array) -> tuple[Array, Array]:
    members, high, low = model
    mean, log_variance = jnp.split(jax.vmap(partial(mlp, activation=jax.nn.silu))(members, inputs), 2, -1)
    return mean, low + jax.nn.softplus(high - jax.nn.softplus(high - log_variance) - low)


def dynamics(state: Tree, key: Array, data: Tree) -> Tree:
    inputs, targets = draw(data["examples"], key, MEMBERS, BATCH)

    def loss(model: Tree) -> tuple[Array, None]:
        mean, log_variance = predict(model, inputs)
        likelihood = ((mean - targets) ** 2 * jnp.exp(-log_variance) + log_variance).mean((1, 2)).sum()
        decay = sum(c / 2 * (w**2).sum() for c, (w, _) in zip(workload.MODEL_DECAY, model[0], strict=True))
        return likelihood + 0.01 * (model[1] - model[2]).sum() + decay, None

    return descend(state, "model", loss)[0]


def rollouts(state: Tree, key: Array, data: Tree) -> Tree:
    keys, obs = jax.random.split(key, 3), state["obs"]
    pair = jnp.concatenate([obs, squashed_sample(state["actor"], obs, keys[0])[0]], 1)
    mean, log_variance = predict(state["model"], jnp.broadcast_to(pair, (MEMBERS, *pair.shape)))
    std = jnp.exp(log_variance / 2)
    own = jax.random.randint(keys[1], (len(obs),), 0, workload.ELITES), jnp.arange(len(obs))
    outcome = mean[own] + std[own] * jax.random.normal(keys[2], mean.shape[1:])
    reward = outcome[:, -1] - 0.5 * jnp.linalg.norm(std, axis=2).max(0)
    return state | {"obs": jnp.clip(obs + outcome[:, :-1], -10, 10), "reward": state["reward"] + reward}


def initial_state(case: str, key: Array) -> Tree:
    keys = jax.random.split(key, 5)
    actor = init_mlp(keys[0], OBS, *HIDDEN, ACTION if case in ("td3_bc", "iql") else 2 * ACTION)
    critics = [init_mlp(own, OBS + ACTION, *HIDDEN, 1) for own in keys[1:3]]
    widths = (OBS + ACTION, *workload.MODEL_HIDDEN, 2 * (OBS + 1))
    members = jax.vmap(lambda own: init_mlp(own, *widths))(jax.random.split(keys[3], MEMBERS))
    model = (members, jnp.full(OBS + 1, 0.5, jnp.float32), jnp.full(OBS + 1, -10, jnp.float32))
    if case == "rollouts":
        obs = jax.random.normal(keys[4], (workload.ROLLOUT_ROWS, OBS))
        return {"actor": actor, "model": model, "obs": obs, "reward": jnp.zeros(len(obs))}
    learned = {
        "td3_bc": {"actor": actor, "critics": critics},
        "iql": {
            "actor": (actor, jnp.zeros(ACTION)),
            "critics": critics,
            "value": init_mlp(keys[4], OBS, *HIDDEN, 1),
        },
        "mopo": {"actor": actor, "critics": critics, "log_alpha": jnp.zeros(())},
        "dynamics": {"model": model},
    }[case]
    state = dict(learned)
    for name, weights in learned.items():
        state[f"{name}_adam"] = (DECAYING_ADAM if name == "actor" and case != "td3_bc" else ADAM).init(
            weights
        )
        if name == "critics" or case == "td3_bc":
            state[f"{name}_target"] = jax.tree.map(jnp.copy, weights)
    return state


def build(case: str, seeds: int, rows: int) -> Run:
    return build_with_policy(case, seeds, rows)[0]


def build_with_policy(case: str, seeds: int, rows: int) -> tuple[Run, Act]:
    """The policy is `td3_bc`'s."""
    columns = workload.transitions(rows)
    real = [
        jnp.asarray(columns[key])
        for key in ("observations", "actions", "rewards", "next_observations", "terminals")
    ]
    data = {"real": real}
    if case == "mopo":
        data["imagined"] = jax.tree.map(jnp.copy, real)
    if case == "dynamics":
        data = {"examples": [jnp.column_stack(real[:2]), jnp.column_stack([real[3] - real[0], real[2]])]}
    step = {"td3_bc": td3_bc, "iql": iql, "mopo": mopo, "dynamics": dynamics, "rollouts": rollouts}[case]

    def scan(state: Tree, key: Array, data: Tree) -> tuple[Tree, Array]:
        key, *keys = jax.random.split(key, 1 + UPDATES_PER_CALL // (2 if case == "td3_bc" else 1))
        return jax.lax.scan(lambda state, own: (step(state, own, data), None), state, jnp.stack(keys))[0], key

    start, key = partial(initial_state, case), jax.random.key(0)
    if seeds > 1:
        start, scan, key = jax.vmap(start), jax.vmap(scan, (0, 0, None)), jax.random.split(key, seeds)
    call, carry = jax.jit(scan, donate_argnums=0), (start(key), key)

    def run(updates: int) -> None:
        nonlocal carry
        assert updates % UPDATES_PER_CALL == 0
        for _ in range(updates // UPDATES_PER_CALL):
            carry = call(*carry, data)
        jax.block_until_ready(carry)

    act = jax.jit(jax.vmap(lambda actor, obs: jnp.tanh(mlp(actor, obs)), (0 if seeds > 1 else None, 0)))
    return run, lambda obs: np.asarray(act(carry[0]["actor"], obs))
