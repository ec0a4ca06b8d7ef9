"""The manual as a web site. CONTRIBUTING.md has the command that builds it."""

import sys
from pathlib import Path

import pyepi

sys.path.insert(0, str(Path(__file__).parent))

project = "pyepi"
release = pyepi.__version__
copyright = "The pyepi developers"

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sitegen.pages",
]
exclude_patterns = ["sitegen"]
myst_heading_anchors = 4
myst_enable_extensions = ["deflist"]
smartquotes = False  # they would turn --out into a dash

default_role = "literal"
autodoc_typehints = "none"  # the docstrings give the types, in words
napoleon_google_docstring = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"pyepi {release}"
html_static_path = ["sitegen/static"]
html_css_files = ["manual.css"]
html_copy_source = False
