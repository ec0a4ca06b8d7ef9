"""The parts of the site that are made from the code. The other pages are plain Markdown."""
