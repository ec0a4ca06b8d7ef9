"""Opening text files, plain or compressed."""

import importlib
import itertools
import lzma
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pyepi.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".xz": "lzma"}

Row = tuple[int, list[str]]  # a line's number and its cells


def kind_of(path: Path) -> str:
    """The suffix that tells the format.

    >>> kind_of(Path("study.VCF.gz"))
    '.vcf'
    """
    return _uncompressed(path).suffix.lower()


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def companion(path: Path, suffix: str) -> Path:
    """The file with this suffix that belongs beside `path`."""
    plain = _uncompressed(path).with_suffix(suffix)
    for found in (plain, *(plain.with_name(plain.name + end) for end in COMPRESSIONS)):
        if found.exists():
            return found
    raise InputError(f"{path} needs {plain.name} beside it, and there is none.")


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    library = importlib.import_module(COMPRESSIONS.get(path.suffix.lower(), "io"))
    try:
        with library.open(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8'); if it is "
            "compressed or binary, give it the suffix of its format."
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error


def lines_of(path: Path) -> Generator[tuple[int, str], None, None]:
    """The numbered lines that are not blank."""
    with open_text(path) as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if not line.isspace())


def ragged(source: object, line: int, found: int, expected: int) -> InputError:
    return InputError(
        f"{source}, line {line}: expected {expected:,} values and found {found:,}. "
        "Correct or remove the line."
    )


def fields_of(path: Path, count: int, skip: int = 0) -> Iterator[Row]:
    """The lines of a file with `count` fields between white space."""
    for number, line in itertools.islice(lines_of(path), skip, None):
        if len(cells := line.split()) != count:
            raise ragged(path, number, len(cells), count)
        yield number, cells
