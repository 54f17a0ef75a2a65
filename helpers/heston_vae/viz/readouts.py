"""The explorer's text: what can be said at every frame, and what waits for a pause."""

from html import escape

from heston_vae.core.arbitrage import check_arbitrage
from heston_vae.core.surface import Surface
from heston_vae.latent.axes import feature_days, shape_features
from heston_vae.pricing.calibration import calibrate


def quick_readout(surface: Surface) -> str:
    level, skew, _, _ = 100 * shape_features(surface)
    return (
        f"At {feature_days(surface.grid):.0f} days: at-the-money vol <b>{level:.2f}%</b>, "
        f"skew <b>{skew:+.2f}</b> vol points over one standard deviation"
    )


def slow_readout(surface: Surface) -> str:
    nearest = calibrate(surface)
    params = ", ".join(f"{name} {value:.3g}" for name, value in vars(nearest.params).items())
    return (
        f"Nearest Heston: {params} (RMSE {nearest.rmse * 1e4:.1f} bp)<br>"
        f"Check: <b>{escape(repr(check_arbitrage(surface)))}</b>"
    )
