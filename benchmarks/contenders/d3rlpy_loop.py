"""d3rlpy's sampling and update, without the logging and progress bar of its `fit`. It has no MOPO."""

import d3rlpy

from benchmarks import workload
from benchmarks.workload import BATCH, Act, Run

CONFIGS = {
    "td3_bc": d3rlpy.algos.TD3PlusBCConfig(batch_size=BATCH),
    "iql": d3rlpy.algos.IQLConfig(batch_size=BATCH),
    # With its multiplier fixed at 1 and no threshold, this is CQL without the Lagrange option.
    "cql": d3rlpy.algos.CQLConfig(batch_size=BATCH, alpha_learning_rate=0, alpha_threshold=0),
}


def build(case: str, seeds: int, rows: int) -> Run:
    return build_with_policy(case, seeds, rows)[0]


def build_with_policy(case: str, seeds: int, rows: int) -> tuple[Run, Act]:
    columns = workload.transitions(rows)
    del columns["next_observations"]
    dataset = d3rlpy.dataset.MDPDataset(**columns, action_space=d3rlpy.ActionSpace.CONTINUOUS)
    algorithm = CONFIGS[case].create(device="cpu:0")
    algorithm.build_with_dataset(dataset)
    run = workload.repeat(lambda: algorithm.update(dataset.sample_transition_batch(BATCH)))
    return run, lambda obs: algorithm.predict(obs[0])[None]
