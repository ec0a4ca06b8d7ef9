"""From hits to findings: give each its verdict, merge the repeats, and describe what is left."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Survival
from pyepi.errors import check_between, check_count
from pyepi.followup import cells, contrasts, independence, subgroups
from pyepi.followup.clumping import Clumper, Finding
from pyepi.followup.hits import Hits, candidates, loaded, option_of, with_exposures_of
from pyepi.followup.levels import Levels, levels_of
from pyepi.followup.members import table_of_members, with_genes
from pyepi.genetics.genes import GeneMap
from pyepi.genetics.linkage import WINDOW
from pyepi.inference import account, terms
from pyepi.inference.adjustment import Adjustment
from pyepi.inference.background import Background, fit_background
from pyepi.inference.evidence import product_columns, verdict_columns
from pyepi.inference.referee import ONE_LOCUS, SCALE, Referee
from pyepi.inference.refit import Refitter
from pyepi.inference.set_models import SetModels
from pyepi.inference.verdict import LEVEL, Group, Verdict, table_verdicts
from pyepi.io.kinship import Kinship, recorded
from pyepi.result import Columns, Members, Result, SetResult, joined_rows, p_columns, provenance
from pyepi.runtime.pool import within_threads
from pyepi.runtime.progress import progress_bar
from pyepi.runtime.survey import survey

if TYPE_CHECKING:
    import pandas as pd

    Covariates = str | Iterable[str] | pd.DataFrame | None

MAX_HITS = 10_000
TOO_LARGE = "too many cells to refit"
ON_SCALE = "depends on the scale"
NAMED = 5  # findings of each kind in a summary
FACTS = ("flag", "r2", "distance", "conditioned_on", "positions", "explains")
PRINTED = ("variables", "evidence", "p_interaction_adjusted", "p_joint_adjusted", "hits", "flag")


@within_threads
def follow_up(
    data: Dataset,
    hits: Hits,
    *,
    covariates: Covariates = None,
    exposures: Iterable[str] | None = None,
    transform: str | None = None,
    pcs: int | None = None,
    kinship: Kinship = "auto",
    window: int = WINDOW,
    genes: str | Path | None = None,
    tests: float | None = None,
    top: int = 100,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Test a search's hits against the background, and reduce them to independent findings.

    Parameters
    ----------
    data : Dataset
        The whole data set that was searched.
    hits : Result, path of a saved one, or list of sets of names
        The sets to test. Of a ranker's or a selector's result, the selected variables and their
        pairs are tested.
    covariates
        {shared}
    exposures : list of str, optional
        The members whose effect is given in each subgroup of a partner. By default the search's.
    transform : {"rank", "none"}, optional
        {shared}
        By default it is the search's, if `hits` is its result or .json file. A table does not
        record it, and gets "rank".
    pcs, kinship, window, genes
        {shared}
    tests : float, optional
        The Bonferroni multiplier, for sets that were chosen before seeing this data. By default
        the search's own, or else the number of sets of that size.
    top : int
        How many of the hits to follow up.
    seed : int
        {shared}
        It starts the search for the principal components.
    threads, progress
        {shared}

    Returns
    -------
    Result
        ``.table`` has a row per finding, ``.hits`` per hit, and ``.cells`` per cell of a finding.
        ``.members`` has each member's position, alleles and gene, and ``.contrasts`` the size of
        each interaction. ``.background`` lists what the tests allow for. Exposures add
        ``.subgroups``, and survival ``.curves``.

    Examples
    --------
    >>> import pyepi
    >>> data, truth = pyepi.simulate.sample(pyepi.simulate.xor(), cases=300, snps=100)
    >>> findings = follow_up(data, pyepi.scan(data))
    >>> first = findings.table.iloc[0]
    >>> first.evidence, set(first.variables) == set(truth.variables)
    ('interaction', True)
    """
    hits = loaded(hits)
    hits = list(hits) if isinstance(hits, Iterator) else hits
    transform = transform or option_of(hits, "transform") or "rank"
    options = Adjustment(
        pcs, kinship, window, seed=seed, threads=threads, progress=progress, transform=transform
    )
    check_count("top", top, 1, MAX_HITS)
    if tests is not None:
        check_between("tests", tests, 1, 1e300)
    data.required_outcome()
    gene_map = None if genes is None else GeneMap(genes, data)
    adjusted = data if covariates is None else data.adjusted_for(covariates)
    adjusted, exposures = with_exposures_of(adjusted, hits, exposures)
    survey(data, progress)
    sets = candidates(adjusted, hits, top, threads)
    if tests:
        sets = [replace(each, log_tests=math.log(tests), own_joint_tests=None) for each in sets]
    background = fit_background(adjusted, replace(options, exposures=exposures))
    record = provenance(
        "follow_up",
        data,
        covariates=background.covariates,
        pcs=background.pcs,
        kinship=recorded(kinship),
        window=window,
        transform=transform,
        exposures=exposures or None,
        **({} if genes is None else {"genes": genes}),
        tests=tests,
        top=top,
        seed=seed,
        search=hits.provenance if isinstance(hits, Result) else None,
    )
    return with_genes(findings_of(adjusted, sets, background, record), adjusted, gene_map)


def findings_of(
    data: Dataset,
    sets: Sequence[Verdict],
    background: Background,
    record: dict[str, Any],
    single_tests: float | None = None,
) -> SetResult:
    """The result of `follow_up`, from untested `sets`. A hit of no finding has the number 0.

    A study gives the `log_tests` of its `single_tests`, and gets only the findings that pass.
    """
    only_passing = single_tests is not None
    referee, tables = Referee(background), dict[Group, Columns]()

    def cells_of(members: Group, models: SetModels) -> Columns:
        return cells.table(_names(data, members), _levels(background, members), models)

    def review(table: Verdict) -> Verdict:
        """Where nearly every hit will be a finding, its cells come from the joint test's fit."""
        models = referee.refitter.models(table.members)
        verdict = referee.review(table, models)
        if not only_passing and verdict.evidence == "none":
            tables[table.members] = cells_of(table.members, models[0])
        return verdict

    clumper = Clumper(referee, single_tests)
    own = table_verdicts(
        data, [s.members for s in sets], [s.log_tests for s in sets], background.threads
    )
    own = [
        replace(t, product=s.product, own_joint_tests=s.own_joint_tests)
        for t, s in zip(own, sets, strict=True)
    ]
    hits = sorted(referee.each(review, own, "Refitting"), key=clumper.rank)
    with progress_bar(background.options.progress, "Clumping", len(hits)) as advance:
        for hit in hits:
            clumper.place(hit)
            advance(1)
    findings = [f for f in clumper.findings if not only_passing or f.lead.evidence != "none"]
    findings.sort(key=lambda finding: clumper.rank(finding.lead))
    leads = [finding.lead for finding in findings]

    described, passing = [], [lead.members for lead in leads if lead.evidence != "none"]
    with progress_bar(background.options.progress, "Describing", len(findings)) as advance:
        for finding in findings:
            lead = finding.lead
            further: dict[str, Any] = {
                "given": math.nan,
                "others": 0,
                "contrasts": contrasts.empty(),
            }
            if lead.members not in tables or lead.evidence != "none":
                for_joint, for_interaction = referee.refitter.models(lead.members)
                tables[lead.members] = cells_of(lead.members, for_joint)
                further |= _further_tests(referee.refitter, lead, for_interaction, passing)
            described.append(_describe(finding, background, tables[lead.members]) | further)
            advance(1)
    has_products = any(hit.product for hit in hits)
    columns = _columns(background, leads, range(1, len(leads) + 1), has_products)
    columns["hits"] = [len(finding.hits) for finding in findings]
    columns |= {name: [facts[name] for facts in described] for name in FACTS}
    columns |= p_columns(p_conditional=np.array([facts["conditional"] for facts in described]))
    columns |= p_columns(p_given_others=np.array([facts["given"] for facts in described]))
    columns["others"] = [facts["others"] for facts in described]
    columns = dict(sorted(columns.items(), key=lambda item: item[0].startswith("log10_")))
    numbers = {hit.members: i for i, finding in enumerate(findings, 1) for hit in finding.hits}
    details = {
        "hits": _columns(
            background, hits, [numbers.get(hit.members, 0) for hit in hits], has_products
        ),
        "cells": cells.joined([tables[lead.members] for lead in leads]),
        "members": table_of_members(background, [lead.members for lead in leads]),
        "contrasts": joined_rows([contrasts.empty(), *(own["contrasts"] for own in described)]),
        "background": account.table_of(background),
        **_further_tables(referee.refitter, leads),
    }
    record = record | {"background": account.facts_of(background)}
    summary = _summary(columns, hits, record["background"]["text"])
    return SetResult(columns, summary, record, PRINTED, details)


def _further_tests(
    refitter: Refitter, lead: Verdict, models: SetModels, passing: Sequence[Group]
) -> dict[str, Any]:
    """Of a finding that passes: its test given the others, and the size of any interaction.

    `models` are those of its interaction test, as yet without the nearby variants it allows for.
    """
    if lead.evidence == "none":
        return {}
    data, found = refitter.data, dict[str, Any]()
    if lead.rests_on_interaction:
        nearby = [terms.of_variable(data, i) for i in data.index(lead.conditioned_on).tolist()]
        models = replace(models, own=(*models.own, *nearby))
        levels = _levels(refitter.background, lead.members)
        found["contrasts"] = contrasts.table(_names(data, lead.members), levels, models)
    found["given"], found["others"] = independence.given_others(refitter, lead, models, passing)
    return found


def _further_tables(refitter: Refitter, leads: Sequence[Verdict]) -> dict[str, Columns]:
    """The subgroups of each exposure's pair, and the survival curves of findings that pass."""
    data, exposures, tables = refitter.data, refitter.background.options.exposures, {}
    if exposures:
        pairs = [lead.members for lead in leads if len(lead.members) == 2]
        exposed = [pair for pair in pairs if {*_names(data, pair)} & {*exposures}]
        found = [subgroups.table(refitter, pair) for pair in exposed]
        tables["subgroups"] = joined_rows([{name: [] for name in subgroups.NAMES}, *found])
    if isinstance(data.outcome, Survival):
        passing = [lead.members for lead in leads if lead.evidence != "none"]
        found = [cells.curves(data, own, _levels(refitter.background, own)) for own in passing]
        tables["curves"] = joined_rows([{name: [] for name in cells.CURVES}, *found])
    return tables


def _names(data: Dataset, members: Iterable[int]) -> Members:
    return tuple(data.names[column] for column in members)


def _levels(background: Background, members: Group) -> list[Levels]:
    return [levels_of(background, column) for column in members]


def _describe(finding: Finding, background: Background, its_cells: Columns) -> dict[str, Any]:
    """The facts about a finding's loci."""
    lead, data, linkage = finding.lead, background.data, background.linkage
    r2, distance = linkage.closest(lead.members)
    positions: Members = ()
    if variants := data.variants:
        places = (f"{variants.chromosome[i]}:{variants.position[i]}" for i in lead.members)
        # An exposure has no position.
        positions = tuple("" if place == ":0" else place for place in places)
    repeats = (
        hit for hit in finding.hits if hit.evidence == "interaction" and hit.members != lead.members
    )
    loci = linkage.loci(lead.members, bridges=lead.evidence != "none")
    nearby = list(lead.conditioned_on)
    if len(loci) < len(lead.members):  # the background's own main effects at the locus count too
        others = (t for t in background.effects if t.members[0] not in lead.members)
        nearby += [term.name for term in others if linkage.shared(term.members, lead.members)]
    return {
        "flag": _flag(lead, len(loci), len(its_cells["cell"]) > 0),
        "r2": r2,
        "distance": distance,
        "positions": positions,
        "explains": "; ".join(" × ".join(_names(data, hit.members)) for hit in repeats),
        "conditioned_on": ", ".join(nearby),
        "conditional": lead.interaction.log_p if nearby else math.nan,
    }


def _flag(lead: Verdict, n_loci: int, has_cells: bool) -> str:
    if not lead.n:
        return "no complete samples"
    if math.isnan(lead.joint.log_p):
        return "the fit did not converge" if has_cells else TOO_LARGE
    if lead.explained_by == SCALE:
        return ON_SCALE
    if lead.explained_by not in ("", ONE_LOCUS):
        return f"explained by {lead.explained_by}"
    if n_loci == len(lead.members):
        return ""
    return "may tag one variant" if n_loci == 1 else "has linked members"


def _columns(
    background: Background, verdicts: Sequence[Verdict], numbers: Iterable[int], has_products: bool
) -> Columns:
    judged, products = verdict_columns(verdicts, background.has_two_scales), Columns()
    if has_products:
        products["test"] = ["additive" if verdict.product else "genotypic" for verdict in verdicts]
        products |= product_columns(verdicts)
    return {
        "variables": [_names(background.data, verdict.members) for verdict in verdicts],
        "finding": list(numbers),
        "evidence": judged["evidence"],
        "n": [verdict.n for verdict in verdicts],
        "deviance": [verdict.interaction.deviance for verdict in verdicts],
        "df": [verdict.interaction.df for verdict in verdicts],
        **products,
        **judged,
    }


def _summary(columns: Columns, hits: Sequence[Verdict], background: str) -> str:
    rows = list(zip(columns["variables"], columns["evidence"], columns["flag"], strict=True))
    lines = []
    for kind, remark in (("interaction", ""), ("association", ", with no interaction shown")):
        found = [
            f"{' × '.join(names)} ({flag})" if flag else " × ".join(names)
            for names, evidence, flag in rows
            if evidence == kind
        ]
        if len(found) > NAMED:
            found[NAMED:] = [f"and {len(found) - NAMED:,} more"]
        if found:
            lines.append(
                f"{kind.capitalize()}{'s' * (len(found) > 1)}{remark}: {'; '.join(found)}."
            )
        elif kind == "interaction":
            lines.append(f"No interaction passes at the {LEVEL:.0%} search-wide level.")
    if skipped := list(columns["flag"]).count(TOO_LARGE):
        lines.append(f"Not tested, as they have too many cells: {skipped:,} sets.")
    lines += account.explained_away(hit.explained_by for hit in hits)
    lines.append(f"Refitted {len(hits):,} hit{'s' * (len(hits) != 1)}. {background}")
    return "\n".join(lines)
