"""Learning from an environment: its settings, exploration, and the episodes under way."""
