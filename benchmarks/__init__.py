"""The measurements in the manual. `python -m benchmarks` lists them.

A benchmark is one module here. Its docstring is its help, and its `main` is a click command.
"""
