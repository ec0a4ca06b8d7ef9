"""The one solver: it converges whatever the scale of a column, and says when it has not."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import pyepi
from pyepi.stats import newton
from pyepi.stats.likelihoods import Multinomial
from pyepi.stats.regression import Regression


def logistic(y, z):
    return Regression.fit(Multinomial(y, np.ones(len(y), bool), 2), z[None]).model


def confounded(seed):
    """`a` follows z, and z alone sets the risk."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=600)
    return rng.binomial(2, expit(1.5 * z)), z, (rng.random(600) < expit(1.5 * z)).astype(np.uint8)


@pytest.mark.parametrize("outlier", [1e4, 999_999_999, 1e15])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_outlier_does_not_stall_the_fit(outlier, unit):
    a, z, y = confounded(0)
    case = y.argmax()
    others = np.delete(np.arange(600), case)
    expected = sm.Logit(1.0 * y[others], sm.add_constant(z[others])).fit(disp=0)
    z[case] = outlier
    fit = logistic(y, unit * z)
    assert fit.converged
    assert fit.fitted.deviance == pytest.approx(-2 * expected.llf, abs=1e-5)
    data = pyepi.Dataset(a[:, None], y, ["a"], covariates=pd.DataFrame({"z": unit * z}))
    assert pyepi.follow_up(data, ["a"]).table.p_joint[0] > 0.01


def test_separation_converges_to_the_limit():
    x = np.linspace(-1, 1, 40)
    fit = logistic((x > 0).astype(np.uint8), x)
    assert fit.converged
    assert fit.fitted.deviance < 1e-6


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    a, z, y = confounded(1)
    monkeypatch.setattr(newton, "MAX_STEPS", 1)
    assert not logistic(y, z).converged
    data = pyepi.Dataset(a[:, None], y, ["a"], covariates=pd.DataFrame({"z": z}))
    with pytest.raises(pyepi.InputError, match="did not converge"):
        pyepi.follow_up(data, ["a"])


def test_empty_cells_in_many_directions_still_converge():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.choice(10, 300, p=np.arange(1, 11) / 55), rng.binomial(2, 0.2, 300)]
        y = rng.random(300) < np.r_[0, 0, 1, np.full(7, 0.2)][X[:, 0]]
        data = pyepi.Dataset(X, y, covariates=pd.DataFrame({"z": rng.normal(size=300)}))
        assert pyepi.follow_up(data, [("X0", "X1")]).hits.p_interaction[0] > 0
