"""The probabilistic ensemble: its fit, its penalties and its rollouts."""
