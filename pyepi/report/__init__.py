"""The report, and its plots. Each draws on matplotlib axes, or on new ones, and returns them."""

from pyepi.report.findings import plot_cells
from pyepi.report.forest import plot_subgroups
from pyepi.report.network import plot_network
from pyepi.report.page import write_report
from pyepi.report.power import plot_power
from pyepi.report.scans import plot_cooling, plot_manhattan, plot_qq
from pyepi.report.survival import plot_survival

__all__ = [
    "plot_cells",
    "plot_cooling",
    "plot_manhattan",
    "plot_network",
    "plot_power",
    "plot_qq",
    "plot_subgroups",
    "plot_survival",
    "write_report",
]
