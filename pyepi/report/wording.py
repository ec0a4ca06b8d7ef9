"""A study's findings in plain words, for the terminal and the report alike."""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import Any

from pyepi.followup.cells import label
from pyepi.inference.account import explained_away
from pyepi.inference.verdict import LEVEL
from pyepi.result import Columns, Result, format_p

Row = dict[str, Any]

BOOTSTRAP = "p_interaction_bootstrap"
NOUNS = {1: "variables", 2: "pairs", 3: "triples", 4: "sets of four", 5: "sets of five"}
NAMED = 5  # findings of each kind in a summary


def rows(columns: Columns) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def listed(words: Sequence[str]) -> str:
    """
    >>> listed(["a"]), listed(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count or 'no':{',' if count else ''}} {noun}{'s' * (count > 1)}"


def title(finding: Row) -> str:
    """Only what interacts is joined by ×."""
    return (" × " if finding["evidence"] == "interaction" else " + ").join(finding["variables"])


def headline(study: Result) -> str:
    interactions = list(study.columns["evidence"]).count("interaction")
    if not len(study):
        return "No interaction and no association was found"
    found = [counted(interactions, "interaction")]
    if others := len(study) - interactions:
        found.append(counted(others, "other association" if interactions else "association"))
    return f"Found {listed(found if interactions else found[::-1])}"


def summary(study: Result) -> str:
    lines = [f"{headline(study)}, at a {LEVEL:.0%} level for the whole study."]
    for verdict in ("interaction", "association"):
        found = [title(row) for row in rows(study.columns) if row["evidence"] == verdict]
        more = f"; and {len(found) - NAMED:,} more" * (len(found) > NAMED)
        if found:
            lead = verdict.capitalize() + "s" * (len(found) > 1)
            lines.append(f"{lead}: {'; '.join(found[:NAMED])}{more}.")
    lines += explained(study)
    return "\n".join([*lines, adjustment(study), *study.provenance["cautions"]])


def explained(study: Result) -> list[str]:
    """A sentence on the hits that the background explained away, if it did."""
    return explained_away(study.details["hits"].get("explained_by", ()))


def adjustment(study: Result) -> str:
    """What the verdicts allow for. A study of release 0.1.0 had covariates and components alone."""
    if "background" in study.provenance:
        return str(study.provenance["background"]["text"])
    terms, pcs = (
        list(study.provenance["options"]["covariates"]),
        study.provenance["analysed"]["pcs"],
    )
    terms += [counted(pcs, "principal component")] * bool(pcs)
    return f"Adjusted for {listed(terms)}." if terms else "Not adjusted for any covariate."


def cells_of(study: Result, finding: Row, outcome: str | None = None) -> list[Row]:
    return [
        cell
        for cell in rows(study.details["cells"])
        if cell["variables"] == finding["variables"] and outcome in (None, cell["outcome"])
    ]


def cases_and_size(cell: Row) -> tuple[float, int]:
    """Of a survival outcome, the cases are those that the Kaplan-Meier risk implies."""
    if "risk" in cell:
        return cell["risk"] * cell["n"], cell["n"]
    return cell["cases"], cell["cases"] + cell["controls"]


def is_survival(study: Result) -> bool:
    return "censoring" in study.provenance.get("background", {}).get("structure", ())


def levels_of(study: Result, finding: Row) -> dict[str, list[str]]:
    levels = rows(study.details["levels"])
    return {n: [r["level"] for r in levels if r["variable"] == n] for n in finding["variables"]}


def cases(study: Result, outcome: str) -> str:
    """What the samples of a class are called."""
    is_case = outcome in ("1", "case", "True") and len(study.provenance["analysed"]["classes"]) == 2
    return "cases" if is_case else f"“{outcome}”"


def explain(study: Result, finding: Row) -> list[str]:
    """A few sentences: what was found, how large it is, and how sure."""
    names, interacts = finding["variables"], finding["evidence"] == "interaction"
    if interacts:
        others = "the other" if len(names) == 2 else "the combination of the others"
        lines = [f"{listed(names)} interact: the effect of each depends on {others}."]
        lines.append(_alone(study, names))
    elif len(names) > 1:
        lines = [f"Together, {listed(names)} are associated with the outcome."]
        lines.append("They are not shown to interact.")
    else:
        lines = [f"{names[0]} is associated with the outcome by itself."]
        if names[0] not in study.details["blanket"]["variable"]:
            lines.append("DASSO-MB does not keep it, so other variables may tell as much.")
    test = "p_interaction" if interacts else "p_joint"
    lines += [
        _extremes(study, finding),
        f"After allowing for everything that was searched, p = "
        f"{format_p(finding[f'log10_{test}_adjusted'])}.",
    ]
    if interacts and not math.isnan(p := finding.get(BOOTSTRAP, math.nan)):
        lines.append(f"Rerunning the searches on outcomes drawn without it gives p = {p:.2g}.")
    if repeats := finding["explains"].split("; ") * bool(finding["explains"]):
        more = [f"{len(repeats) - 3:,} more"] * (len(repeats) > 3)
        lines.append(f"The same signal also shows as {listed(repeats[:3] + more)}.")
    if finding["flag"] == "has linked members":
        lines.append("Some of its SNPs lie at one locus, and may tag one variant between them.")
    elif finding["flag"].startswith("explained"):
        lines.append(f"Their own table shows more, but that is {finding['flag']}.")
    elif finding["flag"]:
        lines.append("They lie at one locus, so one untyped variant could explain the pattern.")
    return list(filter(None, lines))


def standing_out(study: Result) -> set[str]:
    """The variables that pass the single-variable scan."""
    singles = study.details["singles"]
    threshold = study.provenance["analysed"]["log10_thresholds"][0]
    log10_p = singles.get("log10_p_adjusted", singles["log10_p"])
    return set(singles["variable"][: bisect.bisect(log10_p, threshold)])


def _alone(study: Result, names: Sequence[str]) -> str:
    passing = standing_out(study)
    seen = [name for name in names if name in passing]
    if not seen:
        return f"Tested one at a time, {'neither' if len(names) == 2 else 'none'} stands out."
    return f"{listed(seen)} also stand{'s' * (len(seen) == 1)} out alone."


def _extremes(study: Result, finding: Row) -> str:
    """The cells that lie furthest above and below the average, for their size."""
    classes, sentences = study.provenance["analysed"]["classes"], []
    levels = levels_of(study, finding)
    spoken = {
        label(cell): listed([*map(_has_level, levels, cell)]) if cell[1:] else f"“{cell[0]}”"
        for cell in itertools.product(*levels.values())
    }
    for outcome in classes[1:]:
        cells = [c for c in cells_of(study, finding, outcome) if cases_and_size(c)[1]]
        if not cells:
            continue
        counts, sizes = zip(*map(cases_and_size, cells), strict=True)
        mean = sum(counts) / sum(sizes)
        excess = [(count - n * mean) / math.sqrt(n) for count, n in zip(counts, sizes, strict=True)]
        high, low = (
            f"{counts[i] / sizes[i]:.0%} of the {sizes[i]:,} with {spoken[cells[i]['cell']]}"
            for i in (excess.index(max(excess)), excess.index(min(excess)))
        )
        among = f" that are “{classes[0]}” or “{outcome}”" * (len(classes) > 2)
        text = f"Of all samples{among}, {mean:.0%} are {cases(study, outcome)}. "
        if is_survival(study):
            text = f"By Kaplan-Meier, the risk of the {outcome} is {mean:.0%}. "
        sentences.append(
            (max(excess) - min(excess), f"{text}That rises to {high}, and falls to {low}.")
        )
    return max(sentences)[1] if sentences else ""


def _has_level(name: str, level: str) -> str:
    """
    >>> _has_level("stage", "2"), _has_level("age", "(54, 66]"), _has_level("age", ">66")
    ('stage = 2', 'age in (54, 66]', 'age >66')
    """
    return name + {"<": " ", ">": " ", "(": " in "}.get(level[:1], " = ") + level
