"""Search-wide p-values: how often the whole search does as well on labels drawn under a null."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.exposures import with_exposures
from pyepi.data.outcomes import Classes
from pyepi.engine.statistics import ADJUSTED_ORDERS
from pyepi.errors import InputError, check_choice, check_count
from pyepi.followup.null_model import STRATA, Null, interaction_nulls, strata_terms
from pyepi.followup.rerun import Pipeline, Rerun, by_own_tables, call, rows_differ
from pyepi.inference import account, selection
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.inference.draws import draws_from
from pyepi.inference.evidence import listed
from pyepi.inference.resampling import MAX_DRAWS, resampled_p
from pyepi.inference.verdict import LEVEL
from pyepi.io.kinship import A_MATRIX, Kinship
from pyepi.io.results import load
from pyepi.methods import registry
from pyepi.result import Result, SetResult, provenance, typed
from pyepi.runtime import pool
from pyepi.runtime.pool import within_threads
from pyepi.runtime.progress import announce, duration
from pyepi.simulate.planning import SHORT_SECONDS, accepted
from pyepi.stats.scores import Floats

COLUMNS = {"association": "p_association_permutation", "interaction": "p_interaction_bootstrap"}


@within_threads
def permutation_test(
    data: Dataset,
    result: Result | str | Path | Pipeline,
    *,
    test: str = "association",
    permutations: int = 1000,
    strata: Any = None,
    filter: Result | str | Path | None = None,
    pcs: int | None = None,
    kinship: Kinship = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    client: Any = None,
) -> Result:
    """Give each row of a search the chance that the same search would do as well under a null.

    Each row is compared with the best row of each rerun, so its p-value allows for the whole
    search, and for the LD among the variables.

    Parameters
    ----------
    data : Dataset
        The data, with every variable that any step looked at. Its covariates, ancestry and
        relatives stay in the null.
    result : Result, the path of a saved one, or a function
        A result is rerun with its own method and options. A function takes a Dataset, and `threads`
        and `progress` if it will; it returns a Result, or None if it finds nothing.
    test : {"association", "interaction"}
        Shuffling the labels tests for association: a set passes on its main effects alone. The
        test of interaction draws labels from the whole background, main effects included.
    permutations : int
        The most reruns. They stop once 20 have matched the best row.
    strata : column name, list of names, or array of shape (samples,), optional
        Labels move only among samples that agree in these.
    filter : Selection or the path of a saved one, optional
        The result whose `.selected` variables were searched. It is rerun before each search.
    pcs, kinship, seed, threads, progress, client
        {shared}

    Returns
    -------
    Result
        The search's, with a column `p_association_permutation` or `p_interaction_bootstrap`.

    References
    ----------
    Westfall PH, Young SS (1993). Resampling-Based Multiple Testing. Wiley.
    Bůžková P, Lumley T, Rice K (2011). Annals of Human Genetics 75:36.

    Examples
    --------
    >>> import numpy as np, pyepi
    >>> X = np.random.default_rng(0).integers(2, size=(200, 10))
    >>> data = pyepi.Dataset(X, X[:, 1] ^ X[:, 4])
    >>> tested = pyepi.permutation_test(data, pyepi.scan(data), permutations=99)
    >>> tested.table.loc[0, ["variables", "p_association_permutation"]].tolist()
    [('X1', 'X4'), np.float64(0.01)]
    """
    check_choice("test", test, COLUMNS)
    check_count("permutations", permutations, 1, MAX_DRAWS)
    check_count("seed", seed, 0)
    result = load(result) if isinstance(result, str | Path) else result
    options = result.provenance["options"] if isinstance(result, Result) else {}
    if options.get("exposures"):
        data = with_exposures(data, options["exposures"])[0]
    groups, cores = _strata(data.everyone or data, strata), pool.thread_count(threads)
    filter = load(filter) if isinstance(filter, str | Path) else filter
    if not isinstance(result, Result) and (filter is not None or not callable(result)):
        raise InputError("Give a search's result, with any filter's; or a function that runs both.")
    search = Rerun.of(data, result, filter) if isinstance(result, Result) else result

    started = time.monotonic()
    again = (
        None if isinstance(result, Result) else call(search, data, threads=cores, progress=progress)
    )
    found: Any = result if isinstance(result, Result) else again
    own_options = found.provenance.get("options", {}) if isinstance(found, Result) else {}
    # The draws hold all that the background does, so counts alone compare fairly. But a search that
    # is made of residuals needs them, and censoring is not modelled well enough to leave to draws.
    is_counted = isinstance((data.everyone or data).outcome, Classes)
    is_counted &= options.get("statistic") not in ADJUSTED_ORDERS
    counts_only = {"background": False} if is_counted else {}
    if isinstance(search, Rerun):
        own = None if counts_only or not options.get("background", True) else kinship
        if is_counted or (own is not None and str(options.get("kinship")).startswith(A_MATRIX)):
            search = search.with_options(**counts_only, kinship=own)
    elif taken := accepted(search, counts_only):
        search, again = partial(search, **taken), None
    if again is None:
        started = time.monotonic()
        again = call(search, data, threads=cores, progress=progress)
    seconds = time.monotonic() - started
    if isinstance(search, Rerun):
        search.check(found, again)
    if isinstance(again, Result) and rows_differ(found, again):
        again = by_own_tables(data, found) if is_counted else found
    observed, sizes = _statistics(again, test)
    if isinstance(search, Rerun) and _judged_by(found, test) == "score":
        search = search.best_only()
    if client is None:
        announce(progress, f"Up to {permutations:,} reruns: {duration(seconds * permutations)}.")

    # Short reruns go abreast. Long ones use the threads themselves, and so answer Ctrl-C.
    inner = cores if client is None and seconds * cores > SHORT_SECONDS else 1
    how = Adjustment(
        pcs,
        kinship,
        main_effects=test == "interaction",
        transform=own_options.get("transform", "rank"),
        exposures=tuple(name for name in own_options.get("exposures") or () if name in data.names),
        seed=seed,
        threads=cores,
        progress=progress,
    )
    background = fit_background(data, how, strata_terms(groups))
    nulls = [Null(background.model)]
    if test == "interaction":
        nulls = interaction_nulls(background, found.columns["variables"])
    p, made = np.full(len(found), np.nan), []
    for model, low, high in nulls:
        tested = (low <= sizes) & (sizes <= high) & ~np.isnan(observed)
        if not tested.any():
            continue
        values, draws = resampled_p(
            data,
            observed[tested],
            draws_from(background.data, model, groups, seed),
            _Best(search, test, low, high, inner),
            draws=permutations,
            seed=seed,
            threads=cores // inner,
            progress=progress,
            client=client,
        )
        p[tested] = np.minimum(values * len(nulls), 1)
        made.append(draws)

    record = provenance("permutation_test", data, permutations=permutations, seed=seed) | {
        "reruns": sum(made),
        "strata": int(groups.max()) + 1,
        "covariates": [name for name in background.covariates if name != STRATA],
        "null_terms": [
            [data.names[i] for i in t.members] for t in selection.effects_of(nulls[-1].model)
        ],
        "background": account.facts_of(background),
        "filter": None if filter is None else filter.provenance,
    }
    name = next(iter(found.columns))
    earlier = [column for column in COLUMNS.values() if column in found.columns]
    return replace(
        found,
        columns=found.columns | {COLUMNS[test]: p},
        summary=_summary(found, test, p, record),
        provenance=found.provenance | {f"{test}_test": record},
        printed=tuple(dict.fromkeys([name, "score", *earlier, COLUMNS[test]])),
    )


@dataclass(frozen=True)
class _Best:
    """The best statistic that a search gives to a set of `low` to `high` variables."""

    search: Pipeline
    test: str
    low: int
    high: float
    threads: int

    def __call__(self, data: Dataset) -> float:
        found = call(self.search, data, threads=self.threads, progress=False)
        if found is None:
            return -np.inf
        values, sizes = _statistics(found, self.test)
        wanted = (self.low <= sizes) & (sizes <= self.high)
        return float(np.fmax.reduce(values[wanted], initial=-np.inf))


def _judged_by(result: Result, test: str) -> str:
    """The column by which the rows of different runs are compared."""
    if test == "interaction":
        return "log10_p_interaction"
    method = registry.find(result.provenance["method"])
    return method.judged_by(result.provenance["options"]) if method else "score"


def _statistics(result: Any, test: str) -> tuple[Floats, NDArray[np.intp]]:
    """What each row is judged by, the larger the better; and its number of variables."""
    if not isinstance(result, Result) or "score" not in result.columns:
        raise InputError("The function must return the result of a search, a ranker or a selector.")
    columns, by = result.columns, _judged_by(result, test)
    sizes, singles = np.ones(len(result), np.intp), True
    if isinstance(typed(result), SetResult):
        sizes = np.array([*map(len, columns["variables"])], np.intp)
        singles = result.provenance["options"].get("order") == 1
    if test == "interaction" and singles:
        raise InputError(
            f"This {result.provenance['method']} result has single variables, which cannot "
            "interact. Test it for association, or give it as the filter of a search for sets."
        )
    values = np.asarray(columns[by], float)
    return (-values - columns["log10_tests"] if by.startswith("log10_") else values), sizes


def _strata(data: Dataset, strata: Any) -> NDArray[np.intp]:
    """A number for each sample's stratum. A missing value is one more value."""
    if strata is None:
        return np.zeros(data.n_samples, np.intp)
    import pandas as pd

    names = np.ravel(strata).tolist()
    if len(names) < data.n_samples and all(isinstance(name, str) for name in names):
        table = data.covariate_table(names)
    else:
        table = pd.DataFrame(strata)
        if data.samples and table.index.is_unique and set(data.samples) <= set(table.index):
            table = table.loc[data.samples]
    if len(table) != data.n_samples or table.empty:
        raise InputError(f"strata needs column names, or {data.n_samples:,} values, one a sample.")
    groups = table.groupby(list(table), dropna=False, observed=True).ngroup().to_numpy()
    mixed = pd.Series(data.y).groupby(groups).nunique().to_numpy() > 1
    if (stuck := np.count_nonzero(~mixed[groups])) > 0.9 * data.n_samples:
        raise InputError(
            f"{stuck:,} of {data.n_samples:,} samples are in a stratum of one class, where no "
            "label can move. Use fewer strata, or give a continuous column as a covariate."
        )
    return groups.astype(np.intp)


def _summary(result: Result, test: str, p: Floats, record: dict[str, Any]) -> str:
    if not record["reruns"]:
        return f"The search returned nothing to test for {test}."
    names = next(iter(result.columns.values()))
    passing = [names[row] for row in np.argsort(p, kind="stable") if p[row] <= LEVEL]
    shown = [name if isinstance(name, str) else " × ".join(name) for name in passing]
    lead = listed(shown, "row") if shown else "no row"
    kept = [f"{record['strata']:,} strata"] * (record["strata"] > 1) + record["covariates"]
    kept += record["background"]["structure"]
    given = f", given {', '.join(kept)}" * bool(kept)
    how = f"shuffled labels{given}. Main effects alone can pass: this does not test interaction"
    if test == "interaction":
        count = len(record["null_terms"])
        how = f"labels drawn from a fit of {count} lower-order effect{'s' * (count != 1)}{given}"
    method = result.provenance["method"]
    steps = f"{record['filter']['method']} and {method}" if record["filter"] else method
    lines = [
        f"{test.capitalize()} at the {LEVEL:.0%} search-wide level: {lead}. "
        f"The least p is {np.nanmin(p):.2g}.",
        f"Reran {steps} {record['reruns']:,} times on {how}.",
    ]
    if result.provenance["options"].get("variables") and not record["filter"]:
        lines.append("This holds if the list of variables was chosen without seeing the outcome.")
    return "\n".join(lines)
