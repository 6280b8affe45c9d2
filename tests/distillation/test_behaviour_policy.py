import numpy as np
import pytest

import offbench
from offbench.catalog.d4rl.loading import cached_path
from tests.samples import write_hdf5, zeros

NAME = "hopper-medium-v2"


@pytest.mark.parametrize(
    ("nonlinearity", "output", "transposed"),
    [("relu", "tanh_gaussian", False), ("tanh", "gaussian", False), ("relu", "tanh_gaussian", True)],
    ids=["locomotion", "adroit expert", "adroit cloned"],
)
def test_the_rows_that_the_stored_policy_would_play_are_kept(cli, nonlinearity, output, transposed):
    rng = np.random.default_rng(0)
    x = observations = rng.normal(size=(200, 11))
    stored = {"metadata/policy/nonlinearity": nonlinearity, "metadata/policy/output_distribution": output}
    for layer, shape in {"fc0": (8, 11), "fc1": (8, 8), "last_fc": (3, 8)}.items():
        weight, bias = rng.normal(size=shape) / 2, rng.normal(size=shape[0])
        stored |= {
            f"metadata/policy/{layer}/weight": weight.T if transposed else weight,
            f"metadata/policy/{layer}/bias": bias,
        }
        mean = x @ weight.T + bias
        x = np.maximum(mean, 0) if nonlinearity == "relu" else np.tanh(mean)
    greedy = np.tanh(mean) if output == "tanh_gaussian" else mean.clip(-1, 1)
    noisy = np.arange(200) % 10 > 0
    actions = greedy - 0.001 * np.sign(greedy) * noisy[:, None]
    path = write_hdf5(
        cached_path(NAME), zeros(11, 3, 200) | {"observations": observations, "actions": actions} | stored
    )
    for number, teacher in enumerate((NAME, path)):
        cli(f"distill {NAME} --method policy --size 20 -o {number}.hdf5 --policy", teacher)
        subset = offbench.load_dataset(f"{number}.hdf5")
        assert subset.source_row.tolist() == list(range(0, 200, 10))
        assert subset.origin.selections[0].teacher.startswith("behaviour ")


def test_a_file_with_no_policy_says_so(cli):
    write_hdf5("plain.hdf5", zeros(11, 3))
    result = cli("distill plain.hdf5 --method policy --size 1 --policy plain.hdf5 -o new.hdf5", status=2)
    assert "stores no behaviour policy" in result.stderr
