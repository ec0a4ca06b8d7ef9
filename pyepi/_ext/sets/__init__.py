"""Counting, screening and judging the sets of one tile."""
