"""Neighbours and weights of the Relief methods, and the naive Bayes of cooling."""
