import numpy as np
import pytest

from pyepi.data import planes

SHAPES = [(1, 1), (3, 63), (17, 64), (161, 65), (600, 257), (5, 70_000)]


def random_codes(shape, width, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(width, size=shape).astype(np.uint8)
    codes[rng.random(shape) < 0.1] = planes.MISSING
    return codes


@pytest.mark.parametrize("width", [1, 2, 3, 4, 12, 255])
@pytest.mark.parametrize("shape", SHAPES)
def test_packing_and_taking_samples_keep_every_code(back_end, shape, width):
    codes = random_codes(shape, width)
    bits = planes.pack(codes, width)
    assert np.array_equal(planes.unpack(bits, shape[1]), codes)

    samples = np.random.default_rng(1).integers(-1, shape[1], size=shape[1] + 5)
    expected = np.where(samples < 0, planes.MISSING, codes[:, samples]).astype(np.uint8)
    assert np.array_equal(planes.take_samples(bits, samples), planes.pack(expected, width))


@pytest.mark.parametrize("width", [1, 3, 12, 40])
@pytest.mark.parametrize("shape", [*SHAPES, (9, 512), (9, 600)])
@pytest.mark.parametrize(("count", "classes"), [(5, 3), (1, 1), (1, 3)])
def test_counts_within_strata_equal_a_plain_count(back_end, shape, width, count, classes):
    rng = np.random.default_rng(2)
    codes = random_codes(shape, width)
    strata = rng.integers(-1, min(count, 4), size=shape[1])
    y = rng.integers(classes, size=shape[1], dtype=np.uint8)
    expected = np.zeros((shape[0], count, width, classes), int)
    variable, sample = np.nonzero((codes != planes.MISSING) & (strata >= 0))
    np.add.at(expected, (variable, strata[sample], codes[variable, sample], y[sample]), 1)

    counts = planes.Strata(strata, count, y, classes).count(planes.pack(codes, width), width)
    assert np.array_equal(counts, expected)
