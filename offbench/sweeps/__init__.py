"""Grids of runs: reading, planning, running and following them."""
