"""One paper a file, each with its config."""
