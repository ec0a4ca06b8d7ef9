"""Scans: the best sets of one size, by one statistic."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from pyepi.data.chosen import as_name
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes
from pyepi.engine.checkpoint import open_checkpoint, saved_option
from pyepi.engine.reducers import Apart, Top
from pyepi.engine.search import Run, search
from pyepi.engine.space import MAX_ORDER, Names, Space
from pyepi.engine.statistics import ADJUSTED_ORDERS, SCAN_STATISTICS
from pyepi.engine.statistics.tables import Boost, JointStatistic
from pyepi.errors import InputError, check_between, check_choice, check_count
from pyepi.inference import added
from pyepi.inference.adjustment import TRANSFORMS, Adjustment
from pyepi.inference.evidence import MAX_TOP, Assessor, ranked_sets
from pyepi.io.kinship import Kinship, recorded
from pyepi.io.output import check_table_name, check_writable
from pyepi.io.sheets.columns import as_list
from pyepi.methods.registry import method, on_classes
from pyepi.methods.sets.merge import shard_facts
from pyepi.result import SetResult, provenance
from pyepi.runtime.progress import amount
from pyepi.runtime.survey import survey
from pyepi.stats.priors import cell_prior, log_model_prior

TOP = 100


class _Job(NamedTuple):
    """Which sets are searched, and how. It is checked before any background is fitted."""

    space: Space
    apart: Apart | None
    run: Run
    checkpoint: str | Path | None


def _judged_by(options: dict[str, Any]) -> str:
    counted = SCAN_STATISTICS.get(options["statistic"])
    return counted.judged_by if counted else "score"


@method(judged_by=_judged_by, top_only_cuts=True, counts=False)
def scan(
    data: Dataset,
    *,
    order: int = 2,
    statistic: str | None = None,
    top: int | None = None,
    max_p: float | None = None,
    out: str | Path | IO[str] | None = None,
    min_distance: int | None = None,
    variables: Names = None,
    against: Names = None,
    exposures: Names = None,
    transform: str = "rank",
    alpha: float = 54,
    prior: Sequence[float] | None = None,
    paper: bool = False,
    background: bool = True,
    kinship: Kinship = "auto",
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: str | Path | None = None,
    shard: tuple[int, int] | None = None,
    client: Any = None,
) -> SetResult:
    """Score every set of `order` variables, and report the best.

    Parameters
    ----------
    data
        {shared}
    order : int
        The size of the sets, from 1 to 8.
    statistic : {"additive", "genotypic", "g2", "bdeu", "boost"}, optional
        The first two are adjusted for the background, and take every kind of outcome. "additive"
        tests a pair's product term, and "genotypic" any pattern of interaction in up to 5
        variables. The others count classes: G² and the log Bayes factor measure all that a set
        says of the outcome, and BOOST what a pair's main effects leave unexplained. By default
        "g2" for classes without covariates, "additive" with exposures, and else "genotypic".
    top : int, optional
        How many sets to report: 100 by default, or all that `max_p` lets through.
    max_p : float, optional
        Report the sets whose unadjusted p-value is at most this. For the adjusted statistics.
    out : path or text file, optional
        With `max_p`, write every row to this table as it is tested, and return only the first.
    min_distance : int, optional
        Skip the sets that have two SNPs fewer than this many base pairs apart.
    variables : list of str, optional
        Search only these. Those that a ranker or a selector chose count as all that it chose from.
    against : list of str, optional
        Search the sets that have one member in `variables` and another in `against`. Any further
        members come from either list.
    exposures
        {shared}
    transform : {"rank", "none"}
        {shared}
        It applies to the adjusted statistics.
    alpha, prior
        {shared}
    paper : bool
        {shared}
        It scores by BDeu, gives every model the same prior, and fits no background.
    background, kinship, threads, progress, checkpoint, shard, client
        {shared}

    Returns
    -------
    SetResult
        One row per set, best first. `score` is the statistic; of an adjusted one, −log10 p.

    References
    ----------
    Wan X, et al. (2010). BOOST: a fast approach to detecting gene-gene interactions in genome-wide
    case-control studies. American Journal of Human Genetics 87:325.

    Examples
    --------
    >>> import numpy as np, pyepi
    >>> X = np.random.default_rng(0).integers(3, size=(500, 50))
    >>> data = pyepi.Dataset(X, X[:, 3] == X[:, 8])
    >>> pyepi.scan(data, statistic="boost").table.variables[0]
    ('X3', 'X8')
    """
    check_count("order", order, 1, MAX_ORDER)
    if statistic is None:
        statistic = saved_option(checkpoint, "statistic")
    if statistic is None:
        statistic = _usual(data, order, background and not paper, exposures, max_p)
    _check_statistic(statistic, order, max_p)
    check_choice("transform", transform, TRANSFORMS)
    if top is not None:
        check_count("top", top, 1, MAX_TOP)
    if order == 1 and (against is not None or exposures is not None or shard):
        raise InputError(
            "Shards, exposures, and one list against another need an order of 2 or more."
        )
    if out is not None and (max_p is None or shard):
        raise InputError("out is for the rows of max_p, without shards. Otherwise save the result.")
    variables, against = (
        names if names is None or isinstance(names, str) else list(map(as_name, names))
        for names in (variables, against)
    )
    if variables is not None and data.is_vast:
        exposures = None if exposures is None else as_list(exposures)
        named = [*as_list(variables), *as_list(against)]
        data.index(set(named) - data.variables.removed)  # a wrong name is refused
        data = data.only([*named, *(exposures or ())])
    if exposures is not None:
        from pyepi.data.exposures import with_exposures

        if against is not None:
            raise InputError(
                "Give exposures or against, not both. `variables` limits the partners."
            )
        data, exposures = with_exposures(data, exposures)
    options = {
        "order": order,
        "statistic": statistic,
        "top": TOP if top is None and max_p is None else top,
        "variables": variables,
        "against": against,
        "alpha": alpha,
        "prior": prior,
        "paper": paper,
        "shard": shard,
        "min_distance": min_distance or None,
        "exposures": exposures,
        "background": background and not paper,
        "kinship": kinship,
        "threads": threads,
        "progress": progress,
    }
    run = Run(threads, progress, client, None, shard)
    _check_paths(out, checkpoint)
    survey(data, progress)
    job = _Job(_space(data, options), Apart.of(data, min_distance), run, checkpoint)
    if statistic in SCAN_STATISTICS:
        return _counted(data, job, **options)
    return _adjusted(data, job, out, options | {"transform": transform, "max_p": max_p})


def _usual(data: Dataset, order: int, wanted: bool, exposures: Names, max_p: float | None) -> str:
    if exposures is not None:
        return "additive" if order == 2 else "genotypic"
    if max_p is not None or not isinstance(data.outcome, Classes):
        return "genotypic"
    if not wanted or not (data.annotations.digest or data.everyone is not None):
        return "g2"
    from pyepi.inference.screen import MOST_CLASSES

    fits = order in ADJUSTED_ORDERS["genotypic"] and data.n_classes <= MOST_CLASSES
    return "genotypic" if fits else "g2"


def _check_statistic(statistic: str, order: int, max_p: float | None) -> None:
    check_choice("statistic", statistic, [*ADJUSTED_ORDERS, *SCAN_STATISTICS])
    if statistic in SCAN_STATISTICS:
        SCAN_STATISTICS[statistic].check_order(order)
        if max_p is not None:
            raise InputError(
                f"max_p needs the statistic additive or genotypic, not {statistic}. Of pairs, "
                "genotypic tests what BOOST does."
            )
    elif order not in ADJUSTED_ORDERS[statistic]:
        raise InputError("additive is for pairs, and genotypic for sets of up to 5 variables.")
    if max_p is not None:
        check_between("max_p", max_p, 1e-300, 1)


def _check_paths(out: str | Path | IO[str] | None, checkpoint: str | Path | None) -> None:
    if checkpoint is not None:
        check_writable(Path(checkpoint))
    if isinstance(out, str | Path):
        check_writable(Path(out))
        check_table_name(Path(out))
        if checkpoint is not None and Path(out).resolve() == Path(checkpoint).resolve():
            raise InputError(f"out and checkpoint both name {out}. Give each its own file.")


def _space(data: Dataset, options: dict[str, Any]) -> Space:
    orders = range(options["order"], options["order"] + 1)
    if options["exposures"] is None:
        return Space.of(data, orders, options["variables"], options["against"])
    partners = data.names if options["variables"] is None else options["variables"]
    return Space.of(data, orders, options["exposures"], partners)


def _provenance(data: Dataset, options: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in options.items() if name not in ("threads", "progress")}
    return provenance("scan", data, **kept | {"kinship": recorded(options["kinship"])})


@on_classes
def _counted(data: Dataset, job: _Job, **options: Any) -> SetResult:
    order, top, paper = options["order"], options["top"], options["paper"]
    space, apart, run, checkpoint = job
    cells = cell_prior(options["alpha"], data.class_sizes, data.n_levels, order, paper)
    models = log_model_prior(options["prior"], data.n_variables, order, paper)
    assessor = Assessor.of(
        data, options["background"], options["kinship"], run.threads, run.progress
    )
    record, ranking = _provenance(data, options), SCAN_STATISTICS[options["statistic"]](cells)
    hopeful = None
    if order == 1:
        assert isinstance(ranking, JointStatistic)  # the others do not take this order
        found = ranking.best_singles(data, np.concatenate(space.parts), top)
    else:
        run = replace(run, checkpoint=open_checkpoint(checkpoint, data, record))
        adds = isinstance(ranking, Boost) and assessor.wanted
        reducer = added.reducer(data, space, top) if adds else Top(top)
        found, examined = search(data, space, ranking, replace(reducer, apart=apart), run)
        found, others = added.split(found, top, pairs=0)
        hopeful = ranked_sets(data, others)
        if run.shard:
            record |= shard_facts(data, space, examined)
    how = f"Scanned {{}}; score is {ranking.words}."
    listed = [*(options["variables"] or ()), *(options["against"] or ())]
    if gone := data.variables.removed.intersection(listed):
        how += f" QC removed {len(gone):,} of the listed variables."
    return assessor.result(ranked_sets(data, found), space, (cells, models), how, record, hopeful)


def _adjusted(
    data: Dataset, job: _Job, out: str | Path | IO[str] | None, options: dict[str, Any]
) -> SetResult:
    from pyepi.inference.background import fit_background
    from pyepi.methods.sets.adjusted import AdjustedScan

    data.required_outcome()
    space, apart, run, checkpoint = job
    out = Path(out) if isinstance(out, str) else out
    max_p, shards = options["max_p"], run.shard[1] if run.shard else 1
    if max_p and out is None and max_p * space.n_sets > MAX_TOP * shards:
        raise InputError(
            f"About {amount(max_p * space.n_sets)} sets would have p ≤ {max_p:g}, which is too "
            "many to hold. Lower max_p, or write them to a .tsv or .csv file with out."
        )
    adjustment = Adjustment.of_search(
        options["background"],
        options["kinship"],
        main_effects=options["order"] > 1,
        transform=options["transform"],
        exposures=options["exposures"] or (),
        threads=run.threads,
        progress=run.progress,
    )
    background, product = fit_background(data, adjustment), options["statistic"] == "additive"
    record = _provenance(data, options)
    adjusted = AdjustedScan(background, space, product, apart, run, checkpoint, record)
    return adjusted.past(max_p, options["top"], out) if max_p else adjusted.best(options["top"])
