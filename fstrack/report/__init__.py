"""Plots and the HTML report, rendered from trials and their analysis."""
