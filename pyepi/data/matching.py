"""Finding new values among known levels, though they are spelt in another way."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

from pyepi.data import labelling


def match_levels(values: Sequence[str], known: Mapping[str, str]) -> list[str | None]:
    """The level of each value, given that of each known spelling; None if it has none.

    >>> match_levels(["male ", "F", "x"], {"Male": "Male", "Female": "Female"})
    ['Male', 'Female', None]
    >>> match_levels(["1", "0"], {"False": "False", "True": "True"})
    ['True', 'False']
    """
    return [known[value] if value in known else _match(value, known) for value in values]


def _match(value: str, known: Mapping[str, str]) -> str | None:
    spellings = [text for text, level in known.items() if level]
    ways: list[Callable[[Sequence[str]], list[str] | None]]
    ways = [_written, _folded, labelling.synonyms, _genotypes]
    for way in ways:
        if keys := way([value.strip(), *(text.strip() for text in spellings)]):
            pairs = zip(spellings, keys[1:], strict=True)
            levels = {known[text] for text, key in pairs if key == keys[0]}
            if len(levels) == 1:
                return levels.pop()
    return None


def _written(texts: Sequence[str]) -> list[str]:
    """Without stray spaces, and with one way to write each number."""
    tidy = [" ".join(text.split()) for text in texts]
    for i, text in enumerate(tidy):
        with contextlib.suppress(ValueError):
            tidy[i] = labelling.label(float(text))
    return tidy


def _folded(texts: Sequence[str]) -> list[str]:
    return list(map(labelling.fold, _written(texts)))


def _genotypes(texts: Sequence[str]) -> list[str] | None:
    """GA for AG; but not 4/3 for 3/4, which may be a grade."""
    calls = labelling.genotypes(texts)
    return None if calls is None or set("".join(calls)) & set("3456789") else calls
