"""Statistics of single SNPs, and linkage disequilibrium between neighbours."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext
from pyepi.data import labelling, planes
from pyepi.data.dataset import Dataset
from pyepi.data.labelling import GENOTYPES, Labels
from pyepi.data.planes import MISSING, Bits
from pyepi.data.variables import Variants
from pyepi.data.views import Packed, Store, View, at_hand
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar

Index = NDArray[np.intp]
TASK_WORDS = 20_000_000  # pairs times words of samples in one task of pruning
LEAST_WINDOW = 16  # to reckon with, so that the SNPs of a task stay few enough to fetch


def snps_of(data: Dataset) -> tuple[Index, Packed]:
    """Which variables are SNPs, and their copies of one allele, as two planes.

    In a table, they are the columns typed like AG with at most two alleles, and also those coded
    0, 1, 2 if most of its columns are.
    """
    if data.variants is not None and data.variables.beside:
        columns = np.flatnonzero([name not in data.variables.beside for name in data.names])
        return columns, View(_Copies(data.bits), columns, None, data.bits.shape[2]).settled()
    if data.variants is not None:
        return np.arange(data.n_variables), data.bits
    numeric = [labels == GENOTYPES[: len(labels)] for labels in data.labels]
    if 2 * data.labels.count(GENOTYPES) <= data.n_variables:
        numeric = [False] * data.n_variables
    plain = data.variables.plain | data.variables.beside
    if all(numeric) and not plain:
        return np.arange(data.n_variables), data.bits
    found = [
        (0, 1, 2) if n else copies_of(each) for each, n in zip(data.labels, numeric, strict=True)
    ]
    named = zip(data.names, found, strict=True)
    columns = np.flatnonzero([copies is not None and name not in plain for name, copies in named])
    bits = planes.empty(len(columns), data.n_samples, 3)
    for block in pool.blocks(len(columns), 256):
        codes = data.codes(columns[block])
        for row, column in zip(codes, columns[block], strict=True):
            row[row != MISSING] = np.array(found[column])[row[row != MISSING]]
        bits[block] = planes.pack(codes, 3)
    return columns, bits


class _Copies(Store):
    """SNPs among variables that need more planes than two."""

    depth, is_on_disk = 2, False

    def __init__(self, bits: Packed) -> None:
        self.view = View.of(bits)

    def read(self, variables: Index, samples: Index | None) -> Bits:
        view = self.view if samples is None else self.view.of_samples(samples)
        return np.ascontiguousarray(view[variables][:, :2])


@lru_cache(maxsize=1024)
def copies_of(labels: Labels) -> tuple[int, ...] | None:
    """Of genotypes typed like AG, the copies of the allele that is later in the alphabet."""
    if not labels or labelling.genotypes(labels) != list(labels):
        return None
    alleles = sorted({allele for label in labels for allele in (label[0], label[-1])})
    return tuple(label.count(alleles[-1]) for label in labels) if len(alleles) <= 2 else None


def minor_allele_frequency(counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """From ``counts[snp, copies]``; 0 for a SNP without calls."""
    copies, total = counts[:, 1] + 2 * counts[:, 2], 2 * np.einsum("vc->v", counts)
    return np.minimum(copies, total - copies) / np.maximum(total, 1)


def r_squared(first: Bits, second: Bits) -> NDArray[np.float64]:
    """Of each SNP's copies with its partner's, over the samples that have both, as PLINK's --r2."""
    cells = _by_copies(first)[:, :, None] & _by_copies(second)[:, None]
    return r_squared_of_tables(np.bitwise_count(cells).sum(axis=-1))


def _by_copies(bits: Bits) -> Bits:
    """``[snp, copies, word]``: the samples with 0, 1 and 2. A missing call has every plane."""
    one, two = bits[:, 0], bits[:, -1]
    return np.stack([~(one | two), one & ~two, two & ~one], axis=1)


def r_squared_of_tables(tables: NDArray[np.integer]) -> NDArray[np.float64]:
    """From ``tables[snp, copies at one SNP, copies at the other]``."""
    copies, n = np.arange(3.0), tables.sum(axis=(1, 2))
    own, other = tables.sum(axis=2), tables.sum(axis=1)
    covariance = n * (tables @ copies @ copies) - (own @ copies) * (other @ copies)
    spreads = [n * (each @ copies**2) - (each @ copies) ** 2 for each in (own, other)]
    return np.asarray(covariance**2 / np.maximum(spreads[0] * spreads[1], 1))


def hardy_weinberg(counts: Any) -> NDArray[np.float64]:
    """The exact two-sided test (Wigginton et al. 2005), from ``counts[snp, copies]``.

    >>> hardy_weinberg([[25, 50, 25], [1, 0, 1]]).round(4).tolist()
    [1.0, 0.3333]
    """
    return _exact_tests(counts)


def differential_missingness(called: Any, class_sizes: Any) -> NDArray[np.float64]:
    """Fisher's exact test of the calls in two classes, from ``called[snp, class]``.

    `class_sizes` may differ by SNP, like `called`.
    With more classes, each is tested against the rest, and the best p is adjusted by Bonferroni.

    >>> differential_missingness([[4, 0]], [4, 4]).round(4).tolist()
    [0.0286]
    """
    called = np.asarray(called)
    n_classes = called.shape[1]
    table = np.stack([called, class_sizes - called], axis=2)
    everyone, tests = np.einsum("vkm->vm", table), 1 if n_classes == 2 else n_classes
    p = [_exact_tests(np.hstack([table[:, k], everyone - table[:, k]])) for k in range(tests)]
    return np.minimum(tests * np.min(p, axis=0), 1)


def _exact_tests(counts: Any) -> NDArray[np.float64]:
    counts = np.ascontiguousarray(counts, np.int64)
    p = np.empty(len(counts))
    for block in pool.blocks(len(counts), 20_000):
        _ext.quality.exact_tests(counts[block], p[block])
    return p


def missing_by_sample(
    bits: Packed, snps: Index, n_samples: int, progress: bool | None = False
) -> NDArray[np.int64]:
    missing = np.zeros(64 * bits.shape[2], np.int64)
    with progress_bar(progress, "Counting missing calls", len(snps)) as advance:
        for block in planes.blocks_of(len(snps), bits.shape):
            _ext.quality.add_missing(*at_hand(bits, snps[block]), missing)
            advance(block.stop - block.start)
    return missing[:n_samples]


def prune(
    bits: Packed,
    snps: Index,
    maf: NDArray[np.float64],
    variants: Variants | None,
    *,
    r2: float,
    window: int,
    step: int,
    threads: int,
    progress: bool | None,
) -> NDArray[np.bool_]:
    """Which of `snps` to keep, so that no two in a window have a squared correlation above `r2`.

    `window` SNPs slide along each chromosome by `step`, as in PLINK 1.9's --indep-pairwise.
    """
    order, ends = _along_chromosomes(snps, variants)
    snps, maf = snps[order], maf[order]
    kept, rival = (maf > 0).view(np.uint8), np.arange(1, len(snps) + 1)
    per_task = max(1, TASK_WORDS // (max(window, LEAST_WINDOW) * step * bits.shape[2]))

    def stretches(start: int, end: int) -> Iterator[NDArray[np.int64]]:
        starts = np.arange(start, end, step)
        windows = np.column_stack([starts, np.minimum(starts + window, end)])
        return (windows[block] for block in pool.blocks(len(windows), per_task))

    def run(windows: NDArray[np.int64]) -> None:
        start = windows[0, 0]
        part = slice(start, windows[-1, 1])
        rivals = rival[part] - start
        _ext.quality.prune(
            *at_hand(bits, snps[part]), maf[part], windows - start, r2, rivals, kept[part]
        )
        rival[part] = rivals + start

    chromosomes = itertools.starmap(stretches, itertools.pairwise(ends))
    with progress_bar(progress, "LD pruning", len(snps) / step) as advance:
        for turn in itertools.zip_longest(*chromosomes):  # each chromosome goes in its own order
            for windows, _ in pool.run(run, [w for w in turn if w is not None], threads):
                advance(len(windows))
    keep = np.empty(len(snps), bool)
    keep[order] = kept
    return keep


def _along_chromosomes(snps: Index, variants: Variants | None) -> tuple[Index, list[int]]:
    """The order by chromosome and position, and where in it each chromosome starts and ends."""
    if variants is None:
        return np.arange(len(snps)), [0, len(snps)]
    names = variants.chromosome[snps].tolist()
    numbers = {name: i for i, name in enumerate(dict.fromkeys(names))}
    chromosome = np.fromiter(map(numbers.__getitem__, names), np.intp)
    ends = [0, *np.bincount(chromosome).cumsum().tolist()]
    return np.lexsort([variants.position[snps], chromosome]), ends
