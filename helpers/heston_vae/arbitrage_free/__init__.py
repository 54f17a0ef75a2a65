"""Surfaces that cannot hold arbitrage, whatever their coefficients.

The spot at each maturity is an increasing function of one standard normal, S = f(X), with mean 1.
That alone rules out strike arbitrage. Each earlier f is an average of the next one, which rules out
calendar arbitrage. docs/methods.md has the argument in full.

spline      what f is made of
marginals   any real coefficients -> a valid f at each maturity
prices      f -> vols, densities and their derivatives
evaluator   coefficients -> vols at fixed points
far_end     the marginals past the last maturity
surface     all that, as a `Surface`
measures    vols by delta, forward vols and variance swaps
joined      a batch of those, each with its own maturities and clock
stored      opening their files
projection  vols -> coefficients; `refine` does so through bids and asks
layer       coefficients -> vols, in torch
"""
