"""The data of the stored files. No random generator makes it, so it can never change."""

import numpy as np
import pandas as pd

from tests.generated import dataset


def fixed_data():
    sample, variable = np.ogrid[1:301, 1:61]
    value = (sample * variable * 7919 + sample**2 * 31 + variable**3 * sample**3) % 1009
    X = np.minimum(value // (400 + 5 * variable), 2).astype(float)
    X[value == 7] = np.nan
    return dataset(X, (X[:, 3] == 1) ^ (X[:, 40] == 1) ^ (sample[:, 0] % 5 == 0))


def with_age(data, shift=0):
    return data.with_covariates(pd.DataFrame({"age": np.arange(data.n_samples) * 37 % 41 + shift}))


def fixed_table(n_samples, n_variables, most_levels=3, classes=2):
    """Variables differ in their levels and frequencies, and every fifth has missing values."""
    sample, variable = np.ogrid[1 : n_samples + 1, 1 : n_variables + 1]
    value = (sample * variable * 7919 + sample**2 * 31 + variable**2 * 17) % 1009
    levels = 3 + variable % (most_levels - 2)
    X = (np.maximum(value - 300 - variable * 13 % 600, 0) % levels).astype(float)
    X[(value < 10) & (variable % 5 == 0)] = np.nan
    return dataset(X, sample[:, 0] % classes)
