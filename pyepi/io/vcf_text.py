"""What must be known of a VCF before htslib is given it, and why htslib refused it.

cyvcf2 takes no notice of a parser's error in a line on an undeclared contig, and then crashes on
the half-filled record. So the contigs are collected first. htslib also aborts on xz, reads a line
of any length into memory, and takes a BGZF file that was cut between two blocks for a whole one.
"""

import gzip
import itertools
import os
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from pyepi.data.chromosomes import ChromosomeSet
from pyepi.errors import InputError
from pyepi.io.sheets import limits

FIXED_COLUMNS = 9  # CHROM to FORMAT
MAX_LINE = 1 << 27  # bytes: half a million samples with 250 each
BLOCK_BYTES = 1 << 22  # a million calls
MAX_OTHER_LINES = 2_000_000  # a draft genome's header may declare several 100,000 contigs
GZIP, BCF = b"\x1f\x8b", b"BCF\x02"
OTHER_COMPRESSIONS = {b"\xfd7zXZ": "xz", b"BZh": "bzip2", b"\x28\xb5\x2f\xfd": "zstd", b"PK": "zip"}
# The empty block that ends a BGZF file, from section 4.1.2 of the SAM specification.
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_CALL = re.compile(rb"([0-9]+|\.)([/|]([0-9]+|\.))*")


def check_container(path: Path) -> bool:
    """Refuse a file that is cut off, or packed in a way that htslib cannot read. True for text."""
    with path.open("rb") as file:
        start = file.read(len(BGZF_END))
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(BGZF_END)))
        end = file.read()
    for magic, name in OTHER_COMPRESSIONS.items():
        if start.startswith(magic):
            raise InputError(f"{path} is packed with {name}. Unpack it, or pack it with bgzip.")
    if start[:4] == BGZF_END[:4] and start[12:14] == b"BC" and end != BGZF_END:
        raise InputError(
            f"{path} is cut off: it lacks the block that ends a bgzip file. Copy or download it "
            "again. If a very old program wrote it, unpack it and run bgzip."
        )
    _, first = next(_lines(path), (0, b""))
    if not first:
        raise InputError(f"Cannot read {path}: it is empty.")
    if not first.startswith((BCF, b"##fileformat=VCF")):
        raise InputError(
            f"Cannot read {path}: a VCF starts with ##fileformat=VCF, as plain text without a "
            f"byte-order mark, and this file with {first[:20].decode('ascii', 'replace')!a}."
        )
    return not first.startswith(BCF)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as raw:
        try:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP) else raw
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is truncated or damaged: {error}.") from error


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with _opened(path) as file:
        blank, in_header = 0, True
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
            if len(line) == MAX_LINE and not line.startswith(BCF):
                raise InputError(
                    f"{path}, line {number} is longer than the limit of {MAX_LINE:,} bytes."
                )
            in_header = in_header and not line.startswith(b"#CHROM")
            blank += line.isspace()
            if blank > MAX_OTHER_LINES or (in_header and number > MAX_OTHER_LINES):
                raise InputError(
                    f"{path} has over {MAX_OTHER_LINES:,} lines that are empty or come before "
                    "the #CHROM line, which is the limit. Remove them."
                )
            yield number, line


def blocks_of_lines(path: Path) -> Iterator[bytes]:
    """What follows the #CHROM line. Each block ends in a newline, which may cut a vast line."""
    with _opened(path) as file:
        for _ in range(_header_line(path)[0]):
            file.readline()
        while start := file.read(min(BLOCK_BYTES, MAX_LINE // 2)):
            block = start + file.readline(MAX_LINE // 2 - 1)
            yield block if block.endswith(b"\n") else block + b"\n"


def _is_blank(line: bytes) -> bool:
    """A line of tabs is not, as htslib would parse it."""
    return line.isspace() and b"\t" not in line


def _records(path: Path) -> Iterator[tuple[int, bytes]]:
    """The lines after the #CHROM line."""
    body = itertools.dropwhile(lambda row: not row[1].startswith(b"#CHROM"), _lines(path))
    return (row for row in itertools.islice(body, 1, None) if not _is_blank(row[1]))


def _declarations(path: Path, start: bytes) -> list[bytes]:
    """The lines of the header that start so. A BCF holds them as text too."""
    header = itertools.takewhile(lambda row: not row[1].startswith(b"#CHROM"), _lines(path))
    return [line for _, line in header if line.startswith(start)]


def chromosome_set(path: Path) -> ChromosomeSet | None:
    """From PLINK's ##chrSet line, which htslib cannot parse and drops."""
    line = next(iter(_declarations(path, b"##chrSet")), b"")
    return ChromosomeSet.declared(line.decode(errors="replace"))


def has_usual_calls(path: Path) -> bool:
    """Is GT declared as the specification has it, or not at all?"""
    fields = _declarations(path, b"##FORMAT")
    return all(b"Type=String," in line for line in fields if re.search(rb"ID=GT\b", line))


def _header_line(path: Path) -> tuple[int, bytes]:
    rest = (row for row in _lines(path) if not row[1].startswith(b"##") and not row[1].isspace())
    return next(rest, (0, b""))


def check_header(path: Path) -> None:
    """Name the usual faults of the #CHROM line."""
    number, line = _header_line(path)
    if not line.startswith(b"#CHROM\tPOS\t"):
        raise InputError(
            f"Cannot read {path}: after the lines with ##, it needs a #CHROM line divided by tabs, "
            "and its lines must not end in a bare CR."
        )
    limits.check_size(path, 1, line.count(b"\t") + 1)
    for name, times in Counter(line.rstrip().split(b"\t")[FIXED_COLUMNS:]).most_common(1):
        if times > 1:
            raise InputError(
                f"{path}, line {number}: the sample ID {name.decode(errors='replace')!r} occurs "
                f"{times} times. Give each sample its own ID."
            )


class Survey(NamedTuple):
    contigs: list[str]  # that the lines name
    n_sites: int
    tidy: bool  # without the blank lines between sites, and spaces after them, that htslib refuses


def survey(path: Path, n_samples: int) -> Survey:
    """Go through the lines, each of which must have a column for each sample."""
    found: dict[bytes, None] = {}
    n_sites, tidy, last = 0, True, _header_line(path)[0]
    for number, line in _records(path):
        tidy = tidy and number == last + 1 and not line[-3:].rstrip(b"\r\n").endswith((b" ", b"\t"))
        n_sites, last = n_sites + 1, number
        columns = line.count(b"\t") + 1
        if columns != FIXED_COLUMNS + n_samples:
            columns = line.rstrip().count(b"\t") + 1
        if columns != FIXED_COLUMNS + n_samples:
            raise InputError(
                f"{path}, line {number} is truncated or malformed: it has {columns:,} columns "
                f"between tabs, and {n_samples:,} samples need {FIXED_COLUMNS + n_samples:,}."
            )
        if b"\0" in line:
            raise InputError(f"{path}, line {number} is damaged: it holds a zero byte.")
        found[line[: line.index(b"\t")]] = None
    return Survey([name.decode(errors="replace") for name in found], n_sites, tidy)


@contextmanager
def tidy_copy(path: Path, sites: Collection[int]) -> Iterator[Path]:
    """A temporary file with the header and some sites. Skipping is much faster than parsing."""
    header = itertools.islice(_lines(path), _header_line(path)[0])
    records = enumerate(itertools.islice(_records(path), max(sites) + 1))
    wanted = (row for site, row in records if site in sites)
    with tempfile.TemporaryDirectory() as folder:
        with (copy := Path(folder) / "sites.vcf").open("wb") as file:
            lines = (line.rstrip() for _, line in itertools.chain(header, wanted))
            file.writelines(line + b"\n" for line in lines if line)
        yield copy


def fault_at(path: Path, site: int) -> str:
    """Where this site is, and what htslib is likely to have stumbled on."""
    number, line = next(itertools.islice(_records(path), site, None), (0, b""))
    columns = line.rstrip().split(b"\t")
    where = f"{path}, line {number}" if number else f"{path}, at its end"
    if len(columns) > FIXED_COLUMNS and columns[FIXED_COLUMNS - 1].startswith(b"GT"):
        calls = (cell.split(b":")[0] for cell in columns[FIXED_COLUMNS:])
        for call in itertools.filterfalse(_CALL.fullmatch, calls):
            shown = call[:20].decode(errors="replace")
            if call[:1] in (b"/", b"|") and _CALL.fullmatch(call[1:]):
                return (
                    f"{where}: the call {shown!r} starts with its phase, as VCF 4.4 allows, and "
                    "the installed cyvcf2 cannot read that. Remove the leading | and /."
                )
            return f"{where}: {shown!r} is not a call such as 0/1. A missing call is written ./."
    return f"{where} is malformed. Check that each value has the type that the header gives it."
