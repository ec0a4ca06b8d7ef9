"""A study's folder: its tables, its report and its whole result."""

from __future__ import annotations

import secrets
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from pyepi.errors import InputError
from pyepi.io.output import atomic, check_writable, keep_permissions, write_table
from pyepi.io.results import load, save
from pyepi.report.page import write_report

if TYPE_CHECKING:
    from pyepi.result import Result

REPORT, WHOLE = "report.html", "study.json"
TABLES = {"findings.cells.tsv": "cells", "hits.tsv": "hits", "singles.tsv": "singles"}
TABLES["findings.subgroups.tsv"] = "subgroups"  # only with exposures
FILES = ("findings.tsv", *TABLES, REPORT, WHOLE)


def check_folder(folder: Path, overwrite: bool) -> None:
    """Fail now if a study could not be written there, or would replace what it must not."""
    if not folder.is_dir():
        if folder.exists() or folder.is_symlink():
            raise InputError(f"{folder} is not a folder. Give the name of one, new or old.")
        return check_writable(folder)
    for name in FILES:
        check_writable(folder / name)
    taken = [name for name in FILES if (folder / name).exists()]
    if taken and not _is_study(folder / WHOLE):
        raise InputError(f"A study would overwrite {folder / taken[0]}. Choose another folder.")
    if taken and not overwrite:
        raise InputError(
            f"{folder} holds an earlier study. Choose another folder, or give --force "
            "(overwrite=True in Python) to replace it."
        )


def _is_study(path: Path) -> bool:
    try:
        return bool(load(path).provenance["method"] == "study")
    except InputError:
        return False


def write_folder(study: Result, folder: Path, overwrite: bool) -> None:
    """Nothing appears in the folder until every file is complete."""
    draft = (folder if folder.is_dir() else folder.parent) / f".study.{secrets.token_hex(4)}.part"
    draft.mkdir()
    try:
        tables = {
            name: study.details[table] for name, table in TABLES.items() if table in study.details
        }
        for name, columns in (tables | {FILES[0]: study.columns}).items():
            with atomic(draft / name) as file:
                write_table(columns, file)
        save(study, draft / WHOLE)
        write_report(study, draft / REPORT)
    except BaseException:
        shutil.rmtree(draft)
        raise
    try:
        check_folder(folder, overwrite)  # another study may have ended there meanwhile
    except InputError as error:
        raise InputError(f"{error} This study is kept in {draft}.") from error
    if not folder.exists():
        draft.rename(folder)
        return
    for name in FILES:
        if (draft / name).exists():
            keep_permissions(folder / name, draft / name)
            (draft / name).replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)  # the earlier study's
    draft.rmdir()
