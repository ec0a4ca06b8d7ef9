"""The report, and its plots. Each draws on matplotlib axes, or on new ones, and returns them."""

from pyepi.report.findings import plot_cells, plot_network
from pyepi.report.page import write_report
from pyepi.report.power import plot_power
from pyepi.report.scans import plot_cooling, plot_manhattan, plot_qq

__all__ = [
    "plot_cells",
    "plot_cooling",
    "plot_manhattan",
    "plot_network",
    "plot_power",
    "plot_qq",
    "write_report",
]
