"""Chromosomes and regions."""

import re
import sys
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.variables import Variants
from pyepi.errors import InputError

HEMIZYGOUS = ("X", "Y", "Z", "W", "MT")
_STRETCH = re.compile(r"(.+):([0-9]+)-([0-9]+)")
_RANGE = re.compile(r"(?:chr)?([0-9]{1,3})-(?:chr)?([0-9]{1,3})", re.IGNORECASE)
_GROUPED = re.compile(r"(?<=[:-])[0-9]{1,3}(?:,[0-9]{3})+(?![0-9:])")  # such as 25,000,000


def plain_name(chromosome: object) -> str:
    """As in humans. `variants.species.name` does the same for the species of the data.

    >>> plain_name("chr7"), plain_name("23")
    ('7', 'X')
    """
    return ChromosomeSet().name(chromosome)


def on_chromosomes(variants: Variants, wanted: Iterable[str]) -> NDArray[np.bool_]:
    """The variants on any of these chromosomes, given by their plain names."""
    wanted, (names, starts) = set(wanted), variants.runs
    spellings = {name for name in set(names) if variants.species.name(name) in wanted}
    found = np.fromiter(map(spellings.__contains__, names), bool, len(names))
    return found.repeat(np.diff(starts, append=len(variants.chromosome)))


def hemizygous(variants: Variants) -> NDArray[np.bool_]:
    """The variants on sex chromosomes and MT, of which some have fewer than two copies."""
    return on_chromosomes(variants, HEMIZYGOUS)


def in_regions(variants: Variants, regions: Iterable[str]) -> NDArray[np.bool_]:
    """The variants in any of the regions.

    Parameters
    ----------
    variants : Variants
    regions : list of str
        Each is "6", "1-5", "chr6:25,000,000-35,000,000", "autosomes", or several between commas.
    """
    inside = np.zeros(len(variants.position), bool)
    for region in (part for given in regions for part in _split(given)):
        here = _in_region(variants, region)
        if not here.any():
            present = ", ".join(map(str, list(dict.fromkeys(variants.chromosome))[:30]))
            raise InputError(f"No variant lies in {region}. The chromosomes are: {present}.")
        inside |= here
    return inside


def stretches_of(
    regions: Iterable[str], chromosomes: list[str], species: ChromosomeSet
) -> list[tuple[str, int, int]]:
    """The regions as (chromosome, start, end), spelled as in `chromosomes`.

    >>> stretches_of(["X:5-9"], ["chr1", "chr23"], ChromosomeSet())
    [('chr23', 5, 9)]
    """
    names, found = np.array(chromosomes, object), []
    for region in (part for given in regions for part in _split(given)):
        stretch = _STRETCH.fullmatch(region)
        start, end = (int(stretch[2]), int(stretch[3])) if stretch else (0, sys.maxsize)
        starts = Variants(names, np.full(len(names), start), names, names, species)
        found += [(name, start, end) for name in names[_in_region(starts, region)]]
    return found


def _split(regions: str) -> list[str]:
    """
    >>> _split("1,2, chr6:25,000-35,000,7")
    ['1', '2', 'chr6:25000-35000', '7']
    """
    text = re.sub(r"\s*([:-])\s*", r"\1", regions.replace("–", "-"))
    text = _GROUPED.sub(lambda number: number[0].replace(",", ""), text)
    return text.replace(",", " ").split() or [repr(regions)]


def _in_region(variants: Variants, region: str) -> NDArray[np.bool_]:
    name = variants.species.name
    if region.lower() == "autosomes":
        return ~hemizygous(variants)
    if ends := _RANGE.fullmatch(region):
        return on_chromosomes(variants, map(name, range(int(ends[1]), int(ends[2]) + 1)))
    if stretch := _STRETCH.fullmatch(region):
        between = (variants.position >= int(stretch[2])) & (variants.position <= int(stretch[3]))
        return on_chromosomes(variants, [name(stretch[1])]) & between
    if ":" in region:
        raise InputError(f"A region looks like 6, 1-5 or chr6:25000000-35000000, not {region!r}.")
    return on_chromosomes(variants, [name(region)])
