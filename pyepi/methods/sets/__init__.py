"""Searches for sets of variables."""
