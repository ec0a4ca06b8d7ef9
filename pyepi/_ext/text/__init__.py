"""Taking text apart, without a Python string for each cell."""
