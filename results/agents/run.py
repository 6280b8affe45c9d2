"""`make agents`: every offline agent on the built-in Pendulum data, with narrow networks and few updates."""

import sys
from pathlib import Path

import pandas as pd

import offbench
from offbench.agents.registry import AGENTS

HERE, OUT = Path(__file__).parent, "results/runs/agents"
DATASET, STEPS, SEEDS, EPISODES = "local/pendulum-mixed-v0", 5000, (0, 1, 2), 20
OFFLINE = [
    name for name, agent in AGENTS.items() if not agent.default_online_steps and "goal" not in agent.needs
]
SETTINGS = {
    "hidden": (64, 64),
    "batch_size": 128,
    "actor_lr": 1e-3,
    "critic_lr": 1e-3,
    "value_lr": 1e-3,
    "temperature_lr": 1e-3,
    "dynamics.hidden": (64, 64),
}
# These would otherwise take most of the time.
FEWER = {"dt": {"batch_size": 32, "context": 5}, "mobile": {"model_draws": 3}}
FEWER |= {name: {"action_samples": 3} for name in ("cql", "combo")}

PAGE = """# Every offline agent on `{dataset}`

**These are not D4RL results.** They show that each agent runs and how it does on one small task, with
settings chosen for time and tuned for none. `make agents` rebuilds this page and `scores.csv`,
and `PARTS=iql` reruns one agent. The intervals are too wide to rank the agents by.
`morel`'s halts make it [slow and erratic](../../docs/results.md#morels-halts) in this published arithmetic.
Agents that need goals, discrete actions or an environment are [on their own tasks](../recent/README.md).

Each has {steps:,} updates, two layers of 64 (in the dynamics model too), batches of 128, and 0.001 for every
learning rate. `cql` and `combo` draw 3 actions of each kind, `mobile` 3 next states an elite, and `dt` has
batches of 32 and a context of 5. `unit_free` is off, and all else is at its default. A score is 0 for random
torques and 100 for a near-optimal controller, and the data's own is {own:.0f}. It is the mean of {seeds}
seeds' last evaluations, of {episodes} episodes each, with a 95% t interval.

| Agent | Score | Return |
|---|---:|---:|
"""


def scores_of(name: str) -> pd.DataFrame:
    agent = AGENTS[name]
    known = [*vars(agent.defaults), *["dynamics.hidden"] * bool(agent.rollouts)]
    config = {key: value for key, value in SETTINGS.items() if key in known} | FEWER.get(name, {})
    protocol = {"steps": STEPS, "eval_every": STEPS, "eval_episodes": EPISODES, "seeds": SEEDS}
    runs = offbench.train(name, DATASET, config=config | {"unit_free": False}, out=OUT, **protocol)
    return offbench.learning_curves([run.path for run in runs]).round(1)


def main(names: list[str]) -> None:
    scores = pd.read_csv(HERE / "scores.csv")
    for name in names or OFFLINE:
        scores = pd.concat([scores[scores["agent"] != name], scores_of(name)])[scores.columns]
        scores.sort_values(["agent", "seed"]).to_csv(HERE / "scores.csv", index=False)

    own = offbench.load_dataset(DATASET).mean_score
    page = PAGE.format(dataset=DATASET, steps=STEPS, own=own, seeds=len(SEEDS), episodes=EPISODES)
    for cell in offbench.report(HERE / "scores.csv").sort_values("score_mean", ascending=False).itertuples():
        score = f"{cell.score_mean:.1f} ± {cell.score_ci_high - cell.score_mean:.1f}"
        score += f" ({len(SEEDS) - cell.seeds} failed)" * (cell.seeds < len(SEEDS))
        page += f"| `{cell.agent}` | {score} | {cell.return_mean:.0f} |\n"
    (HERE / "README.md").write_text(page, "utf-8")
    print(page)


if __name__ == "__main__":
    main(sys.argv[1:])
