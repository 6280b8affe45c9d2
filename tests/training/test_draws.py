"""A stack whose seeds each have their own subset."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

import offbench
from offbench.agents.registry import find_agent
from offbench.api.jobs import make_job
from offbench.api.sources import Source
from offbench.engine.choice import EngineChoice
from offbench.training.seeds import train_seeds
from tests.samples import pendulum, tiny

FINE_TUNING = {"online_steps": 10, "config": tiny("iql", keep="policy", keep_min=50, prioritized=True)}


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("rebrac", {"config": tiny("rebrac", n_step=3), "holdout": 0.3}),
        ("dt", {"config": tiny("dt")}),
        ("morel", {"config": tiny("morel")}),
        ("iql", FINE_TUNING),
    ],
)
def test_each_seed_ends_as_if_the_whole_stack_had_its_subset(agent, options):
    subsets = [offbench.distill(pendulum(), "random", size=600, unit="episode", seed=seed) for seed in (0, 1)]
    assert subsets[0].fingerprint != subsets[1].fingerprint
    jobs = [
        make_job(find_agent(agent), Source(each), steps=12, eval_episodes=1, **options) for each in subsets
    ]
    choice = EngineChoice(torch.device("cpu"), "eager", "fp32", 1)
    together = train_seeds(
        replace(jobs[0], draws=dict(enumerate(jobs))), [0, 1], Path("own"), 2, choice, False
    )
    for seed, job in enumerate(jobs):
        shared = train_seeds(job, [0, 1], Path("shared"), 2, choice, False)[seed]
        assert together[seed].record.experiment.key == job.experiment.key
        for file in ("policy.safetensors", "metrics.csv"):
            assert (together[seed].path / file).read_bytes() == (shared.path / file).read_bytes()
