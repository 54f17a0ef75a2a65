import numpy as np

import heston_vae as hv
from heston_vae.pricing import two_factor


def test_the_family_is_heston_mixed_over_its_jumps():
    """Two factors with one kappa, sigma and rho add up to one Heston model."""
    rates, sizes, strikes = (
        np.array([0.6, 0.3, 0.05]),
        np.array([-0.12, 0.05, -0.5]),
        np.array([0.7, 1, 1.2]),
    )
    row = np.r_[
        0.01, 2, 0.03, 0.6, -0.6, 0.03, 2, 0.02, 0.6, -0.6, np.column_stack([rates, sizes]).ravel()
    ]
    vols = two_factor.total_vols(row, np.ones(1), np.log(strikes)[None])[0]

    rng = np.random.default_rng(0)
    growth = np.exp(
        rng.gamma(rng.poisson(rates, (100_000, 3))) @ sizes - rates @ (sizes / (1 - sizes))
    )
    growth /= growth.mean()  # an error in the sample forward would swamp the rest
    puts = hv.price(
        hv.Heston(0.04, 2, 0.05, 0.6, -0.6), strikes[:, None], 1, spot=growth, call=False
    )
    np.testing.assert_allclose(
        vols, hv.implied_vol(puts.mean(axis=1), strikes, 1, call=False), atol=1e-3
    )
