"""Treatments and environments, as variables beside those that are searched."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pyepi.data import encode, labelling, planes
from pyepi.data.bins import DEFAULT_BINS, cut
from pyepi.data.copies import amounts_of, is_copy
from pyepi.data.dataset import Dataset
from pyepi.data.encode import Levels
from pyepi.data.labelling import Labels
from pyepi.data.planes import MISSING, Codes
from pyepi.data.variables import Variables, Variants
from pyepi.data.views import View
from pyepi.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MOST_EXPOSURES = 1000
MOST_CATEGORIES = 30
UNEXPOSED = ("placebo", "sham", "untreated", "unexposed", "never", "none", "standard", "usual care")


def with_exposures(data: Dataset, names: str | Iterable[str]) -> tuple[Dataset, tuple[str, ...]]:
    """Everyone who has an outcome, with these columns among the variables; and their names there.

    They may be variables already, covariates, or any column of the files that were read.
    """
    data = data.everyone or data
    spelled = (
        _known_as(data, str(name)) for name in ([names] if isinstance(names, str) else names)
    )
    exposures = tuple(dict.fromkeys(spelled))
    if not 0 < len(exposures) <= MOST_EXPOSURES:
        raise InputError(f"Name 1 to {MOST_EXPOSURES:,} exposures, not {len(exposures):,}.")
    for column in data.annotations.descriptions:
        if column.role in ("outcome", "time") and column.name in exposures:
            raise InputError(f"{column.name!r} is the outcome, so it cannot be an exposure.")
    data.index([name for name in exposures if name in data.variables.removed])
    if new := [name for name in exposures if name not in data.variables.places]:
        variables = _beside(data, new)
        genome = data.genome or (data.variables if data.variants is not None else None)
        data = data.replace(variables=variables, genome=genome)
        _refuse_copies(data, new)
    for name, count in zip(exposures, data.n_levels[data.index(exposures)], strict=True):
        if count < 2:
            raise InputError(f"The exposure {name!r} is the same in every sample that has it.")
    return data, exposures


def _known_as(data: Dataset, name: str) -> str:
    """The name of the variable, covariate or column that is meant, in whatever letter case."""
    covariates = data.annotations.covariates
    others = [] if covariates is None else list(map(str, covariates.columns))
    written = next((s.names[i] for s in data.sheets if (i := s.find(name)) is not None), None)
    for exact in (name, written):
        if exact is not None and exact in data.variables.places:
            return exact
    if name in others:
        return name
    key = labelling.fold(name.strip())
    alike = [other for other in others if labelling.fold(other) == key]
    if not alike and written is None:
        alike = [other for other in data.names if labelling.fold(other) == key]
    return alike[0] if len(alike) == 1 else written or name


def _levels(data: Dataset, name: str, values: pd.Series) -> Levels:
    """In the order that they would have as a variable."""
    places, found = encode.factorize(values)
    present = set(found)
    for sheet in data.sheets:
        if (column := sheet.find(name)) is not None:
            order = [level for level in sheet.categories(column) if level in present]
            if len(order) == len(found):
                return encode.merge(places, found, order)
    return places, found


def _refuse_copies(data: Dataset, names: list[str]) -> None:
    """Of the outcome, among these variables."""
    amounts = amounts_of(data.outcome)
    if amounts is None:
        return
    for name, codes in zip(names, data.codes(data.index(names)), strict=True):
        values = data.variables.measured.get(name, np.where(codes == MISSING, np.nan, codes))
        if is_copy(values, amounts):
            raise InputError(f"{name!r} is the outcome in another coding, so it is no exposure.")


def _beside(data: Dataset, names: list[str]) -> Variables:
    """The variables, and then these columns."""
    variables, table, count = data.variables, data.covariate_table(names), len(names)
    codes, labels, measured = [], [], dict(variables.measured)
    for name in names:
        places, found = _levels(data, name, table[name])
        is_numeric = encode.are_numbers(found) and not encode.is_categorical(table[name])
        if not found:
            raise InputError(f"The exposure {name!r} is missing for every sample.")
        if is_numeric and len(found) > encode.MAX_UNBINNED:
            measured[name] = np.array([*found, np.nan], float)[places]
            places, found = cut(measured[name], DEFAULT_BINS, name)
        elif len(found) > MOST_CATEGORIES:
            raise InputError(
                f"The exposure {name!r} has {len(found):,} categories, such as {found[0]!r}; the "
                f"limit is {MOST_CATEGORIES}. Group them, or give numbers."
            )
        own, words = encode.as_codes((places, found))
        codes.append(own)
        labels.append(words)
    more = planes.pack(np.array(codes), max(map(len, labels)))
    origin, variants = variables.origin, variables.variants
    return replace(
        variables,
        bits=View.of(variables.bits).with_rows(len(variables) + np.arange(count), more).settled(),
        names=[*variables.names, *names],
        labels=[*variables.labels, *labels],
        measured=measured,
        beside=variables.beside.union(names),
        variants=variants and _with_unplaced(variants, count),
        origin=origin and origin._replace(variants=np.append(origin.variants, [-1] * count)),
    )


def _with_unplaced(variants: Variants, count: int) -> Variants:
    def longer(values: Any, blank: Any) -> Any:
        return np.append(values, np.full(count, blank, values.dtype))

    return Variants(
        longer(variants.chromosome, ""),
        longer(variants.position, 0),
        longer(variants.counted, ""),
        longer(variants.other, ""),
        variants.species,
    )


def recoded(variables: Variables, new: dict[int, tuple[Codes, Labels]]) -> Variables:
    """With other codes and labels for some columns."""
    labels = [new[i][1] if i in new else own for i, own in enumerate(variables.labels)]
    rows = planes.pack(np.array([codes for codes, _ in new.values()]), max(map(len, labels)))
    bits = View.of(variables.bits).with_rows(np.array([*new]), rows).settled()
    return replace(variables, bits=bits, labels=labels)


def reference_first(labels: Labels) -> list[int]:
    """The codes of an exposure, starting with the level that the others are compared with.

    >>> reference_first(("active", "placebo")), reference_first(("no", "yes"))
    ([1, 0], [0, 1])
    """

    def is_reference(code: int) -> bool:
        word = labelling.fold(labels[code])
        return word in UNEXPOSED or (not word[:1].isdigit() and labelling.side(word) < 0)

    return sorted(range(len(labels)), key=lambda code: not is_reference(code))
