"""`make recent DATA=FOLDER`: do the discrete, flow, chunked, goal-conditioned and history agents learn?"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import gymnasium
import pandas as pd
from gymnasium.spaces import Box

import offbench

HERE, OUT = Path(__file__).parent, Path("results/runs/recent")
NARROW = {"hidden": (64, 64), "batch_size": 128}
MAZE = "pointmaze-medium-navigate-v0"
GOAL_SETTINGS = {"hidden": (64, 64, 64), "batch_size": 256, "actor_lr": 1e-3}
# At the published tau, 20,000 updates pass a value back fewer steps than the maze is long.
FAST_VALUES = {"critic_lr": 1e-3, "value_lr": 1e-3, "tau": 0.05}
GOAL_PROTOCOL = {"steps": 20_000, "eval_every": 20_000, "eval_episodes": 50, "seeds": (0, 1, 2)}

Cases = Iterator[tuple[str, str, object, dict]]
"""Each has its label, its agent, its dataset and further options of `train`."""


def cartpole(data: Path) -> Cases:
    options = {
        "env": "CartPole-v1",
        "steps": 10_000,
        "eval_every": 10_000,
        "seeds": (0, 1),
        "engine": "eager",
    }
    for name, file in (("d3rlpy's", data / "d3rlpy/cartpole_v1.1.0.h5"), ("random", random_cartpole())):
        yield f"narrow iql on {name} data", "iql", file, options | {"config": NARROW}
        yield f"narrow cql on {name} data", "cql", file, options | {"config": NARROW}
        yield f"cql on {name} data", "cql", file, options


def random_cartpole() -> Path:
    if not (file := OUT / "cartpole-random.hdf5").exists():
        OUT.mkdir(parents=True, exist_ok=True)
        offbench.save_dataset(offbench.collect("CartPole-v1", "random", 50_000, progress=False), file)
    return file


def goals(data: Path) -> Cases:
    os.environ["OGBENCH_DATASET_DIR"] = str(data / "ogbench")
    for agent, own in {"gcbc": {}, "gciql": FAST_VALUES}.items():
        yield agent, agent, MAZE, GOAL_PROTOCOL | {"config": GOAL_SETTINGS | own}


def rlpd(_data: Path) -> Cases:
    options = {"eval_every": 250, "seeds": (0, 1, 2), "config": NARROW | {"random_steps": 100}}
    yield "sac", "sac", None, options | {"env": "Pendulum-v1", "online_steps": 12_000}
    yield "rlpd", "rlpd", "local/pendulum-mixed-v0", options | {"online_steps": 1000}


def halfcheetah(_data: Path) -> Cases:
    options = {"steps": 15_000, "eval_every": 15_000, "seeds": (0, 1)}
    for agent in ("bc", "ifql", "qc"):
        config = {"hidden": (128, 128), "batch_size": 128, "actor_lr": 1e-3}
        config |= {} if agent == "bc" else {"critic_lr": 1e-3, "tau": 0.02}
        yield agent, agent, "local/halfcheetah-mixed-v0", options | {"config": config}


def history(_data: Path) -> Cases:
    gymnasium.register("BlindPendulum-v1", blind_pendulum, max_episode_steps=200)
    whole = offbench.load_dataset("local/pendulum-mixed-v0")
    later = {"next_observations": whole.next_observations[:, :2], "timeouts": whole.truncated}
    blind = offbench.Dataset.from_arrays(whole.observations[:, :2], whole.actions, whole.rewards, **later)
    options = {"steps": 30_000, "eval_every": 10_000, "eval_episodes": 20, "seeds": (0, 1, 2)}
    config = NARROW | {"actor_lr": 3e-3, "critic_lr": 3e-3, "value_lr": 3e-3, "beta": 10, "expectile": 0.9}
    yield "with the velocity", "iql", whole, options | {"config": config}
    for frames in (1, 3):
        own = {"env": "BlindPendulum-v1", "config": config | {"history": frames}}
        yield f"without it, history={frames}", "iql", blind, options | own


def blind_pendulum() -> gymnasium.Env:
    env = gymnasium.make("Pendulum-v1").unwrapped
    return gymnasium.wrappers.TransformObservation(env, lambda obs: obs[:2], Box(-1, 1, (2,)))


PARTS = {part.__name__: part for part in (cartpole, goals, rlpd, halfcheetah, history)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds d3rlpy/ and ogbench/.")
    parser.add_argument("names", nargs="*", help=f"Only these, of {', '.join(PARTS)}.")
    arguments = parser.parse_args()
    for part in arguments.names or PARTS:
        curves = []
        for label, agent, dataset, options in PARTS[part](arguments.data):
            runs = offbench.train(agent, dataset, out=OUT / part, progress=False, **options)
            curves.append(offbench.learning_curves([run.path for run in runs]).assign(case=label))
            table = pd.concat(curves)[["case", "seed", "step", "return", "score"]]
            table.to_csv(HERE / f"{part}.csv", index=False, float_format="%.5g")
        print(table.groupby(["case", "seed"], sort=False).last().to_string(), flush=True)
