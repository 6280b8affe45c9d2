"""From a Dataset to a smaller one: one method a file."""
