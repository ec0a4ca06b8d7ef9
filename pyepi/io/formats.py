"""Which reader a file needs, by its suffix or, for plain text, its first lines.

A reader is imported only when its format is met, so that a command starts quickly.
"""

import importlib
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from pyepi.data.frames import is_frame
from pyepi.errors import InputError, suggestion
from pyepi.io.genotypes import read_fam
from pyepi.io.sheets.sheet import Sheet
from pyepi.io.source import Source
from pyepi.io.text import companion, kind_of, lines_of

GENOTYPE_READERS = {  # the module and its Source, which are imported only when needed
    ".bed": ("bed", "Bed"),
    ".pgen": ("pgen", "Pgen"),
    ".vcf": ("vcf", "Vcf"),
    ".bcf": ("vcf", "Vcf"),
    ".ped": ("plink_text", "Ped"),
    ".tped": ("plink_text", "Tped"),
    ".raw": ("plink_text", "Raw"),
    ".traw": ("plink_text", "Traw"),
    ".bgen": ("bgen", "Bgen"),
    ".hmp": ("hapmap", "HapMap"),
}
TEXT_TABLES = (".csv", ".tsv", ".txt")  # which may hold HapMap text or an R/qtl cross
MAIN_FILES = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen"}
MAIN_FILES |= {".map": ".ped", ".tfam": ".tped"}
FIRST_LINES = 8
BYTE_ORDER_MARKS = "\xef\xbb\xbf\xff\xfe"
UNREAD = (".gen", ".zip", ".zst", ".rds", ".json")


def _existing(path: Any) -> Path:
    if not isinstance(path, str | Path):
        raise InputError(f"Give a path or a DataFrame, not {type(path).__name__}.")
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.exists():
        beside = [file.name for file in path.parent.glob("*")]
        advice = suggestion(path.name, beside) if beside else ""
        raise InputError(f"There is no file {path}. {advice}")
    return path


def _main_file(path: Any) -> Path:
    """The file to open, given any file of a set, or their prefix as PLINK takes it."""
    if isinstance(path, str | Path) and not Path(path).is_file():
        sets = (Path(f"{path}{suffix}") for suffix in GENOTYPE_READERS)
        path = next((file for file in sets if file.is_file()), path)
    path = _existing(path)
    return companion(path, MAIN_FILES[kind_of(path)]) if kind_of(path) in MAIN_FILES else path


def open_genotypes(path: Any) -> Source | None:
    """The source in a file, or in a list of files. None if it is a table."""
    if isinstance(path, list | tuple):
        return _open_several(path)
    if is_frame(path):
        return None
    path = _main_file(path)
    if kind_of(path) in TEXT_TABLES and path.is_file():
        return _open_text(path)
    if kind_of(path) not in GENOTYPE_READERS:
        return None
    module, reader = GENOTYPE_READERS[kind_of(path)]
    return getattr(importlib.import_module(f"pyepi.io.{module}"), reader)(path)


def _open_text(path: Path) -> Source | None:
    from pyepi.io import hapmap, rqtl

    # Both are told by ASCII marks, which this shows in any encoding, as UTF-16 only adds zeros.
    lines = (line[:200].replace("\0", "").rstrip() for _, line in lines_of(path, "latin-1"))
    start = list(itertools.islice((line for line in lines if line and line[0] != "#"), FIRST_LINES))
    if start and hapmap.is_header(start[0].lstrip(BYTE_ORDER_MARKS)):
        return hapmap.HapMap(path)
    gap = any(line.lstrip('" ').startswith(tuple(rqtl.SEPARATORS)) for line in start[1:])
    if gap and rqtl.is_cross(path):
        return rqtl.Cross(path)
    return None


def _open_several(paths: Sequence[Any]) -> Source:
    from pyepi.io.several import Several

    parts = [source for source in map(open_genotypes, paths) if source]
    if not parts or len(parts) < len(paths):
        raise InputError(
            "Several files are read as one only if each holds genotypes, as with a file for each "
            "chromosome. Join a second table with --phenotypes or --covariate-file."
        )
    return Several(parts)


def read_sheet(
    table: Any, worksheet: str | None, known_ids: Collection[str] = (), encoding: str | None = None
) -> Sheet:
    from pyepi.io import oxford, tables

    if is_frame(table):
        return tables.from_frame(table)
    path = _existing(table)
    kind = kind_of(path)
    if kind in GENOTYPE_READERS:
        raise InputError(f"{path} holds genotypes. Phenotypes and covariates come in a table.")
    if kind in UNREAD:
        raise InputError(
            f"{path}: {kind} files are not read. Unpack it, or export a .bed or a CSV."
        )
    if kind in (".fam", ".tfam"):
        return read_fam(path)
    if kind == ".sample":
        return oxford.read_sample(path)
    return tables.read_table(path, worksheet, known_ids, encoding)
