"""The priors: on the class shares within a cell, and on which sets act on the outcome."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyepi.errors import InputError, check_between

MAX_CELLS = 4_000_000  # of one set's table, classes included


@dataclass(frozen=True)
class Prior:
    """Dirichlet pseudo-counts: ``pseudo[row, class]`` for a table of ``sizes[row]`` cells.

    A single row serves tables of every size.
    """

    sizes: NDArray[np.int64]
    pseudo: NDArray[np.float64]


def cell_prior(
    alpha: float, class_sizes: NDArray[np.intp], levels: NDArray[np.intp], order: int, paper: bool
) -> Prior:
    """The prior for sets of up to `order` variables, drawn from variables with these `levels`.

    BDeu, with `paper`, spreads `alpha` evenly over cells and classes. That favours large sets when
    classes are uneven, and hides real effects of high order. The default gives every cell what
    BDeu gives a cell of two SNPs, split as the classes are.
    """
    check_between("alpha", alpha, 1e-3, 1e6)
    if not paper:
        return Prior(np.ones(1, np.int64), alpha / 9 * class_sizes[None] / class_sizes.sum())
    fewest = {1: 0}  # each product of levels, and the fewest variables that make it
    for level, times in Counter(levels.tolist()).items():
        for _ in range(min(times, order)):
            for size, used in list(fewest.items()):
                if used < order and size * level <= MAX_CELLS:
                    fewest[size * level] = min(used + 1, fewest.get(size * level, order))
    sizes = np.array(sorted(fewest), np.int64)
    return Prior(sizes, np.outer(alpha / sizes, np.full(len(class_sizes), 1 / len(class_sizes))))


def log_model_prior(
    prior: Sequence[float] | None, n_variables: int, order: int, paper: bool
) -> NDArray[np.float64]:
    """ln π(m) for m from 0 to `order`: the prior of one model of m variables, up to a factor.

    By default every size is equally likely, so one model has 1 / C(variables, m). With `paper`,
    every model is equally likely.
    """
    sizes = range(order + 1)
    if prior is None:
        return np.array(
            [0 if paper else -math.log(math.comb(n_variables, m)) for m in sizes], float
        )
    if np.ndim(prior) != 1 or len(prior) <= order or not all(0 < p < math.inf for p in prior):
        raise InputError(
            f"prior must list {order + 1} positive numbers: the prior probability of one model "
            f"of 0, 1, ... {order} variables."
        )
    return np.log(np.array(prior[: order + 1], float))
