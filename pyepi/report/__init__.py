"""Plots. Each is a function that draws on matplotlib axes, or on new ones, and returns them."""

from pyepi.report.power import plot_power

__all__ = ["plot_power"]
