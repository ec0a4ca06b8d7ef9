"""BEAM (Zhang and Liu 2007): a Bayesian partition of the markers, then tests of the B statistic.

Markers are unlinked to the disease (group 0), act alone (group 1) or act jointly (group 2). Given
group 2, every other marker's label is independent of the rest, so the chain samples group 2 only,
and the other two labels are summed out exactly.
"""

import math
import time
from collections import Counter

import numpy as np

from pyepi import _ext
from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.views import View
from pyepi.errors import InputError, check_between, check_count
from pyepi.methods.registry import method
from pyepi.methods.selectors.independence import ConditionalTests, Group
from pyepi.result import Columns, Selection, p_columns, provenance
from pyepi.runtime.pool import thread_count
from pyepi.runtime.progress import progress_bar
from pyepi.stats.b_statistic import b_statistics, b_test, log_gammas
from pyepi.stats.conditional import Floats
from pyepi.stats.tails import log_chi2_tail

ITERATIONS = (100_000, 5_000_000)  # the default is held within these
PER_SQUARE = 20  # steps per p², which propose each pair about 8 times
VISITED = 20  # the most visited groups are considered for a test
MIN_POSTERIOR = 0.1  # that a tested group's markers all act jointly
MARGIN = 100  # a marker gets the B test if a rough p-value is within this factor of passing


@method()
def beam(
    data: Dataset,
    *,
    level: float | None = None,
    group_prior: float = 0.01,
    max_order: int = 5,
    iterations: int | None = None,
    paper: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Select the markers that are associated with a disease, alone or as one interacting group.

    Parameters
    ----------
    data : Dataset
        {shared}
        It must have two classes.
    level : float, optional
        The level of the B tests, after Bonferroni's correction: 0.05 by default, and 0.1 with
        `paper`.
    group_prior : float
        A marker's prior probability of acting alone, and that of acting jointly.
    max_order : int
        The largest group. Its table may also have no more cells than a third of the cases.
    iterations : int, optional
        Steps of the chain after its burn-in. For p markers, by default 20p² held from 100,000 to
        5 million, and with `paper` p².
    paper : bool
        {shared}
        That takes the markers as independent in the controls, so that LD passes for interaction. It
        moves one marker at a time, and tests a group with all its members.
    seed
        {shared}
    threads : int, optional
        {shared}
        The chain itself runs on one.
    progress
        {shared}

    Returns
    -------
    Selection
        A row for each marker: `score`, its posterior probability of association, which is the sum
        of `alone` and `jointly`; and `b`, its own B. ``details["tests"]`` has the B tests.

    References
    ----------
    Zhang and Liu (2007). Bayesian inference of epistatic interactions in case-control studies.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.binomial(2, 0.5, size=(1000, 50))
    >>> y = rng.random(1000) < 0.3 + 0.4 * ((X[:, 7] + X[:, 42]) % 2)
    >>> sorted(beam(Dataset(X, y)).selected)
    ['X42', 'X7']
    """
    p = data.n_variables
    level = (0.1 if paper else 0.05) if level is None else level
    if iterations is None:
        iterations = p * p if paper else min(max(PER_SQUARE * p * p, ITERATIONS[0]), ITERATIONS[1])
    check_two_classes(data, "BEAM")
    check_between("level", level, 1e-300, 1)
    check_between("group_prior", group_prior, 1e-300, 0.49)
    check_count("max_order", max_order, 1, 8)
    check_count("iterations", iterations)
    check_count("seed", seed, 0)
    tests = ConditionalTests(data, paper=False)
    g2, null_mean = tests.screen((), thread_count(threads), lambda _: None)

    b = b_statistics(data.counts, data.n_levels[:, None])
    # Groups 0 and 1 together.
    outside = np.logaddexp(math.log1p(-2 * group_prior), math.log(group_prior) + b)
    groups = _sample(
        data, math.log(group_prior) - outside, max_order, iterations, paper, seed, progress
    )
    holding: list[list[Group]] = [[] for _ in range(p)]  # the groups that each variable is in
    for group in groups:
        for variable in group:
            holding[variable].append(group)
    jointly = np.array([sum(map(groups.__getitem__, own)) for own in holding], float)
    alone = np.maximum(1 - jointly, 0) * np.exp(math.log(group_prior) + b - outside)

    rough = log_chi2_tail(g2, null_mean.round(6))
    near = np.flatnonzero(rough < math.log(MARGIN * level / p)).tolist()
    candidates: list[Group] = [(v,) for v in near]
    visited = sorted((g for g in groups if len(g) > 1), key=groups.__getitem__)[-VISITED:]
    cores = {group if paper else _core(tests, group, level / p) for group in visited}
    together = {c: sum(groups[g] for g in holding[c[0]] if set(c) <= set(g)) for c in cores}
    candidates += [c for c in cores if len(c) > 1 and together[c] >= MIN_POSTERIOR]
    tested, passed = _test(tests, candidates, level, seed)

    order = np.lexsort([data.name_ranks, -b.round(6), -(alone + jointly).round(9)])
    chosen = np.isin(order, [v for group in passed for v in group])
    selected = list(tests.names(order[chosen].tolist()))
    summary = f"BEAM selected {len(selected) or 'none'} of {p:,} variables at a level of {level:g}."
    for group in sorted((group for group in passed if len(group) > 1), key=tests.names):
        names = " with ".join(tests.names(group))
        summary += (
            f"\nA significant group: {names}; posterior of acting jointly {together[group]:.2f}."
        )
    if iterations < PER_SQUARE * p * p / 2:
        summary += "\nA chain this short can miss a pair without main effects; a scan cannot."
    columns: Columns = {"variable": [data.names[v] for v in order.tolist()]}
    values = {"score": alone + jointly, "alone": alone, "jointly": jointly, "b": b}
    options = {
        "level": level,
        "group_prior": group_prior,
        "max_order": max_order,
        "iterations": iterations,
    }
    return Selection(
        columns | {name: column[order] for name, column in values.items()} | {"selected": chosen},
        summary,
        provenance("beam", data, **options, paper=paper, seed=seed),
        details={"tests": tested},
        selected=selected,
    )


def check_two_classes(data: Dataset, title: str) -> None:
    if data.n_classes != 2:
        raise InputError(
            f"{title} needs two classes, and the target has {data.n_classes}. "
            "Merge some, or use DASSO-MB."
        )


def _sample(
    data: Dataset,
    weights: Floats,
    max_order: int,
    iterations: int,
    paper: bool,
    seed: int,
    progress: bool | None,
) -> dict[Group, float]:
    """The share of the chain's steps spent in each interacting group."""
    by_class = planes.Grouping.of(data.y, 2)
    max_cells = max(int(by_class.sizes[1]) // 3, 1)  # for SNPs, the published log3(cases) - 1
    chain = _ext.partition.Chain(
        np.asarray(View.of(data.bits).of_samples(by_class.samples)),
        by_class.starts[1],
        np.argsort(data.name_ranks),
        np.array([max(len(labels), 1) for labels in data.labels], np.int64),
        data.n_levels,
        weights,
        log_gammas(2 * data.n_samples + max_cells + 2),
        max_order,
        max_cells,
        paper,
    )
    rng, size = np.random.default_rng(seed), 16
    burn_in = 100 * data.n_variables
    burn_in = burn_in if paper else min(burn_in, max(iterations, ITERATIONS[0]))
    steps: Counter[Group] = Counter()
    with progress_bar(progress, "Sampling", burn_in + iterations) as advance:
        for left, kept in ((burn_in, False), (iterations, True)):
            while left:
                started, size = time.monotonic(), min(size, left)
                stays = np.empty((size, 1 + max_order), np.int64)
                written = chain.run(rng.random((size, 4)), stays)
                for length, *markers in stays[: written * kept].tolist():
                    steps[tuple(markers)] += length
                advance(size)
                left -= size
                size = min(2 * size, 1 << 16) if time.monotonic() < started + 0.1 else size // 2 + 1
    shares: dict[Group, float] = {}
    for padded, length in steps.items():
        group = tuple(sorted((v for v in padded if v >= 0), key=data.names.__getitem__))
        shares[group] = shares.get(group, 0) + length / iterations
    return shares


def _core(tests: ConditionalTests, group: Group, level: float) -> Group:
    """The group without its passengers: markers that add nothing, but cost little to carry."""
    while len(group) > 1:
        without = {v: tuple(u for u in group if u != v) for v in group}
        weakest = max(group, key=lambda v: round(tests.test((v,), without[v]).log_p, 6))
        if tests.test((weakest,), without[weakest]).log_p < math.log(level):
            break
        group = without[weakest]
    return group


def _test(
    tests: ConditionalTests, candidates: list[Group], level: float, seed: int
) -> tuple[Columns, list[Group]]:
    """The table of B tests, best first, and the groups that pass."""
    data, rows, passed = tests.data, [], []
    for group in candidates:
        b, log_p = b_test(tests.count_grid(group), data.n_levels[list(group)], seed)
        adjusted = log_p + math.log(math.comb(data.n_variables, len(group)))
        rows.append((round(adjusted, 9), tests.names(group), b, log_p))
        if adjusted < math.log(level):
            passed.append(group)
    rows.sort()
    columns: Columns = {"variables": [row[1] for row in rows], "b": [row[2] for row in rows]}
    adjusted_logs = np.minimum([row[0] for row in rows], 0.0)
    logs = p_columns(p=np.array([row[3] for row in rows]), p_adjusted=adjusted_logs)
    return columns | logs, passed
