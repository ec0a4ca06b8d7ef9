import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pyepi
from pyepi import Dataset, InputError
from pyepi.data import encode


def values_of(data):
    columns = zip(data.labels, data.codes(), strict=True)
    return [np.array([*labels, "nan"], float)[np.minimum(c, len(labels))] for labels, c in columns]


@given(
    st.sampled_from(["i1", "u1", "i2", "u2", "i4", "i8", "u8", "f2", "f4", "f8", ">i4", "O"]),
    st.sampled_from("CF"),
    st.data(),
)
def test_codes_stand_for_the_values(kind, order, draw):
    pool = [0, 1, 2, 3, 46, 47, 64, 111] + [-1, -16, -17] * (kind[0] != "u")
    pool += [np.nan, 0.5, 1000] * (kind[0] in "fO")
    pool = draw.draw(st.lists(st.sampled_from(pool), min_size=1, max_size=6))
    shape = st.tuples(st.integers(2, 70), st.integers(1, 4))
    X = draw.draw(arrays(float, shape, elements=st.sampled_from(pool))).astype(kind, order=order)
    X.flags.writeable = False
    data = Dataset(X, np.arange(len(X)) % 2)
    np.testing.assert_array_equal(values_of(data), X.T.astype(float))
    assert all(list(labels) == sorted(labels, key=float) for labels in data.labels)


def test_blocks_of_different_depth_and_constant_columns(monkeypatch):
    monkeypatch.setattr(encode, "BLOCK_CELLS", 1)
    X = np.random.default_rng(0).choice([0, 1, 2, np.nan], (90, 200))
    X[:, :64], X[:, 150], X[:, 151], X[:, 152] = 0, np.arange(90) % 11, np.nan, X[:, 153]
    for table in (X, pd.DataFrame(X), np.ma.array(np.nan_to_num(X), mask=np.isnan(X))):
        np.testing.assert_array_equal(values_of(Dataset(table, np.arange(90) % 2)), X.T)


def test_pandas_columns():
    frame = pd.DataFrame(
        {
            "ordered": pd.Categorical(["low", "high", None], ["low", "unused", "high"]),
            "count": pd.array([5, pd.NA, 7], "Int64"),
            "flag": pd.array([True, False, pd.NA], "boolean"),
            "text": pd.array(["b", pd.NA, "a"], "string"),
            "mixed": [1, "x", pd.NA],
            "snp": ["AG", "G/A", "GG"],
        }
    )
    data = Dataset(frame, [0, 1, 1])
    expected = [[0, 1, -1], [0, -1, 1], [1, 0, -1], [1, -1, 0], [0, 1, -1], [0, 0, 1]]
    assert data.codes().view(np.int8).tolist() == expected
    assert data.labels[0] == ("low", "high")
    assert Dataset(frame.to_numpy(), [0, 1, 1]).n_missing.tolist() == [1, 1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("control", "case"),
    [
        (0, 1),
        (1, 2),
        (-1, 1.0),
        (False, True),
        ("control", "Case"),
        ("unaffected", "affected"),
        ("N", "Y"),
        ("healthy", "asthma"),
        ("Living", "Died"),
        ("-", "+"),
        ("no relapse", "Relapse"),
        ("non-responder", "responder"),
    ],
)
def test_the_case_is_class_one(control, case):
    for wrap in (list, pd.Series, pd.Categorical):
        data = Dataset([[0], [1], [2], [1]], wrap([case, control, None, case]))
        assert data.y.tolist() == [1, 0, 1]


def test_refusals():
    X, y = np.zeros((300, 2)), np.arange(300) % 2
    for column in (np.linspace(0, 1, 300).round(2), np.arange(300), 20 + np.arange(300) % 60):
        with pytest.raises(InputError, match="looks continuous"):
            Dataset(np.column_stack([X, column]), y)
        np.testing.assert_array_equal(Dataset(X, column).y, column)
    with pytest.raises(InputError, match="different orders"):
        Dataset(pd.DataFrame(X), pd.Series(y)[::-1])


def test_with_covariates_takes_them_out_of_the_search():
    frame = pd.DataFrame({"Age": np.arange(40) * 1.5, "sex": ["f", "m"] * 20, "a": [0, 1] * 20})
    data = pyepi.read(frame.assign(y=np.arange(40) // 20), target="y")
    adjusted = pickle.loads(pickle.dumps(data)).with_covariates(["age", "sex"])
    assert adjusted.names == ["a"]
    assert adjusted.covariates.to_numpy().tolist() == frame[["Age", "sex"]].to_numpy().tolist()
    assert data.covariates is None


def test_a_data_set_cannot_be_changed():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(400, 5))
    frame = pd.DataFrame({"age": rng.normal(size=400)})
    data = Dataset(X, X[:, 0] > 0, covariates=frame)
    checksum, shuffled = data.checksum, rng.permutation(data.y)
    assert pyepi.chi_square(data).table.p.min() < 1e-50
    for copy in (data, pickle.loads(pickle.dumps(data))):
        for name in ("y", "bits", "names", "covariates", "outcome", "counts"):
            with pytest.raises(AttributeError, match="with_target"):
                setattr(copy, name, shuffled)
        for array in (copy.y, copy.bits, copy.counts):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0
    for table in (frame, data.covariates):
        table.loc[0, "age"] = 99
    assert data.covariates.age.max() < 9
    assert data.take().checksum == checksum
    assert pyepi.chi_square(data.with_target(shuffled)).table.p.min() > 1e-3
    with pytest.raises(InputError, match="from 0 to 1"):
        data.with_target(data.y + 1)


def test_the_checksum_covers_the_covariates():
    def checksum(**covariates):
        table = pd.DataFrame(covariates) if covariates else None
        return Dataset([[0], [1], [2]], [0, 1, 1], covariates=table).checksum

    kinds = [{}, {"a": [1, 2, 3]}, {"a": [1, 2, 4]}, {"b": [1, 2, 3]}, {"a": [1, 2, np.nan]}]
    kinds += [{"a": ["x", "y", "y"]}, {"a": ["x", "y", "x"]}, {"a": ["x", "z", "z"]}]
    assert len({checksum(**kind) for kind in kinds}) == len(kinds)
    assert checksum(a=[1, 2, 3]) == checksum(a=[1.0, 2.0, 3.0])
