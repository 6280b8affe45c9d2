"""A user's own logs: named columns, whether from CSV, Parquet, NPZ or a DataFrame."""
