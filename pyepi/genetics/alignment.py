"""Recoding a second cohort's variable in the levels that it had at discovery."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pyepi.data import labelling
from pyepi.data.dataset import Dataset
from pyepi.data.labelling import GENOTYPES
from pyepi.data.planes import MISSING, Codes

COMPLEMENT = str.maketrans("ACGT", "TGCA")
CLEAR_MAF = 0.4  # below it in both cohorts, frequency tells which allele is which
BIN = re.compile(r"<=(\S+)|\((\S+), (\S+)\]|>(\S+)")

Genotype = tuple[str, ...]


class Aligned(NamedTuple):
    codes: Codes | None  # each sample's place among the discovery levels; None if they clash
    note: str


def align(data: Dataset, column: int, levels: Mapping[str, float], *, is_snp: bool) -> Aligned:
    """`levels` gives the number of samples at each level in the discovery cohort."""
    own, codes = list(data.variables.level_names(column)), data.codes([column])[0]
    if set(levels) - set(own) and all(map(BIN.fullmatch, levels)):
        return _rebinned(data, column, list(levels))
    first, second = _genotypes(list(levels)), _genotypes(own)
    if is_snp and first and second:
        seen = {g: int(n) for g, n in zip(second, data.counts[column].sum(1), strict=False) if n}
        renaming, note = _alleles(dict(zip(first, levels.values(), strict=True)), seen)
        if renaming is None:
            return Aligned(None, note)
        renamed = [tuple(sorted(renaming.get(allele, "?") for allele in g)) for g in second]
        places = [first.index(g) if g in first else MISSING for g in renamed]
    else:
        folded = {label.casefold(): i for i, label in enumerate(levels)}
        places = [folded.get(label.casefold(), MISSING) for label in own]
        if len(set(places) - {MISSING}) < 2:
            return Aligned(None, f"has levels {', '.join(own[:4])}, not {', '.join([*levels][:4])}")
        new = [label for label, place in zip(own, places, strict=True) if place == MISSING]
        note = f"has new levels, which are left out ({', '.join(new[:4])})" * bool(new)
    return Aligned(np.array([*places, MISSING], np.uint8)[np.minimum(codes, len(places))], note)


def _rebinned(data: Dataset, column: int, labels: list[str]) -> Aligned:
    values = data.covariate_table(data.names[column]).iloc[:, 0]
    if values.dtype.kind not in "iuf":
        return Aligned(None, "was binned at discovery, but has no numbers here")
    codes = np.full(data.n_samples, MISSING, np.uint8)
    for i, label in enumerate(labels):
        edges = [float(edge) for edge in BIN.findall(label)[0] if edge]
        low, high = {"<": [-np.inf, *edges], ">": [*edges, np.inf]}.get(label[0], edges)
        codes[values.between(low, high, "right")] = i
    return Aligned(codes, "is cut at the discovery's edges")


def _genotypes(labels: list[str]) -> list[Genotype] | None:
    """The two alleles of each label. Counts 0, 1, 2 get the nameless alleles 0 and 1."""
    if set(labels) <= set(GENOTYPES):
        return [tuple(("00", "01", "11")[int(label)]) for label in labels]
    if all(label.count("/") == 1 for label in labels):
        return [tuple(sorted(label.upper().split("/"))) for label in labels]
    return [tuple(label) for label in labels] if labelling.genotypes(labels) == labels else None


def _frequencies(genotypes: Mapping[Genotype, float]) -> dict[str, float]:
    """Of each allele, rarest first."""
    total = 2 * sum(genotypes.values())
    alleles = {allele for genotype in genotypes for allele in genotype}
    shares = {a: sum(n * g.count(a) for g, n in genotypes.items()) / total for a in alleles}
    return dict(sorted(shares.items(), key=lambda item: item[::-1]))


def _alleles(
    discovery: Mapping[Genotype, float], cohort: Mapping[Genotype, float]
) -> tuple[dict[str, str] | None, str]:
    """The discovery's name for each of the cohort's alleles, and what had to be done."""
    first, second = _frequencies(discovery), _frequencies(cohort)
    if len(second) < 2:
        return None, "does not vary"
    same = {allele: allele for allele in second}
    flipped = {allele: allele.translate(COMPLEMENT)[::-1] for allele in second}
    fitting = [way for way in (same, flipped) if set(way.values()) == set(first)]
    named = all(allele.isalpha() or allele in "-*" for allele in (*first, *second))
    if named and (len(fitting) == 1 or (fitting and same == flipped)):
        return fitting[0], "" if fitting[0] is same else "is on the other strand"
    if (named and not fitting) or not len(first) == len(second) == 2:
        return None, f"has alleles {'/'.join(sorted(second))}, not {'/'.join(sorted(first))}"
    by_frequency = dict(zip(second, first, strict=True))
    if max(min(first.values()), min(second.values())) < CLEAR_MAF:
        return by_frequency, "" if by_frequency == same else "is aligned by allele frequency"
    if fitting:
        return same, "may be misaligned: neither its alleles nor its frequency tell"
    return by_frequency, "may be misaligned: its frequency is near 0.5"
