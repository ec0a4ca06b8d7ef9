"""Cuts a search into tiles and runs them."""
