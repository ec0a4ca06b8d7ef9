"""The Markov blanket searches and their conditional test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyepi
from pyepi.cli import common

if TYPE_CHECKING:
    from pyepi.data.dataset import Dataset
    from pyepi.result import Result


@common.method_command("dasso-mb")
@common.trace
def dasso_mb(data: Dataset, **options: Any) -> Result:
    """Select the few variables given which no other matters (DASSO-MB)."""
    return common.traced(pyepi.dasso_mb, data, **options)


@common.method_command("iamb")
@common.trace
def iamb(data: Dataset, **options: Any) -> Result:
    """Select a Markov blanket, pruning once at the end (IAMB)."""
    return common.traced(pyepi.iamb, data, **options)


@common.method_command(
    "conditional-test",
    variables="What to test: a,b,c or @FILE. Several are tested jointly.",
    given="What to condition on: a,b,c or @FILE.",
)
def conditional_test(data: Dataset, **options: Any) -> Result:
    """Test a variable against the target, given other variables."""
    return pyepi.conditional_test(data, **options)
