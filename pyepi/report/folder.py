"""The study as a user runs it: the analysis, and then a folder with its tables and its report."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyepi.engine.pool import thread_count
from pyepi.errors import InputError, check_between
from pyepi.io.output import atomic, check_writable, write_table
from pyepi.io.results import load, save
from pyepi.report.page import write_report
from pyepi.study.pipeline import analyse
from pyepi.study.plan import speed

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result
    from pyepi.study.cohort import Covariates

BUDGET = 10  # core-minutes
REPORT, WHOLE = "report.html", "study.json"
TABLES = {"findings.cells.tsv": "cells", "hits.tsv": "hits", "singles.tsv": "singles"}
FILES = ("findings.tsv", *TABLES, REPORT, WHOLE)


def run_study(
    data: Dataset,
    *,
    out: str | Path | None = None,
    covariates: Covariates = None,
    pcs: int | None = None,
    qc: bool | Mapping[str, Any] | None = None,
    budget: float | None = None,
    minutes: float | None = None,
    max_order: int = 5,
    window: int = 1_000_000,
    permutations: int = 0,
    overwrite: bool = False,
    command: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Go from data to findings: QC, the searches that fit a budget, follow-up, and a report.

    The chance of any false finding, over all the searches together, is at most 5%.

    Parameters
    ----------
    data : Dataset
    out : path, optional
        The folder for report.html, the tables, and study.json, which `load` reads back.
    covariates : list of str, or DataFrame, optional
        Findings are adjusted for these, and they are not searched. By default ``data.covariates``.
    pcs, window
        As for `follow_up`.
    qc : bool, or dict of the options of `qc`, optional
        By default QC runs on genotype files, and on a table's SNPs if they are typed like AG.
    budget : float, optional
        The most that the searches may cost, in minutes of one fast core: 10 by default. A budget
        gives the same plan and findings on every machine.
    minutes : float, optional
        Instead, the budget that this machine's `threads` get through in this time.
    max_order : int
        The largest set, from 1 to 5. Sets too large for the sample to fill are left out.
    permutations : int
        If an interaction is found, check it by rerunning the searches up to this many times, as
        `permutation_test` does. This adds `p_interaction_bootstrap`, and is outside the budget.
    overwrite : bool
        Replace an earlier study in `out`. Other files there are never touched.
    command : str, optional
        What the report gives as the way to run the study again. By default, this call.

    Returns
    -------
    Result
        A row for each independent finding, with the columns of `follow_up`. Its other tables are
        `hits`, `cells`, `singles`, `plan`, `blanket` and `levels`, and `qc`, `removed` and
        `cooling` if those steps ran.

    Examples
    --------
    >>> import pyepi
    >>> data, truth = pyepi.simulate.sample(pyepi.simulate.xor(), cases=300, snps=30)
    >>> first = run_study(data).table.iloc[0]
    >>> first.evidence, set(first.variables) == set(truth.variables)
    ('interaction', True)
    """
    budget = budget_of(budget, minutes, threads)
    if out is not None:
        check_folder(Path(out), overwrite)
    study = analyse(
        data,
        covariates=covariates,
        pcs=pcs,
        qc=qc,
        budget=budget,
        max_order=max_order,
        window=window,
        permutations=permutations,
        seed=seed,
        threads=thread_count(threads),
        progress=progress,
    )
    options = study.provenance["options"]
    given = (f"{name}={value!r}" for name, value in options.items() if value not in (None, []))
    study.provenance["command"] = command or f"pyepi.run_study(data, {', '.join(given)})"
    if out is not None:
        write_folder(study, Path(out), overwrite)
    return study


def budget_of(budget: float | None, minutes: float | None, threads: int | None) -> float:
    if minutes is None:
        budget = BUDGET if budget is None else budget
    elif budget is None:
        check_between("minutes", minutes, 0.01, 100_000)
        budget = float(f"{minutes * speed(thread_count(threads)):.3g}")
    else:
        raise InputError("Give a budget or minutes, not both.")
    check_between("budget", budget, 0.001, 1e9)
    return budget


def check_folder(folder: Path, overwrite: bool) -> None:
    """Fail now if a study could not be written there, or would replace what it must not."""
    if not folder.is_dir():
        if folder.exists() or folder.is_symlink():
            raise InputError(f"{folder} is not a folder. Give the name of one, new or old.")
        return check_writable(folder)
    for name in FILES:
        check_writable(folder / name)
    taken = [name for name in FILES if (folder / name).exists()]
    if taken and not _is_study(folder / WHOLE):
        raise InputError(f"A study would overwrite {folder / taken[0]}. Choose another folder.")
    if taken and not overwrite:
        raise InputError(
            f"{folder} holds an earlier study. Choose another folder, or give --force "
            "(overwrite=True in Python) to replace it."
        )


def _is_study(path: Path) -> bool:
    try:
        return bool(load(path).provenance["method"] == "study")
    except InputError:
        return False


def write_folder(study: Result, folder: Path, overwrite: bool) -> None:
    """Nothing appears in the folder until every file is complete."""
    draft = (folder if folder.is_dir() else folder.parent) / f".study.{secrets.token_hex(4)}.part"
    draft.mkdir()
    try:
        tables = {name: study.details[table] for name, table in TABLES.items()}
        for name, columns in (tables | {FILES[0]: study.columns}).items():
            with atomic(draft / name) as file:
                write_table(columns, file)
        save(study, draft / WHOLE)
        write_report(study, draft / REPORT)
    except BaseException:
        shutil.rmtree(draft)
        raise
    try:
        check_folder(folder, overwrite)  # another study may have ended there meanwhile
    except InputError as error:
        raise InputError(f"{error} This study is kept in {draft}.") from error
    if not folder.exists():
        draft.rename(folder)
        return
    for name in FILES:
        (draft / name).replace(folder / name)
    draft.rmdir()
