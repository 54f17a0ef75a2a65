"""Parametric models: Monte Carlo and Fourier prices, and calibration."""
