"""OGBench's own GCBC and GCIQL, with the settings of `make recent PARTS=goals`.

Give a checkout of seohongpark/ogbench and the data's file.
It needs flax, distrax, ml_collections and ogbench beside the other peers.
"""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import ogbench

NAME, HIDDEN, BATCH, STEPS, SEEDS, EPISODES = "pointmaze-medium-navigate-v0", (64,) * 3, 256, 20_000, 3, 10

checkout, file = sys.argv[1:]
sys.path.insert(0, str(Path(checkout) / "impls"))
datasets, evaluation = import_module("utils.datasets"), import_module("utils.evaluation")
env, rows, _ = ogbench.make_env_and_datasets(NAME, dataset_path=file, compact_dataset=True)
for name, own in {"gcbc": {}, "gciql": {"alpha": 0.003, "tau": 0.05, "value_hidden_dims": HIDDEN}}.items():
    module = import_module(f"agents.{name}")
    config = module.get_config()
    config.update(actor_hidden_dims=HIDDEN, batch_size=BATCH, lr=1e-3, **own)
    data = datasets.GCDataset(datasets.Dataset.create(**rows), config)
    for seed in range(SEEDS):
        np.random.seed(seed)  # noqa: NPY002
        example = data.sample(1)
        agent = getattr(module, f"{name.upper()}Agent").create(
            seed, example["observations"], example["actions"], config
        )
        for _ in range(STEPS):
            agent = agent.update(data.sample(BATCH))[0]
        options = {"config": config, "num_eval_episodes": EPISODES, "eval_temperature": 0}
        rates = [evaluation.evaluate(agent, env, task, **options)[0]["success"] for task in range(1, 6)]
        print(f"SUCCESS {name}, seed {seed}: {100 * np.mean(rates):.0f}", flush=True)
