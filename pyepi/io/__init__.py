"""A reader for each format, and the files that pyepi writes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["bed", "delimited"])
