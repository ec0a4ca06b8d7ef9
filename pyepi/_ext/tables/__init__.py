"""Scores and tests of count tables."""
