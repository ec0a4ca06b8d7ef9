"""Cohorts with each kind of outcome, and their regressions by statsmodels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import pyepi
from pyepi.cli import main
from tests.generated import genotypes
from tests.studies import Study

KINDS = ("measured", "classes", "survival")
PAIR = ("rs1", "rs4")
each_kind = pytest.mark.parametrize("kind", KINDS)


class Fit(NamedTuple):
    coefficients: np.ndarray  # of the columns that were given
    errors: np.ndarray
    log_likelihood: float
    spare: float = np.nan  # degrees of freedom, of least squares


@dataclass
class Cohort:
    kind: str
    X: np.ndarray
    people: pd.DataFrame  # y, time, and whatever else is known of them

    @classmethod
    def draw(cls, kind, effect=None, n=600, snps=16, missing=0.0, seed=0):
        """`effect(X, people)` adds to the mean, the log odds or the log hazard. So does age."""
        rng = np.random.default_rng(seed + 1000)
        X = genotypes(n, snps, (0.3, 0.45), seed=seed)
        people = pd.DataFrame(
            {
                "age": rng.normal(60, 10, n).round(1),
                "sex": rng.choice(["female", "male"], n),
                "arm": rng.choice(["drug", "placebo"], n),
                "dose": rng.normal(5, 1, n).round(3),
                "site": rng.choice(["north", "south", "west"], n),
            }
        )
        score = 0.04 * (people.age.to_numpy() - 60) + np.asarray(effect(X, people) if effect else 0)
        if kind == "measured":
            people["y"] = (100 + 10 * (score + rng.normal(size=n))).round(4)
        elif kind == "classes":
            people["y"] = (rng.random(n) < expit(score)).astype(int)
        else:
            event, seen = rng.exponential(10 * np.exp(-score)), rng.uniform(1, 40, n)
            people["y"] = (event < seen).astype(int)
            people["time"] = np.minimum(event, seen).round(2) + 0.01
        X[rng.random(X.shape) < missing] = np.nan
        return cls(kind, X, people)

    @property
    def names(self):
        return [f"rs{j}" for j in range(self.X.shape[1])]

    def data(self, *covariates):
        table = self.people[list(covariates)] if covariates else None
        time = self.people.get("time")
        return pyepi.Dataset(self.X, self.people.y, self.names, covariates=table, time=time)

    def write(self, folder, form="bed"):
        """The genotype file, and the options that read its outcome."""
        study = Study(np.nan_to_num(self.X, nan=-1).astype(int), np.arange(len(self.X)) % 2)
        self.people.assign(IID=study.ids)[["IID", *self.people]][::-1].to_csv(
            folder / "people.tsv", sep="\t", index=False
        )
        options = {"phenotypes": folder / "people.tsv", "target": "y"}
        if self.kind == "survival":
            options["time"] = "time"
        return getattr(study, form)(folder), options

    def read(self, folder, **more):
        path, options = self.write(folder)
        return pyepi.read(path, **options, **more)

    def fit(self, *columns):
        """Of the samples that have every column."""
        sm = pytest.importorskip("statsmodels.api")
        design = np.column_stack(columns).astype(float)
        rows = ~np.isnan(design).any(axis=1)
        design, people = design[rows], self.people[rows]
        if self.kind == "survival":
            fit = sm.PHReg(people.time.to_numpy(), design, people.y.to_numpy(), ties="efron").fit()
            return Fit(fit.params, fit.bse, fit.llf)
        design, y = sm.add_constant(design), people.y.to_numpy()
        fit = (
            sm.OLS(y, design).fit() if self.kind == "measured" else sm.Logit(y, design).fit(disp=0)
        )
        return Fit(fit.params[1:], fit.bse[1:], fit.llf, fit.df_resid)


def product(size):
    """An interaction of PAIR, with hardly any main effects."""
    return lambda X, people: size * (X[:, 1] - X[:, 1].mean()) * (X[:, 4] - X[:, 4].mean())


def levels(values):
    """An indicator for each level but the first; NaN where the value is missing."""
    indicators = pd.get_dummies(values, drop_first=True).to_numpy(float)
    return np.where(np.asarray(pd.isna(values))[:, None], np.nan, indicators)


def row_of(result, members):
    table = result.table
    return table[table.variables == tuple(members)].iloc[0]


def command(*words):
    return CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)


def flags(options):
    return [word for name, value in options.items() for word in (f"--{name}", value)]


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result.table, expected.table, rtol=1e-6)
    assert result.summary == expected.summary
