"""Relationship matrices: as arrays, or as GCTA, GEMMA, KING and PLINK write them."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.errors import InputError
from pyepi.io.text import COMPRESSIONS, lines_of, open_text

Kinship = Any  # "auto", None, an array, a sparse array, a DataFrame or a path
Matrix = Any
Index = NDArray[np.intp]
Id = tuple[str, str]  # family and individual. The family may be empty

# The columns of a table of pairs: each sample's family and ID, under any of their names.
SAMPLE_COLUMNS = {"FID1": ("FID1", "FID"), "ID1": ("ID1", "IID1"), "FID2": ("FID2", "FID")}
SAMPLE_COLUMNS["ID2"] = ("ID2", "IID2")
VALUE_COLUMNS = {"KINSHIP": 2.0, "PROPIBD": 1.0, "PI_HAT": 1.0}  # times this is a relationship
ASYMMETRY = 1e-3  # of the largest entry, which rounding in a text file can explain

A_MATRIX = "a matrix with SHA-256"  # how a provenance begins to describe one


def recorded(kinship: Kinship) -> str | None:
    """The option as a result's provenance holds it."""
    if kinship is None or isinstance(kinship, str | Path):
        return None if kinship is None else str(kinship)
    if hasattr(kinship, "tocsr"):
        rows = kinship.tocsr()
        values = np.concatenate([rows.data, rows.indices, rows.indptr])
    else:
        values = _numbers(kinship)
    return f"{A_MATRIX} {hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()}"


def read_kinship(kinship: Kinship, data: Dataset) -> Matrix:
    """The relationships among the data's samples, dense or sparse, with a mean diagonal of 1."""
    source = "The kinship matrix"
    if isinstance(kinship, str | Path):
        source, matrix = str(kinship), _of_file(Path(kinship).expanduser(), data)
    elif hasattr(kinship, "index") and hasattr(kinship, "columns") and data.samples:
        if set(kinship.index) != set(kinship.columns):
            raise InputError(f"{source} needs the same sample IDs as its index and its columns.")
        matrix = _numbers(kinship[kinship.index])
        if not kinship.index.equals(kinship.reset_index(drop=True).index):
            matrix = _by_id(matrix, [("", str(name)) for name in kinship.index], data, source)
    else:
        matrix = kinship if hasattr(kinship, "tocsr") else _numbers(kinship)
    if hasattr(matrix, "tocsr"):
        from scipy import sparse

        matrix = sparse.csr_array(matrix, dtype=float)
    matrix = _by_place(matrix, data, source)
    largest = abs(matrix).max()
    if not np.isfinite(largest) or matrix.diagonal().min() <= 0:
        raise InputError(f"{source} must hold finite numbers, with a positive diagonal.")
    if abs(matrix - matrix.T).max() > ASYMMETRY * largest:
        raise InputError(f"{source} is not symmetric.")
    return (matrix + matrix.T) / (2 * matrix.diagonal().mean())


def _numbers(values: Any) -> NDArray[np.float64]:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError("kinship must be 'auto', None, a matrix of numbers or a file.") from error


def _by_place(matrix: Matrix, data: Dataset, source: str) -> Matrix:
    """A matrix without IDs follows the data's samples, or else all those that were read."""
    rows, total = data.annotations.read_from or (slice(None), data.n_samples)
    if matrix.shape == (data.n_samples,) * 2:
        return matrix
    if matrix.shape == (total,) * 2:
        return matrix[rows][:, rows]
    sizes = " or ".join(f"{size:,}" for size in dict.fromkeys([data.n_samples, total]))
    raise InputError(
        f"{source} has the shape {matrix.shape} and no IDs, so it needs a row and a column for "
        f"each of the {sizes} samples, in the data's order."
    )


def _rows_of(ids: list[Id], data: Dataset, source: str) -> Index:
    """The data's row for each ID, or -1."""
    if not data.samples:
        raise InputError(f"{source} names its samples, and the data has no sample IDs.")
    rows = {name: row for row, name in enumerate(data.samples)}
    spellings = ((f"{family} {own}", own, f"{family}_{own}") for family, own in ids)
    found = np.array([next((rows[n] for n in names if n in rows), -1) for names in spellings], int)
    if len(ids) and found.max() < 0:
        raise InputError(
            f"No sample ID of {source} matches the data. It has {ids[0][1]!r}; the data has "
            f"{data.samples[0]!r}."
        )
    return found


def _by_id(matrix: Matrix, ids: list[Id], data: Dataset, source: str) -> Matrix:
    rows, places = _rows_of(ids, data, source), np.full(data.n_samples, -1)
    places[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    if data.samples and (absent := np.flatnonzero(places < 0)).size:
        raise InputError(
            f"{source} lacks {len(absent):,} of the samples, such as {data.samples[absent[0]]!r}. "
            "Leave them out with --exclude-samples, or make the matrix again."
        )
    return matrix[places][:, places]


def _of_file(path: Path, data: Dataset) -> Matrix:
    if not path.is_file():
        sets = (Path(f"{path}{end}") for end in (".grm.bin", ".grm.sp", ".grm.gz"))
        path = next((file for file in sets if file.is_file()), path)
    if not path.is_file():
        raise InputError(f"There is no kinship file {path}. Give a file, 'auto' or 'none'.")
    plain = path.with_suffix("") if path.suffix in COMPRESSIONS else path
    if plain.suffix in (".kin", ".kin0", ".genome", ".seg"):
        return _of_pairs(path, data)
    stem = plain.with_suffix("") if plain.suffix in (".bin", ".sp") else plain
    id_file = Path(f"{stem}.id")
    if stem.suffix not in (".grm", ".rel"):
        return _text(path)  # GEMMA's, which follows the .fam
    if not id_file.is_file():
        raise InputError(f"{path} needs {id_file.name} beside it, and there is none.")
    lines = (line.split() for _, line in lines_of(id_file) if not line.startswith("#"))
    ids = [(cells[0] if len(cells) > 1 else "", cells[-1]) for cells in lines]
    return _by_id(_of_listed(path, plain.suffix, len(ids)), ids, data, str(path))


def _of_listed(path: Path, suffix: str, n: int) -> Matrix:
    """A matrix over the `n` samples of its .id file."""
    if suffix in (".sp", ".grm"):  # a line for each pair: two places, from 0 or 1, and the value
        table = _text(path)
        places = table[:, :2].astype(int).T - (suffix == ".grm")
        if table.shape[1] < 3 or places.min() < 0 or places.max() >= n:
            raise InputError(f"{path} does not belong with the {n:,} samples of its .id file.")
        matrix = _symmetric(places[0], places[1], table[:, -1], n)
        return matrix if suffix == ".sp" else matrix.toarray()
    if suffix == ".bin":
        is_double = path.stat().st_size in (8 * n * n, 4 * n * (n + 1))  # as PLINK's `bin` writes
        values = np.fromfile(path, "<f8" if is_double else "<f4")
    else:
        with open_text(path) as file:
            values = _parsed(file.read().split(), path)
    if len(values) == n * n:
        square = values.reshape(n, n).astype(float)
        return square if np.triu(square, 1).any() else square + np.tril(square, -1).T
    if len(values) != n * (n + 1) // 2:
        raise InputError(f"{path} does not belong with the {n:,} samples of its .id file.")
    matrix, lower = np.empty((n, n)), np.tri(n, dtype=bool)
    matrix[lower] = matrix.T[lower] = values
    return matrix


def _of_pairs(path: Path, data: Dataset) -> Matrix:
    """KING keeps pairs within families in a .kin, and the others in a .kin0. Both are read."""
    files = [path]
    if path.suffix in (".kin", ".kin0"):
        files = [file for end in (".kin", ".kin0") if (file := path.with_suffix(end)).is_file()]
    pairs = [_pairs_in(file, data) for file in files]
    first, second, values = map(np.concatenate, zip(*pairs, strict=True))
    kept = (first >= 0) & (second >= 0) & (first != second) & (values > 0)
    low, high = np.minimum(first, second)[kept], np.maximum(first, second)[kept]
    once = np.unique(low * data.n_samples + high, return_index=True)[1]
    own = np.arange(data.n_samples)
    entries = np.r_[values[kept][once], np.ones(len(own))]
    return _symmetric(np.r_[low[once], own], np.r_[high[once], own], entries, len(own))


def _pairs_in(path: Path, data: Dataset) -> tuple[Index, Index, NDArray[np.float64]]:
    import pandas as pd

    with open_text(path) as file:
        try:
            table = pd.read_csv(file, sep=r"\s+", dtype=str, keep_default_na=False)
        except ValueError as error:
            raise InputError(f"{path} is not a table of pairs: {error}") from error
    table.columns = table.columns.str.upper().str.lstrip("#")
    column = {
        role: next((table[name].tolist() for name in names if name in table), None)
        for role, names in SAMPLE_COLUMNS.items()
    }
    value = next((name for name in VALUE_COLUMNS if name in table), None)
    if value is None or column["ID1"] is None or column["ID2"] is None:
        raise InputError(f"{path} needs the columns ID1, ID2 and Kinship, as KING writes them.")
    rows = []
    for k in "12":
        ids = zip(column[f"FID{k}"] or [""] * len(table), column[f"ID{k}"] or [], strict=True)
        rows.append(_rows_of(list(ids), data, str(path)))
    return rows[0], rows[1], VALUE_COLUMNS[value] * _parsed(table[value].tolist(), path)


def _symmetric(first: Index, second: Index, values: NDArray[np.float64], n: int) -> Matrix:
    from scipy import sparse

    half = sparse.csr_array((values / (1 + (first == second)), (first, second)), (n, n))
    return half + half.T


def _text(path: Path) -> NDArray[np.float64]:
    if next(lines_of(path), None) is None:
        raise InputError(f"{path} is empty.")
    with open_text(path) as file:
        try:
            return np.loadtxt((line.replace(",", " ") for line in file), ndmin=2)
        except UnicodeDecodeError:
            raise
        except ValueError as error:
            raise InputError(f"{path} is not a matrix of numbers: {error}") from error


def _parsed(words: list[str], path: Path) -> NDArray[np.float64]:
    try:
        return np.array(words, float)
    except ValueError as error:
        raise InputError(f"{path} must hold numbers: {error}.") from error
