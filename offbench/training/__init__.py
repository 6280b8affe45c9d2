"""The one training loop, with its evaluations and checkpoints."""
