"""The samples' sex, for which a SNP on X or Y would otherwise stand in."""

import numpy as np
from numpy.typing import NDArray

from pyepi.data.dataset import Dataset
from pyepi.data.encode import factorize
from pyepi.data.planes import MISSING
from pyepi.data.regions import on_chromosomes
from pyepi.genetics.panel import thinned

MOST_SNPS = 500
MALE_HETEROZYGOSITY = 0.2  # at most, as a share of what women have


def sex_if_needed(data: Dataset) -> NDArray[np.intp] | None:
    """A category for each sample, if any variable is on X or Y.

    It is the file's SEX. Where that is unknown, having hardly a heterozygous call on X, or any call
    on Y, makes categories of its own.
    """
    if data.variants is None or not on_chromosomes(data.variants, ("X", "Y")).any():
        return None
    sex = np.full(data.n_samples, -1)
    for sheet in data.sheets:
        if (column := sheet.find("SEX")) is not None and sex.max() < 0:
            sex = factorize(sheet.values(column))[0]
    if sex.min() < 0:
        sex = np.where(sex < 0, sex.max() + 1 + _looks_male(data), sex)
    return sex


def _looks_male(data: Dataset) -> NDArray[np.bool_]:
    variables = data.variables
    if data.genome is not None and data.genome.variants is not None:
        in_genome = on_chromosomes(data.genome.variants, ("X", "Y")).sum()
        variables = data.genome if in_genome > len(variables) else variables
    assert variables.variants is not None
    x, y = (
        variables.codes(
            thinned(np.flatnonzero(on_chromosomes(variables.variants, [name])), MOST_SNPS)
        )
        for name in ("X", "Y")
    )
    if not len(x):
        return (y != MISSING).mean(axis=0) > 0.5
    heterozygous = (x == 1).mean(axis=0)
    return heterozygous <= MALE_HETEROZYGOSITY * np.quantile(heterozygous, 0.9)
