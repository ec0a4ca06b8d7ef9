"""Imputed genotypes: the call that is searched, and how well each variant was imputed."""

import numpy as np

from pyepi.data.planes import MISSING, Codes
from pyepi.data.variables import Floats

QUALITY_KEYS = ("R2", "DR2", "INFO")  # in the INFO column of Minimac, Beagle, and IMPUTE or GLIMPSE


def as_dosages(codes: Codes) -> Floats:
    return np.where(codes == MISSING, np.nan, codes)


def declared_quality(value: object) -> float:
    """From the value of one of QUALITY_KEYS; the best of several alleles. NaN if it is no number.

    >>> declared_quality("0.2,0.9"), declared_quality(0.30000001), declared_quality(".")
    (0.9, 0.3, nan)
    """
    values = value if isinstance(value, tuple) else str(value).split(",")
    try:
        return round(max(map(float, values)), 6)  # htslib holds them in single precision
    except (TypeError, ValueError):
        return np.nan


def best_guess(dosages: Floats) -> Codes:
    """The nearest genotype. A tie goes to the homozygote, whichever allele is counted."""
    return np.where(np.isnan(dosages), MISSING, np.rint(dosages)).astype(np.uint8)


def imputation_quality(dosages: Floats) -> Floats:
    """MaCH's r² of each row: its variance over 2pq. NaN for a row that holds only whole calls.

    >>> imputation_quality(np.array([[0.9, 1.1], [0.5, 1.5], [1, 1]])).round(2).tolist()
    [0.02, 0.5, nan]
    """
    known = ~np.isnan(dosages)
    values, count = np.where(known, dosages, 0), np.maximum(known.sum(axis=1), 1)
    mean = values.sum(axis=1) / count
    variance = np.einsum("vs,vs->v", values, values) / count - mean**2
    imputed = (values != np.rint(values)).any(axis=1)
    return np.where(imputed, variance / np.maximum(mean * (1 - mean / 2), 1e-12), np.nan)
