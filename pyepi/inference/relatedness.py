"""Which samples depend on each other: the matrices that a background is offered."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pyepi.data.annotations import Clusters, count_matched_sets
from pyepi.data.dataset import Dataset
from pyepi.data.outcomes import Classes
from pyepi.errors import InputError
from pyepi.genetics.kinship import Relatives, find_relatives, relationship_matrix
from pyepi.genetics.panel import Panel, thinned
from pyepi.io.kinship import Kinship, read_kinship
from pyepi.stats import blocks
from pyepi.stats.blocks import Matrix

DENSE_SAMPLES = 5000  # a dense fit takes the cube of the samples in time, and the square in memory
DENSE_SNPS = 500  # fewer common SNPs measure only close kinship
PEDIGREE = 3  # relatives for each sample, on average, from where distant kinship matters too
WEAKEST = 0.05  # relationship that a sparse matrix keeps
MOST_ENTRIES = 25_000_000  # in the blocks of a sparse matrix
COMPARED = 200  # variables, at most, in which rows must agree to be copies of one record
UNLIKELY, MOST_COPIES = 20, 10  # times the pairs that chance makes identical; copies of a usual row
IDENTICAL = "identical rows"
KINSHIP, FAMILY, SQUARED = OF_KINSHIP = "kinship", "family", "kinship squared"


@dataclass(frozen=True, eq=False)
class Relatedness:
    matrices: dict[str, Matrix] = field(default_factory=dict)  # in the order to try them
    relatives: Relatives | None = None  # if they were sought


def are_matched_sets(data: Dataset) -> bool:
    """Were the clusters made by choosing controls for their cases?"""
    clusters = data.annotations.clusters
    if clusters is None or not isinstance(data.outcome, Classes) or data.n_classes != 2:
        return False
    sizes, cases = np.bincount(clusters.codes), np.bincount(clusters.codes, data.y).astype(int)
    return count_matched_sets(sizes, cases) > 0


def relatedness_of(data: Dataset, panel: Panel, kinship: Kinship) -> Relatedness:
    matrices, relatives, matrix = {}, None, None
    clusters = data.annotations.clusters
    if clusters is not None and not are_matched_sets(data):
        matrices[clusters.name] = _of_clusters(clusters)
    if isinstance(kinship, str) and kinship == "auto":
        relatives = find_relatives(panel)
        matrix = _of_relatives(relatives, panel)
        if matrix is None and clusters is None and (copies := _identical_rows(data)):
            matrices[IDENTICAL] = _of_clusters(copies)
    elif kinship is not None:
        matrix = read_kinship(kinship, data)
        if not isinstance(matrix, np.ndarray) or len(matrix) > DENSE_SAMPLES:
            matrix = _in_blocks(matrix)
    if matrix is not None:
        matrices[KINSHIP] = matrix
        if not isinstance(matrix, np.ndarray):  # a shared home, or having been recruited together
            matrices[FAMILY] = blocks.power((matrix >= WEAKEST).astype(float), 1)
        squared = matrix * matrix
        matrices[SQUARED] = squared / squared.diagonal().mean()
    return Relatedness(matrices, relatives)


def _identical_rows(data: Dataset) -> Clusters | None:
    """Records that were entered more than once, where the variables are too few to show kinship."""
    codes = data.codes(thinned(np.argsort(data.name_ranks), COMPARED))
    rows = np.ascontiguousarray(codes.T).view(f"V{len(codes)}").ravel()
    _, record, sizes = np.unique(rows, return_inverse=True, return_counts=True)
    n, pairs = data.n_samples, float(sizes @ (sizes - 1))
    chance = n * n * np.prod([np.square(np.bincount(column) / n).sum() for column in codes])
    if pairs > UNLIKELY * max(chance, 1) and pairs < min(MOST_COPIES * n, MOST_ENTRIES - n):
        return Clusters(IDENTICAL, record)
    return None


def _of_clusters(clusters: Clusters) -> Matrix:
    from scipy import sparse

    n, sizes = len(clusters.codes), np.bincount(clusters.codes)
    if sizes @ sizes > MOST_ENTRIES:
        raise InputError(
            f"The clusters of {clusters.name} are too large to model: one has {sizes.max():,} "
            "rows. Give a few large groups, such as centres, as a covariate."
        )
    member = sparse.csr_array((np.ones(n), (np.arange(n), clusters.codes)))
    return (member @ member.T).tocsr()


def _of_relatives(relatives: Relatives, panel: Panel) -> Matrix | None:
    if not len(relatives):
        return None
    from scipy import sparse

    n = panel.data.n_samples
    if 2 * len(relatives) > PEDIGREE * n and n <= DENSE_SAMPLES and len(panel.common) >= DENSE_SNPS:
        return relationship_matrix(panel)
    upper = sparse.csr_array((2 * relatives.kinship, (relatives.first, relatives.second)), (n, n))
    return _in_blocks(upper + upper.T + sparse.eye_array(n))


def _in_blocks(matrix: Matrix) -> Matrix:
    """Sparse, and without its weakest links for as long as the families are too large to invert."""
    from scipy import sparse

    weakest = WEAKEST
    while True:
        matrix = sparse.csr_array(matrix * (matrix >= weakest))
        matrix.eliminate_zeros()
        sizes = np.bincount(blocks.block_of(matrix))
        if sizes @ sizes <= MOST_ENTRIES:
            return blocks.power(matrix, 1)  # dropping entries can leave negative eigenvalues
        weakest *= 2**0.5
