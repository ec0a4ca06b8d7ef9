"""From the columns of a table to a data set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyepi.data.annotations import Annotations
from pyepi.data.calls import is_marker_name
from pyepi.data.copies import amounts_of, is_copy, is_cut
from pyepi.data.dataset import Dataset
from pyepi.data.description import ColumnDescription
from pyepi.data.labelling import GENOTYPES
from pyepi.data.outcomes import Survival
from pyepi.data.variables import Variables, genome_sample
from pyepi.io.choosing import NEARLY_ALL
from pyepi.io.request import Request
from pyepi.io.roles import Target
from pyepi.io.sheets import leaks
from pyepi.io.sheets.encoder import Encoder
from pyepi.io.sheets.sheet import Sheet, locate
from pyepi.io.sheets.survival import follow_up_notes

MAX_RAW_COLUMNS = 2000  # a wider table does not keep a second, raw copy of its genotypes
RECODED = f"{leaks.COPY} (name it in --categorical to search it)"


class Searched(NamedTuple):
    data: Dataset | None  # None if no column can be searched
    descriptions: list[ColumnDescription]
    notes: list[str]


def from_table(
    sheets: Sequence[Sheet],
    request: Request,
    target: Target,
    annotations: Annotations,
    taken: Sequence[str],
) -> Searched:
    """The columns of the last sheet, but for those `taken` for another role.

    Bins, and what is constant, depend only on the samples that are searched.
    """
    table = _with_chosen(sheets, request.columns or [])
    for name in request.exclude:
        locate(sheets, name)
    free = set(range(len(table.names))) - table.find_all(taken)
    chosen = free if request.columns is None else free & table.find_all(request.columns)
    searched = sorted(chosen - table.find_all(request.exclude))
    own_bins = {i: b for name, b in request.own_bins.items() if (i := table.find(name)) is not None}
    classed = table.only(target.classed)
    named = request.columns is not None
    encoder = Encoder(classed, request.bins, own_bins, named, request.missing_level)
    variables = encoder.encode(searched)
    if not len(variables):
        return Searched(None, list(encoder.descriptions.values()), encoder.notes)

    followed = classed if target.survival is None else table.only(target.followed)
    genome = None
    if len(searched) < NEARLY_ALL * len(free):
        genome = _genome(followed, sorted(free), set(searched))
    if len(sheets[-1].names) > MAX_RAW_COLUMNS:
        raw = set(range(len(sheets[-1].names))) - (set(encoder.kept) - encoder.measured.keys())
        annotations = replace(
            annotations, sheets=(*sheets[:-1], sheets[-1].take(columns=sorted(raw)))
        )
    everyone = None
    if target.survival is not None:
        survival, known = target.survival.take(target.followed), annotations.take(target.followed)
        everyone = Dataset.of(encoder.encode_like(followed), survival, known, genome)
        genome = genome and genome.take_rows(np.searchsorted(target.followed, target.classed))
    if len(classed) < len(table):
        annotations = annotations.take(target.classed)
    data = Dataset.of(variables, target.outcome.take(target.classed), annotations, genome)

    left = _without_leaks(data.replace(everyone=everyone), encoder)
    notes = encoder.notes
    if left is not None and isinstance(target.events, Survival):
        notes += follow_up_notes(left.names)
    return Searched(left, list(encoder.descriptions.values()), notes)


def _with_chosen(sheets: Sequence[Sheet], columns: list[str]) -> Sheet:
    """The main table, with any `columns` that only a second file has."""
    table = sheets[-1]
    for name in columns:
        if table.find(name) is None:
            sheet, column = locate(sheets, name)
            table = table.beside(sheet.take(columns=[column]))
    return table


def _genome(table: Sheet, columns: list[int], searched: set[int]) -> Variables | None:
    """The table's genotypes, if some are not searched. Columns of 0, 1 and 2 must be most."""
    encoder = Encoder(table)
    variables = encoder.encode([columns[i] for i in genome_sample(len(columns), len(table))])
    counts_alleles = 2 * variables.labels.count(GENOTYPES) > len(variables)
    found = [
        i
        for i, (column, labels) in enumerate(zip(encoder.kept, variables.labels, strict=True))
        if encoder.is_typed(column) or (counts_alleles and labels == GENOTYPES[: len(labels)])
    ]
    if searched.issuperset(encoder.kept[i] for i in found):
        return None
    return variables.take_columns(np.array(found, np.intp))


def _may_decide(encoder: Encoder, column: int) -> bool:
    """A marker, or a column that the user asked for, is searched however well it predicts."""
    is_marker = encoder.is_typed(column) or is_marker_name(encoder.sheet.names[column])
    return is_marker or encoder.is_wanted(column)


def _copies_of_amounts(data: Dataset, encoder: Encoder) -> dict[int, str]:
    """The variables that repeat a measured outcome or a survival time, each with the reason."""
    amounts, reasons = amounts_of(data.outcome), dict[int, str]()
    if amounts is None:
        return reasons
    for i, column in enumerate(encoder.kept):
        if data.names[i] in data.variables.measured:
            if is_copy(data.variables.measured[data.names[i]], amounts):
                reasons[i] = leaks.COPY
        # The columns of 0, 1 and 2 of a wide table, which are its genotypes, have no description.
        elif column in encoder.descriptions and not _may_decide(encoder, column):
            [codes] = data.codes([i])
            if is_cut(codes, amounts):
                reasons[i] = RECODED
    return reasons


def _without_leaks(data: Dataset, encoder: Encoder) -> Dataset | None:
    """Without the variables that give the outcome away; None if that is all of them."""
    reasons = _copies_of_amounts(data.everyone or data, encoder)
    for each in filter(None, (data.everyone, data)):
        counts = each.counts.copy()
        if encoder.missing_level:
            gaps = [i for i, labels in enumerate(each.labels) if labels[-1] == "missing"]
            counts[gaps, [len(each.labels[i]) - 1 for i in gaps]] = 0
        alone = leaks.only_class(np.einsum("vck->vk", counts), each.outcome.sizes)
        for i in np.flatnonzero(alone >= 0).tolist():
            reasons.setdefault(i, leaks.recorded_only_for(each.classes[alone[i]]))
        for i in np.flatnonzero(leaks.decide(counts)).tolist():
            column, name = encoder.kept[i], data.names[i]
            if _may_decide(encoder, column):
                continue
            # With the outcome's own labels, it may be a marker that is never wrong.
            recoded = column not in encoder.measured and each.labels[i] != each.classes
            if recoded and leaks.copies(counts[i : i + 1])[0]:
                reasons.setdefault(i, RECODED)
            elif each is data and i not in reasons:
                encoder.report.add(
                    "These decide the outcome; --exclude any that follow from it", name
                )
    for i, reason in reasons.items():
        encoder.set_aside(reason, encoder.kept[i])
    return data.without(columns=list(reasons)) if len(reasons) < data.n_variables else None
