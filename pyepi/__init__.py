"""Find variables that act together on an outcome.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that the
command line starts quickly.
"""

import lazy_loader

from pyepi.parameters import fill_in

__version__ = "0.2.0"
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    return fill_in(_load(name))
