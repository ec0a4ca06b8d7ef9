"""A saved search as a function of the data, to run again on other labels."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.errors import InputError
from pyepi.inference.evidence import is_ordered_by_interaction, verdict_columns
from pyepi.inference.verdict import table_verdicts
from pyepi.methods import registry
from pyepi.result import Result, selects_variables
from pyepi.simulate.planning import accepted

Pipeline = Callable[..., Result | None]


def call(function: Callable[..., Any], data: Dataset, **options: Any) -> Any:
    """Run a function with those of the options that it takes."""
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    takes_any = inspect.Parameter.VAR_KEYWORD in kinds
    return function(data, **(options if takes_any else accepted(function, options)))


def rows_differ(result: Result, again: Result) -> bool:
    """Did the verdicts add rows to one of two runs of a search, or put them in other orders?"""
    if result.provenance.get("added") or again.provenance.get("added"):
        return True
    is_ordered = is_ordered_by_interaction(result.provenance)
    return is_ordered and result.columns["variables"] != again.columns["variables"]


def by_own_tables(data: Dataset, result: Result) -> Result:
    """The rows of a search for sets, with the tests that they have without a background."""
    sets = [data.index(names).tolist() for names in result.columns["variables"]]
    log_tests = np.multiply(result.columns["log10_tests"], np.log(10)).tolist()
    verdicts = table_verdicts(data, sets, log_tests, 1)
    return replace(result, columns=result.columns | verdict_columns(verdicts))


@dataclass(frozen=True)
class Rerun:
    """A method with its options, on the variables that a filter keeps."""

    function: Callable[..., Result]
    top_only_cuts: bool
    options: dict[str, Any]
    filter: "Rerun | None" = None

    @classmethod
    def of(cls, data: Dataset, result: Result, filter: Result | None = None) -> "Rerun":
        name, options = result.provenance["method"], dict(result.provenance["options"])
        method = registry.find(name)
        if method is None:
            raise InputError(
                f"This result is of {name}, which is not a search. Give the result of the "
                "search itself, or a function that runs every step."
            )
        if options.get("shard"):
            raise InputError("This result is one shard of a search. Merge the shards first.")
        options.pop("permutations", None)
        searched = result.provenance["n_variables"]
        if filter is None:
            if searched != data.n_variables:
                raise InputError(
                    f"The {name} result is of {searched:,} variables, and the data have "
                    f"{data.n_variables:,}. If a filter chose them, give its result too (filter). "
                    "Otherwise read the data with the options that the search had."
                )
            return cls(method.function, method.top_only_cuts, options)
        if not selects_variables(filter):
            raise InputError("filter must be the result of a ranker or selector, such as relieff.")
        if options.pop("against", None) is not None:
            raise InputError("To filter one of two lists, give a function that runs every step.")
        options.pop("variables", None)
        return cls(method.function, method.top_only_cuts, options, cls.of(data, filter))

    def __call__(self, data: Dataset, **how: Any) -> Result | None:
        """None if the filter leaves too few variables to search."""
        if self.filter:
            kept = call(self.filter, data, **how).selected
            if len(kept) < self.options.get("order", 2):
                return None
            data = data.take(columns=data.index(kept))
        return call(self.function, data, **self.options, **how)

    def best_only(self) -> "Rerun":
        """With a list of one, the engine prunes against the best score so far."""
        return self.with_options(top=1) if self.top_only_cuts else self

    def with_options(self, **options: Any) -> "Rerun":
        """With those of these options that the method takes."""
        return replace(self, options=self.options | accepted(self.function, options))

    def check(self, result: Result, again: Result | None) -> None:
        """Refuse unless the rerun on the real labels gave the result back."""
        if not (len(result) == 0 if again is None else _have_same_scores(result, again)):
            raise InputError(
                f"Running {self.function.__name__} on these data does not give this result. Read "
                "the data with the options that the search had, or run the search again."
            )


def _have_same_scores(result: Result, again: Result) -> bool:
    first, second = result.columns["score"], again.columns["score"]
    if rows_differ(result, again):
        theirs, ours = (
            dict(zip(r.columns["variables"], r.columns["score"], strict=True))
            for r in (result, again)
        )
        shared = theirs.keys() & ours.keys()
        # An added pair displaces at most one row, and only of a full list.
        added = sum(each.provenance.get("added", 0) for each in (result, again))
        if len(shared) < max(len(theirs), len(ours)) - added:
            return False
        first, second = [theirs[key] for key in shared], [ours[key] for key in shared]
    return len(first) == len(second) and np.allclose(first, second, equal_nan=True)
