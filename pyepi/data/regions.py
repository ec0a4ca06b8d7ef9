"""Chromosomes and regions."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pyepi.data.variables import Variants
from pyepi.errors import InputError

_ALIASES = {"23": "X", "24": "Y", "25": "XY", "26": "MT", "M": "MT"}
_REGION = re.compile(r"([^:\s]+)(?::([0-9]+)-([0-9]+))?")


def plain_name(chromosome: object) -> str:
    """
    >>> plain_name("chr7"), plain_name("23")
    ('7', 'X')
    """
    name = str(chromosome).upper().removeprefix("CHR")
    return _ALIASES.get(name, name)


def on_chromosomes(variants: Variants, wanted: Iterable[str]) -> NDArray[np.bool_]:
    wanted = set(wanted)
    found = np.zeros(len(variants.chromosome), bool)
    for name in set(variants.chromosome.tolist()):
        if plain_name(name) in wanted:
            found |= variants.chromosome == name
    return found


def hemizygous(variants: Variants) -> NDArray[np.bool_]:
    """The variants on X, Y and MT, of which some people have fewer than two copies."""
    return on_chromosomes(variants, ("X", "Y", "MT"))


def in_regions(variants: Variants, regions: Iterable[str]) -> NDArray[np.bool_]:
    """The variants in any of the regions: "6", "chr6:25000000-35000000" or "autosomes"."""
    inside = np.zeros(len(variants.position), bool)
    for region in regions:
        if not (parts := _REGION.fullmatch(region.replace(",", "").strip())):
            raise InputError(f"A region looks like 6 or chr6:25000000-35000000, not {region!r}.")
        here = on_chromosomes(variants, [plain_name(parts[1])])
        if region == "autosomes":
            here = ~hemizygous(variants)
        if parts[2]:
            here &= (variants.position >= int(parts[2])) & (variants.position <= int(parts[3]))
        if not here.any():
            present = ", ".join(map(str, list(dict.fromkeys(variants.chromosome))[:30]))
            raise InputError(f"No variant lies in {region}. The chromosomes are: {present}.")
        inside |= here
    return inside
