"""Heston prices by Monte Carlo and by Fourier inversion, and calibration."""
