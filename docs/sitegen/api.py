"""The reference of the Python API, from the docstrings."""

import importlib
import inspect
from collections.abc import Iterator
from typing import Any

# Each page has the public names that are defined in these parts of the package.
PAGES = {
    "Data": ("pyepi.io.reading", "pyepi.io.describing", "pyepi.data", "pyepi.genetics"),
    "Studies and follow-up": ("pyepi.study.run", "pyepi.followup"),
    "Searches for sets": ("pyepi.methods.sets",),
    "Selectors": ("pyepi.methods",),
    "Results and files": ("pyepi.result", "pyepi.study.result", "pyepi.io", "pyepi.errors"),
    "Plots and the report": ("pyepi.report",),
    "Simulation and power": ("pyepi.simulate",),
    "scikit-learn classes": ("pyepi.sklearn",),
}
NAMESPACES = ("pyepi", "pyepi.report", "pyepi.simulate", "pyepi.sklearn")
WRITERS = ("pyepi.io.bed.write_bed", "pyepi.io.delimited.write_delimited")

# The methods that are meant for users. The others serve pyepi itself.
METHODS = {
    "Dataset": ("take", "index", "covariate_table", "with_covariates", "with_target"),
    "Model": ("margin", "marginal_effect"),
    "InteractionFeatures": ("fit", "transform", "get_feature_names_out"),
    "ReliefF": ("fit",),
    "EvaporativeCooling": ("fit",),
    "DassoMB": ("fit",),
}
# The classes of which pyepi makes the instances, so that their arguments are no part of the API.
RETURNED = ("Result", "InputError", "NoisyOr", "Simulation", "Trait", "Truth")


def public() -> dict[str, Any]:
    """Each public function and class, by the first full name under which it is offered."""
    names = [
        f"{namespace}.{name}"
        for namespace in NAMESPACES
        for name in importlib.import_module(namespace).__all__
    ]
    found: dict[str, Any] = {}
    for name in (*names, *WRITERS):
        module, _, last = name.rpartition(".")
        value = getattr(importlib.import_module(module), last)
        if not inspect.ismodule(value) and value not in found.values():
            found[name] = value
    return found


def is_returned(value: Any) -> bool:
    return inspect.isclass(value) and any(base.__name__ in RETURNED for base in value.__mro__)


def pages() -> Iterator[tuple[str, str]]:
    """The title and the reStructuredText of each page."""
    entries: dict[str, list[str]] = {title: [] for title in PAGES}
    for name, value in public().items():
        title = next(title for title, homes in PAGES.items() if value.__module__.startswith(homes))
        entries[title].append(_entry(name, value))
    for title, own in entries.items():
        yield title, "\n\n".join([f"{title}\n{'=' * len(title)}", *own])


def _entry(name: str, value: Any) -> str:
    if not inspect.isclass(value):
        return f".. autofunction:: {name}"
    lines = [f".. autoclass:: {name}{'()' if is_returned(value) else ''}"]
    lines += [f"   .. automethod:: {method}" for method in METHODS.get(value.__name__, ())]
    return "\n\n".join(lines)
