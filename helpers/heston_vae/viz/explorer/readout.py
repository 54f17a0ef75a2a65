"""The explorer's text about the surface on show."""

from html import escape

import numpy as np

from heston_vae.core.arbitrage import check_arbitrage
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.surface import Surface
from heston_vae.core.target import as_targets
from heston_vae.latent.axes import feature_days, shape_features
from heston_vae.pricing.calibration import calibrate
from heston_vae.viz.explorer.scene import Scene

_SHORTEST, _LONGEST, _REACH = 25, 1100, 2.0  # days, and standard deviations
_MATURITIES, _STRIKES = 6, 16


def _body(surface: Surface) -> Surface:
    """Without the far wings and the ends, where Heston's shape is not a market's, if much is left."""
    grid = surface.grid
    distance = grid.log_moneyness / (surface.vols * np.sqrt(grid.days[:, None] / DAYS_PER_YEAR))
    is_body = (np.abs(distance) < _REACH) & ((grid.days >= _SHORTEST) & (grid.days <= _LONGEST))[
        :, None
    ]
    return (
        Surface(grid, np.where(is_body, surface.vols, np.nan))
        if is_body.any(axis=1).sum() > 1
        else surface
    )


def _thinned(surface: Surface) -> Surface:
    """Enough for Heston's five parameters, and quick enough to calibrate during a drag."""
    known = np.isfinite(surface.vols)
    rows, columns = (
        np.unique(
            np.quantile(np.flatnonzero(has_vols), np.linspace(0, 1, most), method="nearest")
        ).astype(int)
        for has_vols, most in ((known.any(axis=1), _MATURITIES), (known.any(axis=0), _STRIKES))
    )
    grid = Grid(log_moneyness=surface.grid.log_moneyness[columns], days=surface.grid.days[rows])
    return Surface(grid, surface.vols[np.ix_(rows, columns)])


def _against_the_quotes(scene: Scene) -> str:
    quotes = scene.quotes
    target = as_targets(quotes)[0][0]
    rows = np.isfinite(vols := scene.quoted_vols())
    vols, whose = vols[rows], escape(f" of {quotes.underlying}" if quotes.underlying else "")
    text = f"Quotes{whose}: RMSE <b>{1e4 * target.select(rows).rmse(vols):,.1f} bp</b>"
    if target.uncertainty.any():
        bids, asks = (side[rows] for side in quotes.bids_and_asks())
        per_mille = 1000 * np.sum((bids <= vols) & (vols <= asks)) // len(quotes)
        text += f", <b>{per_mille / 10}%</b> inside the spread"
    return text


def _against_the_target(surface: Surface, target: Surface) -> str:
    body = _body(target) if surface.grid == target.grid else target
    days, k = (axis[np.isfinite(body.vols.ravel())] for axis in body.grid.points())
    try:
        misses = surface.at(days, k) - body.vols[np.isfinite(body.vols)]
    except ValueError:  # the article's model has no vols beyond its grid
        return ""
    return f"Target: RMSE <b>{1e4 * np.sqrt(np.nanmean(misses**2)):,.2f} bp</b>"


def readout(scene: Scene) -> str:
    surface = scene.surface
    if not (surface.vols > 0).any():
        return "This code gives no vols."
    level, skew, _, _ = 100 * shape_features(surface)
    nearest = calibrate(_thinned(_body(surface)))
    params = ", ".join(f"{name} {value:.3g}" for name, value in vars(nearest.params).items())
    errors = [
        _against_the_quotes(scene) if scene.quotes else "",
        _against_the_target(surface, scene.target) if scene.target else "",
        f"Check: <b>{escape(repr(check_arbitrage(surface)))}</b>",
    ]
    days = feature_days(surface.grid)
    is_beyond = scene.quotes and days > scene.quotes.column("days").max()
    lines = [
        ". ".join(filter(None, errors)),
        f"At {days:.0f} days{', past the last expiry' if is_beyond else ''}: "
        f"at-the-money vol <b>{level:.2f}%</b>, skew <b>{skew:+.2f}</b> points",
        f"Nearest Heston: {params} (RMSE {nearest.rmse * 1e4:.1f} bp{nearest.doubt and '; '}{nearest.doubt})",
    ]
    return f'<div class="hv-readout">{"<br>".join(lines)}</div>'
