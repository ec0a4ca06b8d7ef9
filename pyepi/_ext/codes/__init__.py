"""Packing codes into bit planes, and counting them."""
