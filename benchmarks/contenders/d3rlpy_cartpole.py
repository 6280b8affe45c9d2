"""d3rlpy's discrete CQL with its own defaults, on CartPole files: its returns after 10,000 updates."""

import sys

import d3rlpy
import gymnasium
import h5py

STEPS, SEEDS = 10_000, (0, 1)


def load(path: str) -> d3rlpy.dataset.ReplayBufferBase:
    """d3rlpy's own legacy file, or one in D4RL's layout."""
    with h5py.File(path) as file:
        columns = [file[key][:] for key in ("observations", "actions", "rewards", "terminals")]
        ends = file["timeouts" if "timeouts" in file else "episode_terminals"][:] > 0
    timeouts = ends & (columns[3] == 0)
    return d3rlpy.dataset.MDPDataset(*columns, timeouts, action_space=d3rlpy.ActionSpace.DISCRETE)


for path in sys.argv[1:]:
    for seed in SEEDS:
        d3rlpy.seed(seed)
        d3rlpy.envs.seed_env(env := gymnasium.make("CartPole-v1"), seed)
        dataset, agent = load(path), d3rlpy.algos.DiscreteCQLConfig().create(device="cpu:0")
        agent.build_with_dataset(dataset)
        for _ in range(STEPS):
            agent.update(dataset.sample_transition_batch(agent.batch_size))
        mean_return = d3rlpy.metrics.evaluate_qlearning_with_environment(agent, env)
        print(f"RETURN {path}, seed {seed}: {mean_return:.1f}")
