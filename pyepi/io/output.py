"""Writing files: checked before the work, whole or not at all after it."""

import csv
import importlib
import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from pyepi.data.patterns import Pattern
from pyepi.errors import InputError
from pyepi.io import workbooks
from pyepi.io.cells import CodedTable, as_plain_text
from pyepi.io.text import COMPRESSIONS, kind_of
from pyepi.result import Columns, as_text, joined_rows

Table = Columns | CodedTable | Iterator[Columns]  # the last is one table, some rows at a time

ROWS_AT_ONCE = 20_000
COMPRESSED = (".gz", ".bz2", ".xz")
# Suffixes that promise something other than a table in text. Any other name gets a TSV.
GENOTYPE_SUFFIXES = Pattern(
    r"\.(bed|bim|t?fam|pgen|pvar|psam|t?ped|map|t?raw|vcf|bcf|b?gen|sample|hmp)"
)
OTHER_SUFFIXES = Pattern(
    r"\.(xls[xmb]?|ods|json|parquet|feather|arrow|h5|arff|sav|dta|sas7bdat|xpt|rds|rdata|pkl|np[yz]"
    r"|html?|xml|pdf|png|svg|jpe?g|docx?|zip|zst|tar|7z)"
)
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


def check_writable(path: Path) -> None:
    """Fail now if `path` could not be written later."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if is_stream(path):
        return
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    draft = _draft(path)
    try:
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def check_table_name(path: Path) -> None:
    """Fail now if the suffix names a format that `save_table` does not write."""
    suffix, kind = path.suffix.lower(), kind_of(path)
    if suffix == ".xlsx":
        workbooks.library(path)
    elif suffix == ".bgz" or GENOTYPE_SUFFIXES.fullmatch(kind) or OTHER_SUFFIXES.fullmatch(kind):
        raise InputError(
            f"A table cannot be written as {path.name}. End the name in .tsv, .csv or .xlsx; the "
            "first two may be followed by .gz, .bz2 or .xz."
        )


@contextmanager
def atomic(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path`, and its permissions, only once it is complete."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if is_stream(path):
        sys.stdout.flush()
        number = _descriptor(path)  # opening it anew would empty a file that the shell appends to
        descriptor = os.open(path, os.O_WRONLY) if number is None else os.dup(number)
        with os.fdopen(descriptor, mode, **text) as file:
            yield file
        return
    draft = _draft(path)
    try:
        with draft.open(mode, **text) as file:
            keep_permissions(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path.resolve())
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def keep_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode and the group of the file that it is to replace, if there is one."""
    if old.exists():
        status = old.stat()
        with suppress(OSError):  # some file systems have neither
            new.chmod(stat.S_IMODE(status.st_mode))
            if hasattr(os, "chown"):
                os.chown(new, -1, status.st_gid)


def is_stream(path: Path) -> bool:
    """A pipe, a device or an open descriptor is written to, never replaced."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]+)", path.as_posix())
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(path.as_posix())


def _draft(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name}.{os.urandom(4).hex()}.part")


def separator_of(path: Path) -> str:
    return "," if kind_of(path) == ".csv" else "\t"


def _is_text(values: Any) -> bool:
    return bool(len(values)) and isinstance(values[0], str | tuple)


def _in_parts(table: Columns) -> Iterator[Columns]:
    """At least one. As text, a whole table would take ten times its size."""
    count = max(map(len, table.values()), default=0)
    for start in range(0, max(count, 1), ROWS_AT_ONCE):
        yield {name: values[start : start + ROWS_AT_ONCE] for name, values in table.items()}


def write_table(table: Table, file: IO[str], separator: str = "\t") -> None:
    """Write a table as text, with a header.

    Parameters
    ----------
    table : dict of columns, an iterator of those, or CodedTable
        In a column, a tuple of names is joined by commas.
    file : text file
    separator : str
    """
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    if isinstance(table, CodedTable):
        writer.writerow(map(as_plain_text, table.header))
        file.writelines(table.text(separator))
        return
    for number, rows in enumerate(_in_parts(table) if isinstance(table, dict) else table):
        text = as_text(rows, digits=10)
        for name, values in rows.items():
            if _is_text(values):
                plain = {value: as_plain_text(value) for value in set(text[name])}
                text[name] = [plain[value] for value in text[name]]
        if not number:
            writer.writerow(map(as_plain_text, text))
        writer.writerows(zip(*text.values(), strict=True))


def save_table(table: Table, path: Path) -> None:
    """Write a table in the format that the suffix names: CSV, a workbook, or otherwise TSV.

    Parameters
    ----------
    table : dict of columns, an iterator of those, or CodedTable
    path : Path
        A last suffix .gz, .bz2 or .xz compresses.
    """
    check_table_name(path)
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        with atomic(path, "wb") as file:
            workbooks.write_workbook(*_typed_rows(table), file, path)
    elif suffix in COMPRESSED:
        with (
            atomic(path, "wb") as file,
            io.TextIOWrapper(_compressing(file, suffix), "utf-8", newline="") as text,
        ):
            write_table(table, text, separator_of(path))
    else:
        with atomic(path) as file:
            write_table(table, file, separator_of(path))


def _compressing(file: IO[bytes], suffix: str) -> Any:
    library = importlib.import_module(COMPRESSIONS[suffix])
    if suffix == ".gz":
        return library.GzipFile("", "wb", 6, file, mtime=0)  # the same bytes on each run
    return library.open(file, "wb")


def _typed_rows(table: Table) -> tuple[list[str], Iterator[Any]]:
    """The header, and rows in which a number is a number."""
    if isinstance(table, CodedTable):
        return table.header, table.rows()
    if not isinstance(table, dict):
        table = joined_rows(list(table))
    columns = (
        cells if _is_text(table[name]) else map(workbooks.number_or_text, cells)
        for name, cells in as_text(table, digits=10).items()
    )
    return list(table), zip(*columns, strict=True)
