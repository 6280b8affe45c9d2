import numpy as np
import pytest

import offbench


def test_random_rows_are_exact_in_number_and_repeat(cli):
    assert "30 rows in 4 episodes" in cli("collect Sum-v0 --policy random --size 30 -o random.hdf5").stdout
    rows = offbench.load_dataset("random.hdf5")
    assert (rows.episode_lengths.tolist(), rows.truncated.sum(), rows.task.env_id) == (
        [8, 8, 8, 6],
        4,
        "Sum-v0",
    )
    assert rows.next_observations == pytest.approx(rows.observations + rows.actions, abs=1e-6)
    assert rows.actions.min() < -0.5 < 0.5 < rows.actions.max()
    assert offbench.collect("Sum-v0", "random", 30).fingerprint == rows.fingerprint
    assert offbench.collect("Sum-v0", "random", 30, seed=1).fingerprint != rows.fingerprint


def test_discrete_actions():
    rows = offbench.collect("CartPole-v1", "random", 200)
    assert rows.discrete
    assert set(rows.actions[:, 0]) == {0, 1}
    assert rows.terminated.sum() == len(rows.episode_lengths) - rows.truncated[-1]


def test_a_run_its_earlier_policies_its_checkpoint_and_its_replay(cli):
    line = "train ddpg --env Sum-v0 --online-steps 20 --eval-every 10 --save-policies"
    run = cli(f"{line} --set hidden=8 --set running_rate=0.1").stdout.split()[0]
    final, checkpoint, earlier = (
        offbench.collect("Sum-v0", f"{run}/{name}", 16)
        for name in ("", "checkpoint-20.safetensors", "policy-10.safetensors")
    )
    assert final.actions == pytest.approx(offbench.load_policy(run)(final.observations), abs=1e-6)
    assert checkpoint.fingerprint == final.fingerprint != earlier.fingerprint
    noisy = offbench.collect("Sum-v0", run, 800, noise=0.05)
    assert np.std(noisy.actions - offbench.load_policy(run)(noisy.observations)) == pytest.approx(
        0.05, rel=0.15
    )

    cli(f"collect --replay {run} --size 11 -o replay.hdf5")
    assert np.array_equal(
        offbench.load_dataset("replay.hdf5").actions, offbench.load_replay(run).actions[:11]
    )
    assert (
        "does not fit" in cli(f"collect Pendulum-v1 --policy {run} --size 5 -o other.hdf5", status=2).stderr
    )
    assert "--policy and --size" in cli("collect Sum-v0 -o other.hdf5", status=2).stderr
