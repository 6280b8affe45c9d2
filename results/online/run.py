"""`make online`: do the online and fine-tuning agents learn? Names on the command line choose parts."""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import offbench
from offbench.reporting.plots.figures import COLOURS, save_figure

HERE, OUT = Path(__file__).parent, Path("results/runs/online")
NARROW = {"hidden": (64, 64), "actor_lr": 1e-3, "critic_lr": 1e-3}


def train(part: str, agent: str, *dataset: offbench.Dataset, **options) -> list:
    return offbench.train(agent, *dataset, seeds=(0, 1, 2), out=OUT / part, **{"engine": "eager"} | options)


def sac() -> list:
    return train(
        "pendulum", "sac", env="Pendulum-v1", online_steps=20_000, eval_every=1000, save_policies=True
    )


def pendulum() -> None:
    sac()
    for agent in ("ddpg", "td3"):
        train("pendulum", agent, env="Pendulum-v1", online_steps=20_000, eval_every=1000, engine="auto")
    config = {"hidden": (64, 64), "dynamics.hidden": (64, 64)}
    train(
        "pendulum", "mbpo", env="Pendulum-v1", online_steps=5000, eval_every=500, config=config, engine="auto"
    )


def fetch() -> None:
    for ratio in (4, 0):
        config = {"hidden": (64, 64, 64), "relabel_ratio": ratio}
        train("fetch", "her", env="FetchReach-v4", online_steps=30_000, eval_every=3000, config=config)


def cartpole() -> None:
    config = {"actor_lr": 5e-4}
    train("cartpole", "reinforce", env="CartPole-v1", online_steps=200_000, eval_every=20_000, config=config)


def delay() -> None:
    options = {"env": "Pendulum-v1", "observation_delay": 4, "action_delay": 5, "online_steps": 15_000}
    for agent, more in (("bpql", {}), ("sac", {}), ("sac", {"augment": True})):
        train("delay", agent, eval_every=2500, config=NARROW | more, **options)


def fine_tuning() -> None:
    teacher = sac()[0].path
    curve = offbench.learning_curves(teacher).set_index("step")["return"]
    mediocre = teacher / f"policy-{(curve + 800).abs().idxmin()}.safetensors"
    data = offbench.collect("local/pendulum-mixed-v0", mediocre, 20_000, noise=0.2)
    print(f"The data scores {data.mean_score:.1f}.")
    figure = Figure(figsize=(6, 5), layout="constrained")
    scores, weights = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    for colour, label, cap in zip(COLOURS, ("adaptive weight", "weight at zero"), (0.4, 0), strict=False):
        config = NARROW | {"batch_size": 128, "updates_per_step": 3, "max_bc_weight": cap, "unit_free": False}
        runs = train(
            "fine_tuning", "redq_bc", data, steps=3000, online_steps=5000, eval_every=500, config=config
        )
        for run in runs:
            curve = offbench.learning_curves(run.path)
            logged = pd.DataFrame(run.read_metrics()).dropna(subset="bc_weight")
            scores.plot(curve["step"], curve["return"], color=colour, label=None if run.seed else label)
            weights.plot(logged["step"], logged["bc_weight"], color=colour)
    scores.set(ylabel="return", title="redq_bc on mediocre Pendulum data, three seeds")
    weights.set(xlabel="updates, then environment steps", ylabel="cloning weight")
    scores.legend(frameon=False)
    for axes in (scores, weights):
        axes.axvline(3000, color="grey", linestyle=":")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(HERE / "fine_tuning.png", dpi=110)


PARTS = {part.__name__: part for part in (pendulum, fetch, cartpole, delay, fine_tuning)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
        curves = offbench.learning_curves(OUT / name)
        curves.round(1).to_csv(HERE / f"{name}.csv", index=False)
        if name != "fine_tuning":
            save_figure(offbench.plot_curves(curves), HERE / f"{name}.png", dpi=160)
        print(offbench.report(OUT / name)[["agent", "return_mean", "score_mean", "failed"]], flush=True)
