"""Surfaces that cannot hold arbitrage, and the VAE that is built on them.

The spot at each maturity is an increasing function of one standard normal, S = f(X), with mean 1.
That alone rules out strike arbitrage. Each earlier f is an average of the next one, which rules out
calendar arbitrage. docs/methods.md has the argument in full.

basis       the spline that f is made of
laws        any real coefficients -> a valid f at each maturity
prices      f -> vols, densities and their derivatives
projection  vols -> coefficients
surface     all that, as a `Surface`
model       a decoder of coefficients, as a `Model`
"""
