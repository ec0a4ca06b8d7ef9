"""One reader per format, and result files."""
