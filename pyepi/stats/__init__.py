"""Scores and tests as functions of a count table."""
