"""Principal components of the genotypes, which stand in for ancestry."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.errors import InputError, check_count
from pyepi.journal import remembered
from pyepi.runtime import pool
from pyepi.runtime.pool import within_threads
from pyepi.runtime.progress import progress_bar

if TYPE_CHECKING:
    from pyepi.genetics.panel import Panel, Snps

Floats = NDArray[np.float64]

MAX_COMPONENTS = 100
USUAL_COMPONENTS = 10
TRACY_WIDOM_95 = 0.9793
LOADING_SAMPLES = 25_000  # at most: the components are found in these, and then scored in all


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
    data : Dataset
        {shared}
        Only its genotypes are used.
    count : int, optional
        By default, those of the first ten that show structure: their eigenvalues pass the 5% point
        of the Tracy-Widom law (Patterson et al. 2006), and they load on many SNPs, as the
        components made by a few causal or linked SNPs do not.
    seed, threads, progress
        {shared}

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
    from pyepi.genetics.panel import Panel

    return components_of(Panel(data, pool.thread_count(threads), progress), count, seed)


def check_components(count: int | None) -> None:
    if count is not None:
        check_count("The number of principal components", count, 0, MAX_COMPONENTS)


def components_of(panel: Panel, count: int | None, seed: int) -> Floats:
    """See `principal_components`."""
    check_components(count)
    check_count("seed", seed, 0)
    return remembered(lambda: [_components(panel, count, seed)], "pcs", panel.data, count, seed)[0]


def _components(panel: Panel, count: int | None, seed: int) -> Floats:
    n = panel.data.n_samples
    if count == 0 or (count is None and len(panel.pruned) < 2 * USUAL_COMPONENTS):
        return np.empty((n, 0))
    genotypes = panel.pruned
    if count and count >= min(len(genotypes), n):
        raise InputError(
            f"{count} principal components need more than the {len(genotypes):,} common, unlinked "
            f"SNPs and {n:,} samples of this data. Ask for fewer."
        )
    some = genotypes.of_samples(panel.samples(LOADING_SAMPLES)).held()
    values, loadings = _leading(_Standardised(some, panel.threads), count, seed, panel.progress)
    if count is None:
        a, b = np.sqrt(some.n_samples - 1), np.sqrt(len(some))
        edge = (a + b) ** 2 + TRACY_WIDOM_95 * (a + b) * (1 / a + 1 / b) ** (1 / 3)
        spread = 1 / (loadings**4).sum(0)  # in effect, how many SNPs each loads on
        structure = ((values > edge) & (spread >= 30)) | ((values > 1.5 * edge) & (spread >= 8))
        loadings = loadings[:, structure][:, : max(1, panel.data.outcome.sizes.min() // 10)]
    loadings *= np.sign((loadings**3).sum(0))
    if not loadings.size:
        return np.empty((n, 0))
    everyone = some if some.n_samples == n else genotypes.held()
    scores = _Standardised(everyone, panel.threads).project(loadings)
    return scores / scores.std(0)


class _Standardised:
    """X[snp, sample] with mean 0 and variance 1, and 0 where missing, unpacked a tile at a time."""

    def __init__(self, genotypes: Snps, threads: int) -> None:
        self.genotypes, self.threads = genotypes, threads
        self.scale = (genotypes.variance * genotypes.call_rate)[:, None] ** -0.5

    def project(self, loadings: Floats) -> Floats:
        """Xᵀ loadings"""
        scaled = (self.scale * loadings).astype(np.float32)
        scores = np.empty((self.genotypes.n_samples, loadings.shape[1]))

        def product(samples: slice) -> NDArray[np.float32]:
            return np.vstack([tile.T @ scaled for tile in self.genotypes.centred(samples)])

        for samples, part in pool.run(product, self.genotypes.tiles, self.threads):
            scores[samples] = part
        return scores

    def multiply(self, loadings: Floats) -> Floats:
        """X Xᵀ loadings"""
        scaled = (self.scale * loadings).astype(np.float32)

        def product(samples: slice) -> NDArray[np.float32]:
            tiles = self.genotypes.centred(samples)
            return sum((tile @ (tile.T @ scaled) for tile in tiles), 0 * scaled)

        parts = (part for _, part in pool.run(product, self.genotypes.tiles, self.threads))
        return self.scale * sum(parts, np.zeros(loadings.shape))


def _leading(
    matrix: _Standardised, count: int | None, seed: int, progress: bool | None
) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of X Xᵀ by block Krylov iteration (Musco and Musco 2015)."""
    m, count = len(matrix.genotypes), count or USUAL_COMPONENTS
    passes = 4 if matrix.genotypes.n_samples > 10 * m else 6  # with many samples, noise is narrow
    width = m if m <= passes * (count + 6) else count + 6
    block = np.random.default_rng(seed).standard_normal((m, width))
    basis = images = np.empty((m, 0))
    with progress_bar(progress, "Principal components", passes) as advance:
        for _ in range(1 if width == m else passes):
            for _ in range(2):  # once is not enough to stay orthogonal
                block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
            basis, block = np.hstack([basis, block]), matrix.multiply(block)
            images = np.hstack([images, block])
            advance(1)
    values, vectors = np.linalg.eigh(basis.T @ images)
    return values[::-1][:count], basis @ vectors[:, ::-1][:, :count]
