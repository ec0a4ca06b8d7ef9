"""The whole study: its plan, its searches and its folder."""
