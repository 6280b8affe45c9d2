"""From a name to a Dataset and its Task: one benchmark family a file."""
