"""d3rlpy's sampling and update, without the logging and progress bar of its `fit`. It has no MOPO."""

import d3rlpy

from benchmarks import workload
from benchmarks.workload import BATCH, Run


def build(case: str, seeds: int, rows: int) -> Run:
    columns = workload.transitions(rows)
    del columns["next_observations"]
    dataset = d3rlpy.dataset.MDPDataset(**columns, action_space=d3rlpy.ActionSpace.CONTINUOUS)
    config = {"td3_bc": d3rlpy.algos.TD3PlusBCConfig, "iql": d3rlpy.algos.IQLConfig}[case]
    algorithm = config(batch_size=BATCH).create(device="cpu:0")
    algorithm.build_with_dataset(dataset)
    return workload.repeat(lambda: algorithm.update(dataset.sample_transition_batch(BATCH)))
