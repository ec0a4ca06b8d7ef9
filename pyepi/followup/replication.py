"""Testing findings in a second cohort."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data.cells import Cells
from pyepi.data.dataset import Dataset
from pyepi.data.regions import plain_name
from pyepi.errors import InputError, check_count
from pyepi.followup import cases, cells
from pyepi.followup.findings import MAX_HITS, follow_up
from pyepi.followup.hits import (
    Hits,
    Table,
    loaded,
    numbers,
    option_of,
    table_of,
    with_exposures_of,
)
from pyepi.followup.levels import Levels
from pyepi.genetics import snps
from pyepi.genetics.alignment import align
from pyepi.inference import account
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import fit_background
from pyepi.inference.linear import LinearModels
from pyepi.inference.refit import Refitter
from pyepi.inference.set_models import SetModels
from pyepi.inference.verdict import LEVEL
from pyepi.io.kinship import Kinship, recorded
from pyepi.io.saved import read_table
from pyepi.result import (
    Columns,
    Members,
    Result,
    checksum_without_covariates,
    p_columns,
    provenance,
)
from pyepi.runtime.pool import within_threads
from pyepi.runtime.progress import progress_bar
from pyepi.runtime.survey import survey
from pyepi.stats.design import Floats
from pyepi.stats.newton import solve
from pyepi.stats.regression import along

if TYPE_CHECKING:
    from pyepi.followup.findings import Covariates

VERDICTS = ("replicated", "different pattern", "not replicated", "not tested")
PRINTED = ("variables", "verdict", "tested", "n", "p_pattern_adjusted", "effect_ratio", "agreement")


@dataclass
class Claim:
    """A finding as the discovery cohort showed it."""

    names: Members
    positions: list[str]
    evidence: str
    # By cell, and then by outcome: ln of an odds or hazard ratio, or a standardised difference.
    effects: dict[Members, dict[str, float]]
    levels: list[dict[str, float]]  # for each member, the number of samples at each level
    measure: str  # the column of the cells that the effects came from

    @property
    def tested(self) -> str:
        joint = self.evidence == "association" or len(self.names) == 1
        return "association" if joint else "interaction"

    def as_shown(self) -> list[Levels]:
        """The members' levels, with the discovery's reference: the cell that has no effect."""
        reference = min(self.effects, key=lambda cell: sum(map(abs, self.effects[cell].values())))
        return [
            Levels(list(own), list(range(len(own))), list(own).index(level))
            for own, level in zip(self.levels, reference, strict=True)
        ]


@within_threads
def replicate(
    data: Dataset,
    hits: Hits,
    *,
    discovery: Dataset | None = None,
    covariates: Covariates = None,
    pcs: int | None = None,
    kinship: Kinship = "auto",
    top: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Test whether each finding shows the same pattern of effects in a second cohort.

    Parameters
    ----------
    data : Dataset
        The second cohort. SNPs are found by name or position, and their alleles are aligned.
    hits : Result or path
        What `follow_up` or `run_study` gave. With `discovery`, anything that `follow_up` takes.
    discovery : Dataset, optional
        The data in which the hits were found. They are followed up in it first.
    covariates : list of str, or DataFrame, optional
        {shared}
        They are those of the second cohort.
    pcs
        {shared}
    kinship : "auto", None, matrix or path
        {shared}
        They are those of the second cohort.
    top : int, optional
        Test only this many findings. By default the significant ones, or all if none is.
    seed, threads, progress
        {shared}

    Returns
    -------
    Result
        A row per finding. `p_pattern` is the one-sided score test of the discovery's log odds
        ratios, given the lower-order terms and the covariates; `p_any` tests for any pattern.

    Examples
    --------
    >>> import pyepi
    >>> from pyepi.simulate import plant, sample, xor
    >>> first, truth = sample(xor(), cases=300, snps=50)
    >>> others = sample(None, snps=50, noise_maf=0.5, seed=1).data
    >>> second = plant(xor(), others, at=truth.variables, prevalence=0.3).data
    >>> replicate(second, follow_up(first, pyepi.scan(first))).table.verdict.tolist()
    ['replicated']
    """
    how: dict[str, Any] = {"seed": seed, "threads": threads, "progress": progress}
    if top is not None:
        check_count("top", top, 1, MAX_HITS)
    hits = loaded(hits)
    if discovery is not None and not _has_cells(hits):
        hits = follow_up(discovery, hits, **how)
    claims = _claims(hits, set(data.names))
    claims = claims[:top] if top else [c for c in claims if c.evidence != "none"] or claims
    if data.is_vast:
        data = data.only(name for claim in claims for name in _names_in(data, claim))
    survey(data, progress)
    adjusted = data if covariates is None else data.adjusted_for(covariates)
    adjusted, exposures = with_exposures_of(adjusted, hits, None)
    transform = option_of(hits, "transform") or "rank"
    options = Adjustment(pcs, kinship, transform=transform, exposures=exposures, **how)
    background = fit_background(adjusted, options)
    refitter, facts = Refitter(background), account.facts_of(background)
    is_snp = np.isin(np.arange(adjusted.n_variables), snps.snps_of(adjusted)[0])
    rows = []
    with progress_bar(progress, "Replicating", len(claims)) as advance:
        for claim in claims:
            rows.append(_test(refitter, data, claim, is_snp))
            advance(1)

    found = {name: np.array([row.get(name, np.nan) for row in rows]) for name in ("pattern", "any")}
    tested = ~np.isnan(found["pattern"])
    pattern, anything = (np.minimum(p + math.log(tested.sum() or 1), 0) for p in found.values())
    passes = [pattern <= math.log(LEVEL), anything <= math.log(LEVEL), tested]
    verdicts = np.select(passes, VERDICTS[:3], VERDICTS[3]).tolist()
    columns: Columns = {
        "variables": [claim.names for claim in claims],
        "verdict": verdicts,
        "tested": [claim.tested for claim in claims],
        "n": [row.get("n", 0) for row in rows],
        "effect_ratio": [row.get("effect_ratio", math.nan) for row in rows],
        "agreement": [row.get("agreement", math.nan) for row in rows],
        "note": [row["note"] for row in rows],
        **p_columns(p_pattern=found["pattern"], p_pattern_adjusted=pattern, p_any=found["any"]),
    }
    order = np.lexsort((np.nan_to_num(found["pattern"]), [*map(VERDICTS.index, verdicts)]))
    columns = {name: [values[i] for i in order] for name, values in columns.items()}
    counts = Counter(verdicts)
    tally = ", ".join(f"{counts[v]:,} {v}" for v in VERDICTS if counts[v]) or "nothing to test"
    notes = [note for note in dict.fromkeys(columns["note"]) if note]
    lines = [f"Of {len(claims):,} finding{'s' * (len(claims) != 1)}: {tally}.", *notes[:5]]
    lines.append(f"Tested at {LEVEL:.0%} over all findings. {facts['text']}")
    checksums = data.checksum, checksum_without_covariates(data)
    if isinstance(hits, Result) and hits.provenance["checksum"] in checksums:
        lines.insert(0, "This is the discovery data itself, so it replicates nothing.")
    held = {"covariates": facts["covariates"], "pcs": facts["pcs"], "kinship": recorded(kinship)}
    record = provenance("replicate", data, **held, top=top, seed=seed) | {"background": facts}
    details = {"cells": cells.joined([row["cells"] for row in rows if "cells" in row])}
    return Result(columns, "\n".join(lines), record, PRINTED, details)


def _has_cells(hits: Hits) -> bool:
    """As the results of `follow_up` and `run_study` do, fresh or loaded."""
    return isinstance(hits, Result) and "cells" in hits.details and "positions" in hits.columns


def _claims(hits: Hits, known: set[str]) -> list[Claim]:
    findings = table_of(hits, known)
    saved = cells.path_beside(Path(hits)) if isinstance(hits, str | Path) else None
    if isinstance(hits, Result) and _has_cells(hits):
        table: Table = {name: list(values) for name, values in hits.details["cells"].items()}
    elif saved and saved.is_file() and "positions" in findings:
        table = read_table(saved)
    else:
        raise InputError(
            "Replication compares the pattern of effects, which these hits do not hold. Give the "
            "discovery data too (--discovery), or give findings saved by `pyepi follow-up --out`"
            + (f", with {saved.name} beside them." if saved else ".")
        )
    table = table_of(Result(dict(table), "", {}), known)
    measure = next(
        (name for name in ("standardised", "hazard_ratio") if name in table), "odds_ratio"
    )
    if measure == "standardised":
        sizes, logs = np.array(numbers(table, "n")), np.array(numbers(table, measure))
    else:
        sizes = np.add(numbers(table, "cases"), numbers(table, "controls"))
        logs = np.log(numbers(table, measure))
    rows = defaultdict(list)
    for i, names in enumerate(table["variables"]):
        rows[names].append(i)
    claims = []
    for names, evidence, places in zip(
        *(findings[name] for name in ("variables", "evidence", "positions")), strict=True
    ):
        places = places.split(",") if isinstance(places, str) else list(places)
        claim = Claim(
            names, places, evidence, defaultdict(dict), [defaultdict(float) for _ in names], measure
        )
        for i in rows[names]:
            cell = cells.levels_in(table["cell"][i])
            claim.effects[cell][table["outcome"][i]] = logs[i]
            for levels, level in zip(claim.levels, cell, strict=False):
                levels[level] += sizes[i]
        claims.append(claim)
    return claims


def _names_in(data: Dataset, claim: Claim) -> list[str]:
    """Of the variables that may be the claim's members."""
    places = zip(claim.names, claim.positions, strict=False)
    return [data.names[i] for name, place in places for i in _columns_of(data, name, place)[0]]


def _columns_of(data: Dataset, name: str, position: str) -> tuple[list[int], str]:
    """The variable of this name, or else the variants at this position."""
    try:
        return data.index(name).tolist(), ""
    except InputError:
        chromosome, _, base = position.rpartition(":")
    if data.variants is None or not base.isdigit() or not int(base):
        return [], ""
    here = np.flatnonzero(data.variants.position == int(base)).tolist()
    same = [i for i in here if plain_name(data.variants.chromosome[i]) == plain_name(chromosome)]
    return same, "is matched by position"


def _test(refitter: Refitter, cohort: Dataset, claim: Claim, is_snp: Any) -> dict[str, Any]:
    data = refitter.data
    notes, codes, members = [], [], []
    if not claim.effects or any(len(cell) != len(claim.names) for cell in claim.effects):
        return {"note": f"{' × '.join(claim.names)} has no table of cells."}
    outcomes = list(next(iter(claim.effects.values())))
    sign = cases.direction(outcomes, claim.measure, cohort)
    for i, (name, levels) in enumerate(zip(claim.names, claim.levels, strict=True)):
        found, match = _columns_of(data, name, "".join(claim.positions[i : i + 1]))
        if not found:
            return {"note": f"{name} is not in this cohort."}
        tries = {column: align(data, column, levels, is_snp=is_snp[column]) for column in found}
        members.append(min(tries, key=lambda column: tries[column].codes is None))
        aligned = tries[members[-1]]
        notes += [f"{name} {note}." for note in (match, aligned.note) if note]
        if aligned.codes is None:
            return {"note": notes[-1]}
        codes.append(aligned.codes)
    labels = [list(levels) for levels in claim.levels]
    for_joint, for_interaction = refitter.of_cells(tuple(members), Cells.of(np.array(codes)))
    whole = claim.tested == "association"
    models = for_joint if whole else for_interaction
    refit = models.refit
    if not refit.is_testable:
        return {"note": f"{' × '.join(claim.names)} has no complete samples, or too many cells."}
    names = [tuple(n[code] for n, code in zip(labels, c, strict=True)) for c in refit.cells.levels]
    pattern = [[claim.effects.get(cell, {}).get(k, np.nan) for cell in names] for k in outcomes]
    lower = refit.basis([]) if whole else refit.lower_terms
    row = _compare(models, lower, sign * np.array(pattern))
    if row:
        row["any"] = (models.joint() if whole else models.interaction()).log_p
    else:
        notes.append(f"{' × '.join(claim.names)} has too few cells in both cohorts.")
    table = cells.table(claim.names, claim.as_shown(), for_joint)
    return row | {"n": refit.n, "note": " ".join(notes), "cells": table}


def _compare(models: SetModels, lower: Floats, pattern: Floats) -> dict[str, Any]:
    """The score test of ``pattern[class, cell]``, where NaN marks a cell new to this cohort."""
    from scipy.special import log_ndtr

    refit, unseen = models.refit, np.isnan(pattern).any(0)
    cells_only = np.linalg.svd(np.hstack([lower, refit.all_terms[:, unseen]]), False)
    basis = cells_only.U[:, cells_only.S > 1e-9]  # each new cell is left free
    if isinstance(models, LinearModels):
        return _compare_means(models, basis, np.nan_to_num(pattern))
    model, whole = refit.fit(basis), refit.span(refit.all_terms)
    score, information = (model.score @ whole).ravel(), along(whole, model.information)
    null = np.kron(np.eye(len(pattern)), whole.T @ refit.span(basis))
    cross = information @ null
    efficient = information - cross @ solve(null.T @ cross, cross.T)
    score -= cross @ solve(null.T @ cross, null.T @ score)  # what the fit's tolerance left
    direction = np.pad(np.nan_to_num(pattern), [(0, 0), (refit.n_covariates, 0)]).ravel()
    variance = direction @ efficient @ direction
    if variance <= 1e-6 * (1 + direction @ information @ direction):
        return {}
    z = float(direction @ score) / math.sqrt(variance)
    any_pattern = max(float(score @ solve(information, score)), z**2, 1e-12)
    return {
        "pattern": float(log_ndtr(-z / math.sqrt(models.design_effect()))),
        "effect_ratio": float(direction @ score / variance),
        "agreement": z / math.sqrt(any_pattern),
    }


def _compare_means(models: LinearModels, basis: Floats, pattern: Floats) -> dict[str, Any]:
    """As `_compare`. Differences are in standard deviations, so the cohorts' units may differ."""
    from scipy.special import log_ndtr

    likelihood, membership = models.refit.likelihood, models.refit.design.membership
    [own] = models.estimates(basis, pattern @ membership, scales=1)
    if not own.df:
        return {}
    [anything] = models.estimates(basis, membership, scales=1)
    sign = np.sign(own.coefficients[0])
    return {
        "pattern": float(
            log_ndtr(-sign * math.sqrt(own.chi2 / models.background.inflation.divisor))
        ),
        "effect_ratio": float(own.coefficients[0] / likelihood.y[likelihood.present].std()),
        "agreement": float(sign * math.sqrt(own.deviance / max(anything.deviance, 1e-12))),
    }
