"""The report, and its plots. Each draws on matplotlib axes, or on new ones, and returns them."""

from pyepi.parameters import fill_in
from pyepi.report.figures import save_figures
from pyepi.report.findings import plot_cells
from pyepi.report.forest import plot_subgroups
from pyepi.report.genome import plot_pairs
from pyepi.report.network import plot_network
from pyepi.report.page import write_report
from pyepi.report.power import plot_power
from pyepi.report.quantiles import plot_interaction_qq, plot_qq
from pyepi.report.region import plot_region
from pyepi.report.samples import plot_ancestry, plot_relatedness
from pyepi.report.scans import plot_cooling, plot_manhattan
from pyepi.report.survival import plot_survival

__all__ = [
    "plot_ancestry",
    "plot_cells",
    "plot_cooling",
    "plot_interaction_qq",
    "plot_manhattan",
    "plot_network",
    "plot_pairs",
    "plot_power",
    "plot_qq",
    "plot_region",
    "plot_relatedness",
    "plot_subgroups",
    "plot_survival",
    "save_figures",
    "write_report",
]

for _name in __all__:
    fill_in(globals()[_name])
