"""A whole study, from data to findings. `pyepi.run_study` adds the folder and the report."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.exposures import with_exposures
from pyepi.data.labelling import GENOTYPES
from pyepi.data.outcomes import Measurements, Survival
from pyepi.errors import InputError, check_choice, check_count
from pyepi.followup.findings import PRINTED, findings_of
from pyepi.followup.levels import levels_of
from pyepi.followup.members import with_genes
from pyepi.followup.permutation import permutation_test
from pyepi.genetics import quality, snps
from pyepi.genetics.genes import GeneMap
from pyepi.inference import account, inflation
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import Background, fit_background
from pyepi.inference.referee import Referee
from pyepi.inference.resampling import MAX_DRAWS
from pyepi.io.kinship import recorded
from pyepi.report import wording
from pyepi.report.quantiles import inflation_of
from pyepi.report.wording import BOOTSTRAP
from pyepi.result import Columns, Result, SetResult, provenance
from pyepi.runtime.pool import thread_count
from pyepi.runtime.progress import announce
from pyepi.study import cohort
from pyepi.study.candidates import REFITS, Candidates
from pyepi.study.plan import Plan, make_plan
from pyepi.study.regions import regions_of
from pyepi.study.result import Study
from pyepi.study.searches import Where, run_searches, with_classes
from pyepi.study.shares import LARGEST

INFLATED = 1.1  # the genomic inflation factor that deserves a word
ENOUGH_TESTS = 1000  # for that factor to be steady
RESTATES = 0.4  # of the outcome's entropy, explained by one variable


class Design(NamedTuple):
    """The parameters of `pyepi.run_study` that are not the background's."""

    qc: bool | Mapping[str, Any] | None
    budget: float | None
    max_order: int
    permutations: int
    genes: GeneMap | None = None

    def check(self) -> None:
        check_count("max_order", self.max_order, 1, LARGEST)
        check_count("permutations", self.permutations, 0, MAX_DRAWS)
        options = list(inspect.signature(quality.qc).parameters)[1:]
        for name in self.qc if isinstance(self.qc, Mapping) else ():
            check_choice("An option of qc", name, options)


def record_of(data: Dataset, adjustment: Adjustment, design: Design) -> dict[str, Any]:
    """The provenance with which a study starts."""
    return provenance(
        "study",
        data,
        pcs=adjustment.pcs,
        kinship=recorded(adjustment.kinship),
        qc=design.qc,
        budget=design.budget,
        max_order=design.max_order,
        window=adjustment.window,
        transform=adjustment.transform,
        exposures=adjustment.exposures or None,
        permutations=design.permutations,
        seed=adjustment.seed,
    )


def analyse(
    data: Dataset, adjustment: Adjustment, design: Design, record: dict[str, Any], where: Where
) -> Result:
    """See `pyepi.run_study`. The `record` gains what is learnt."""
    qc, budget, max_order, permutations, genes = design
    threads, progress = thread_count(adjustment.threads), adjustment.progress
    how: dict[str, Any] = {"threads": threads, "progress": progress}

    named = {column.role: column.name for column in data.annotations.descriptions}
    notes, details = data.notes, dict[str, Columns]()
    if qc or qc == {} or (qc is None and _has_genotypes(data)):
        limits = dict(qc) if isinstance(qc, Mapping) else {}
        checked = quality.qc(data, **limits | how)
        data, details = checked.data, {"qc": checked.columns, **checked.details}
        announce(progress, checked.summary)
    if data.n_levels.max() < 2:
        raise InputError("No variable takes more than one value, so there is nothing to search.")
    if adjustment.exposures:
        data, exposures = with_exposures(data, adjustment.exposures)
        adjustment = replace(adjustment, exposures=exposures)
    background = fit_background(data, adjustment)
    record["options"]["covariates"] = [] if data.covariates is None else list(data.covariates)
    record["background"] = account.facts_of(background)
    announce(progress, record["background"]["text"])

    counted = with_classes(data, background)
    plan = make_plan(counted, background, budget, max_order)
    record["options"]["budget"] = plan.budget
    announce(progress, plan.describe(threads))
    searches = run_searches(counted, background, plan, where)
    if where.shard:
        summary = (
            "Shard {} of {} is saved in the checkpoint. Once all are, run the study without a "
            "shard for its findings."
        )
        record["options"]["shard"] = [*where.shard]
        return Result(plan.columns(), summary.format(*where.shard), record)
    shortlist = searches.shortlist()
    origin = {tuple(data.names[i] for i in c.members): c.search for c in shortlist}
    referee, shares = Referee(background), searches.candidates.shares
    referee.refitter.fetch_dosages(c.members for c in shortlist if len(c.members) == 2)
    untested = [searches.candidates.untested(c, referee) for c in shortlist]
    refits = findings_of(data, untested, background, {}, shares.usual(shares.kind_of(1, False)))

    findings = dict(refits.columns)
    if permutations and "interaction" in findings["evidence"]:
        tested = _bootstrap(data, plan, permutations, adjustment)
        findings[BOOTSTRAP] = [tested.get(members, math.nan) for members in findings["variables"]]
    details |= {"plan": plan.columns(), "shares": shares.columns()} | searches.details
    details |= _evidence(background, refits, origin)
    record["analysed"] = {
        "samples": data.n_samples,
        "variables": data.n_variables,
        **_outcome(data, named),
        "notes": list(notes),
        "pcs": background.pcs,
        "inflation": _inflation(details["singles"]),
        "inflation_adjusted": _adjusted_inflation(background),
        "log10_thresholds": [
            shares.log10_threshold(shares.kind_of(size, size == 2)) for size in plan.eligible
        ],
    }
    details |= cohort.tables_of(background, details, named.get("time", "time"))
    if statistics := background.inflation.statistics:
        details["sampled_pairs"] = {"chi2": np.array(statistics)}
    study = with_genes(Study(findings, "", record, PRINTED, details), background.data, genes)
    study.details |= regions_of(study, background, genes)
    record["cautions"] = (
        _cautions(study, adjustment.exposures) + plan.gaps + _unrefitted(study, searches.candidates)
    )
    study.summary = wording.summary(study)
    return study


def _outcome(data: Dataset, named: dict[str, str]) -> dict[str, Any]:
    """Its kind and name, and its classes. Those of survival are at the horizon.

    `named` has the name of the column that was read for each role.
    """
    outcome = data.outcome
    facts: dict[str, Any] = {"kind": "classes", "name": named.get("outcome", "the outcome")}
    if isinstance(outcome, Measurements):
        spread = {"mean": float(outcome.values.mean()), "sd": float(outcome.values.std())}
        facts = {"kind": "measurement", "name": outcome.name, **spread}
        return {"outcome": facts, "classes": [], "class_sizes": []}
    classes, sizes = outcome.labels, outcome.sizes
    followed = (data.everyone or data).outcome
    if isinstance(followed, Survival):
        classes, sizes = (
            followed.horizon_labels,
            np.bincount(followed.by_horizon(), minlength=2)[:2],
        )
        facts |= {
            "kind": "survival",
            "followed": len(followed),
            "events": int(followed.codes.sum()),
        }
        facts["landmark"] = followed.landmark
        facts["horizon"] = followed.horizon if followed.horizon < math.inf else None
        facts["time"] = named.get("time", "time")
        facts["event"] = followed.labels[-1]
    return {"outcome": facts, "classes": list(classes), "class_sizes": sizes.tolist()}


def _has_genotypes(data: Dataset) -> bool:
    """A table's 0, 1 and 2 may be grades, which the Hardy-Weinberg test would throw out."""
    if data.variants is not None:
        return True
    columns = snps.snps_of(data)[0]
    return len(columns) > 0 and all(data.labels[i][0] not in GENOTYPES for i in columns)


def _bootstrap(
    data: Dataset, plan: Plan, permutations: int, how: Adjustment
) -> dict[tuple[str, ...], float]:
    """Each hit's p-value from rerunning every search on outcomes drawn without interactions."""

    options = {"transform": how.transform, "exposures": how.exposures}  # of the null too

    def rerun(data: Dataset, threads: int, progress: bool | None) -> Result:
        bare = not plan.adjusted  # the study's own background held nothing either
        background = fit_background(data, replace(how, threads=threads, progress=False, bare=bare))
        searches = run_searches(with_classes(data, background), background, plan, Where())
        hits = [c for c in searches.shortlist() if c.members[1:]]
        columns: Columns = {
            "variables": [tuple(data.names[i] for i in hit.members) for hit in hits],
            "score": [-hit.interaction for hit in hits],
            "evidence": [hit.evidence for hit in hits],
            "log10_p_interaction": [hit.interaction for hit in hits],
            "log10_tests": [0] * len(hits),  # a candidate's p allows for them already
        }
        return SetResult(columns, "", {"method": "study", "options": options})

    tested = permutation_test(
        data,
        rerun,
        test="interaction",
        permutations=permutations,
        pcs=how.pcs,
        kinship=how.kinship,
        seed=how.seed,
        threads=how.threads,
        progress=how.progress,
    )
    return dict(zip(tested.columns["variables"], tested.columns[BOOTSTRAP], strict=True))


def _evidence(
    background: Background, refits: Result, origin: dict[tuple[str, ...], str]
) -> dict[str, Columns]:
    """The tables of the follow-up, with the search that gave each hit, and the members' levels."""
    hits = refits.details["hits"]
    names = sorted({name for members in refits.columns["variables"] for name in members})
    places = background.data.variables.places
    levels = [
        (name, level) for name in names for level in levels_of(background, places[name]).shown
    ]
    return refits.details | {
        "hits": hits | {"search": [origin[members] for members in hits["variables"]]},
        "levels": {"variable": [n for n, _ in levels], "level": [level for _, level in levels]},
    }


def _inflation(singles: Columns) -> float | None:
    if len(singles["log10_p"]) < ENOUGH_TESTS:
        return None
    return round(inflation_of(singles["log10_p"]), 3)


def _adjusted_inflation(background: Background) -> float | None:
    """λ of each variable's trend test against the background."""
    value = inflation.of_variables(background.data, background.model.scores, background.threads)
    return None if math.isnan(value) else value


def _cautions(study: Result, exposures: tuple[str, ...]) -> list[str]:
    facts, singles, lines = study.provenance["analysed"], study.details["singles"], []
    if "g2" in singles:
        shares = np.divide(facts["class_sizes"], facts["samples"])
        explained = np.divide(singles["g2"], 2 * facts["samples"] * -(shares @ np.log(shares)))
    else:  # of the variance, taking −2 ln p for the deviance
        explained = -np.expm1(2 * math.log(10) * np.divide(singles["log10_p"], facts["samples"]))
    strongest = [singles["variable"][i] for i in np.flatnonzero(explained > RESTATES).tolist()]
    if suspects := [name for name in strongest if name not in exposures][:5]:
        lines.append(
            f"The outcome can largely be read off {wording.listed(suspects)}. Exclude any "
            "variable that restates the outcome or follows from it."
        )
    if (facts["inflation_adjusted"] or 1) > INFLATED:
        lines.append(
            f"Even against the background, the single-variable tests run high (λ = "
            f"{facts['inflation_adjusted']:.2f}). Many small true effects do that, and so does a "
            "batch or a group that the covariates miss."
        )
    return lines


def _unrefitted(study: Result, candidates: Candidates) -> list[str]:
    """What the refits had to leave out."""
    lines = []
    untested = [
        " × ".join(hit["variables"])
        for hit in wording.rows(study.details["hits"])
        if math.isnan(hit["p_joint"])
        and candidates.found[tuple(candidates.data.index(hit["variables"]))].evidence
        == "interaction"
    ]
    if untested:
        lines.append(
            f"Passed the search, but has too many cells to refit: {'; '.join(untested[:5])}. "
            "Merge some of the levels, and run again."
        )
    if (
        candidates.crowded
        and list(study.details["hits"]["evidence"]).count("interaction") > REFITS / 2
    ):
        lines.append(
            f"More interactions passed than the {REFITS} that were refitted. To see the weaker "
            "ones, exclude the variables of the first findings, or prune for LD, and run again."
        )
    return lines
