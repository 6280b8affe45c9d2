"""`make policy-subsets SAMPLES=FOLDER`: the two rules of `policy`, and their default teachers."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import offbench
from offbench.api.default_teacher import fit_teacher
from offbench.distillation.lessons import BEST_TENTH, SKILLED_EPISODES
from offbench.policies.policy import Policy
from offbench.reporting.results.reading import read_result
from offbench.runs.folder import Run, open_run
from offbench.settings import read_toml

HERE, PENDULUM, EPISODES = Path(__file__).parent, "local/pendulum-mixed-v0", 20
LESSONS = {"regions": SKILLED_EPISODES, "nearest": BEST_TENTH}
ROBOTS, KINDS = ("hopper", "halfcheetah", "walker2d"), ("medium", "medium-replay", "medium-expert")


def line(run: Run) -> dict:
    experiment = run.record.experiment
    (selection,) = experiment.dataset.origin.selections
    return {
        "dataset": experiment.dataset.origin.name,
        "rule": selection.settings.get("rule", "nearest"),
        "draw": selection.seed,
        "agent": experiment.agent,
        "seed": run.seed,
        "score": read_result(run).evaluations[experiment.steps].score,
    }


def teacher_line(teacher: Policy, name: str, rule: str, draw: int) -> dict:
    score = offbench.evaluate(teacher, EPISODES, env=name, seed=draw)["score_mean"]
    return {"dataset": name, "rule": rule, "draw": draw, "agent": "teacher", "seed": draw, "score": score}


def pendulum(paths: argparse.Namespace) -> Iterator[dict]:
    """The default teacher is fitted here and passed on, so that it can be scored too."""
    data = offbench.load_dataset(PENDULUM)
    for rule, lesson in LESSONS.items():
        for draw in range(5):
            teacher = fit_teacher(lesson, data, draw)
            yield teacher_line(teacher, PENDULUM, rule, draw)
            subset = offbench.distill(
                data, "policy", ratio=0.1, policy=teacher, seed=draw, config={"rule": rule}
            )
            for agent in ("td3_bc", "mopo"):
                config = read_toml(HERE.parent / "demo" / f"{agent}.toml") | {"unit_free": False}
                protocol = {"steps": 3000, "seeds": range(3), "eval_episodes": EPISODES}
                yield from map(line, offbench.train(agent, subset, config=config, out=paths.out, **protocol))


def mujoco(paths: argparse.Namespace) -> Iterator[dict]:
    return (
        line(open_run(Path(path))) for path in offbench.sweep(HERE / "mujoco.toml", out=paths.out)["path"]
    )


def teachers(paths: argparse.Namespace) -> Iterator[dict]:
    for name in (f"{robot}-{kind}-v2" for robot in ROBOTS for kind in KINDS):
        data = offbench.load_dataset(paths.samples / f"{name}.npz", env=name)
        for rule, lesson in LESSONS.items():
            yield teacher_line(fit_teacher(lesson, data, 0), name, rule, 0)


PARTS = {part.__name__: part for part in (pendulum, mujoco, teachers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="The folder of the D4RL samples, which `teachers` reads.")
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--out", type=Path, default="results/runs/policy-subsets")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        lines = []
        for each in PARTS[name](arguments):
            lines.append(each)
            pd.DataFrame(lines).round(2).to_csv(HERE / f"{name}.csv", index=False)
