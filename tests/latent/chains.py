"""Synthetic chains with a known truth, priced by Fourier inversion and not by any of our models."""

import numpy as np
import pandas as pd

import heston_vae as hv

MONDAY = pd.Timestamp("2026-03-02")
FRIDAYS = (4, 11, 18, 25, 32, 46, 74, 109, 200, 382)


def heston_with_a_jump(vol=0.3, move=0.0, day=0, rho=-0.5, clock=lambda days: days):
    """A function of days and strikes. The jump is normal, and `clock` gives the days that count."""
    params = hv.Heston(vol**2, 2.0, vol**2, 2 * vol, rho)
    nodes, weights = np.polynomial.hermite_e.hermegauss(31)

    def vols(days, k):
        jump, k = move * (days >= day), np.atleast_1d(k)
        spots = np.exp(jump * nodes - jump**2 / 2)[:, None]
        prices = hv.price(params, np.exp(k), clock(days) / 365, spots, call=k > 0)
        return hv.implied_vol(weights @ prices / weights.sum(), np.exp(k), days / 365, call=k > 0)

    return vols


def chain(vols, expiries=FRIDAYS, date=MONDAY, half_spread=0.003):
    smiles = []
    for days in expiries:
        k = np.linspace(-2.3, 2, 25) * vols(days, 0.0) * np.sqrt(days / 365)
        smiles.append(pd.DataFrame({"days": days, "log_moneyness": k, "vol": vols(days, k)}))
    table = pd.concat(smiles)
    return hv.Quotes(
        table.assign(bid_vol=table["vol"] - half_spread, ask_vol=table["vol"] + half_spread), date
    )
