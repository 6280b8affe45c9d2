"""Runs a static step function."""
