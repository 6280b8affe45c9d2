"""D4RL's 148 datasets."""
