"""Which genes lie nearest to SNPs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.chromosomes import ChromosomeSet
from pyepi.data.dataset import Dataset
from pyepi.data.variables import UNPLACED, Index
from pyepi.errors import InputError
from pyepi.io.genes import Gene, read_genes

_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
ROMAN = {"X" * (n // 10) + _UNITS[n % 10]: str(n) for n in range(1, 40)}
SHOWN = 4  # chromosomes that a message names


class GeneMap:
    """The genes of a file, on the chromosomes of one data set."""

    def __init__(self, path: str | Path, data: Dataset) -> None:
        if not isinstance(path, str | Path):
            raise InputError("Give genes as the path of a GTF, GFF3 or BED file.")
        if data.variants is None or not (data.variants.position > 0).any():
            raise InputError(
                "Genes are found by position, and this data has none. Leave out --genes (genes= "
                "in Python), or read genotypes in a format that has positions."
            )
        genes, species = read_genes(Path(path).expanduser()), data.variants.species
        theirs = _plain_names((gene.chromosome for gene in genes), species)
        ours = _plain_names(
            (name for name in data.variants.runs[0] if name not in UNPLACED), species
        )
        if not set(ours.values()) & set(theirs.values()):
            raise InputError(
                f"No gene of {path} is on a chromosome of the data. It has "
                f"{', '.join([*theirs][:SHOWN])}, and the data has {', '.join([*ours][:SHOWN])}. "
                "Give a file of the same species, with the same names for the chromosomes."
            )
        by_name: dict[str, list[Gene]] = {}
        for gene in sorted(genes, key=lambda gene: gene[1:]):
            by_name.setdefault(theirs[gene.chromosome], []).append(gene)
        self._genes = {own: by_name[name] for own, name in ours.items() if name in by_name}

    def nearest(self, data: Dataset, columns: Index) -> tuple[list[str], NDArray[np.float64]]:
        """Each variable's gene, and the base pairs to it: 0 inside it, and NaN if it has none."""
        assert data.variants is not None
        chromosome, position = data.variants.chromosome[columns], data.variants.position[columns]
        names, distances = np.full(len(columns), "", object), np.full(len(columns), np.nan)
        for name in self._genes.keys() & set(chromosome.tolist()):
            rows, genes = np.flatnonzero((chromosome == name) & (position > 0)), self._genes[name]
            closest, distances[rows] = _closest(genes, position[rows])
            names[rows] = np.array([gene.name for gene in genes], object)[closest]
        return names.tolist(), distances

    def between(self, chromosome: str, start: int, end: int) -> list[Gene]:
        """Those that overlap a stretch. The rows of one name, such as transcripts, are joined."""
        found: dict[str, Gene] = {}
        for gene in self._genes.get(chromosome, ()):
            if gene.start <= end and gene.end >= start:
                known = found.get(gene.name, gene)
                found[gene.name] = known._replace(end=max(known.end, gene.end))
        return list(found.values())


def _closest(genes: list[Gene], positions: NDArray[Any]) -> tuple[Index, NDArray[Any]]:
    """Of genes in the order of their starts. It is the next to start, or the last to end so far."""
    starts, ends = np.array([gene[1:3] for gene in genes]).T
    reaches_on = ends == np.maximum.accumulate(ends)
    furthest = np.maximum.accumulate(np.where(reaches_on, np.arange(len(genes)), 0))
    started = np.searchsorted(starts, positions, "right")
    both = np.array([furthest[np.maximum(started - 1, 0)], np.minimum(started, len(genes) - 1)])
    gaps = np.maximum(np.maximum(starts[both] - positions, positions - ends[both]), 0)
    return np.choose(gaps.argmin(axis=0), both), gaps.min(axis=0)


def _plain_names(chromosomes: Iterable[str], species: ChromosomeSet) -> dict[str, str]:
    """One spelling for each. Among Roman numerals, X is the tenth only if there is a ninth.

    >>> _plain_names(["chrIX", "chrX", "XY", "chrM"], ChromosomeSet())
    {'chrIX': '9', 'chrX': '10', 'XY': 'X', 'chrM': 'MT'}
    """
    plain = {name: species.name(name) for name in dict.fromkeys(chromosomes)}
    others = ROMAN | {"XY": "X", "PAR1": "X", "PAR2": "X"}
    if not {"IX", "XI"} & set(plain.values()):
        del others["X"]
    return {name: others.get(own, own) for name, own in plain.items()}
