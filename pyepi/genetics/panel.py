"""The SNPs from which ancestry and relatedness are estimated."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.folds import shuffled
from pyepi.data.planes import MISSING
from pyepi.data.regions import hemizygous
from pyepi.data.variables import Index
from pyepi.data.views import Packed, View
from pyepi.genetics import snps
from pyepi.runtime import pool

FEWEST_SNPS, MOST_SNPS = 5_000, 20_000  # to use, if there are that many
GENOTYPE_BUDGET = 500_000_000  # between those limits
LEAST_MAF, LEAST_CALL_RATE = 0.05, 0.9
PRUNED_R2 = 0.2
PRUNING_SAMPLES = 8192  # measure r² well enough
TILE_GENOTYPES = 1 << 21


@dataclass(frozen=True, eq=False)
class Snps:
    """Some SNPs, in the order of the genome."""

    bits: Packed
    shares: NDArray[np.float64]  # [snp, copies], of all samples; the rest are missing
    n_samples: int

    def __len__(self) -> int:
        return len(self.bits)

    def take(self, rows: Index) -> Snps:
        bits = View.of(self.bits).of_variables(rows).settled()
        return Snps(bits, self.shares[rows], self.n_samples)

    def of_samples(self, samples: Index) -> Snps:
        """Some samples, in rising order. They keep the shares of all, and so the same means."""
        if len(samples) == self.n_samples:
            return self
        return Snps(View.of(self.bits).of_samples(samples).settled(), self.shares, len(samples))

    def held(self) -> Snps:
        """In memory, as `centred` needs them."""
        return Snps(np.asarray(self.bits), self.shares, self.n_samples)

    @cached_property
    def call_rate(self) -> NDArray[np.float64]:
        return self.shares.sum(axis=1)

    @cached_property
    def mean(self) -> NDArray[np.float64]:
        return self.shares @ [0, 1, 2] / self.call_rate

    @cached_property
    def variance(self) -> NDArray[np.float64]:
        return self.shares @ [0, 1, 4] / self.call_rate - self.mean**2

    @cached_property
    def tiles(self) -> list[slice]:
        return pool.blocks(self.n_samples, 64 * max(1, TILE_GENOTYPES // (64 * len(self))))

    def centred(self, samples: slice) -> Iterator[NDArray[np.float32]]:
        """``[snp, sample]`` of a tile, 0 where missing; a few at a time, to stay in the cache."""
        words = np.asarray(self.bits)[:, :, samples.start // 64 : -(-samples.stop // 64)]
        codes = planes.unpack(words, samples.stop - samples.start)
        mean = self.mean[:, None].astype(np.float32)
        for part in pool.blocks(codes.shape[1], 64):
            some = np.ascontiguousarray(codes[:, part])
            tile = some.astype(np.float32)
            tile -= mean
            tile.ravel()[np.flatnonzero(some == MISSING)] = 0
            yield tile


class Panel:
    """Common, well called, autosomal SNPs, from the whole file that the data came from."""

    def __init__(self, data: Dataset, threads: int, progress: bool | None) -> None:
        self.data = data.with_genome()
        self.threads, self.progress = threads, progress
        self.most = int(np.clip(GENOTYPE_BUDGET // data.n_samples, FEWEST_SNPS, MOST_SNPS))

    @cached_property
    def _common(self) -> tuple[Index, Snps]:
        data = self.data
        columns, bits = snps.snps_of(data)
        order, usable = np.argsort(data.name_ranks[columns]), np.ones(len(columns), bool)
        if data.variants is not None:
            order, usable = along_genome(data, columns), ~hemizygous(data.variants)
        chosen = thinned(order[usable[order]], 5 * self.most)
        if bits is data.bits and data.width == 3:
            counts = data.counts[chosen].sum(axis=2, dtype=np.int32)
        else:
            everyone = np.zeros(data.n_samples, np.uint8)
            strata = planes.Strata(everyone, 1, everyone, 1)
            counts = strata.count(View.of(bits).of_variables(chosen), 3)[:, 0, :, 0]
        called = counts.sum(axis=1) >= LEAST_CALL_RATE * data.n_samples
        common = (snps.minor_allele_frequency(counts) >= LEAST_MAF) & ((counts > 0).sum(1) > 1)
        kept = thinned(np.flatnonzero(called & common), 2 * self.most)
        bits = View.of(bits).of_variables(chosen[kept]).settled()
        return chosen[kept], Snps(bits, counts[kept] / data.n_samples, data.n_samples)

    @property
    def common(self) -> Snps:
        """Thinned evenly."""
        return self._common[1]

    @cached_property
    def pruned(self) -> Snps:
        """Those of `common` that are not in LD with their neighbours."""
        columns, common = self._common
        if not len(common):
            return common
        some = common.of_samples(self.samples(PRUNING_SAMPLES))
        variants = self.data.variants
        kept = snps.prune(
            some.bits,
            np.arange(len(common)),
            np.minimum(common.mean, 2 - common.mean).round(12) / 2,
            variants and variants.take(columns),
            r2=PRUNED_R2 + 10 / some.n_samples,  # chance alone adds to r² in a small sample
            window=50,
            step=10,
            threads=self.threads,
            progress=self.progress,
        )
        return common.take(thinned(np.flatnonzero(kept), self.most))

    def samples(self, most: int) -> Index:
        """All the samples, or else `most` of them at random, whatever the order of the rows."""
        if self.data.n_samples <= most:
            return np.arange(self.data.n_samples)
        return np.sort(thinned(self.shuffled, most))

    @cached_property
    def shuffled(self) -> Index:
        return shuffled(self.data, seed=0)


def along_genome(data: Dataset, columns: Index) -> Index:
    """The order of these SNPs."""
    assert data.variants is not None
    keys = data.name_ranks, data.variants.position, data.variants.chromosome.astype(str)
    return np.lexsort([key[columns] for key in keys])


def thinned(values: Index, most: int) -> Index:
    """At most `most` of the values, evenly spread."""
    return values[np.arange(most) * len(values) // most] if len(values) > most else values
