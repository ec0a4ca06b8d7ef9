"""Opening text files, plain or compressed."""

import importlib
import io
import itertools
import lzma
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

from pyepi.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
EXCEL_ENCODINGS = ("utf-8", "utf-8-sig", "cp1252", "utf-16")  # "CSV UTF-8", "CSV", "Unicode Text"
SAMPLE_BYTES = 1 << 23
BLOCK_CHARACTERS = 1 << 17  # whose cells stay in the cache
MAX_LINE = 50_000_000  # characters: a sample of a .ped with twelve million SNPs
MAX_BLANK = 2_000_000  # lines, beyond one after each other line; a worksheet has half as many

Item = TypeVar("Item")
Row = tuple[int, list[str]]  # a line's number and its cells
Lines = Iterator[tuple[int, str]]  # with their numbers


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    items = iter(items)
    while batch := list(itertools.islice(items, size)):
        yield batch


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
def open_text(path: Path, encoding: str | None = "utf-8-sig") -> Iterator[IO[str]]:
    """With no `encoding`, it is whichever of EXCEL_ENCODINGS the start of the file is in."""
    library = importlib.import_module(COMPRESSIONS.get(path.suffix.lower(), "io"))
    try:
        with library.open(path, "rb") as raw:
            if encoding is None:
                raw = io.BufferedReader(raw, SAMPLE_BYTES)
                encoding = _encoding_of(raw.peek())
            with io.TextIOWrapper(raw, encoding) as file:
                yield file
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {str(encoding).removesuffix('-sig').upper()} text. Save it as UTF-8 "
            "(in Excel, as 'CSV UTF-8'), or name a table's encoding with --encoding; if it is "
            "compressed or binary, give it the suffix of its format."
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error


def _encoding_of(start: bytes) -> str:
    import chardet

    found = chardet.detect(start, max_bytes=SAMPLE_BYTES, include_encodings=EXCEL_ENCODINGS)
    return found["encoding"] or "utf-8"


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"There is no encoding {encoding!r}. Examples are utf-8, windows-1250 and shift-jis."
        ) from error


def lines_of(
    path: Path, encoding: str | None = "utf-8-sig"
) -> Generator[tuple[int, str], None, None]:
    """The numbered lines that are not blank."""
    with open_text(path, encoding) as file:
        blank = 0
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(
                    f"{path}, line {number} is longer than the limit of {MAX_LINE:,} characters. "
                    "If it holds genotypes, convert them to a .bed."
                )
            if not line.isspace():
                yield number, line
            elif (blank := blank + 1) > MAX_BLANK + number - blank:
                raise InputError(f"{path} has over {MAX_BLANK:,} empty lines. Remove them.")


def texts_of(path: Path) -> Iterator[str]:
    """Many whole lines at a time. Only one that is over the limit is cut."""
    with open_text(path) as file:
        while start := file.read(BLOCK_CHARACTERS):
            yield start + file.readline(MAX_LINE)


def has_more_lines(path: Path, limit: int, encoding: str | None) -> bool:
    """Counts many times faster than lines are parsed, and keeps none."""
    with open_text(path, encoding) as file:
        counts = (text.count("\n") for text in iter(lambda: file.read(1 << 20), ""))
        return any(total > limit for total in itertools.accumulate(counts))


def ragged(source: object, line: int, found: int, expected: int) -> InputError:
    return InputError(
        f"{source}, line {line}: expected {expected:,} values and found {found:,}. "
        "Correct or remove the line."
    )


def count_words(line: str) -> int:
    """As ``len(line.split())``, without a string for each word of a long line at once.

    >>> count_words(" one two  three " * 100_000)
    300000
    """
    count, step = 0, 1 << 16
    for start in range(0, len(line), step):
        cut_in_two = start > 0 and not line[start - 1].isspace() and not line[start].isspace()
        count += len(line[start : start + step].split()) - cut_in_two
    return count


def fields(path: Path, number: int, line: str, count: int) -> list[str]:
    """Those of a line that must have `count` between white space."""
    if len(cells := line.split(maxsplit=count)) != count:
        raise ragged(path, number, count_words(line), count)
    return cells


def fields_of(path: Path, count: int, skip: int = 0) -> Iterator[Row]:
    """The lines of a file with `count` fields between white space."""
    for number, line in itertools.islice(lines_of(path), skip, None):
        yield number, fields(path, number, line, count)
