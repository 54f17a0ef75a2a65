import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import heston_vae as hv


def test_the_articles_grid_and_box(grid):
    assert grid.shape == (17, 100)
    assert grid.days[[0, 3, -1]].tolist() == [6, 26, 364]
    np.testing.assert_allclose(grid.log_moneyness[[0, -1]], [-0.4, 0.6])
    assert len(np.unique(hv.Box.article().lattice(5).rows(), axis=0)) == 625


def test_samples_fill_the_box_and_repeat():
    box = hv.Box.article()
    sample, (low, high) = box.sample(300, seed=3), np.array(list(box.ranges.values())).T
    assert sample == box.sample(300, seed=3) != box.sample(300, seed=4)
    np.testing.assert_allclose(sample.rows().mean(axis=0), (low + high) / 2, rtol=0.01)
    assert ((sample.rows() >= low) & (sample.rows() <= high)).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: hv.Heston(-0.1, 1, 0.04, 0.3, 0), "v0 must be between 0 and 100, got -0.1"),
        (lambda: hv.Heston(0.1, 1, 0.04, 0.3, [0, 1.5]), "rho .* got 1.5"),
        (lambda: hv.Heston(0.1, np.nan, 0.04, 0.3, 0), "kappa .* got nan"),
        (lambda: hv.Heston([0.1] * 2, [1] * 3, 0.04, 0.3, 0), "broadcast"),
        (lambda: hv.Heston("high", 1, 0.04, 0.3, 0), "v0 must be numeric"),
        (lambda: hv.Grid([], [0]), "days must be a non-empty"),
        (lambda: hv.Grid([30, 10], [0]), "days must be sorted"),
        (lambda: hv.Grid([30], [90, 100]), "log_moneyness"),
        (lambda: hv.Grid(np.arange(1, 5000), np.linspace(-1, 1, 5000)), "4,000,000 points"),
        (lambda: hv.Box(0.05, (2, 1), 0.04, 0.3, 0), "kappa"),
        (lambda: hv.Box.article().lattice(1000), "n must be"),
        (lambda: hv.Surface(hv.Grid([30], [0]), [[-0.2]]), "vols"),
        (lambda: hv.Surface(hv.Grid([30], [0]), [0.2, 0.3]), "shape"),
        (lambda: hv.Quotes({"days": [30], "vol": [0.2]}), "log_moneyness"),
        (lambda: hv.Quotes({"days": [30], "log_moneyness": [0], "vol": [25]}), "decimal"),
        (lambda: hv.Study("qiuck", "outputs"), "PRESET must be one of 'quick', 'full'"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    "span",
    [
        pd.Timedelta(hours=876),
        datetime.timedelta(days=36.5),
        np.timedelta64(876, "h"),
        [np.timedelta64(876 * 3600 * 10**6, "us")],
        [pd.Timedelta(hours=876)],
        pd.to_timedelta(pd.Series(["36 days 12:00:00"])),
        pd.to_timedelta(["876h"]),
    ],
    ids=lambda span: type(span).__name__,
)
def test_a_timedelta_is_a_length_of_time(span, params, model):
    surface, plain = model.sample(1)[0], hv.fourier_surface(params, hv.Grid([30, 60], [0]))
    fit = model.fit(plain)
    for use, number in [
        (lambda years: hv.implied_vol(0.03, 1.0, years), 0.1),
        (lambda years: hv.price(params, 1.0, years), 0.1),
        (lambda days: hv.Grid(days, [0]).days, 36.5),
        (lambda days: surface.price(days, 0.0), 36.5),
        (lambda days: plain.price(days, 0.0), 36.5),
        (lambda days: fit.price(1.0, days), 36.5),
        (lambda d: hv.Quotes({"days": d, "log_moneyness": [0], "vol": [1]}).column("days"), 36.5),
    ]:
        np.testing.assert_allclose(use(span), use(number), rtol=1e-12)
    with pytest.raises(ValueError, match="strike must be numeric"):
        hv.implied_vol(0.03, span, 1.0)


@pytest.mark.parametrize(
    "years",
    [
        np.datetime64("2027-01-01"),
        pd.Series(pd.to_datetime(["2027-01-01"], utc=True)),
        np.array([1j]),
    ],
)
def test_dates_and_complex_numbers_are_not_read_as_numbers(years):
    with pytest.raises(ValueError, match="years must be numeric"):
        hv.implied_vol(0.03, 1.0, years)


def test_timedeltas_in_a_table_and_beside_numbers(params):
    table = pd.DataFrame({"days": pd.to_timedelta([36, 72], "h"), "log_moneyness": 0.0, "vol": 0.2})
    for name in ("days", "years", "expiry"):
        assert hv.read_quotes(table.rename(columns={"days": name})).table["days"].tolist() == [
            1.5,
            3,
        ]
    assert hv.sample_paths(params, pd.Timedelta(days=30), paths=2)[0].shape == (2, 31)
    with pytest.raises(ValueError, match="days must be numeric"):
        hv.Grid([np.timedelta64(36, "h"), 60], [0])


def test_a_masked_vol_is_a_hole():
    surface = hv.Surface(hv.Grid([30], [0, 0.1]), np.ma.masked_equal([[0.2, 9.0]], 9.0))
    assert surface.mask.tolist() == [[True, False]]


def test_plain_surfaces_interpolate_total_variance():
    surface = hv.Surface(hv.Grid([10, 30], [0, 0.1]), [[0.2, np.nan], [0.3, 0.3]])
    assert surface.at(20, 0.0) == pytest.approx(np.sqrt((0.04 * 10 + 0.09 * 30) / 40))
    assert np.isnan(surface.at(20, 0.05))
    with pytest.raises(ValueError, match="days"):
        surface.at(31, 0.0)


def test_pricing_needs_only_numpy_and_numba():
    script = """
import sys
for name in ("torch", "QuantLib", "matplotlib", "pandas", "nutpie", "tqdm"):
    sys.modules[name] = None
import heston_vae as hv
params, grid = hv.Heston(0.04, 1, 0.04, 0.3, -0.5), hv.Grid([30, 90], [-0.1, 0, 0.1])
hv.monte_carlo_surface(params, grid, paths=1000, progress=False)
print(hv.calibrate(hv.fourier_surface(params, grid)).rmse < 1e-8)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


def test_a_grid_equals_itself_as_another_cpu_rounds_it(grid):
    assert grid == hv.Grid(grid.days, np.nextafter(grid.log_moneyness, 1))
    assert grid != hv.Grid(grid.days, grid.log_moneyness + 1e-12)
