"""Exact tests and linkage disequilibrium of genotypes."""
