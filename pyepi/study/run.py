"""`run_study`: the analysis, and then its folder."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyepi import journal, limits
from pyepi.engine.search import Run
from pyepi.errors import InputError, check_between
from pyepi.genetics.genes import GeneMap
from pyepi.genetics.linkage import WINDOW
from pyepi.inference.adjustment import Adjustment
from pyepi.io.kinship import Kinship
from pyepi.io.sheets.columns import as_list
from pyepi.runtime.pool import thread_count, within_threads
from pyepi.runtime.survey import survey
from pyepi.study.checkpoint import StudyCheckpoint, check_checkpoint, has_written
from pyepi.study.folder import check_folder, write_folder
from pyepi.study.pipeline import Design, analyse, record_of
from pyepi.study.plan import BUDGET, check_room, speed
from pyepi.study.searches import Where

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.followup.findings import Covariates
    from pyepi.result import Result


@within_threads
def run_study(
    data: Dataset,
    *,
    out: str | Path | None = None,
    covariates: Covariates = None,
    exposures: Iterable[str] | None = None,
    transform: str = "rank",
    pcs: int | None = None,
    kinship: Kinship = "auto",
    genes: str | Path | None = None,
    qc: bool | Mapping[str, Any] | None = None,
    budget: float | None = None,
    minutes: float | None = None,
    max_order: int = 5,
    window: int = WINDOW,
    permutations: int = 0,
    overwrite: bool = False,
    command: str | None = None,
    checkpoint: str | Path | None = None,
    shard: tuple[int, int] | None = None,
    client: Any = None,
    memory: str | int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Go from data to findings: QC, the searches that fit a budget, follow-up, and a report.

    The chance of any false finding, over all the searches together, is at most 5%.

    Parameters
    ----------
    data
        {shared}
    out : path, optional
        The folder for report.html, the tables, and study.json, which `load` reads back.
    covariates, exposures, transform, pcs, kinship
        {shared}
    genes : path, optional
        {shared}
        The regional plots show the genes too.
    qc : bool, or dict of the options of `qc`, optional
        By default QC runs on genotype files, and on a table's SNPs if they are written like AG.
    budget : float, optional
        The most that the searches may cost, in minutes of one fast core. By default 10, or up
        to 60 if that covers all pairs. A budget gives the same plan and findings on every machine.
    minutes : float, optional
        In place of `budget`: how long the searches may take on this machine, in minutes.
    max_order : int
        The largest set, from 1 to 5. Sets too large for the sample to fill are left out.
    window
        {shared}
    permutations : int
        If an interaction is found, check it by rerunning the searches up to this many times, as
        `permutation_test` does. This adds `p_interaction_bootstrap`, and is outside the budget.
    overwrite : bool
        Replace an earlier study in `out`. Other files there are never touched.
    command : str, optional
        What the report gives as the way to run the study again. By default, this call.
    checkpoint : path, optional
        A folder to save progress in. The same call resumes from it.
    shard : (i, n), optional
        Run only the i-th of n equal parts of the searches, and save it in the `checkpoint`, which
        all the shards share. The same call without a shard then gives the findings.
    client : dask.distributed.Client, optional
        Run the exhaustive searches on this cluster.
    memory, seed, threads, progress
        {shared}

    Returns
    -------
    Result
        A row for each independent finding, with the columns of `follow_up`. Its other tables are
        `hits`, `cells`, `singles`, `plan`, `shares`, `blanket`, `levels` and `background`, and
        `qc`, `removed` and `cooling` if those steps ran. Exposures add `subgroups`, and survival
        `curves`. `members`, `contrasts` and `cohort` describe the findings and the samples, and
        the plots read `regions`, `region_genes`, `sampled_pairs`, `ancestry` and `kinship`.
        In a notebook, the result shows its plots.

    Examples
    --------
    >>> import pyepi
    >>> data, truth = pyepi.simulate.sample(pyepi.simulate.xor(), cases=300, snps=30)
    >>> first = run_study(data).table.iloc[0]
    >>> first.evidence, set(first.variables) == set(truth.variables)
    ('interaction', True)
    """
    budget = budget_of(budget, minutes, threads)
    folder, saved = (None if path is None else Path(path) for path in (out, checkpoint))
    overwrite = check_paths(folder, saved, shard, overwrite, data.n_variables)
    if client is not None:
        from pyepi.runtime.cluster import check_installed

        check_installed(client)
    adjustment = Adjustment(
        pcs,
        kinship,
        window,
        seed=seed,
        threads=thread_count(threads),
        progress=progress,
        transform=transform,
        exposures=(*as_list(exposures),),
    )
    gene_map = None if genes is None else GeneMap(genes, data)
    design = Design(qc, budget, max_order, permutations, gene_map)
    # As part of the data, covariates lose the samples that QC removes.
    adjusted = data if covariates is None else data.with_covariates(covariates)
    adjusted.required_outcome()
    design.check()
    with limits.capped(memory):
        check_room(adjusted, thread_count(threads))
        survey(data, progress)
        record = record_of(data, adjustment, design)
        kept = StudyCheckpoint(saved, _identity(record, adjusted)) if saved else None
        with journal.kept_in(kept):
            study = analyse(adjusted, adjustment, design, record, Where(kept, shard, client))
    if shard:
        return study
    options = study.provenance["options"]
    if genes is not None:  # only now, as they change nothing that a checkpoint holds
        options["genes"] = str(genes)
    given = (
        f"{name}={value!r}" for name, value in options.items() if value not in (None, [], "rank")
    )
    study.provenance["command"] = command or f"pyepi.run_study(data, {', '.join(given)})"
    if folder is not None:
        if kept:
            kept.note_writing(folder)
        write_folder(study, folder, overwrite)
    return study


def check_paths(
    out: Path | None,
    checkpoint: Path | None,
    shard: tuple[int, int] | None,
    overwrite: bool,
    n_variables: int = 0,
) -> bool:
    """Fail now if the study could not be saved. Gives whether it may replace the one in `out`."""
    Run(shard=shard)
    if checkpoint is not None:
        check_checkpoint(checkpoint, out)
    elif shard:
        raise InputError("A study's shards are saved in its checkpoint. Give all the same one.")
    if out is not None and not shard:
        overwrite = overwrite or has_written(checkpoint, out)
        check_folder(out, overwrite, n_variables)
    return overwrite


def _identity(record: dict[str, Any], data: Dataset) -> dict[str, Any]:
    """The provenance, with all else that could change an answer in a checkpoint."""
    everyone = data.everyone or data
    clusters = everyone.annotations.clusters
    places = [data.variants.position, *data.variants.runs] if data.variants else []
    more = {
        "budget": record["options"]["budget"] or BUDGET,  # as earlier checkpoints have the default
        "the covariates' digest": journal.digest(everyone.annotations.digest),
        "the samples' digest": journal.digest(
            everyone.outcome.digest(), clusters and clusters.codes, data.annotations.sex
        ),
        "the positions' digest": journal.digest(*places, data.among),
    }
    return record | {"options": record["options"] | more}


def budget_of(budget: float | None, minutes: float | None, threads: int | None) -> float | None:
    """None leaves it to the plan."""
    if minutes is not None:
        if budget is not None:
            raise InputError("Give a budget or minutes, not both.")
        check_between("minutes", minutes, 0.01, 100_000)
        budget = float(f"{minutes * speed(thread_count(threads)):.3g}")
    if budget is not None:
        check_between("budget", budget, 0.001, 1e9)
    return budget
