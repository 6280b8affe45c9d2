"""Published per-dataset settings: one TOML file a benchmark."""
