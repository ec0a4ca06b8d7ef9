"""Duplicates and relatives among the samples, found from their genotypes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pyepi import _ext, limits
from pyepi.data import planes
from pyepi.data.planes import MISSING
from pyepi.data.variables import Index
from pyepi.data.views import View
from pyepi.genetics.panel import Panel, Snps, thinned
from pyepi.journal import remembered
from pyepi.result import Columns
from pyepi.runtime import pool
from pyepi.runtime.progress import progress_bar

Floats = NDArray[np.float64]
Rows = NDArray[np.uint64]  # [chunk, sample, plane, word]
Spans = NDArray[np.int64]  # rows of a sample, and the start and stop of those to compare it with

# The least kinship of each degree (Manichaikul and others, 2010).
DEGREES = {"duplicate": 2**-1.5, "first degree": 2**-2.5, "second degree": 2**-3.5}
FEWEST_SNPS, MOST_SNPS = 64, 8192
CHUNK = 512  # SNPs. A pair is dropped once its first chunks show it to be unrelated
CHUNK_MARGIN = 3  # in standard errors
FALSE_PAIRS = 0.05  # expected among all pairs of unrelated samples
ALL_PAIRS = 20_000  # samples. Of more, only pairs with an identical stretch of SNPs are compared
STRETCHES = 32  # of 64 SNPs each. Full siblings are identical in a quarter of them
NULL_PAIRS, NULL_BLOCK = 200, 16  # pairs and neighbouring SNPs from which the error is estimated
INBRED = 0.5  # a panel with less than this share of the expected heterozygotes
TASK_PAIRS = 1 << 20
MATRIX_SNPS = 6000


@dataclass(frozen=True, eq=False)
class Relatives:
    """Pairs of samples, by their rows."""

    first: Index
    second: Index
    kinship: Floats  # 0.5 for duplicates, 0.25 for parent and child or full siblings

    def __len__(self) -> int:
        return len(self.kinship)

    @property
    def degrees(self) -> list[str]:
        names = np.array(list(DEGREES))
        return names[(self.kinship[:, None] < [*DEGREES.values()][:-1]).sum(axis=1)].tolist()

    def columns(self, samples: Sequence[str]) -> Columns:
        """A table of the pairs, given each row's name."""
        first, second = (
            [samples[row] for row in rows.tolist()] for rows in (self.first, self.second)
        )
        return {"first": first, "second": second, "kinship": self.kinship, "degree": self.degrees}

    def __str__(self) -> str:
        duplicates = self.degrees.count("duplicate")
        counts = {"duplicates": duplicates, "close relatives": len(self) - duplicates}
        kinds = [f"{n:,} pair{'s' * (n != 1)} of {kind}" for kind, n in counts.items() if n]
        return " and ".join(kinds) or "no duplicates or close relatives"


def find_relatives(panel: Panel) -> Relatives:
    """The pairs of the second degree or closer, as far as the panel can tell them from chance."""
    return Relatives(*remembered(lambda: _close_pairs(panel), "relatives", panel.data))


def _close_pairs(panel: Panel) -> tuple[Index, Index, Floats]:
    n, genotypes = panel.data.n_samples, panel.pruned
    found = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    if len(genotypes) < FEWEST_SNPS or n < 4:
        return found[0]
    genotypes = genotypes.take(thinned(np.arange(len(genotypes)), MOST_SNPS))
    chunks = -(-len(genotypes) // CHUNK)
    spread = np.argsort(np.arange(len(genotypes)) % chunks, kind="stable")  # each spans the genome
    rows = _by_sample(genotypes, spread)
    variances = _variances(genotypes, rows)
    error = _standard_error(genotypes, panel.shuffled, variances)
    chance = -NormalDist().inv_cdf(FALSE_PAIRS / math.comb(n, 2)) * error
    least = max(DEGREES["second degree"], chance)
    floors = least - CHUNK_MARGIN * error * np.sqrt(chunks / np.arange(1, chunks + 1) - 1)

    def compare(spans: Spans) -> tuple[Index, Index, Floats]:
        room = int(np.diff(spans[:, 1:]).sum())
        pairs, kinships = np.empty((room, 2), np.int64), np.empty(room)
        count = _ext.relatives.close_pairs(rows, variances, floors, spans, pairs, kinships)
        return pairs[:count, 0].copy(), pairs[:count, 1].copy(), kinships[:count].copy()

    tasks = _all_pairs(n) if n <= ALL_PAIRS else [_pairs_with_a_shared_stretch(panel.common)]
    with progress_bar(panel.progress, "Seeking relatives", len(tasks)) as advance:
        for _, close in pool.run(compare, tasks, panel.threads):
            found.append(close)
            advance(1)
    first, second, kinship = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((second, first))
    return first[order], second[order], kinship[order]


def relationship_matrix(panel: Panel) -> Floats:
    """The correlations of all samples' standardised genotypes, with a mean diagonal of 1."""
    genotypes = panel.common.take(thinned(np.arange(len(panel.common)), MATRIX_SNPS)).held()
    scaled = np.hstack([part for tile in genotypes.tiles for part in genotypes.centred(tile)])
    scaled /= np.sqrt(genotypes.variance, dtype=np.float32)[:, None]
    matrix = (scaled.T @ scaled).astype(float)
    return matrix / matrix.diagonal().mean()


def _by_sample(genotypes: Snps, order: Index) -> Rows:
    shape = -(-len(order) // CHUNK), genotypes.n_samples, 2, CHUNK // 32
    what = f"Seeking relatives among {genotypes.n_samples:,} samples"
    limits.check_room(4 * math.prod(shape), what, "Give a kinship file, or --kinship none")
    rows = np.full(shape, ~np.uint32(0))  # all ones is missing
    places = np.arange(genotypes.n_samples, dtype=np.int32)
    for chunk, block in enumerate(pool.blocks(len(order), CHUNK)):
        bits = genotypes.bits[order[block]]
        _ext.neighbors.by_sample(bits, np.arange(len(bits)), places, rows[chunk : chunk + 1])
    return rows.view(np.uint64)


def _is_inbred(genotypes: Snps) -> bool:
    return bool(genotypes.shares[:, 1].mean() < INBRED * genotypes.variance.mean())


def _variances(genotypes: Snps, rows: Rows) -> Floats:
    """Half of each sample's mean squared distance from a stranger of the same ancestry.

    That is its heterozygosity, unless the samples are inbred or haploid.
    """
    usual = float(genotypes.variance.mean())
    if _is_inbred(genotypes):
        return np.full(genotypes.n_samples, usual)
    heterozygous, called = np.zeros((2, genotypes.n_samples))
    for chunk in rows:
        heterozygous += np.bitwise_count(chunk[:, 0] & ~chunk[:, 1]).sum(axis=1)
        called += np.bitwise_count(~(chunk[:, 0] & chunk[:, 1])).sum(axis=1)
    return np.maximum(heterozygous / np.maximum(called, 1), INBRED * usual)


def _standard_error(genotypes: Snps, shuffled: Index, variances: Floats) -> float:
    """Of a kinship between strangers, from how it varies along the genome, so that LD counts."""
    samples = shuffled[: 2 * min(NULL_PAIRS, len(shuffled) // 2)]
    whole = len(genotypes) // NULL_BLOCK * NULL_BLOCK
    codes = planes.unpack(View.of(genotypes.bits).of_samples(samples)[:whole], len(samples))
    is_inbred, means = _is_inbred(genotypes), []
    for part in pool.blocks(whole, CHUNK):
        copies = np.where(codes[part] == MISSING, genotypes.mean[part, None], codes[part])
        squares = (copies[:, ::2] - copies[:, 1::2]) ** 2
        if is_inbred:
            squares -= 2 * genotypes.variance[part, None]
        else:
            squares -= (codes[part] == 1).reshape(len(squares), -1, 2).sum(axis=2)
        means.append(squares.reshape(-1, NULL_BLOCK, squares.shape[1]).mean(axis=1))
    blocks = np.vstack(means)
    spread = math.sqrt(blocks.var(axis=0, ddof=1).mean() / len(blocks))
    return spread / (4 * float(np.median(variances)))


def _all_pairs(n: int) -> list[Spans]:
    """In tasks of equal work."""
    spans = np.column_stack([np.arange(n), np.arange(n) + 1, np.full(n, n)])
    count = 1 + math.comb(n, 2) // TASK_PAIRS
    return [np.ascontiguousarray(spans[first::count]) for first in range(count)]


def _pairs_with_a_shared_stretch(genotypes: Snps) -> Spans:
    """Finds duplicates and most full siblings in time that grows with the samples alone."""
    words = thinned(np.arange(len(genotypes) // 64), STRETCHES)
    rows = _by_sample(genotypes, (64 * words[:, None] + np.arange(64)).ravel())
    n, pairs = genotypes.n_samples, []
    for word in range(len(words)):
        low, high = rows[word // 8, :, :, word % 8].T
        keys = low * np.uint64(0x9E3779B97F4A7C15) + high  # an odd multiplier mixes the planes
        order = np.argsort(keys, kind="stable")
        for step in (1, 2, 3):  # of a larger family, each is paired with the next three
            same = keys[order[step:]] == keys[order[:-step]]
            pairs.append(order[:-step][same] * n + order[step:][same])
    first, second = np.divmod(np.unique(np.concatenate(pairs)), n)
    return np.column_stack([first, second, second + 1])
