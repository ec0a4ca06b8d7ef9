import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pyepi import _ext

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(params=_ext.available())
def back_end(request, monkeypatch):
    """Run the test on each vector back end of this processor."""
    monkeypatch.setenv("PYEPI_SIMD", request.param)
    return request.param


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets with known answers."""
    folder = os.environ.get("PYEPI_TEST_DATA")
    if not folder:
        pytest.skip("PYEPI_TEST_DATA does not name the folder of public data sets")
    return Path(folder)
