"""A whole study, from data to findings. `pyepi.run_study` adds the folder and the report."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.labelling import GENOTYPES
from pyepi.errors import InputError, check_choice, check_count
from pyepi.followup.findings import PRINTED, follow_up
from pyepi.followup.permutation import permutation_test
from pyepi.genetics import quality, snps
from pyepi.inference.background import Background
from pyepi.inference.evidence import LEVEL
from pyepi.inference.resampling import MAX_DRAWS
from pyepi.report import wording
from pyepi.report.wording import BOOTSTRAP
from pyepi.result import Columns, Result, SetResult, provenance, take_rows
from pyepi.runtime.progress import announce
from pyepi.study.plan import ERROR_SHARES, Plan, make_plan
from pyepi.study.searches import REFITS, Searches, run_searches

if TYPE_CHECKING:
    from pyepi.inference.background import Covariates

INFLATED = 1.1  # the genomic inflation factor that deserves a word
ENOUGH_TESTS = 1000  # for that factor to be steady
RESTATES = 0.4  # of the outcome's entropy, explained by one variable


def analyse(
    data: Dataset,
    *,
    covariates: Covariates,
    pcs: int | None,
    qc: bool | Mapping[str, Any] | None,
    budget: float,
    max_order: int,
    window: int,
    permutations: int,
    seed: int,
    threads: int,
    progress: bool | None,
) -> Result:
    """See `pyepi.run_study`."""
    check_count("max_order", max_order, 1, max(ERROR_SHARES))
    check_count("window", window, 0)
    check_count("permutations", permutations, 0, MAX_DRAWS)
    check_count("seed", seed, 0)
    options = {"pcs": pcs, "qc": qc, "budget": budget, "max_order": max_order, "window": window}
    record = provenance("study", data, **options, permutations=permutations, seed=seed)
    how: dict[str, Any] = {"threads": threads, "progress": progress}

    notes, details = data.notes, dict[str, Columns]()
    if covariates is not None:  # as part of the data, they lose the samples that QC removes
        data = data.with_covariates(covariates)
    if qc or qc == {} or (qc is None and _has_genotypes(data)):
        limits = dict(qc) if isinstance(qc, Mapping) else {}
        for name in limits:
            check_choice(
                "An option of qc", name, list(inspect.signature(quality.qc).parameters)[1:]
            )
        checked = quality.qc(data, **limits | how)
        data, details = checked.data, {"qc": checked.columns, "removed": checked.details["removed"]}
        announce(progress, checked.summary)
    if data.n_levels.max() < 2:
        raise InputError("No variable takes more than one value, so there is nothing to search.")
    # Covariates or components that cannot be had are refused before the search.
    background = Background(data, None, pcs or 0, seed=seed, **how)
    record["options"]["covariates"] = background.names

    plan = make_plan(data, budget, max_order)
    announce(progress, plan.describe(threads))
    searches = run_searches(data, plan, seed, threads, progress)
    origin = {tuple(data.names[i] for i in c.members): c.search for c in searches.shortlist()}
    tests = {order: plan.log_tests(order) / math.log(10) for order in plan.eligible}
    shortlist: Columns = {"variables": [*origin], "log10_tests": [tests[len(s)] for s in origin]}
    refits = follow_up(
        data, Result(shortlist, "", {}), pcs=pcs, window=window, top=len(origin), seed=seed, **how
    )

    count = sum(evidence != "none" for evidence in refits.columns["evidence"])
    findings = take_rows(refits.columns, range(count))
    if permutations and "interaction" in findings["evidence"]:
        tested = _bootstrap(data, plan, pcs, permutations, seed, how)
        findings[BOOTSTRAP] = [tested.get(members, math.nan) for members in findings["variables"]]
    details |= {"plan": plan.columns()} | searches.details | _evidence(data, refits, count, origin)
    record["analysed"] = {
        "samples": data.n_samples,
        "variables": data.n_variables,
        "classes": list(data.classes),
        "class_sizes": data.class_sizes.tolist(),
        "notes": list(notes),
        "pcs": refits.provenance["options"]["pcs"],
        "inflation": _inflation(details["singles"]),
        "log10_thresholds": [math.log10(LEVEL) - tests[order] for order in tests],
    }
    study = SetResult(findings, "", record, PRINTED, details)
    record["cautions"] = _cautions(study) + plan.gaps + _unrefitted(study, searches, background)
    study.summary = wording.summary(study)
    return study


def _has_genotypes(data: Dataset) -> bool:
    """A table's 0, 1 and 2 may be grades, which the Hardy-Weinberg test would throw out."""
    if data.variants is not None:
        return True
    columns = snps.snps_of(data)[0]
    return len(columns) > 0 and all(data.labels[i][0] not in GENOTYPES for i in columns)


def _bootstrap(
    data: Dataset, plan: Plan, pcs: int | None, permutations: int, seed: int, how: dict[str, Any]
) -> dict[tuple[str, ...], float]:
    """Each hit's p-value from rerunning every search on outcomes drawn without interactions."""

    def rerun(data: Dataset, threads: int, progress: bool | None) -> Result:
        shortlist = run_searches(data, plan, seed, threads, False).shortlist()
        hits = [c for c in shortlist if c.members[1:]]
        columns: Columns = {
            "variables": [tuple(data.names[i] for i in hit.members) for hit in hits],
            "score": [-hit.interaction for hit in hits],
            "evidence": [hit.evidence for hit in hits],
            "log10_p_interaction": [hit.interaction for hit in hits],
            "log10_tests": [plan.log_tests(len(hit.members)) / math.log(10) for hit in hits],
        }
        return SetResult(columns, "", {"method": "study", "options": {}})

    import pandas as pd

    columns = pd.DataFrame(Background(data, None, pcs, seed=seed, **how).covariates.T)
    adjusted = data.annotated(covariates=columns)
    tested = permutation_test(
        adjusted, rerun, test="interaction", permutations=permutations, seed=seed, **how
    )
    return dict(zip(tested.columns["variables"], tested.columns[BOOTSTRAP], strict=True))


def _evidence(
    data: Dataset, refits: Result, count: int, origin: dict[tuple[str, ...], str]
) -> dict[str, Columns]:
    """The tables of hits, cells and levels, given that the first `count` findings pass."""
    hits, table = refits.details["hits"], refits.details["cells"]
    kept = set(refits.columns["variables"][:count])
    names = sorted({name for members in kept for name in members})
    levels = [(n, level) for n in names for level in data.variables.level_names(data.index(n)[0])]
    numbers = [number if number <= count else 0 for number in hits["finding"]]
    return {
        "hits": hits | {"finding": numbers, "search": [origin[s] for s in hits["variables"]]},
        "cells": take_rows(table, [i for i, s in enumerate(table["variables"]) if s in kept]),
        "levels": {"variable": [n for n, _ in levels], "level": [level for _, level in levels]},
    }


def _inflation(singles: Columns) -> float | None:
    """Genomic control's λ: the median p-value as a χ² on 1 df, over what chance would give."""
    from scipy.special import chdtri

    if len(singles["log10_p"]) < ENOUGH_TESTS:
        return None
    median = 10 ** max(float(np.median(singles["log10_p"])), -300)
    return round(float(chdtri(1, median) / chdtri(1, 0.5)), 3)


def _cautions(study: Result) -> list[str]:
    facts, singles, lines = study.provenance["analysed"], study.details["singles"], []
    shares = np.divide(facts["class_sizes"], facts["samples"])
    explained = np.divide(singles["g2"], 2 * facts["samples"] * -(shares @ np.log(shares)))
    if suspects := [singles["variable"][i] for i in np.flatnonzero(explained > RESTATES)[:5]]:
        lines.append(
            f"The outcome can largely be read off {wording.listed(suspects)}. Exclude any "
            "variable that restates the outcome or follows from it."
        )
    if (facts["inflation"] or 1) > INFLATED:
        remedy = "Findings are adjusted for ancestry" if facts["pcs"] else "Consider covariates"
        lines.append(
            f"The single-variable tests run high (λ = {facts['inflation']:.2f}), as they do when "
            f"the classes differ in ancestry or batch. {remedy}."
        )
    return lines


def _unrefitted(study: Result, searches: Searches, background: Background) -> list[str]:
    """What the refits had to leave out."""
    lines = []
    if lacking := int(np.count_nonzero(~background.complete)):
        lines.append(
            f"Left out of the refits for lack of a covariate: {wording.counted(lacking, 'sample')}."
        )
    untested = [
        " × ".join(hit["variables"])
        for hit in wording.rows(study.details["hits"])
        if math.isnan(hit["p_joint"])
        and searches.found[tuple(background.data.index(hit["variables"]))].evidence == "interaction"
    ]
    if untested:
        lines.append(
            f"Passed the search, but has too many cells to refit: {'; '.join(untested[:5])}. "
            "Merge some of the levels, and run again."
        )
    if searches.crowded:
        lines.append(
            f"More interactions passed than the {REFITS} that were refitted. To see the weaker "
            "ones, exclude the variables of the first findings, or prune for LD, and run again."
        )
    return lines
