"""Sentences on how large a finding is: its cells, its interaction, an exposure's subgroups."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyepi.followup.cells import interval, levels_in
from pyepi.report import tables
from pyepi.report.phrases import Interval, estimates, has_level, is_bounded, listed, number
from pyepi.report.tables import Row
from pyepi.result import Result

INTERVAL, REFERENCE = "95% interval ", "reference"
SUBGROUPS = 4  # that a sentence gives in full. Of more, it gives the two extremes
RELATIVE = {
    "difference": "difference of differences",
    "odds ratio": "ratio of odds ratios",
    "hazard ratio": "ratio of hazard ratios",
}


class Size(NamedTuple):
    """The one number that says how large a finding is."""

    value: float
    text: str  # with its interval
    measure: str


def cases(study: Result, outcome: str) -> str:
    """What the samples of a class are called."""
    is_case = outcome in ("1", "case", "True") and len(study.provenance["analysed"]["classes"]) == 2
    return "cases" if is_case else f"“{outcome}”"


def landmark(study: Result) -> str:
    """The time at which a survival study gives its risks."""
    outcome = tables.outcome_of(study)
    time = f"{outcome['landmark']:g}"
    return f"{outcome['time']} = {time}" if outcome["time"] != "time" else f"time {time}"


def of_cells(study: Result, finding: Row) -> list[str]:
    """The average, and the cells that lie furthest above and below it."""
    outcome, classes = tables.outcome_of(study), study.provenance["analysed"]["classes"]
    cells = [cell for cell in tables.cells_of(study, finding) if tables.total_and_size(cell)[1]]
    if not cells:
        return []
    by_class = ([c for c in cells if c["outcome"] == name] for name in classes[1:])
    cells = max(filter(None, by_class), key=lambda own: np.ptp(_excess(own)), default=cells)
    high, low = cells[_excess(cells).argmax()], cells[_excess(cells).argmin()]
    totals, sizes = zip(*map(tables.total_and_size, cells), strict=True)
    mean = sum(totals) / sum(sizes)

    def average(cell: Row) -> str:
        total, size = tables.total_and_size(cell)
        if "mean" in cell:
            return f"{number(cell['mean'], outcome['sd'])} in the {size:,} with {_spoken(cell)}"
        return f"{total / size:.0%} of the {size:,} with {_spoken(cell)}"

    extremes = f"That rises to {average(high)}, and falls to {average(low)}."
    if outcome["kind"] == "measurement":
        overall = f"The mean of {outcome['name']} is {number(mean, outcome['sd'])}."
        return [overall, extremes, _adjusted(cells, high, low)]
    if outcome["kind"] == "survival":
        overall = f"By Kaplan-Meier, the risk of the event by {landmark(study)} is {mean:.0%}."
        return [overall, extremes, _adjusted(cells, high, low)]
    among = f" that are “{classes[0]}” or “{high['outcome']}”" if len(classes) > 2 else ""
    return [f"Of all samples{among}, {mean:.0%} are {cases(study, high['outcome'])}.", extremes]


def _excess(cells: Sequence[Row]) -> np.ndarray:
    """How far each cell lies above the average, for its size."""
    totals, sizes = np.transpose([tables.total_and_size(cell) for cell in cells])
    return np.asarray((totals - sizes * totals.sum() / sizes.sum()) / np.sqrt(sizes))


def _spoken(cell: Row) -> str:
    levels = levels_in(cell["cell"])
    if len(levels) == 1:
        return f"“{levels[0]}”"
    return listed([*map(has_level, cell["variables"], levels)])


def _is_reference(cell: Row) -> bool:
    """Is it the cell that the others' differences or ratios are taken from?"""
    column = tables.effect_column(cell)
    return math.isnan(cell["low"]) and cell[column] == (0 if column == "difference" else 1)


def _cell_ends(cell: Row) -> Interval:
    return cell[tables.effect_column(cell)], cell["low"], cell["high"]


def cell_estimates(cells: Sequence[Row], lead: str = "") -> list[str]:
    """Each one's adjusted difference or ratio, with its interval."""
    texts = estimates(
        [*map(_cell_ends, cells)], not any("difference" in cell for cell in cells), lead
    )
    return [REFERENCE if _is_reference(cell) else texts[i] for i, cell in enumerate(cells)]


def _adjusted(cells: Sequence[Row], high: Row, low: Row) -> str:
    """The two extreme cells against the reference cell."""
    reference = next(filter(_is_reference, cells), None)
    if reference is None:
        return ""
    against, parts = f"those with {_spoken(reference)}", []
    for group, text in zip(("first", "second"), cell_estimates([high, low], INTERVAL), strict=True):
        if text == REFERENCE:
            against = f"the {group} group"
        else:
            parts.append(f"{text} in the {group} group")
    measure = tables.effect_column(reference).replace("_", " ")
    return f"Against {against}, the adjusted {measure} is {listed(parts)}." if parts else ""


def _measure(study: Result) -> str:
    kinds = {"measurement": "difference", "survival": "hazard ratio", "classes": "odds ratio"}
    return kinds[tables.outcome_of(study)["kind"]]


def _slope(study: Result, finding: Row) -> Interval | None:
    """An interaction's product term, or a single variable's trend, if it was found by that."""
    beta = finding.get("beta", math.nan)
    if math.isnan(beta) or (finding["variables"][1:] and finding["evidence"] != "interaction"):
        return None
    steps = [member["step"] for member in tables.rows_of(study, "members", finding)]
    if steps and all(" against " in step for step in steps):  # the cells say it more plainly
        return None
    ends = interval(np.array([beta]), np.array([finding["se"]]), _measure(study) != "difference")
    return ends[0][0], ends[1][0], ends[2][0]


def _surest(study: Result, finding: Row) -> Row | None:
    """Of the contrasts of an interaction."""
    contrasts = tables.rows_of(study, "contrasts", finding)
    return max(contrasts, key=lambda row: _sureness(_ends(row), row["measure"]), default=None)


def _surest_cell(study: Result, finding: Row) -> Row | None:
    """Of an association's cells, against the reference."""
    if tables.rests_on_interaction(finding):
        return None
    cells = [cell for cell in tables.cells_of(study, finding) if not _is_reference(cell)]
    return max(cells, key=lambda cell: _sureness(_cell_ends(cell), _measure(study)), default=None)


def size_of(study: Result, finding: Row) -> Size | None:
    measure = _measure(study)
    if ends := _slope(study, finding):
        name = "product term" if finding["variables"][1:] else f"{measure}, per step"
    elif contrast := _surest(study, finding):
        ends, name = _ends(contrast), f"contrast at {contrast['cell']}"
    elif cell := _surest_cell(study, finding):
        ends, name = _cell_ends(cell), f"{measure} at {cell['cell']}"
    else:
        return None
    return Size(ends[0], estimates([ends], measure != "difference")[0], name)


def of_size(study: Result, finding: Row) -> list[str]:
    """A variable's trend, or an interaction's product term, or else its surest contrast."""
    measure, outcome = _measure(study), tables.outcome_of(study)["name"]
    if ends := _slope(study, finding):
        [text] = estimates([ends], measure != "difference", INTERVAL)
        steps = listed([*map(_step, tables.rows_of(study, "members", finding))])
        if not finding["variables"][1:]:
            return [f"For {steps or 'each unit'}, the {measure} is {text}."]
        unit = (
            f"as a {RELATIVE[measure]}" if measure != "difference" else f"in the units of {outcome}"
        )
        name, which = " × ".join(finding["variables"]), f", for {steps}" if steps else ""
        return [f"The product term of {name} is {text} {unit}{which}."]
    contrast = _surest(study, finding)
    if contrast is None or tables.rows_of(study, "subgroups", finding):  # they are its contrasts
        return []
    return _of_contrast(study, finding, contrast)


def _step(member: Row) -> str:
    if member["step"].startswith("copy") and not math.isnan(member["maf"]):
        return f"each {member['step']} at {member['variable']}"
    if member["step"] == "unit":
        return f"each unit of {member['variable']}"
    return f"{member['variable']} ({member['step']})"


def _of_contrast(study: Result, finding: Row, contrast: Row) -> list[str]:
    measure, classes = contrast["measure"], study.provenance["analysed"]["classes"]
    if not is_bounded(contrast["low"], contrast["high"], measure != "difference"):
        return ["Some cells are too thin or too pure to put a size on the interaction."]
    [text] = estimates([_ends(contrast)], measure != "difference", INTERVAL)
    parts = "their separate effects" if len(finding["variables"]) == 2 else "all their smaller sets"
    if measure == "difference":
        claim = f"the mean differs by {text} from what {parts} predict"
    else:
        which = f" of “{contrast['outcome']}”" if len(classes) > 2 else ""
        subject = "the hazard is" if measure == "hazard ratio" else f"the odds{which} are"
        claim = f"{subject} {text} times what {parts} predict"
    line = f"With {_spoken(contrast)}, {claim}, counted from {contrast['reference']}"
    count = len(tables.rows_of(study, "contrasts", finding))
    return [f"{line}: the clearest of {count:,} such contrasts." if count > 1 else f"{line}."]


def subgroup_estimates(
    subgroups: Sequence[Row], relative: bool = False, lead: str = ""
) -> list[str]:
    """The effect in each subgroup or contrast, or that effect against the first subgroup's."""
    is_ratio = not any(row["measure"] == "difference" for row in subgroups)
    return estimates([_ends(row, relative) for row in subgroups], is_ratio, lead)


def _ends(subgroup: Row, relative: bool = False) -> Interval:
    if relative:
        return subgroup["relative"], subgroup["relative_low"], subgroup["relative_high"]
    return subgroup["effect"], subgroup["low"], subgroup["high"]


def contrast_of(subgroup: Row) -> str:
    """What an effect compares, such as "arm (drug against placebo)"."""
    if subgroup["contrast"] == "for each unit":
        return f"each unit of {subgroup['exposure']}"
    return f"{subgroup['exposure']} ({subgroup['contrast']})"


def of_subgroups(study: Result, finding: Row) -> list[str]:
    """An exposure's effect in each subgroup, and how those effects compare.

    Of several contrasts or classes, it takes the one whose subgroups differ most surely.
    """
    comparisons = tables.comparisons_of(study, finding)
    if not comparisons:
        return []
    subgroups = max(comparisons, key=lambda own: max(map(_departure, own)))
    first, classes = subgroups[0], study.provenance["analysed"]["classes"]
    measure = first["measure"]
    if measure == "difference":
        measure += f" in {first['outcome']}"
    elif len(classes) > 2:
        measure += f" of “{first['outcome']}” rather than “{classes[0]}”"
    verb = "is"
    if len(subgroups) > SUBGROUPS:
        verb, subgroups = "ranges between", _least_and_greatest(subgroups)
    effects = _in_each(subgroups, subgroup_estimates(subgroups, lead=INTERVAL))
    lines = [f"For {contrast_of(first)}, the {measure} {verb} {effects}."]
    if others := [row for row in subgroups if row is not first]:
        ratios = _in_each(others, subgroup_estimates(others, relative=True))
        relative = RELATIVE[first["measure"]]
        lines.append(f"Compared with {_subgroup(first)}, the {relative} is {ratios}.")
    if len(comparisons) > 1:
        lines.append(f"Of the {len(comparisons)} comparisons, this one differs most by subgroup.")
    return lines


def _in_each(subgroups: Sequence[Row], texts: Sequence[str]) -> str:
    return listed([f"{texts[i]} with {_subgroup(row)}" for i, row in enumerate(subgroups)])


def _subgroup(row: Row) -> str:
    return has_level(row["modifier"], row["subgroup"])


def _least_and_greatest(subgroups: list[Row]) -> list[Row]:
    is_ratio = subgroups[0]["measure"] != "difference"
    known = [row for row in subgroups if is_bounded(row["low"], row["high"], is_ratio)]
    ranked = sorted(known if len(known) > 1 else subgroups, key=lambda row: row["effect"])
    return [ranked[0], ranked[-1]]


def _departure(subgroup: Row) -> float:
    """How surely its effect differs from the first subgroup's."""
    return _sureness(_ends(subgroup, relative=True), subgroup["measure"])


def _sureness(ends: Interval, measure: str) -> float:
    """How far an estimate lies from no effect, in widths of its interval."""
    (value, low, high), is_ratio = ends, measure != "difference"
    if not is_bounded(low, high, is_ratio) or low == high:
        return 0
    return abs(math.log(value)) / math.log(high / low) if is_ratio else abs(value) / (high - low)
