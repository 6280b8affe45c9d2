"""Seed-stacked layers, policy heads, the optimizer and keyed noise."""
