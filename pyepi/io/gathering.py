"""The tables that describe the samples, each with the same rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pyepi.data.variables import Index
from pyepi.io import formats
from pyepi.io.request import Request
from pyepi.io.sheets import clusters, joining, spelling
from pyepi.io.sheets.joining import Identity
from pyepi.io.sheets.sheet import Sheet, locate

MOST_SLIPS = 2  # rows that repeat an ID; more are taken for repeated measurements


class Gathered(NamedTuple):
    main: Sheet  # the table, or the samples of the genotype file
    has_genotypes: bool
    phenotypes: list[Sheet]
    covariates: list[Sheet]
    identity: Identity | None
    person: str | None  # the column of IDs, if they repeat
    rows: Index  # of the main file, that were kept
    notes: list[str]

    @property
    def sheets(self) -> list[Sheet]:
        """An earlier one hides a column of the same name in a later one."""
        return [*self.covariates, *self.phenotypes, self.main]


def gather(request: Request, genotyped: Sheet | None) -> Gathered:
    """`genotyped` holds the samples of the genotype file. Without it, the path is a table."""
    main = genotyped
    if main is None:
        main = formats.read_sheet(request.path, request.worksheet, (), request.encoding)
    listed = request.samples is not None or request.exclude_samples is not None
    needed = bool(request.phenotypes or request.covariate_files or listed)
    person = None
    if genotyped is None:
        person = clusters.person_column(main, request.id_column, main.find_all(request.variables))
        identity = _identify(main, request, person, needed)
    else:
        identity = joining.identify(main, request.id_column, (), needed)
    notes, rows = list(main.notes), np.arange(len(main))
    if identity and listed:
        from pyepi.io.sheets.sample_lists import chosen_rows

        rows, more = chosen_rows(identity, request.samples, request.exclude_samples)
        notes += more

    def joined(tables: list[Any]) -> list[Sheet]:
        """Joined to all the samples, so that leaving some out cannot change how IDs are matched."""
        found = []
        for table in tables:
            assert identity is not None
            key = identity
            sheet = formats.read_sheet(table, request.worksheet, key.known, request.encoding)
            if person is not None and _shared_ids(main, sheet) == [person]:
                key = joining.identity_of(main, person)
            matched, note = joining.join(key, sheet, request.id_column)
            found.append(request.cells.apply(matched.take(rows=rows) if listed else matched))
            notes.extend([*sheet.notes, note])
        joining.refuse_clashes(found)
        return found

    phenotypes, covariates = joined(request.phenotypes), joined(request.covariate_files)
    kept = identity.take(rows) if identity and listed else identity
    own = request.cells.apply(main.take(rows=rows) if listed else main)
    repeated = None if person is None else main.names[person]
    has_genotypes = genotyped is not None
    tables = Gathered(own, has_genotypes, phenotypes, covariates, kept, repeated, rows, notes)
    for name in [*request.cells.names, *request.own_bins]:
        locate(tables.sheets, name)
    return tables


def _identify(main: Sheet, request: Request, person: int | None, needed: bool) -> Identity | None:
    """The IDs of a table's rows: each row's own if there are any, and else the person's."""
    ignored = main.find_all([*request.exclude, *filter(None, (request.target, request.time))])
    asked = request.cluster is not None
    if person is None:
        return joining.identify(main, request.id_column, ignored, needed, repeats=asked)
    named = request.id_column if main.find(request.id_column or "") is not None else None
    best = joining.identify(main, named, () if needed else ignored, needed=False, repeats=True)
    if best is None:
        return joining.identity_of(main, person)
    ids = [name for name in best.names if name]
    repeats = len(ids) - len(set(ids))
    if 0 < repeats <= MOST_SLIPS and not asked:
        joining.refuse_repeats(main, best.names, ", or name the column in --cluster or --exclude")
    return joining.identity_of(main, person) if repeats else best


def _shared_ids(main: Sheet, other: Sheet) -> list[int]:
    """The columns of IDs in `main` that the other sheet has too."""
    named = (main.find(name) for name in other.names if spelling.is_id_name(name))
    return [column for column in named if column is not None]
