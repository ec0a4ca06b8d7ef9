"""What several benchmarks, and some tests, share."""
