from dataclasses import replace

import numpy as np
import pytest

import offbench
from offbench import Dataset
from offbench.data.summary import summarize
from tests.data.writers import flat_arrays
from tests.samples import pendulum, zeros


def warnings(arrays, env=None):
    return " ".join(summarize(offbench.load_dataset(Dataset.from_arrays(**arrays), env))["warnings"])


def test_sound_data_gets_no_warning():
    assert summarize(pendulum())["warnings"] == []


def test_a_reset_with_no_flag_shows_as_a_jump_and_as_a_long_episode():
    walk = np.random.default_rng(0).normal(size=(2, 300, 3)).cumsum(1).reshape(600, 3)
    found = warnings(zeros(3, 1, 600) | {"observations": walk}, "Pendulum-v1")
    assert "jumps inside an episode on row 299." in found
    assert "600 rows, more than the time limit of 200" in found


def test_a_fall_with_no_flag():
    arrays = zeros(11, 3, 5)
    arrays["observations"][:, 0] = [1.2, 1.2, 0.5, 1.2, 1.2]
    assert "would end the episode on row 1," in warnings(arrays, "Hopper-v4")


def test_reset_states_stored_as_successors():
    arrays = flat_arrays(pendulum())
    assert "auto-resetting" in warnings(
        arrays | {"next_observations": np.roll(arrays["observations"], -1, 0)}
    )


def test_constant_columns_and_actions_outside_the_bounds():
    arrays = flat_arrays(pendulum())
    assert "outside the bounds" in warnings(arrays | {"actions": 2 * arrays["actions"]}, "Pendulum-v1")
    arrays = zeros(6, 1)
    arrays["observations"][0, [1, 5]] = 1
    assert "Observation columns that are constant: 0, 2-4." in warnings(arrays)


def test_duplicated_and_cut_off_episodes():
    found = warnings(
        {key: np.concatenate([array, array[:403]]) for key, array in flat_arrays(pendulum()).items()}
    )
    assert "2 episodes are duplicates" in found
    assert "cut off early: 1." in found


def test_returns_far_from_the_references():
    assert (
        "mean return scores" in summarize(replace(pendulum(), rewards=pendulum().rewards * 10))["warnings"][0]
    )


@pytest.mark.parametrize("width", [1, 2, 9])
def test_the_plot_counts_every_episode_and_row(cli, tmp_path, width):
    rng = np.random.default_rng(0)
    data = Dataset.from_arrays(*rng.normal(size=(2, 60, width)), rng.normal(size=60), time_limit=5)
    returns, states = offbench.plot_dataset(data)[:2]
    assert sum(bar.get_height() for bar in returns.patches) == 12
    assert sum([bar.get_height() for bar in states.patches] or states.collections[0].get_array()) == 60
    offbench.save_dataset(data, "data.hdf5")
    cli("info data.hdf5 --plot data.png")
    assert (tmp_path / "data.png").read_bytes().startswith(b"\x89PNG")
