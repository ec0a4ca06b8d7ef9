"""Which columns are the outcome, the clusters and the covariates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyepi.data.description import ColumnDescription
from pyepi.data.outcomes import Classes, NoOutcome, Outcome, Survival
from pyepi.data.planes import MISSING
from pyepi.data.variables import Index
from pyepi.errors import InputError
from pyepi.io.gathering import Gathered
from pyepi.io.genotypes import is_fam
from pyepi.io.request import Request
from pyepi.io.sheets import clusters, leaks, outcome
from pyepi.io.sheets.columns import is_named_id
from pyepi.io.sheets.remarks import Report, described, described_as_written, listing, remarks_on
from pyepi.io.sheets.sheet import Sheet, locate

EVENT_AND_TIME = "For survival, --target says whether the event happened, and --time when."


class Target(NamedTuple):
    """The outcome of every row, MISSING where it has none."""

    outcome: Outcome
    survival: Survival | None = None  # if `outcome` has only the classes at its horizon
    columns: tuple[tuple[Sheet, int], ...] = ()  # of the outcome, and then of the time
    descriptions: tuple[ColumnDescription, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [sheet.names[column] for sheet, column in self.columns]

    @property
    def events(self) -> Outcome:
        """The outcome of all who are analysed: for survival, whether they had the event."""
        return self.outcome if self.survival is None else self.survival

    @property
    def classed(self) -> Index:
        return np.flatnonzero(self.outcome.codes != MISSING)

    @property
    def followed(self) -> Index:
        return np.flatnonzero(self.events.codes != MISSING)


def read_target(tables: Gathered, request: Request) -> Target:
    try:
        return _read_target(tables, request)
    except InputError as error:
        asked = request.target or request.case or request.time
        if request.require_outcome or asked:
            raise
        note = f"Read without an outcome. {str(error).split('. ')[0].rstrip('.')}."
        return Target(NoOutcome.for_samples(len(tables.main)), notes=(note,))


def _read_target(tables: Gathered, request: Request) -> Target:
    expected = _expected_sheet(tables, request.target)
    sheet, column = _find_target(expected, tables, request.target)
    bins = next((b for own, b in request.own_bins.items() if sheet.find(own) == column), None)
    meaning = outcome.meaning_of(sheet, column, binned=bins is not None, case=request.case)
    found = outcome.Column(sheet, column, meaning)
    if not request.case:
        outcome.refuse_ids(found, request.id_column, "target")
    description = described(found.name, "outcome", meaning)
    if bins is None and not request.case and outcome.is_measurement(found):
        if request.time is not None:
            raise InputError(f"{found.name!r} is a measurement, and no event. {EVENT_AND_TIME}")
        measurements, notes = outcome.measurements_of(found)
        return _noted(Target(measurements, None, ((sheet, column),), (description,), (*notes,)))
    plink = tables.has_genotypes or expected.find("IID") is not None
    y, labels, notes = outcome.classes_of(found, plink=plink, bins=bins, case=request.case)
    if len(labels) == 2:
        said = [description.remarks, f"the {'event' if request.time else 'case'} is {labels[1]}"]
        description = description._replace(remarks="; ".join(filter(None, said)))
    target = Target(Classes(y, labels), None, ((sheet, column),), (description,), (*notes,))
    if request.time is not None:
        if plink and bins is None and not (tables.has_genotypes and sheet is tables.main):
            _refuse_unclear_zero(found)
        target = _timed(target, tables, request)
    if not isinstance(target.outcome, Survival):
        outcome.check_classes(target.outcome.codes, target.outcome.labels, sheet, column)
    return _noted(target)


def _refuse_unclear_zero(event: outcome.Column) -> None:
    """To PLINK, 0 beside 1 and 2 is missing. In a table of survival, it is as often censored."""
    name, meaning = event.name, event.meaning
    if meaning.type == "number" and meaning.levels.tolist() == [0, 1, 2]:
        raise InputError(
            f"{event.sheet.source}: in {name!r}, 0 may mean censored, or missing as in PLINK. Say "
            f"which: --categorical '{name}' with the event in --case, or --missing-in '{name}=0'."
        )


def _timed(events: Target, tables: Gathered, request: Request) -> Target:
    """From the classes of the event to survival."""
    from pyepi.io.sheets import survival

    assert request.time is not None
    time = survival.times(*locate(tables.sheets, request.time))
    outcome.refuse_ids(time, request.id_column, "time")
    if (time.sheet, time.column) in events.columns:
        raise InputError(f"{time.name!r} cannot be both the event and its time. {EVENT_AND_TIME}")
    codes, labels = events.outcome.codes, events.outcome.labels
    if not request.case:
        survival.check_event(events.names[0], labels)
    timed, notes = survival.timed(codes, labels, time, request.within)
    target = Target(
        timed,
        columns=(*events.columns, (time.sheet, time.column)),
        descriptions=(*events.descriptions, described(time.name, "time", time.meaning)),
        notes=(*events.notes, *notes),
    )
    if request.within is None or request.within == np.inf:
        return target
    classes = Classes(timed.by_horizon(), timed.horizon_labels)
    return target._replace(outcome=classes, survival=timed)


def _noted(target: Target) -> Target:
    if lost := np.count_nonzero(target.events.codes == MISSING):
        return target._replace(notes=(*target.notes, f"Dropped {lost:,} samples with no outcome."))
    return target


def _expected_sheet(tables: Gathered, target: str | None) -> Sheet:
    """Which file should hold the target: one of phenotypes, or else the main one."""
    phenotypes = tables.phenotypes or [tables.main]
    if target is None and len(phenotypes) > 1:
        names = listing([name for sheet in phenotypes for name in sheet.names])
        raise InputError(f"Name the outcome with --target. The phenotypes: {names}.")
    holders = (sheet for sheet in phenotypes if target and sheet.find(target) is not None)
    return next(holders, phenotypes[0])


def _find_target(sheet: Sheet, tables: Gathered, target: str | None) -> tuple[Sheet, int]:
    """`sheet` is where the target is expected."""
    if target is not None:
        return locate(list(dict.fromkeys([sheet, *tables.sheets])), target)
    only = sheet.names if tables.phenotypes and len(sheet.names) == 1 else []
    for name in [sheet.target, *only, *outcome.USUAL_NAMES]:
        if name is not None and (column := sheet.find(name)) is not None:
            return sheet, column
    if tables.has_genotypes and not tables.phenotypes:
        raise InputError(
            f"{sheet.source} has no phenotype. Give a file of them with --phenotypes, and its "
            f"column with --target. Its columns: {listing(sheet.names)}."
        )
    raise InputError(
        f"Name the outcome with --target. The columns of {sheet.source}: {listing(sheet.names)}."
    )


def read_clusters(tables: Gathered, request: Request, target: Target) -> list[clusters.Grouping]:
    """The columns that group the rows. The first gives the clusters."""
    if request.cluster is False:
        return []
    # The columns of a .fam have fixed names, none of which is that of a cluster.
    own_names = [sheet for sheet in tables.sheets if not is_fam(sheet)]
    found = [each for sheet in own_names for each in clusters.by_name(sheet, tables.person)]
    found = [each for each in found if each.name not in target.names]
    if request.cluster is not None:
        own = clusters.Grouping(*locate(tables.sheets, request.cluster), "one cluster")
        if own.name in target.names:
            raise InputError(f"{own.name!r} is the target, so it cannot give the clusters.")
        return [own, *(each for each in found if each.name != own.name)]
    if found or len(target.events.labels) != 2:
        return clusters.nested(found)
    for sheet in tables.sheets:
        spoken = sheet.find_all([*target.names, *request.variables])
        found += clusters.by_cases(sheet, target.events.codes, spoken)
    return sorted(found, key=lambda each: (each.sheet.blank(each.column).sum(), each.name))[:1]


def _is_same(sheet: Sheet, column: int, other: Sheet, its_column: int) -> bool:
    """Do two columns have the same text in every row? Most differ within the first few."""
    pairs = zip(sheet.cells[:, column], other.cells[:, its_column], strict=True)
    return all(sheet.texts[a] == other.texts[b] for a, b in pairs)


@dataclass
class Covariates:
    """Those that the user named, or else each usable column of the covariate files."""

    names: list[str] = field(default_factory=list)
    descriptions: list[ColumnDescription] = field(default_factory=list)  # also of those set aside
    report: Report = field(default_factory=Report)

    @classmethod
    def choose(
        cls, tables: Gathered, named: list[str] | None, target: Target, grouped: Sequence[str]
    ) -> Covariates:
        chosen = cls()
        if named == [] or (named is None and not tables.covariates):
            return chosen
        followed = [sheet.only(target.followed) for sheet in tables.sheets]
        every = dict.fromkeys(name for sheet in tables.covariates for name in sheet.names)
        for name in every if named is None else named:
            sheet, column = locate(tables.sheets, name)
            if sheet.names[column] in grouped:
                continue
            if any(_is_same(sheet, column, *own) for own in target.columns):
                if named is not None:
                    raise InputError(f"{name!r} is the target, so it cannot be a covariate.")
                continue
            if chosen._is_usable(*locate(followed, name), target, named=named is not None):
                chosen.names.append(name)
                chosen.report.add("Kept as covariates", name)
        return chosen

    def _is_usable(self, sheet: Sheet, column: int, target: Target, named: bool) -> bool:
        """Describes a column. One that the user `named` is never set aside."""
        name = sheet.names[column]
        named_type = named or name in sheet.declared
        if not named_type and is_named_id(sheet, column):
            return self._set_aside(described_as_written(sheet, column, "set aside"), "like an ID")
        meaning = sheet.unbinned(column)
        if not named_type and meaning.type == "category" and meaning.is_scattered:
            return self._set_aside(described(name, "set aside", meaning), "like an ID or free text")
        leak = leaks.of_covariate(meaning, target.events.take(target.followed))
        if leak and (named or leak == leaks.DECIDES):
            raise InputError(
                f"{sheet.source}: the covariate {name!r} is {leak}, so adjusting for it would "
                "leave nothing to find. Name only the other covariates, with --covariates."
            )
        if leak:
            return self._set_aside(described(name, "set aside", meaning), leak)
        self.descriptions.append(described(name, "covariate", meaning))
        for remark in remarks_on(meaning):
            self.report.add(remark, name)
        return True

    def _set_aside(self, description: ColumnDescription, reason: str) -> bool:
        self.descriptions.append(description._replace(remarks=reason))
        self.report.add(f"Not kept as a covariate, as {reason}", description.name)
        return False
