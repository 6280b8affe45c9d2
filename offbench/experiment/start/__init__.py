"""The trained run that `--from` starts another from."""
