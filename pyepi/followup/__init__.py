"""From hits to findings, and their checks by replication and permutation."""
