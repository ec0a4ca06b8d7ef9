"""Principal components of the genotypes, which stand in for ancestry."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pyepi.data import planes
from pyepi.data.dataset import Dataset
from pyepi.data.planes import MISSING, Bits
from pyepi.data.regions import hemizygous
from pyepi.errors import InputError, check_count
from pyepi.genetics import snps
from pyepi.runtime import pool
from pyepi.runtime.pool import within_threads
from pyepi.runtime.progress import progress_bar

Floats = NDArray[np.float64]

MAX_COMPONENTS = 100
USUAL_COMPONENTS = 10
FEWEST_SNPS, MOST_SNPS = 5_000, 20_000  # to use, if there are that many
GENOTYPE_BUDGET = 500_000_000  # between those limits
TRACY_WIDOM_95 = 0.9793
TILE_GENOTYPES = 1 << 21


@within_threads
def principal_components(
    data: Dataset,
    count: int | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Floats:
    """The leading components of the standardised genotypes, from common SNPs pruned for LD.

    Parameters
    ----------
    count : int, optional
        By default, those of the first ten that show structure: their eigenvalues pass the 5% point
        of the Tracy-Widom law (Patterson et al. 2006), and they load on many SNPs, as the
        components made by a few causal or linked SNPs do not.

    Returns
    -------
    array of shape (samples, components)
        Each has mean 0 and variance 1.

    Examples
    --------
    >>> rng, origin = np.random.default_rng(0), np.arange(400) % 2
    >>> data = Dataset(rng.binomial(2, rng.uniform(0.2, 0.5, (2, 500))[origin]), origin)
    >>> components = principal_components(data)
    >>> components.shape, bool(abs(np.corrcoef(components[:, 0], origin)[0, 1]) > 0.95)
    ((400, 1), True)
    """
    n, threads = data.n_samples, pool.thread_count(threads)
    if count is not None:
        check_count("The number of principal components", count, 0, MAX_COMPONENTS)
    check_count("seed", seed, 0)
    bits, counts = _panel(data, threads, progress) if count != 0 else (data.bits[:0], None)
    if count and count >= min(len(bits), n):
        raise InputError(
            f"{count} principal components need more than the {len(bits):,} common, unlinked "
            f"SNPs and {n:,} samples of this data. Ask for fewer."
        )
    if counts is None or (count is None and len(bits) < 2 * USUAL_COMPONENTS):
        return np.empty((n, 0))
    wanted = count or USUAL_COMPONENTS
    genotypes = _Standardised(bits, counts, n, threads)
    values, loadings = _leading(genotypes, wanted, seed, progress)
    if count is None:
        a, b = np.sqrt(n - 1), np.sqrt(len(bits))
        edge = (a + b) ** 2 + TRACY_WIDOM_95 * (a + b) * (1 / a + 1 / b) ** (1 / 3)
        spread = 1 / (loadings**4).sum(0)  # in effect, how many SNPs each loads on
        structure = ((values > edge) & (spread >= 30)) | ((values > 1.5 * edge) & (spread >= 8))
        loadings = loadings[:, structure][:, : max(1, data.class_sizes.min() // 10)]
    scores = genotypes.project(loadings * np.sign((loadings**3).sum(0)))
    return scores / scores.std(0)


def _panel(data: Dataset, threads: int, progress: bool | None) -> tuple[Bits, NDArray[np.int32]]:
    """Common, well called, autosomal SNPs, thinned evenly and pruned, with their counts."""
    columns, bits = snps.snps_of(data)
    order, usable = np.argsort(data.name_ranks[columns]), np.ones(len(columns), bool)
    if data.variants is not None:
        chromosomes = data.variants.chromosome.astype(str)
        order = np.lexsort((data.name_ranks, data.variants.position, chromosomes))
        usable = ~hemizygous(data.variants)
    most = int(np.clip(GENOTYPE_BUDGET // data.n_samples, FEWEST_SNPS, MOST_SNPS))
    chosen = _thinned(order[usable[order]], 5 * most)
    everyone = np.zeros(data.n_samples, np.uint8)
    tally = planes.Strata(everyone, 1, everyone, 1)
    counts = np.zeros((len(columns), 3), np.int32)
    for block in pool.blocks(len(chosen), 4096):
        counts[chosen[block]] = tally.count(bits[chosen[block]], 3)[:, 0, :, 0]
    maf = snps.minor_allele_frequency(counts)
    usable = (maf >= 0.05) & (counts.sum(1) >= 0.9 * data.n_samples) & ((counts > 0).sum(1) > 1)
    chosen = _thinned(chosen[usable[chosen]], 2 * most)
    if len(chosen):
        options = {"window": 50, "step": 10, "threads": threads}
        r2 = 0.2 + 10 / data.n_samples  # chance alone adds to r² in a small sample
        kept = snps.prune(
            bits, chosen, maf[chosen], data.variants, r2=r2, progress=progress, **options
        )
        chosen = _thinned(chosen[kept], most)
    return bits[chosen], counts[chosen]


def _thinned(values: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return values[np.arange(most) * len(values) // most] if len(values) > most else values


class _Standardised:
    """X[snp, sample] with mean 0 and variance 1, and 0 where missing, unpacked a tile at a time."""

    def __init__(self, bits: Bits, counts: NDArray[np.int32], n_samples: int, threads: int) -> None:
        self.bits, self.threads = bits, threads
        mean = (counts @ [0, 1, 2] / counts.sum(1))[:, None]
        squares = (counts * (np.arange(3) - mean) ** 2).sum(1, keepdims=True)
        self.mean, self.scale = mean.astype(np.float32), np.sqrt(n_samples / squares)
        self.tiles = pool.blocks(n_samples, 64 * max(1, TILE_GENOTYPES // (64 * len(bits))))

    def _centred(self, samples: slice) -> Iterator[NDArray[np.float32]]:
        """``[snp, sample]``, a few samples at a time, to stay in the cache."""
        words = self.bits[:, :, samples.start // 64 : -(-samples.stop // 64)]
        codes = planes.unpack(words, samples.stop - samples.start)
        for part in pool.blocks(codes.shape[1], 64):
            some = np.ascontiguousarray(codes[:, part])
            tile = some.astype(np.float32)
            tile -= self.mean
            tile.ravel()[np.flatnonzero(some == MISSING)] = 0
            yield tile

    def project(self, loadings: Floats) -> Floats:
        """Xᵀ loadings"""
        scaled = (self.scale * loadings).astype(np.float32)
        scores = np.empty((self.tiles[-1].stop, loadings.shape[1]))
        tiles = self.tiles if scores.size else []

        def product(samples: slice) -> NDArray[np.float32]:
            return np.vstack([tile.T @ scaled for tile in self._centred(samples)])

        for samples, part in pool.run(product, tiles, self.threads):
            scores[samples] = part
        return scores

    def multiply(self, loadings: Floats) -> Floats:
        """X Xᵀ loadings"""
        scaled = (self.scale * loadings).astype(np.float32)

        def product(samples: slice) -> NDArray[np.float32]:
            return sum((tile @ (tile.T @ scaled) for tile in self._centred(samples)), 0 * scaled)

        parts = (part for _, part in pool.run(product, self.tiles, self.threads))
        return self.scale * sum(parts, np.zeros(loadings.shape))


def _leading(
    genotypes: _Standardised, count: int, seed: int, progress: bool | None
) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of X Xᵀ by block Krylov iteration (Musco and Musco 2015)."""
    m = len(genotypes.bits)
    passes = 4 if genotypes.tiles[-1].stop > 10 * m else 6  # with many samples, noise is narrow
    width = m if m <= passes * (count + 6) else count + 6
    block = np.random.default_rng(seed).standard_normal((m, width))
    basis = images = np.empty((m, 0))
    with progress_bar(progress, "Principal components", passes) as advance:
        for _ in range(1 if width == m else passes):
            for _ in range(2):  # once is not enough to stay orthogonal
                block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
            basis, block = np.hstack([basis, block]), genotypes.multiply(block)
            images = np.hstack([images, block])
            advance(1)
    values, vectors = np.linalg.eigh(basis.T @ images)
    return values[::-1][:count], basis @ vectors[:, ::-1][:, :count]
