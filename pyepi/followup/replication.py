"""Testing findings in a second cohort."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.regions import plain_name
from pyepi.errors import InputError, check_count
from pyepi.followup import cases, cells
from pyepi.followup.findings import MAX_HITS, follow_up
from pyepi.followup.hits import Hits, Table, loaded, numbers, read_table, table_of
from pyepi.genetics import snps
from pyepi.genetics.alignment import align
from pyepi.inference.background import Background
from pyepi.inference.evidence import LEVEL
from pyepi.result import Columns, Members, Result, p_columns, provenance
from pyepi.runtime.pool import within_threads
from pyepi.runtime.progress import progress_bar
from pyepi.stats.logistic import Design, Floats
from pyepi.stats.newton import solve

if TYPE_CHECKING:
    from pyepi.inference.background import Covariates

VERDICTS = ("replicated", "different pattern", "not replicated", "not tested")
PRINTED = ("variables", "verdict", "tested", "n", "p_pattern_adjusted", "effect_ratio", "agreement")


@dataclass
class Claim:
    """A finding as the discovery cohort showed it."""

    names: Members
    positions: list[str]
    evidence: str
    log_odds: dict[Members, dict[str, float]]  # by cell, and then by outcome
    levels: list[dict[str, float]]  # for each member, the number of samples at each level

    @property
    def tested(self) -> str:
        joint = self.evidence == "association" or len(self.names) == 1
        return "association" if joint else "interaction"


@within_threads
def replicate(
    data: Dataset,
    hits: Hits,
    *,
    discovery: Dataset | None = None,
    covariates: Covariates = None,
    pcs: int | None = None,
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
    hits : the result of `follow_up` or `run_study`, or the path where it was saved
        With `discovery`, anything that `follow_up` takes.
    discovery : Dataset, optional
        The data in which the hits were found. They are followed up in it first.
    covariates, pcs
        Of the second cohort, as for `follow_up`.
    top : int, optional
        Test the first `top` findings. By default the significant ones, or all if none is.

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
    background = Background(data, covariates, pcs, **how)
    is_snp = np.isin(np.arange(data.n_variables), snps.snps_of(data)[0])
    rows = []
    with progress_bar(progress, "Replicating", len(claims)) as advance:
        for claim in claims:
            rows.append(_test(background, claim, is_snp))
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
    lines.append(f"Tested {background.description}, at {LEVEL:.0%} over all findings.")
    if isinstance(hits, Result) and hits.provenance["checksum"] == data.checksum:
        lines.insert(0, "This is the discovery data itself, so it replicates nothing.")
    options = {"covariates": background.names, "pcs": background.components.shape[1], "top": top}
    record = provenance("replicate", data, **options, seed=seed)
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
    sizes = np.add(numbers(table, "cases"), numbers(table, "controls"))
    logs = np.log(numbers(table, "odds_ratio"))
    rows = defaultdict(list)
    for i, names in enumerate(table["variables"]):
        rows[names].append(i)
    claims = []
    for names, evidence, places in zip(
        *(findings[name] for name in ("variables", "evidence", "positions")), strict=True
    ):
        places = places.split(",") if isinstance(places, str) else list(places)
        claim = Claim(
            names, places, evidence, defaultdict(dict), [defaultdict(float) for _ in names]
        )
        for i in rows[names]:
            cell = cells.levels_in(table["cell"][i])
            claim.log_odds[cell][table["outcome"][i]] = logs[i]
            for levels, level in zip(claim.levels, cell, strict=False):
                levels[level] += sizes[i]
        claims.append(claim)
    return claims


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


def _test(background: Background, claim: Claim, is_snp: Any) -> dict[str, Any]:
    data, notes, codes = background.data, [], []
    if not claim.log_odds or any(len(cell) != len(claim.names) for cell in claim.log_odds):
        return {"note": f"{' × '.join(claim.names)} has no table of cells."}
    outcomes = list(next(iter(claim.log_odds.values())))
    sign = cases.direction(outcomes, data)
    for i, (name, levels) in enumerate(zip(claim.names, claim.levels, strict=True)):
        found, match = _columns_of(data, name, "".join(claim.positions[i : i + 1]))
        if not found:
            return {"note": f"{name} is not in this cohort."}
        tries = [align(data, column, levels, is_snp=is_snp[column]) for column in found]
        aligned = min(tries, key=lambda each: each.codes is None)
        notes += [f"{name} {note}." for note in (match, aligned.note) if note]
        if aligned.codes is None:
            return {"note": notes[-1]}
        codes.append(aligned.codes)
    labels = [list(levels) for levels in claim.levels]
    design = background.design(np.array(codes))
    if not design.is_testable:
        return {"note": f"{' × '.join(claim.names)} has no complete samples, or too many cells."}
    cell_names = [tuple(n[code] for n, code in zip(labels, c, strict=True)) for c in design.levels]
    pattern = [[claim.log_odds.get(c, {}).get(k, np.nan) for c in cell_names] for k in outcomes]
    whole = claim.tested == "association"
    row = _compare(
        design, design.basis([]) if whole else design.lower_terms, sign * np.array(pattern)
    )
    if not row:
        notes.append(f"{' × '.join(claim.names)} has too few cells in both cohorts.")
    row |= {"any": (design.joint if whole else design.interaction).log_p} if row else {}
    table = cells.table(claim.names, labels, data.classes, design)
    return row | {"n": int(design.sizes.sum()), "note": " ".join(notes), "cells": table}


def _compare(design: Design, lower: Floats, pattern: Floats) -> dict[str, Any]:
    """The score test of ``pattern[class, cell]``, where NaN marks a cell new to this cohort."""
    from scipy.linalg import block_diag
    from scipy.special import log_ndtr

    unseen = np.isnan(pattern).any(0)
    cells_only = np.linalg.svd(np.hstack([lower, design.all_terms[:, unseen]]), False)
    basis = cells_only.U[:, cells_only.S > 1e-9]  # each new cell is left free
    score, information = design.derivatives(design.all_terms, design.fit(basis).fitted)
    null = block_diag(*[basis, np.eye(len(design.covariates))] * len(pattern))
    cross = information @ null
    efficient = information - cross @ solve(null.T @ cross, cross.T)
    direction = np.pad(np.nan_to_num(pattern), [(0, 0), (0, len(design.covariates))]).ravel()
    variance = direction @ efficient @ direction
    if variance <= 1e-6 * (1 + direction @ information @ direction):
        return {}
    z = float(direction @ score) / math.sqrt(variance)
    return {
        "pattern": float(log_ndtr(-z)),
        "effect_ratio": float(direction @ score / variance),
        "agreement": float(
            z / math.sqrt(max(float(score @ solve(information, score)), z**2, 1e-12))
        ),
    }
