import numpy as np
import pytest
import QuantLib as ql

import heston_vae as hv

GRID = hv.Grid([30, 60, 90], [-0.2, -0.1, 0.0, 0.1, 0.2])


def flat_with(row, column, vol):
    vols = np.full(GRID.shape, 0.3)
    vols[row, column] = vol
    return hv.Surface(GRID, vols)


def test_exact_surfaces_pass(grid):
    assert hv.check_arbitrage(hv.fourier_surface(hv.Box.article().lattice(2), grid)).ok


def test_a_butterfly_is_located_and_priced():
    strikes, vols = np.exp([-0.1, 0, 0.1]), [0.3, 0.45, 0.3]
    calls = [
        ql.blackFormula(1, k, 1, v * np.sqrt(90 / 365)) for k, v in zip(strikes, vols, strict=True)
    ]
    (found,) = hv.check_arbitrage(flat_with(2, 2, 0.45)).violations.itertuples()
    assert (found.kind, found.days, found.log_moneyness) == ("butterfly", 90, 0.0)
    assert found.amount == pytest.approx(calls[1] - np.interp(1, strikes[::2], calls[::2]))


def test_calendar_arbitrage_is_seen_across_a_hole():
    surface = flat_with(2, 2, 0.15)
    surface.vols[1] = np.nan
    assert np.argwhere(hv.check_arbitrage(surface).calendar).tolist() == [[2, 2]]


@pytest.mark.parametrize(("column", "reported"), [(4, 4), (0, 1)])
def test_call_spreads_in_either_wing(column, reported):
    report = hv.check_arbitrage(flat_with(2, column, 0.9))
    assert np.argwhere(report.call_spread).tolist() == [[2, reported]]


def test_tolerance_is_in_price_and_batches_are_told_apart():
    batch = hv.Surface.concatenate([flat_with(0, 0, 0.3), flat_with(2, 2, 0.45)])
    assert hv.check_arbitrage(batch).clean.tolist() == [True, False]
    assert hv.check_arbitrage(batch, tolerance=0.05)


def test_a_surface_without_vols_does_not_pass():
    empty = hv.Surface(GRID, np.full(GRID.shape, np.nan))
    assert not hv.check_arbitrage(empty) and "all NaN" in repr(hv.check_arbitrage(empty))
    report = hv.check_arbitrage(hv.Surface.concatenate([flat_with(0, 0, np.nan), empty]))
    assert report.clean.tolist() == [True, False] and not report.ok


def test_calendar_arbitrage_is_seen_between_staggered_holes(grid):
    surface = hv.Surface(hv.Grid([30, 91], [-0.05, 0]), [[np.nan, 0.6], [0.1, np.nan]])
    early, late = (
        ql.blackFormula(1, np.exp(k), 1, v * np.sqrt(d / 365))
        for d, k, v in [(30, 0, 0.6), (91, -0.05, 0.1)]
    )
    assert hv.check_arbitrage(surface).calendar[1, 1] == pytest.approx(early - late)
    exact = hv.fourier_surface(hv.Box.article().lattice(2), grid)
    exact.vols[np.random.default_rng(0).random(exact.vols.shape) < 0.7] = np.nan
    assert hv.check_arbitrage(exact)
