"""Ways to run callables at the same time."""
