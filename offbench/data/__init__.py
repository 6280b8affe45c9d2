"""The Dataset, its validation and its file formats. NumPy only."""
