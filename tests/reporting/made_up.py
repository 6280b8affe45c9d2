"""Run folders with chosen results."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from offbench.origin import Origin, Selection
from offbench.runs.folder import EpisodeResult, EstimateResult, Run, run_path
from offbench.runs.record import DatasetRecord, Experiment, RunRecord
from offbench.tasks.known import PENDULUM

TASK = replace(PENDULUM, reference_returns=(0.0, 200.0))
FULL = DatasetRecord(Origin("data"), "a" * 64, 1000)
BASE = Experiment(
    agent="iql",
    config={"beta": 3.0, "rollouts": 10},
    changed_settings=(),
    dataset=FULL,
    task=TASK,
    action_bounds=TASK.action_bounds,
    steps=30,
    eval_every=10,
    eval_episodes=2,
    holdout=0.0,
)


def write_run(
    seed=0, curve=(0, 0, 50), status="done", simulator="1.0", out="results/runs", record=(), **changes
):
    experiment = replace(BASE, **changes)
    versions = simulator and {"gymnasium": simulator}
    usual = RunRecord(
        seed=seed,
        status=status,
        experiment=experiment,
        stack=(seed,),
        device="",
        engine={},
        versions={},
        simulator=versions,
        started="",
    )
    run = Run(run_path(Path(out), experiment, seed), replace(usual, **dict(record)))
    run.save_record()
    steps = np.linspace(0, run.record.step or experiment.total_steps, len(curve) + 1, dtype=int)[1:].tolist()
    run.write_evaluations(
        EpisodeResult(step, number, value + 2 * number - 1, 100 + 20 * number, None)
        for step, value in zip(steps, curve, strict=True)
        for number in range(experiment.eval_episodes)
    )
    return run


def write_estimate(run, value, supported=True, **changes):
    experiment = run.record.experiment
    data = experiment.dataset.fingerprint
    line = EstimateResult(
        experiment.total_steps, value, value - 1, value + 1, supported, "model", 0.99, 5.0, data
    )
    run.write_estimates([*run.read_estimates(), line._replace(**changes)])
    return run


def write_unevaluated(seed=0, **changes):
    return write_run(seed, (), simulator=None, task=None, eval_episodes=0, **changes)


def subset(method="random", seed=0, rows=100, **changes):
    selection = replace(Selection(method, "transition", rows, seed, 1000, FULL.fingerprint), **changes)
    return DatasetRecord(Origin("data", (selection,)), f"{seed:064}", rows)


def write_cell(scores, **changes):
    for seed, score in enumerate(scores):
        write_run(seed, [2 * score], **changes)


def named(name):
    return replace(FULL, origin=Origin(name), fingerprint=hashlib.sha256(name.encode()).hexdigest())


def with_beta(beta):
    return {"config": BASE.config | {"beta": beta}, "changed_settings": ("beta",)}


def cells(cli, options=""):
    return json.loads(cli(f"report --format json {options}").stdout)["cells"]
