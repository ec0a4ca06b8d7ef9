"""Writing files: checked before the work, whole or not at all after it."""

import codecs
import csv
import gzip
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pyepi.errors import InputError
from pyepi.io.cells import CodedTable, as_plain_text
from pyepi.io.text import kind_of
from pyepi.result import Columns, as_text


def check_writable(path: Path) -> None:
    """Fail now if `path` could not be written later."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if _is_stream(path):
        return
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    draft = _draft(path)
    try:
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def atomic(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` only once it is complete."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if _is_stream(path):
        with path.open(mode, **text) as file:
            yield file
        return
    draft = _draft(path)
    try:
        with draft.open(mode, **text) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path.resolve())
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or a device is written to, never replaced."""
    return path.exists() and not path.is_file()


def _draft(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name}.{secrets.token_hex(4)}.part")


def write_table(table: Columns | CodedTable, file: IO[str], separator: str = "\t") -> None:
    """Write a table with a header. This is the one place where pyepi does.

    Parameters
    ----------
    table : dict of columns, or CodedTable
        In a column, a tuple of names is joined by commas.
    file : text file
    separator : str
    """
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    if isinstance(table, CodedTable):
        writer.writerow(map(as_plain_text, table.header))
        file.writelines(table.text(separator))
        return
    text = as_text(table, digits=10)
    for name, values in table.items():
        if len(values) and isinstance(values[0], str | tuple):
            text[name] = [as_plain_text(value) for value in text[name]]
    writer.writerow(map(as_plain_text, text))
    writer.writerows(zip(*text.values(), strict=True))


def save_table(table: Columns | CodedTable, path: Path) -> None:
    """As CSV if the name says so, and otherwise as TSV. A name that ends in .gz compresses."""
    separator = "," if kind_of(path) == ".csv" else "\t"
    if path.suffix.lower() != ".gz":
        with atomic(path) as file:
            return write_table(table, file, separator)
    with atomic(path, "wb") as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as packed:
        write_table(table, codecs.getwriter("utf-8")(packed), separator)  # type: ignore[arg-type]
