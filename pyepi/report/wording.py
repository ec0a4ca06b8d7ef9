"""A study's findings in plain words, for the terminal and the report alike."""

import math
from collections.abc import Sequence

import numpy as np

from pyepi.followup.findings import ON_SCALE
from pyepi.inference.account import explained_away
from pyepi.inference.verdict import LEVEL
from pyepi.report import effects, tables
from pyepi.report.phrases import counted
from pyepi.report.phrases import listed as listed
from pyepi.report.tables import Row
from pyepi.report.tables import rows as rows
from pyepi.result import Result, format_p

BOOTSTRAP = "p_interaction_bootstrap"
NOUNS = {1: "variables", 2: "pairs", 3: "triples", 4: "sets of four", 5: "sets of five"}
NAMED = 5  # findings of each kind in a summary
FEW = 3  # exposures, repeats of a signal, or sizes of interactions, that are given in full
UNTELLING = ("the outcome", "phenotype", "pheno", "pheno1", "class", "target", "y")  # as names
BARE_EVENTS = ("1", "2", "true", "yes", "event", "case")
FLAGS = {
    "has linked members": (
        "Some of its SNPs lie at one locus, and may tag one variant between them."
    ),
    "may tag one variant": (
        "They lie at one locus, so one untyped variant could explain the pattern."
    ),
}


def title(finding: Row) -> str:
    """Only what interacts is joined by ×."""
    return (" × " if finding["evidence"] == "interaction" else " + ").join(finding["variables"])


def genes(finding: Row) -> str:
    """To follow its title: the nearest genes in brackets, if the study was given any."""
    names = list(dict.fromkeys(filter(None, finding.get("genes", ()))))
    return f" (near {listed(names)})" if names else ""


def gene_of(member: Row) -> str:
    """
    >>> gene_of({"gene": "LCT", "gene_distance": 0}), gene_of({"gene": "A", "gene_distance": 2140})
    ('LCT (within)', 'A (2.1 kb away)')
    """
    distance = member["gene_distance"]
    if not member["gene"]:
        return "–"
    if not distance:
        return f"{member['gene']} (within)"
    away = f"{distance / 1000:,.1f} kb" if distance >= 1000 else f"{distance:.0f} bp"
    return f"{member['gene']} ({away} away)"


def exposures(study: Result) -> str:
    """Their names, or their number if they are many. Empty if all pairs could be searched."""
    names = tables.exposures_of(study)
    return listed(names, "or") if len(names) <= FEW else f"one of the {len(names):,} exposures"


def subject(study: Result) -> str:
    """What the study sought to explain."""
    outcome, classes = tables.outcome_of(study), study.provenance["analysed"]["classes"]
    name = "" if outcome["name"].casefold() in UNTELLING else outcome["name"]
    if outcome["kind"] == "measurement":
        return str(outcome["name"])
    if outcome["kind"] == "survival":
        event = outcome.get("event", "event")
        if event.casefold() not in BARE_EVENTS:
            return f"the time to “{event}”"
        return f"survival ({name})" if name else "survival"
    if name:
        return name
    if classes[-1] in ("1", "2", "case", "True") and len(classes) == 2:
        return "case status"
    if len(classes) == 2:
        return f"“{classes[1]}” against “{classes[0]}”"
    return f"an outcome of {len(classes)} classes"


def headline(study: Result) -> str:
    return f"{_tally(study)} for {subject(study)}"


def _tally(study: Result) -> str:
    interactions = list(study.columns["evidence"]).count("interaction")
    others, partners = len(study) - interactions, exposures(study)
    found = counted(interactions, "interaction")
    if partners:
        found += f" with {partners}"
    associations = counted(others, "other association" if interactions else "association")
    if interactions and not others:
        return f"Found {found}"
    if partners:
        return f"Found {found}, and {associations},"
    if interactions:
        return f"Found {found} and {associations}"
    if others:
        return f"Found {associations} and {found}"
    return "No interaction and no association was found"


def summary(study: Result) -> str:
    lines = [f"{headline(study)}, at a {LEVEL:.0%} level for the whole study."]
    findings = rows(study.columns)
    for verdict in ("interaction", "association"):
        found = [row for row in findings if row["evidence"] == verdict]
        names = [
            f"{title(row)} (an interaction on one scale only)"
            if row["flag"] == ON_SCALE
            else title(row) + genes(row)
            for row in found[:NAMED]
        ]
        if len(found) > NAMED:
            names.append(f"and {len(found) - NAMED:,} more")
        if found:
            lead = verdict.capitalize() + ("s" if len(found) > 1 else "")
            lines.append(f"{lead}: {'; '.join(names)}.")
        if verdict == "interaction":
            lines += [f"  {size}" for row in found[:FEW] for size in _size(study, row)]
    lines += explained(study)
    return "\n".join([*lines, adjustment(study), *study.provenance["cautions"]])


def _size(study: Result, finding: Row) -> list[str]:
    """For the terminal: an exposure's subgroups, or else the size of the interaction."""
    return effects.of_subgroups(study, finding) or effects.of_size(study, finding)


def explained(study: Result) -> list[str]:
    """A sentence on the hits that the background explained away, if it did."""
    return explained_away(study.details["hits"].get("explained_by", ()))


def adjustment(study: Result) -> str:
    """What the verdicts allow for. A study of release 0.1.0 had covariates and components alone."""
    if "background" in study.provenance:
        return str(study.provenance["background"]["text"])
    terms = list(study.provenance["options"]["covariates"])
    if pcs := study.provenance["analysed"]["pcs"]:
        terms.append(counted(pcs, "principal component"))
    return f"Adjusted for {listed(terms)}." if terms else "Not adjusted for any covariate."


def explain(study: Result, finding: Row) -> list[str]:
    """A few paragraphs: what was found and how large it is, what its cells show, and how sure."""
    claim = _claim(study, finding) + effects.of_size(study, finding)
    cells = effects.of_subgroups(study, finding) or effects.of_cells(study, finding)
    paragraphs = (" ".join(filter(None, own)) for own in (claim, cells, _certainty(study, finding)))
    return list(filter(None, paragraphs))


def _certainty(study: Result, finding: Row) -> list[str]:
    interacts, lines = finding["evidence"] == "interaction", []
    if finding["flag"] != ON_SCALE:  # that verdict comes from neither of the adjusted tests
        test = "log10_p_interaction" if interacts else "log10_p_joint"
        lines.append(
            f"The test gives p = {format_p(finding[test])}{_given_others(study, finding)}."
        )
        adjusted = format_p(finding[f"{test}_adjusted"])
        lines.append(f"After allowing for everything that was searched, p = {adjusted}.")
    if interacts and not math.isnan(p := finding.get(BOOTSTRAP, math.nan)):
        lines.append(f"Rerunning the searches on outcomes drawn without it gives p = {p:.2g}.")
    if finding["explains"]:
        repeats = finding["explains"].split("; ")
        if len(repeats) > FEW:
            repeats[FEW:] = [f"{len(repeats) - FEW:,} more"]
        lines.append(f"The same signal also shows as {listed(repeats)}.")
    if finding["flag"].startswith("explained"):
        lines.append(f"Their own table shows more, but that is {finding['flag']}.")
    return [*lines, FLAGS.get(finding["flag"], "")]


def _given_others(study: Result, finding: Row) -> str:
    count, others = finding.get("others", 0), len(study) - 1
    if not count or math.isnan(finding["log10_p_given_others"]):
        return ""
    which = "the other finding" if others == 1 else f"the {others:,} other findings"
    if count < others:
        which = f"{count:,} of {which}"
    return f", and p = {format_p(finding['log10_p_given_others'])} with {which} in the model"


def _claim(study: Result, finding: Row) -> list[str]:
    """The verdict, in words."""
    names, target = finding["variables"], subject(study)
    if finding["flag"] == ON_SCALE:
        return _on_one_scale(finding, target)
    if finding["evidence"] == "interaction":
        if subgroups := tables.rows_of(study, "subgroups", finding):
            exposure, modifier = subgroups[0]["exposure"], subgroups[0]["modifier"]
            return [f"The effect of {exposure} on {target} depends on {modifier}."]
        others = "the other" if len(names) == 2 else "the combination of the others"
        claim = f"{listed(names)} interact: the effect of each on {target} depends on {others}."
        return [claim, _alone(study, names)]
    if len(names) > 1:
        together = f"Together, {listed(names)} are associated with {target}."
        return [together, "They are not shown to interact."]
    lines = [f"{names[0]} is associated with {target} by itself."]
    if names[0] not in study.details["blanket"]["variable"]:
        lines.append("DASSO-MB does not keep it, so other variables may tell as much.")
    return lines


def _on_one_scale(finding: Row, target: str) -> list[str]:
    scales = [(finding["log10_p_raw"], "raw values"), (finding["log10_p_interaction"], "ranks")]
    passes, fails = (f"{scale} (p = {format_p(log10_p)})" for log10_p, scale in sorted(scales))
    return [
        f"Whether {listed(finding['variables'])} interact depends on the scale of {target}: the "
        f"test passes on its {passes}, but not on its {fails}.",
        "Separate effects can look like that, for example if they multiply, so this counts only "
        "as an association.",
    ]


def standing_out(study: Result) -> set[str]:
    """The variables that pass the single-variable scan."""
    singles = study.details["singles"]
    return {
        singles["variable"][int(row)]
        for test in {tables.single_test(study), tables.drawn_test(study)}
        for row in np.flatnonzero(np.less_equal(singles[test], tables.threshold_of(study, test)))
    }


def _alone(study: Result, names: Sequence[str]) -> str:
    passing = standing_out(study)
    seen = [name for name in names if name in passing]
    if not seen:
        return f"Tested one at a time, {'neither' if len(names) == 2 else 'none'} stands out."
    return f"{listed(seen)} also {'stands' if len(seen) == 1 else 'stand'} out alone."
