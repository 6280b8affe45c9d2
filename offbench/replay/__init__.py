"""Rows on the training device: storage, scaling, sampling and mixing."""
