"""The statistics that sets are ranked by. base.py says what one must provide."""

from pyepi.engine.statistics.base import Judge, Statistic
from pyepi.engine.statistics.tables import BayesFactor, Boost, GSquared, TableStatistic

__all__ = ["ADJUSTED_ORDERS", "SCAN_STATISTICS", "Judge", "Statistic"]

# By the name that `scan` takes.
SCAN_STATISTICS: dict[str, type[TableStatistic]] = {
    "g2": GSquared,
    "bdeu": BayesFactor,
    "boost": Boost,
}
# The sizes of set that each of the adjusted statistics takes. They are in residuals.py.
ADJUSTED_ORDERS = {"additive": range(2, 3), "genotypic": range(1, 6)}
