"""Volatility from returns: the Gaussian random walk and the stochastic-volatility model."""
