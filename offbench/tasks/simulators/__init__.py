"""D4RL's environments on today's MuJoCo, and adapters for other simulators."""
