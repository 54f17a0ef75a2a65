"""Plots, the explorer and GIFs."""
