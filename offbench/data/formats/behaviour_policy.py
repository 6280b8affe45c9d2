"""The network that collected a D4RL dataset, where the file stores it under `metadata/policy`."""

from collections.abc import Callable

import h5py
import numpy as np

from offbench.data.formats.hdf5 import read_arrays, read_scalar
from offbench.errors import InputError

LAYERS = ("fc0", "fc1", "last_fc")
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: x.clip(min=0),
    "tanh": np.tanh,
}
OUTPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh_gaussian": np.tanh,
    "gaussian": lambda x: x.clip(-1, 1),
}
CHUNK_ROWS = 16_384


def read_behaviour_policy(file: h5py.File) -> Callable[[np.ndarray], np.ndarray]:
    """Its greedy action, from rows of raw observations."""
    if "metadata/policy" not in file:
        raise InputError(
            f"{file.filename} stores no behaviour policy: D4RL's medium and expert files do, from v1 on. "
            "Give one of those, or a trained run."
        )
    group = file["metadata/policy"]
    arrays = read_arrays(group, [f"{layer}/{part}" for layer in LAYERS for part in ("weight", "bias")])
    kinds = read_scalar(group, "nonlinearity"), read_scalar(group, "output_distribution")
    if kinds[0] not in ACTIVATIONS or kinds[1] not in OUTPUTS:
        raise InputError(
            f"{file.filename} stores a {'/'.join(kinds)} policy, which is unknown. Give a trained run."
        )
    weights = [arrays[f"{layer}/weight"] for layer in LAYERS]
    biases = [arrays[f"{layer}/bias"].ravel() for layer in LAYERS]
    # Adroit's cloned files store (in, out), and the others (out, in). A square layer cannot tell which.
    if all(len(weight) == len(bias) for weight, bias in zip(weights, biases, strict=True)):
        weights = [weight.T for weight in weights]

    def act_on(x: np.ndarray) -> np.ndarray:
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            x = ACTIVATIONS[kinds[0]](x @ weight + bias)
        return OUTPUTS[kinds[1]](x @ weights[-1] + biases[-1])

    source = file.filename

    def act(observations: np.ndarray) -> np.ndarray:
        if observations.shape[1] != len(weights[0]):
            raise InputError(
                f"The policy in {source} takes {len(weights[0])} observations. Use it on its own task."
            )
        return np.concatenate(
            [act_on(observations[row : row + CHUNK_ROWS]) for row in range(0, len(observations), CHUNK_ROWS)]
        )

    return act
