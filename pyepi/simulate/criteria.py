"""How well one result recovers the truth. The mean of a criterion over data sets is a power."""

from collections.abc import Iterable, Sequence

from pyepi.errors import InputError, check_count
from pyepi.result import Result, Selection, SetResult, typed
from pyepi.simulate.sampling import Truth

Answer = Result | Sequence[str | Sequence[str]]

CRITERIA = {
    "found": "every true variable is found",
    "interaction": "every true set is called an interaction",
    "strict": "exactly the true variables are returned",
    "lenient": "the true variables are returned with at most two others",
    "in_top": "every true variable is among the first {top}",
    "power1": "share of the true variables among the first {top}",
    "power2": "best Jaccard index with a true set among the first {top}",
    "false_alarm": "something is returned that holds no true variable",
}


def evaluate(
    result: Answer, truth: Truth | Iterable[Sequence[str]], *, top: int = 100
) -> dict[str, float]:
    """Every power criterion, for one result.

    A method *returns* its `selected` variables or, if it searches for sets, the sets whose
    `evidence` is not "none". It *ranks* every row of its table.

    Parameters
    ----------
    result : Result, or a list of names or of sets of names
        What a method found, best first.
    truth : Truth, or a list of sets of names
        What was planted.
    top : int
        How many of the first rows count for `in_top`, `power1` and `power2`.

    Returns
    -------
    dict
        ``found``: each true variable is returned, alone or in a set of true variables.
        ``interaction``: each true set of two or more has the verdict "interaction".
        ``strict``, ``lenient``, ``false_positives``: Han, Park and Chen 2010.
        ``in_top``: McKinney et al. 2007.
        ``power1``, ``power2``: Zeng, Jiang and Neapolitan 2016; the second averaged over true sets.
        ``false_alarm``: a variable or set is returned that has no true variable in it.
        With nothing planted, there are only ``false_positives`` and ``false_alarm``.

    Examples
    --------
    >>> scores = evaluate([("a", "b", "x"), ("c", "d")], [("a", "b"), ("c", "d")], top=1)
    >>> scores["strict"], scores["lenient"], scores["power1"], round(scores["power2"], 3)
    (0.0, 1.0, 0.25, 0.333)
    """
    check_count("top", top)
    sets = [set(names) for names in (truth.sets if isinstance(truth, Truth) else truth)]
    true = set().union(*sets)
    ranked, returned, interactions = _rows(result)
    named = set().union(*returned)
    scores: dict[str, float] = {}
    if true:
        first = list(dict.fromkeys(name for row in ranked for name in row))[:top]
        wanted = [names for names in sets if len(names) > 1]
        scores = {
            "found": true == set().union(*(row for row in returned if row <= true)),
            "interaction": bool(wanted) and all(names in interactions for names in wanted),
            "strict": named == true,
            "lenient": named >= true and len(named - true) <= 2,
            "in_top": true.issubset(first),
            "power1": len(true.intersection(first)) / len(true),
            "power2": sum(best_jaccard(ranked[:top], names) for names in sets) / len(sets),
        }
    scores["false_alarm"] = any(row.isdisjoint(true) for row in returned)
    scores["false_positives"] = len(named - true)
    return {name: float(value) for name, value in scores.items()}


def best_jaccard(sets: Iterable[Sequence[str]], true_set: Iterable[str]) -> float:
    """Power2 of one true set: its greatest Jaccard index with any of `sets`.

    Parameters
    ----------
    sets : list of sets of names
        The sets that a method found.
    true_set : list of str
        The members of the true set.

    Examples
    --------
    >>> best_jaccard([("a", "x"), ("a", "b", "c", "y")], ("a", "b", "c"))
    0.75
    """
    true = set(true_set)
    return max((len(true.intersection(s)) / len(true.union(s)) for s in sets), default=0.0)


def _rows(result: Answer) -> tuple[list[Sequence[str]], list[set[str]], list[set[str]]]:
    """The rows ranked, those returned, and those called interactions."""
    if isinstance(result, Result):
        result = typed(result)
    ranked: list[Sequence[str]]
    if isinstance(result, SetResult):
        ranked = list(result.columns["variables"])
        rows = list(zip(map(set, ranked), result.columns["evidence"], strict=True))
        returned = [row for row, evidence in rows if evidence != "none"]
        if isinstance(result, Selection):
            returned = [{name} for name in result.selected]
        return ranked, returned, [row for row, evidence in rows if evidence == "interaction"]
    if isinstance(result, Selection):
        ranked = [(name,) for name in result.columns["variable"]]
        return ranked, [{name} for name in result.selected], []
    if not isinstance(result, list | tuple):
        raise InputError(
            "A method must give a Selection, a Result with columns `variables` and `evidence`, "
            f"or a list of names or of sets of names, not a {type(result).__name__}."
        )
    ranked = [(row,) if isinstance(row, str) else tuple(row) for row in result]
    returned = [set(row) for row in ranked]
    return ranked, returned, returned
