"""The usual ways to complete a surface. Each takes two tables, and gives vols at the second one's points."""

import numpy as np
from scipy.optimize import least_squares


def _columns(table):
    return (table[name].to_numpy() for name in ("days", "log_moneyness", "vol") if name in table)


def _between_expiries(smiles, hidden):
    """Linear in total variance. Past the ends the vol is flat, with strikes scaled by the root of time."""
    expiries, vols = np.array(list(smiles)), np.empty(len(hidden))
    for days, rows in hidden.groupby("days").indices.items():
        k, later = hidden["log_moneyness"].to_numpy()[rows], np.searchsorted(expiries, days)
        if later in (0, len(expiries)):
            nearest = expiries[max(later - 1, 0)]
            vols[rows] = smiles[nearest](k * np.sqrt(nearest / days))
        else:
            first, second = expiries[later - 1 : later + 1]
            low, high = (smiles[t](k) ** 2 * t for t in (first, second))
            vols[rows] = np.sqrt((low + (high - low) * (days - first) / (second - first)) / days)
    return vols


def _linear_smile(smile):
    """Linear in vol, and past the last strike along the slope of its outer fifth."""
    _, k, vol = _columns(smile.sort_values("log_moneyness"))
    span = max(len(k) // 5, 2)
    ends = [
        np.polyfit(k[e], vol[e], 1)[0] if len(k) > 2 else 0
        for e in (slice(span), slice(-span, None))
    ]

    def vols(x):
        beyond = ends[0] * np.minimum(x - k[0], 0) + ends[1] * np.maximum(x - k[-1], 0)
        return np.maximum(np.interp(x, k, vol) + beyond, vol.min() / 2)

    return vols


def interpolation(shown, hidden):
    return _between_expiries({d: _linear_smile(s) for d, s in shown.groupby("days")}, hidden)


def _svi_smile(smile):
    days, k, vol = _columns(smile)
    level = vol[np.abs(k).argmin()]
    total_vol = level * np.sqrt(days[0] / 365)

    def vols(x, strikes):
        rho, width, y = np.tanh(x[2]), np.exp(x[3]), strikes / total_vol - x[4]
        shape = rho * y + np.hypot(y, width) - width * np.sqrt(1 - rho**2)
        return level * np.sqrt(np.exp(x[0]) + np.exp(x[1]) * shape)

    def fitted(start):
        """A slight pull to the start keeps wings that no quote sets from running away."""
        return least_squares(
            lambda x: np.r_[vols(x, k) - vol, 1e-3 * (x - start)], start, bounds=(-8, 8)
        )

    fits = map(fitted, ([-0.3, -1, -0.7, 0, 0.3], [-0.1, -1.5, 0, 0.5, 0]))
    best = min(fits, key=lambda fit: fit.cost).x
    return lambda strikes: vols(best, strikes)


def svi(shown, hidden):
    """Raw SVI for each expiry that has five quotes; NaN if fewer than half of the quotes are in such."""
    smiles = [(days, smile) for days, smile in shown.groupby("days") if len(smile) >= 5]
    if sum(len(smile) for _, smile in smiles) < len(shown) / 2:
        return np.full(len(hidden), np.nan)
    return _between_expiries({days: _svi_smile(smile) for days, smile in smiles}, hidden)


def ssvi(shown, hidden):
    """The power-law form, with a free at-the-money variance at each expiry."""
    days, k, vol = _columns(shown)
    expiries = np.unique(days)

    def vols(x, days, k):
        variances = np.exp(x[3:]) * expiries / 365
        inside = days.clip(expiries[0], expiries[-1])
        rho, theta = np.tanh(x[0]), np.interp(inside, expiries, variances) * days / inside
        y = k * np.exp(x[1]) / (theta ** x[2] * (1 + theta) ** (1 - x[2]))
        return np.sqrt(
            theta / 2 * (1 + rho * y + np.sqrt((y + rho) ** 2 + 1 - rho**2)) / (days / 365)
        )

    start = np.r_[-0.7, 0, 0.45, np.full(len(expiries), 2 * np.log(np.median(vol)))]
    # A slight pull to the start settles it when there are fewer quotes than parameters.
    best = least_squares(lambda x: np.r_[vols(x, days, k) - vol, 1e-3 * (x - start)], start).x
    return vols(best, *list(_columns(hidden))[:2])


def voltorch(shown, hidden):
    """Its arbitrage-free eSSVI surface, set up and weighted as its `fit_chain` does."""
    import torch
    from voltorch.ssvi import ESSVI

    days, k, vol = (torch.tensor(column) for column in _columns(shown))
    nearest = (
        shown.assign(size=shown["log_moneyness"].abs()).sort_values("size").groupby("days").head(3)
    )
    variances = (nearest["vol"] ** 2 * nearest["days"] / 365).groupby(nearest["days"]).mean()
    model = ESSVI(
        torch.tensor(variances.index.to_numpy() / 365),
        theta_init=torch.tensor(variances.to_numpy()),
    )
    spread = (shown["ask_vol"] - shown["bid_vol"]).clip(lower=0.002).to_numpy()
    model.fit(k, days / 365, vol, torch.tensor(spread**-2), adam_steps=300, lbfgs_steps=60)
    days, k = (torch.tensor(column) for column in list(_columns(hidden))[:2])
    with torch.no_grad():
        return model.implied_vol(k, days / 365).numpy()
