"""What is true of a set: the background, the refit and the verdict."""
