"""Lists of samples to keep or to drop."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyepi.errors import InputError
from pyepi.io.request import SampleList
from pyepi.io.sheets import joining, limits, spelling
from pyepi.io.sheets.columns import as_list
from pyepi.io.sheets.joining import Identity
from pyepi.io.text import lines_of

_DIVIDER = re.compile(r'[\s,;"]+')


def chosen_rows(
    identity: Identity, keep: SampleList, drop: SampleList
) -> tuple[NDArray[np.intp], list[str]]:
    """The rows that are left, in their own order, and notes.

    Parameters
    ----------
    identity : Identity
        The samples of the data.
    keep, drop : list of IDs, or path, or None
        An ID may be "FID IID". A file has one on each line, as for PLINK's --keep.
    """
    left = np.ones(len(identity.individual), bool)
    notes: list[str] = []
    if keep is not None:
        left &= _listed(identity, keep, "keep", notes)
    if drop is not None:
        left &= ~_listed(identity, drop, "exclude", notes)
    if not left.any():
        raise InputError("No sample is left by --samples and --exclude-samples.")
    kept = f"Kept {np.count_nonzero(left):,} of {len(left):,} samples, as listed."
    return np.flatnonzero(left), [kept, *notes]


def _listed(
    identity: Identity, given: SampleList, verb: str, notes: list[str]
) -> NDArray[np.bool_]:
    listed, absent = np.zeros(len(identity.individual), bool), []
    for lines in _lists(given):
        found, used = np.zeros_like(listed), np.zeros(len(lines), bool)
        for places, ids in _readings(lines, identity):
            rows = joining.match(identity, ids).rows
            found |= rows >= 0
            used[places[rows[rows >= 0]]] = True
        if not found.any():
            raise InputError(
                f"No sample to {verb} is in the data. The list has {joining.some(lines)}; the data "
                f"has {joining.some(identity.names)}."
            )
        listed |= found
        absent += [lines[i] for i in np.flatnonzero(~used) if not _is_heading(lines[i])]
    if absent:
        notes.append(f"Listed to {verb}, but not in the data: {joining.some(absent)}.")
    return listed


def _lists(given: SampleList) -> list[list[str]]:
    """The different entries of each file, and of the IDs that were given directly."""
    if isinstance(given, str) and Path(given).is_file():
        given = Path(given)
    items = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    lists = [_lines(item) for item in items if isinstance(item, Path)]
    direct = [item for item in items if not isinstance(item, Path)]
    lists.append(
        [" ".join(as_list(item if isinstance(item, tuple) else [item])) for item in direct]
    )
    tidied = ([" ".join(_DIVIDER.split(line)).strip() for line in lines] for lines in lists)
    return [list(dict.fromkeys(filter(None, lines))) for lines in tidied if any(lines)]


def _lines(path: Path) -> list[str]:
    return [line for _, line in limits.within(path, lines_of(path, None), 1, None)]


def _readings(lines: list[str], data: Identity) -> Iterator[tuple[NDArray[np.intp], Identity]]:
    """Groups of lines, with the IDs that they hold.

    A line is an ID. If it has several words and is none, it starts with FID and IID, as in a .fam;
    or, where that fits more samples, with an ID and then remarks.
    """
    known, words = set(data.individual), [line.split() for line in lines]
    alone = np.array([len(w) == 1 or line in known for w, line in zip(words, lines, strict=True)])
    if len(places := np.flatnonzero(alone)):
        yield places, Identity([lines[i] for i in places], None)
    if len(places := np.flatnonzero(~alone)):
        _refuse_rows_of_ids([words[i] for i in places], data)
        first, second = [words[i][0] for i in places], [words[i][1] for i in places]
        ways = Identity(second, first), Identity(first, None)
        yield places, max(ways, key=lambda way: joining.match(data, way).n_matched)


def _refuse_rows_of_ids(rows: list[list[str]], data: Identity) -> None:
    """Lines of several samples each would be taken for lines of a .fam, and mostly ignored."""
    every = [word for row in rows for word in row]
    are_pairs = {" ".join(row[:2]) for row in rows} <= set(data.pairs)
    if len(set(every)) == len(every) and set(every) <= set(data.individual) and not are_pairs:
        raise InputError(
            f"A list of samples has several on one line: {joining.some(rows[0])}. Put each on a "
            "line of its own, or give them as a list."
        )


def _is_heading(line: str) -> bool:
    return line.startswith("#") or spelling.is_id_name(line.split()[0])
