"""Versioned JSON files with a checksum: the envelope of results and checkpoints."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pyepi.errors import InputError
from pyepi.io.output import atomic


class Document(NamedTuple):
    version: int
    content: dict[str, Any]


def _text(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)


def _pieces(value: Any) -> Iterator[str]:
    """The text of a value, a little at a time. An iterator of lists stands for one long list."""
    if isinstance(value, dict):
        yield "{"
        for place, (key, inner) in enumerate(value.items()):
            yield f"{',' if place else ''}{_text(str(key))}:"
            yield from _pieces(inner)
        yield "}"
    elif isinstance(value, Iterator):
        yield "["
        for place, part in enumerate(value):
            yield ("," if place else "") + _text(part)[1:-1]
        yield "]"
    else:
        yield _text(value)


def _checksum(content: Any) -> str:
    checksum = hashlib.sha256()
    for piece in _pieces(content):
        checksum.update(piece.encode())
    return checksum.hexdigest()


def write_document(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    checksum = hashlib.sha256()
    with atomic(path) as file:
        file.write(f'{{"format":{_text(kind)},"version":{version},"content":')
        for piece in _pieces(content):
            checksum.update(piece.encode())
            file.write(piece)
        file.write(f',"sha256":"{checksum.hexdigest()}"}}\n')


def read_document(path: Path, kind: str, version: int, remedy: str) -> Document:
    """A file of this `kind`, up to this `version`."""
    try:
        with path.open("rb") as file:  # a large file of another kind is refused unread
            document = json.loads(b"{" + file.read()) if file.read(1) == b"{" else {}
        if document["format"] != kind:
            raise InputError(f"{path} is a {document['format']}, not a {kind}. {remedy}")
        if document["version"] > version:
            raise InputError(f"{path} was written by a later pyepi. Upgrade to read it.")
        if document["sha256"] != _checksum(document["content"]):
            raise InputError(f"{path} is damaged: it does not match its checksum. {remedy}")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a {kind}, or is damaged. {remedy}") from error
    return Document(document["version"], document["content"])


def differences(saved: dict[str, Any], wanted: dict[str, Any]) -> str:
    """In words, how two runs' method, data and options differ. Empty if they do not."""
    before, now = (json.loads(_text(run | run["options"])) for run in (saved, wanted))
    if before["checksum"] != now["checksum"]:
        return "the data differ"
    if before["method"] != now["method"]:
        return f"the method was {before['method']}, not {now['method']}"
    changed = [name for name in saved["options"] if before[name] != now.get(name)]
    return "; ".join(
        f"{name} was {_short(before[name])}, not {_short(now.get(name))}" for name in changed
    )


def _short(value: Any) -> str:
    text = str(value)
    return text if len(text) <= 40 else f"{text[:36]} ..."
