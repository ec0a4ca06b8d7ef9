"""The nulls that a permutation test draws from: the background, and smaller interactions."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.inference import selection, terms
from pyepi.inference.background import Background
from pyepi.inference.term_model import TermModel
from pyepi.inference.terms import Role, Term
from pyepi.inference.verdict import LEVEL, table_verdicts

MAX_CANDIDATES = 100  # interactions of each size that are offered to the model
MAX_INTERCEPTS = 200
SMALL_STRATUM = 20  # an intercept for fewer samples would inflate the other coefficients
STRATA = "strata"


class Null(NamedTuple):
    """A model, for the sets of `low` to `high` variables."""

    model: TermModel
    low: int = 1
    high: float = math.inf


def strata_terms(strata: NDArray[np.intp]) -> list[Term]:
    large = np.bincount(strata) >= max(SMALL_STRATUM, len(strata) / MAX_INTERCEPTS)
    term = terms.of_categories(STRATA, Role.COVARIATE, np.where(large, large.cumsum(), 0)[strata])
    return [term] if len(term.columns) else []


def interaction_nulls(background: Background, sets: Sequence[Sequence[str]]) -> list[Null]:
    """A set's null has the effects of every smaller size. Sizes share one until it gains a term."""
    model, low, nulls = background.model, 2, []
    sizes = set(map(len, sets))
    for size in range(2, max(sizes, default=2)):
        larger = _with_interactions(model, background.data, sets, size)
        if larger is not model:
            if sizes.intersection(range(low, size + 1)):
                nulls.append(Null(model, low, size))
            model, low = larger, size + 1
    return [*nulls, Null(model, low)]


def _with_interactions(
    model: TermModel, data: Dataset, sets: Iterable[Sequence[str]], size: int
) -> TermModel:
    """With those parts of the sets, of this size, that interact at the search-wide level.

    Each must add to those before it, so that LD proxies stay out. Without classes, a part has no
    table to be tested by, so all are offered.
    """
    log_tests = math.log(math.comb(data.n_variables, size))
    named = sorted({part for members in sets for part in itertools.combinations(members, size)})
    parts = [data.index(part).tolist() for part in named]
    verdicts = table_verdicts(data, parts, [log_tests] * len(parts), 1)
    passing = [
        verdict
        for verdict in verdicts
        if not verdict.n or verdict.passes(verdict.interaction.log_p)
    ]
    passing.sort(key=lambda verdict: np.nan_to_num(verdict.interaction.log_p))
    for verdict in passing[:MAX_CANDIDATES]:
        term = terms.of_cells(data, verdict.members)
        model = selection.added(model, term, math.log(LEVEL) - log_tests) or model
    return model
