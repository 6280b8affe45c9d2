"""Train d3rlpy on arrays, and save its losses and its actor. It runs in the peers' environment."""

import sys

import d3rlpy
import numpy as np

from benchmarks.contenders.d3rlpy_loop import CONFIGS
from benchmarks.workload import BATCH


def main(case: str, data: str, steps: str, out: str) -> None:
    d3rlpy.seed(0)
    dataset = d3rlpy.dataset.MDPDataset(**np.load(data), action_space=d3rlpy.ActionSpace.CONTINUOUS)
    algorithm = CONFIGS[case].create(device="cpu:0")
    algorithm.build_with_dataset(dataset)
    logged = [algorithm.update(dataset.sample_transition_batch(BATCH)) for _ in range(int(steps))]
    losses = {name: [line[name] for line in logged] for name in logged[0]}
    policy = algorithm.impl.policy.state_dict()
    layers = [tensor.numpy() for name, tensor in policy.items() if "logstd" not in name]
    np.savez(out, *layers, **losses)


if __name__ == "__main__":
    main(*sys.argv[1:])
