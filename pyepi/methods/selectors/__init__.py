"""Methods that rank or select single variables."""
