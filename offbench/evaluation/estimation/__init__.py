"""Estimating policies' returns from a dataset alone, with no simulator."""
