"""Where the rules for an outbred diploid population do not hold: mating, and sex."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyepi.data.annotations import FEMALE, MALE
from pyepi.data.dataset import Dataset
from pyepi.data.regions import on_chromosomes
from pyepi.data.variables import Index, Variants
from pyepi.genetics import snps

CARRIERS = {"Y": MALE, "W": FEMALE}
COMMON = 0.05  # a rarer allele says little of heterozygosity
# Wright's F. People from several continents stay below this, and a backcross has -1/3.
INBRED = 0.15


def departure_from_random_mating(counts: NDArray[Any]) -> str | None:
    """Why Hardy-Weinberg cannot hold in this population, if it cannot.

    Errors of genotyping touch some SNPs, while the way of mating touches most of them alike.

    Parameters
    ----------
    counts : array
        ``counts[snp, copies]``, of SNPs on autosomes.

    Examples
    --------
    >>> departure_from_random_mating(np.array([[25, 50, 25], [49, 42, 9], [50, 0, 50]]))
    >>> departure_from_random_mating(np.array([[60, 0, 40], [49, 0, 51], [20, 0, 80]]))
    'most SNPs lack heterozygotes (median F = 1.00), like those of haploids or inbred lines'
    """
    frequency = snps.minor_allele_frequency(counts)
    counts, frequency = counts[frequency >= COMMON], frequency[frequency >= COMMON]
    if len(counts) < 2:
        return None
    f = 1 - counts[:, 1] / (np.einsum("vc->v", counts) * 2 * frequency * (1 - frequency))
    if np.mean(f > INBRED) > 0.5:
        lack = f"most SNPs lack heterozygotes (median F = {np.median(f):.2f})"
        return f"{lack}, like those of haploids or inbred lines"
    if np.mean(f < -INBRED) > 0.5:
        excess = f"most SNPs have many heterozygotes (median F = {np.median(f):.2f})"
        return f"{excess}, like those of hybrids or a backcross"
    return None


def in_one_sex(variants: Variants) -> NDArray[np.bool_]:
    """The variants on Y, or on a bird's W."""
    return on_chromosomes(variants, CARRIERS)


def sex_limited(data: Dataset, columns: Index) -> Iterator[tuple[Index, NDArray[np.bool_]]]:
    """Those of `columns` that are on Y, with the samples that have a Y; and likewise for W.

    A sample of unknown sex has it if it is called there at least half as often as the best one.
    """
    if data.variants is None or not in_one_sex(data.variants)[columns].any():
        return
    sex = np.array(data.annotations.sex or [0] * data.n_samples)
    for chromosome, carrier in CARRIERS.items():
        own = columns[on_chromosomes(data.variants, [chromosome])[columns]]
        if len(own):
            called = len(own) - snps.missing_by_sample(data.bits, own, data.n_samples)
            yield own, np.where(sex == 0, 2 * called >= called.max(), sex == carrier)
