"""Where the genes lie, from a GTF, a GFF3 or a BED file."""

from __future__ import annotations

import csv
import functools
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from pyepi.errors import InputError
from pyepi.io.text import lines_of

PLINK_BED = b"l\x1b"  # how a file of genotypes starts, which has the same suffix
NAME_TAGS = ("gene_name", "gene", "Name", "gene_id", "ID")  # the first that a gene has names it
GFF_FIELDS, BED_FIELDS = 9, 4
MOST_HEADER_LINES = 5  # that are no comments, such as a title and the names of the columns
_GFF3_TAG = re.compile(r"(?:^|;)\s*(\w+)=([^;]*)")
_GTF_TAG = re.compile(r'(?:^|;)\s*(\w+) +(?:"+([^"]*)"|([^;"\s]+))')
_HUMAN_REFSEQ = re.compile(r"NC_0000(0[1-9]|1[0-9]|2[0-4])\.[0-9]+")
_LISTED = re.compile(r"[^\s,;]+([,;])")  # a line of a spreadsheet that was saved as CSV
# Also as pandas (5.0), spreadsheets (5,000) and R (1e+05) write them. Excel's 1.23E+08 is rounded.
_POSITION = re.compile(r"[0-9]{1,15}(\.0)?|[0-9]{1,3}(,[0-9]{3}){1,4}|[0-9](\.[0-9]+)?e\+0[5-9]")

Line = tuple[int, list[str]]  # its number and its fields


class Gene(NamedTuple):
    """`start` and `end` are its first and last bases, counted from 1."""

    chromosome: str
    start: int
    end: int
    name: str


def read_genes(path: Path) -> list[Gene]:
    """The genes of a file, plain or compressed. Its content tells the format."""
    _refuse_genotypes(path)
    lines = _fields(path)
    start = list(itertools.islice(lines, MOST_HEADER_LINES + 1))
    for _, fields in start:
        is_bed = _are_positions(fields[1:3])
        if is_bed or _are_positions(fields[3:5]):
            header = functools.partial(_is_header, len(fields))
            features = itertools.chain(itertools.dropwhile(header, start), lines)
            return (
                [_of_bed(path, *line) for line in features] if is_bed else _of_gff(path, features)
            )
    raise InputError(
        f"{path} is not a GTF, GFF3 or BED file of genes. The simplest has four columns with tabs "
        "between them: chromosome, start, end and name."
    )


def _is_header(width: int, line: Line) -> bool:
    """A line as wide as a feature's, with a number where one has them, is a damaged feature."""
    fields = line[1]
    has_number = any(_POSITION.fullmatch(_plain(field)) for field in fields[1:5])
    is_feature = _are_positions(fields[1:3]) or _are_positions(fields[3:5])
    return not is_feature and not (has_number and len(fields) == width)


def _refuse_genotypes(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file of genes {path}.")
    with path.open("rb") as file:
        if file.read(len(PLINK_BED)) == PLINK_BED:
            raise InputError(f"{path} holds PLINK's genotypes. Genes need a GTF, GFF3 or text BED.")


def _fields(path: Path) -> Iterable[Line]:
    """Of each line that describes a feature. A GFF3 may end with the sequence itself."""
    for number, line in lines_of(path, None):
        if line.startswith(("##FASTA", ">")):
            return
        if line.lstrip('" ').startswith(("#", "track ", "browser ")) or not line.strip(",; \t\n"):
            continue
        if "\t" in line.strip():
            yield number, line.split("\t")
        elif listed := _LISTED.match(line):
            yield number, next(csv.reader([line], delimiter=listed[1]))
        else:
            yield number, line.split(None, GFF_FIELDS - 1)


def _plain(field: str) -> str:
    """Without the spaces and quotes that a spreadsheet leaves."""
    return field.strip().strip('"').strip()


def _are_positions(fields: list[str]) -> bool:
    return len(fields) == 2 and all(_POSITION.fullmatch(_plain(field)) for field in fields)


def _span(path: Path, number: int, fields: list[str]) -> tuple[int, int]:
    if not _are_positions(fields):
        found = " and ".join(repr(_plain(field)) for field in fields) or "nothing"
        raise InputError(
            f"{path}, line {number}: expected a start and an end as whole numbers, not {found}."
        )
    start, end = (round(float(_plain(field).replace(",", ""))) for field in fields)
    if start > end:
        raise InputError(f"{path}, line {number}: the start, {start:,}, is past the end, {end:,}.")
    return start, end


def _of_bed(path: Path, number: int, fields: list[str]) -> Gene:
    """A BED file counts from 0, and leaves out the base at the end."""
    start, end = _span(path, number, fields[1:3])
    if len(fields) < BED_FIELDS or not _plain(fields[3]):
        raise InputError(f"{path}, line {number}: a gene needs its name in the fourth column.")
    return Gene(_plain(fields[0]), start + 1, max(end, start + 1), _plain(fields[3]))


def _of_gff(path: Path, lines: Iterable[Line]) -> list[Gene]:
    """Some GTF files have no line for a gene, which then reaches as far as its exons do."""
    genes: list[Gene] = []
    pieced: dict[tuple[str, str], Gene] = {}
    chromosomes: dict[str, str] = {}  # NCBI calls them by accession
    for number, fields in lines:
        if len(fields) < GFF_FIELDS:
            raise InputError(
                f"{path}, line {number}: expected {GFF_FIELDS} fields and found {len(fields)}. "
                "Correct or remove the line."
            )
        kind = _plain(fields[2]).lower()
        is_gene = kind in ("gene", "pseudogene") or kind.endswith("_gene")
        if genes and not is_gene and kind != "region":
            continue
        sequence, tags = unquote(_plain(fields[0])), _tags(fields[8])
        name = next(filter(None, map(tags.get, NAME_TAGS)), "")
        gene = Gene(sequence, *_span(path, number, fields[3:5]), name)
        if is_gene and name:
            genes.append(gene)
        elif kind == "region" and tags.get("genome") == "chromosome":
            chromosomes[sequence] = tags.get("chromosome", sequence)
        elif "gene_id" in tags:
            key = sequence, tags["gene_id"]
            known = pieced.get(key, gene)
            pieced[key] = known._replace(
                start=min(known.start, gene.start), end=max(known.end, gene.end)
            )
    if not genes and not pieced:
        raise InputError(f"{path} has no named feature of the type gene, and none with a gene_id.")
    return [
        gene._replace(chromosome=chromosomes.get(gene.chromosome) or _usual(gene.chromosome))
        for gene in genes or pieced.values()
    ]


def _tags(field: str) -> dict[str, str]:
    """
    >>> _tags('gene_id "a=1"; level 2;'), _tags("ID=g1;Name=a%3Bb c")
    ({'gene_id': 'a=1', 'level': '2'}, {'ID': 'g1', 'Name': 'a;b c'})
    """
    text = field.strip().removeprefix('"')
    if _GFF3_TAG.match(text):
        return {tag: unquote(_plain(value)) for tag, value in _GFF3_TAG.findall(text)}
    return {tag: quoted or bare for tag, quoted, bare in _GTF_TAG.findall(text)}


def _usual(sequence: str) -> str:
    """
    >>> _usual("NC_000007.14"), _usual("NC_000023.11"), _usual("chr2")
    ('7', 'X', 'chr2')
    """
    if found := _HUMAN_REFSEQ.fullmatch(sequence):
        return {"23": "X", "24": "Y"}.get(found[1], found[1].lstrip("0"))
    return sequence
