"""Random models with no effect below their own order, after GAMETES (Urbanowicz et al. 2012).

A *shape* is a flattened table whose frequency-weighted mean is 0 along every line of every axis.
Any multiple of one, added to the prevalence, is a pure and strict model while it stays in [0, 1].
"""

import re
from pathlib import Path

import numpy as np

from pyepi.errors import InputError, check_between, check_count
from pyepi.simulate.models import (
    Floats,
    Maf,
    Model,
    cell_weights,
    check_prevalence,
    frequencies,
    hardy_weinberg,
    risk_odds_ratio,
)

DRAWS = 20_000
CLIMBS = 24  # with fewer usable draws than this, as many are pushed to their limits
CLIMB_STEPS = 5


def pure(
    order: int = 2,
    *,
    heritability: float = 0.05,
    maf: Maf = 0.3,
    prevalence: float | None = None,
    difficulty: float = 0.5,
    seed: int = 0,
) -> Model:
    """A random model in which no proper subset of the loci has any effect.

    Parameters
    ----------
    order : int
        How many loci, from 2 to 5.
    heritability, maf
        {shared}
    prevalence : float, optional
        {shared}
        By default, whichever lets the table reach its greatest heritability, at most 0.5.
    difficulty : 0 to 1
        The random tables that reach the heritability are ranked by GAMETES' ease of detection
        measure. 0 takes the easiest, 1 the hardest.
    seed : int
        {shared}
        It draws the tables.

    Examples
    --------
    >>> model = pure(3, heritability=0.1, maf=0.4, prevalence=0.3)
    >>> model
    pure: 3 loci, MAF 0.4, prevalence 0.3, heritability 0.1
    >>> np.allclose(model.margin(0, 2), 0.3)
    True
    """
    check_count("order", order, 2, 5)
    check_between("heritability", heritability, 1e-6, 1)
    check_between("difficulty", difficulty, 0, 1)
    if prevalence is not None:
        check_prevalence(prevalence)
    maf = frequencies(maf, order)
    weights = cell_weights(maf).ravel()
    shapes, k = _stretch(_shapes(maf, seed), prevalence)
    reach = shapes**2 @ weights / (k * (1 - k))
    if np.count_nonzero(reach >= heritability) < CLIMBS:
        for i in np.argsort(-reach)[: CLIMBS * 50 : 50]:  # good starts, and varied
            shapes[i], k[i] = _climb(shapes[i], k[i], maf, prevalence)
        reach = shapes**2 @ weights / (k * (1 - k))
    usable = np.flatnonzero(reach >= heritability * (1 - 1e-9))
    if not len(usable):
        raise InputError(
            f"No pure model of order {order} was found with heritability {heritability:g} at this "
            f"MAF{' and prevalence' * (prevalence is not None)}: its penetrances would leave 0 to "
            f"1. The largest found is {np.floor(reach.max() * 1e4) / 1e4:g}. A higher MAF helps."
        )
    shapes, k = shapes[usable] * np.sqrt(heritability / reach[usable])[:, None], k[usable]
    ease = shapes**2 @ weights**2 / (2 * (k * (1 - k)) ** 2)
    pick = np.argsort(-ease, kind="stable")[round(difficulty * (len(ease) - 1))]
    return Model((k[pick] + shapes[pick]).clip(0, 1).reshape((3,) * order), maf, name="pure")


def _completions(maf: float) -> Floats:
    """``[level, 3, 2]``: from two free values to a line of mean 0, solving for the given level."""
    w = hardy_weinberg(maf)
    return np.array([np.insert(np.eye(2), i, -np.delete(w, i) / w[i], axis=0) for i in range(3)])


def _shapes(maf: Floats, seed: int) -> Floats:
    check_count("seed", seed, 0)
    rng = np.random.default_rng(seed)
    shapes = rng.uniform(-1, 1, (DRAWS, 2 ** len(maf)))
    for frequency in maf:  # complete the first axis, and move it to the end
        completion = _completions(frequency)[rng.integers(3, size=DRAWS)]
        shapes = (completion @ shapes.reshape(DRAWS, 2, -1)).swapaxes(1, 2).reshape(DRAWS, -1)
    return shapes


def _stretch(shapes: Floats, prevalence: float | None) -> tuple[Floats, Floats]:
    """The largest multiple of each shape that stays in [0, 1], and its prevalence."""
    shapes = shapes * np.where(shapes.max(1) < -shapes.min(1), -1, 1)[:, None]
    above, below = shapes.max(1), -shapes.min(1)
    k = below / (above + below) if prevalence is None else np.full(len(shapes), prevalence)
    return shapes * np.minimum((1 - k) / above, k / below)[:, None], k


def _climb(shape: Floats, k: float, maf: Floats, prevalence: float | None) -> tuple[Floats, float]:
    """A shape of locally greatest variance, by linear programs along the gradient (ours).

    Random draws alone rarely come near what a low MAF or a high order allows.
    """
    from scipy.optimize import LinearConstraint, milp

    basis = np.ones((1, 1))
    for frequency in maf:
        basis = np.kron(basis, _completions(frequency)[0])
    within = LinearConstraint(basis, -k, 1 - k)
    for _ in range(CLIMB_STEPS):
        gradient = (cell_weights(maf).ravel() * shape) @ basis
        best = milp(-gradient / abs(gradient).max(), constraints=within, bounds=(-1, 1))
        shape = basis @ best.x if best.success else shape
    shapes, ks = _stretch(shape[None], prevalence)
    return shapes[0], ks[0]


def weak_main(
    *,
    heritability: float = 0.05,
    odds_ratio: float | None = None,
    main_share: float = 0.2,
    maf: Maf = 0.4,
    prevalence: float = 0.5,
    seed: int = 0,
) -> Model:
    """Two loci that mostly interact, each with a weak additive effect as well.

    These are stand-ins for the tables of McKinney et al. 2007, of which only the heritability
    and odds ratio are known: 0.05 and 2, 0.1 and 3, 0.15 and 4.

    Parameters
    ----------
    heritability
        {shared}
    odds_ratio : float, optional
        The odds ratio of the high-risk cells against the low-risk ones, which is how we read the
        paper. It is met to within 1%.
    main_share : 0 to 1
        The share of the heritability that the two main effects carry, half each.
    maf, prevalence
        {shared}
    seed : int
        {shared}
        It draws the table.

    Examples
    --------
    >>> model = weak_main(heritability=0.1, odds_ratio=3)
    >>> round(model.heritability, 6), round(model.odds_ratio, 2)
    (0.1, 3.0)
    """
    check_between("heritability", heritability, 1e-6, 1)
    check_between("main_share", main_share, 0, 1)
    check_prevalence(prevalence)
    maf = frequencies(maf, 2)
    weights = cell_weights(maf).ravel()
    shapes = _shapes(maf, seed)
    shapes *= np.sqrt((1 - main_share) / (shapes**2 @ weights))[:, None]
    first, second = ((np.arange(3) - 2 * p) / np.sqrt(2 * p * (1 - p)) for p in maf)
    shapes += np.sqrt(main_share / 2) * np.add.outer(first, second).ravel()
    tables = prevalence + shapes * np.sqrt(heritability * prevalence * (1 - prevalence))
    tables = tables[((tables >= 0) & (tables <= 1)).all(1)]
    if not len(tables):
        raise InputError(
            f"No table was found with heritability {heritability:g} at this MAF and prevalence: "
            "its penetrances would leave 0 to 1. Lower the heritability, or raise the MAF."
        )
    if odds_ratio is not None:
        check_between("odds_ratio", odds_ratio, 1, 1000)
        ratios = risk_odds_ratio(tables, weights)
        if abs(ratios / odds_ratio - 1).min() > 0.01:
            raise InputError(
                f"No table was found with odds ratio {odds_ratio:g}. At this heritability, MAF "
                f"and prevalence they run from {ratios.min():.3g} to {ratios.max():.3g}."
            )
        tables = tables[np.argsort(abs(ratios - odds_ratio))]
    return Model(tables[0].reshape(3, 3), maf, name="weak main effects (stand-in)")


def read_gametes(path: str | Path) -> list[Model]:
    """The models in a GAMETES model file, in the file's order.

    Parameters
    ----------
    path : path
        A model file that GAMETES wrote.
    """
    text = Path(path).read_text(encoding="utf-8", errors="replace")
    models = []
    for number, block in enumerate(text.split("Minor allele frequencies:")[1:], 1):
        table = re.search(r"^Table:([-+\d.,eE\s]*)", block, re.MULTILINE)
        try:
            maf = np.array(block.partition("\n")[0].split(), float)
            values = np.array(table[1].replace(",", " ").split() if table else [], float)
            if len(values) != 3 ** len(maf):
                raise InputError(f"{len(maf)} loci need {3 ** len(maf)} values, not {len(values)}.")
            penetrance = values.reshape((3,) * len(maf), order="F")
            models.append(Model(penetrance, maf, name=Path(path).stem))
        except ValueError as error:
            raise InputError(f"{path}, model {number}: {error}") from error
    if not models:
        raise InputError(f"{path} is not a GAMETES model file: no 'Minor allele frequencies:'.")
    return models
