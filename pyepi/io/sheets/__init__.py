"""Tables as people type them, and what their cells mean."""
