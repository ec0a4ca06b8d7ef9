"""A study's folder: its tables, its report and its whole result."""

from __future__ import annotations

import secrets
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from pyepi.errors import InputError
from pyepi.io.output import atomic, check_writable, keep_permissions, write_table
from pyepi.io.results import method_of, save
from pyepi.io.saved import is_ours
from pyepi.report.page import write_report

if TYPE_CHECKING:
    from pyepi.result import Result

REPORT, WHOLE, FIGURES = "report.html", "study.json", "figures"
TABLES = {"findings.cells.tsv": "cells", "hits.tsv": "hits", "singles.tsv": "singles"}
TABLES["findings.subgroups.tsv"] = "subgroups"  # only with exposures
TABLES |= {"findings.members.tsv": "members", "findings.contrasts.tsv": "contrasts"}
TABLES["cohort.tsv"] = "cohort"
FILES = ("findings.tsv", *TABLES, REPORT, WHOLE)
OF_REPORT = b"pyepi"  # every report names the program
LEAST_BYTES, VARIABLE_BYTES = 5_000_000, 250  # of a folder


def check_folder(folder: Path, overwrite: bool, n_variables: int = 0) -> None:
    """Fail now if a study could not be written there, or would replace what it must not."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists() or path.is_symlink())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder. Give the name of one, new or old.")
    for name in FILES if nearest == folder else [folder.relative_to(nearest).parts[0]]:
        check_writable(nearest / name)
    needed, free = LEAST_BYTES + VARIABLE_BYTES * n_variables, shutil.disk_usage(nearest).free
    if n_variables and free < needed:
        raise InputError(
            f"The study needs about {needed / 1e6:,.0f} MB in {folder}, and {free / 1e6:,.0f} MB "
            "are free. Make room, or choose another folder."
        )
    taken = [folder / name for name in FILES if (folder / name).exists()]
    if foreign := [path for path in taken if not _is_of_a_study(path)]:
        raise InputError(f"A study would overwrite {foreign[0]}. Choose another folder.")
    if taken and not overwrite:
        raise InputError(
            f"{folder} holds an earlier study. Choose another folder, or give --force "
            "(overwrite=True in Python) to replace it."
        )


def check_report(path: Path) -> None:
    """A report may take the place of an earlier one, and of no other file."""
    if path.is_file() and not _is_of_a_study(path):
        raise InputError(f"{path} is not a report of pyepi's. Move it, or the study, elsewhere.")


def _is_of_a_study(path: Path) -> bool:
    if path.name == REPORT:
        return OF_REPORT in path.read_bytes()
    return method_of(path) == "study" if path.name == WHOLE else is_ours(path)


def write_folder(study: Result, folder: Path, overwrite: bool) -> None:
    """The tables appear once all are complete. They stay even if the report then fails."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = (folder if folder.is_dir() else folder.parent) / f".study.{secrets.token_hex(4)}.part"
    draft.mkdir()
    try:
        _write_tables(study, draft)
    except BaseException:
        shutil.rmtree(draft)
        raise
    try:
        check_folder(folder, overwrite)  # another study may have ended there meanwhile
    except InputError as error:
        raise InputError(f"{error} This study is kept in {draft}.") from error
    if folder.exists():
        _replace_files(draft, folder)
    else:
        draft.rename(folder)
    try:
        write_report(study, folder / REPORT)
    except BaseException as error:
        (folder / REPORT).unlink(missing_ok=True)  # it would be the earlier study's
        error.add_note(f"The tables are in {folder}. pyepi.report.write_report makes the report.")
        raise


def _write_tables(study: Result, folder: Path) -> None:
    tables = {name: study.details.get(table) for name, table in TABLES.items()}
    for name, columns in (tables | {FILES[0]: study.columns}).items():
        if columns is not None:
            with atomic(folder / name) as file:
                write_table(columns, file)
    save(study, folder / WHOLE)


def _replace_files(draft: Path, folder: Path) -> None:
    for name in FILES:
        if (draft / name).exists():
            keep_permissions(folder / name, draft / name)
            (draft / name).replace(folder / name)
        elif name != REPORT:  # which keeps its permissions as it is written anew
            (folder / name).unlink(missing_ok=True)
    draft.rmdir()
