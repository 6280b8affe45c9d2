"""The public functions. They turn names into parts."""
