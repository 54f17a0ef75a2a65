import numpy as np
import pandas as pd
import pytest

import heston_vae as hv
from heston_vae.pricing.calibration import _vols_and_jacobian

GRID = hv.Grid([14, 60, 182, 365], np.linspace(-0.3, 0.2, 9))


def test_recovers_the_box_corners_too(grid):
    for sets in (hv.Box.article().lattice(2), hv.Box.article().sample(16)):
        fit = hv.calibrate(hv.fourier_surface(sets, grid))
        np.testing.assert_allclose(fit.params.rows(), sets.rows(), rtol=0, atol=1e-7)


def test_recovers_market_sized_parameters():
    sets = hv.Box((0.005, 0.5), (0.2, 15), (0.01, 0.4), (0.1, 3), (-0.95, 0.7)).sample(64)
    np.testing.assert_allclose(
        hv.calibrate(hv.fourier_surface(sets, GRID)).params.rows(), sets.rows(), atol=1e-6
    )


@pytest.mark.parametrize(
    "row", [[0.05, 0.5, 0.03, 0.3, -0.5], [0.2, 15, 0.07, 3.3, 0.6], [0.04, 1, 0.09, 2e-3, 0]]
)
def test_gradient_matches_finite_differences(row):
    days, k = GRID.points()
    _, jacobian = _vols_and_jacobian(np.array(row, float), GRID.years, 9 * np.arange(1, 5), k)
    up, down = (
        hv.fourier_surface(hv.Heston(*(row + h * np.eye(5)).T), GRID).vols for h in (1e-5, -1e-5)
    )
    np.testing.assert_allclose(jacobian.T, (up - down).reshape(5, len(days)) / 2e-5, atol=2e-6)


def test_reaches_the_best_known_dax_fit(shared):
    table = pd.read_csv(shared / "quotes" / "dax_2002_long.csv")
    k = np.log(table.strike / table.spot) - table.zero_rate * table.days / 365
    fit = hv.calibrate(hv.Quotes({"days": table.days, "log_moneyness": k, "vol": table.iv}))
    assert np.sum((100 * (fit.vols - table.iv)) ** 2) == pytest.approx(181.5, abs=0.05)


def test_weights_order_and_holes(params):
    surface = hv.fourier_surface(params, GRID)
    table = surface.to_frame().sample(frac=1, random_state=0).assign(weight=1.0)
    truth = table["vol"].to_numpy().copy()
    table.iloc[3, [2, 3]] = 0.9, 0.0
    fit = hv.calibrate(hv.Quotes(table))
    np.testing.assert_allclose(fit.vols, truth, atol=1e-9)
    assert fit.rmse == pytest.approx((0.9 - truth[3]) / 6)
    surface.vols[0, :4] = np.nan
    assert hv.calibrate(surface).params.kappa == pytest.approx(params.kappa)


def test_fixed_and_bounds_are_kept(params):
    surface = hv.fourier_surface(params, GRID)
    fit = hv.calibrate(surface, fixed={"kappa": 2.0}, bounds={"rho": (-0.4, 0)})
    assert (fit.params.kappa, fit.params.rho) == (2.0, -0.4)
    assert 0 < fit.rmse < 0.01
    with pytest.raises(ValueError, match="eta"):
        hv.calibrate(surface, fixed={"eta": 0.04})


def test_it_says_when_it_ends_on_a_bound(params, grid):
    target = hv.fourier_surface(params, grid)
    assert hv.calibrate(target, fixed={"v0": 0.05}).doubt == ""
    assert hv.calibrate(target, bounds={"rho": (-0.3, 0)}).doubt.endswith("rho ended on a bound")
