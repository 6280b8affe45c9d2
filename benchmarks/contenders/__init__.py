"""One implementation a file. Each has `build(case, seeds, rows)`, which returns `run(updates)`."""
