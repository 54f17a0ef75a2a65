import _thread
import threading
import time

import numba
import numpy as np
import pytest
from scipy import stats

import heston_vae as hv
from heston_vae.pricing import bins, draws

SMALL = hv.Grid([6, 37, 70], [-0.1, -0.03, -1e-6, 1e-6, 0.03, 0.06])


def plain_euler(params, grid, paths, seed):
    """The article's scheme as it is written: two draws a step, in float64."""
    rng, dt, k = np.random.default_rng(seed), 1 / 365, grid.log_moneyness
    variance, log_spot, results = np.full(paths, params.v0), np.zeros(paths), []
    for day in range(1, int(grid.days[-1]) + 1):
        first, second = rng.normal(size=(2, paths))
        floored = np.maximum(variance, 0)
        mixed = params.rho * first + np.sqrt(1 - params.rho**2) * second
        log_spot += np.sqrt(floored * dt) * mixed - floored * dt / 2
        variance += (
            params.kappa * (params.theta - floored) * dt
            + params.sigma * np.sqrt(floored * dt) * first
        )
        if day in grid.days:
            payoffs = np.maximum(np.sign(k) * (np.exp(log_spot)[:, None] - np.exp(k)), 0)
            results.append([payoffs.mean(axis=0), payoffs.std(axis=0) / np.sqrt(paths)])
    price, error = np.moveaxis(results, 1, 0)
    vols = hv.implied_vol([price, price + error], np.exp(k), grid.years[:, None], call=k > 0)
    return vols[0], vols[1] - vols[0]


@pytest.mark.parametrize("corner", [0, 2, 7, 10, 13, 15])
def test_agrees_with_the_plain_scheme_at_the_corners(corner):
    params = hv.Box.article().lattice(2)[corner]
    ours, (plain, error) = (
        hv.monte_carlo_surface(params, SMALL, 2**20, steps_per_day=1),
        plain_euler(params, SMALL, 2**17, corner),
    )
    assert np.abs((ours.vols - plain) / np.hypot(error, ours.stderr)).max() < 4


def test_finer_steps_remove_the_bias():
    params, grid = hv.Heston(0.05, 0.1, 0.0025, 0.5, -0.9), hv.Grid([6], [-0.06, 0.05])
    exact = hv.fourier_surface(params, grid).vols
    daily, fine = (hv.monte_carlo_surface(params, grid, 2**21, steps_per_day=n) for n in (1, 48))
    assert (np.abs(daily.vols - exact) > 8 * daily.stderr).all()
    assert (np.abs(fine.vols - exact) < 4 * fine.stderr).all()


@pytest.mark.parametrize(
    ("values", "days"),
    [
        ((0.05, 0.5, 0.03, 0.3, -0.5), None),  # the manual's example
        ((0.04, 0.5, 0.04, 1, 0.1), None),
        ((0.05, 0.1, 0.0025, 0.5, -0.9), [1, 2, 6]),
        ((0.1, 30, 0.04, 3, -0.7), [5, 150]),
        ((0.0, 3, 0.06, 0.6, -0.7), [30, 91]),
        ((0.3, 0.0, 0.0, 0.0, 1.0), [30]),
    ],
)
def test_the_default_scheme_is_within_its_standard_errors(values, days, grid):
    params, grid = hv.Heston(*values), hv.Grid(days or grid.days, grid.log_moneyness)
    run = hv.monte_carlo_surface(params, grid)
    gap = np.abs(run.vols - hv.fourier_surface(params, grid).vols)
    assert run.mask.mean() > 0.4 and np.mean((gap < 3 * run.stderr + 1e-4)[run.mask]) >= 0.99


def test_sets_that_need_other_steps_can_share_a_batch():
    sets = hv.Heston(0.04, [40, 1, 9, 1], 0.04, [0.5, 3, 0.5, 0.5], -0.5)
    alone = [hv.monte_carlo_surface(one, SMALL, 5000, device="cpu").vols for one in sets]
    np.testing.assert_array_equal(hv.monte_carlo_surface(sets, SMALL, 5000, 0, "cpu").vols, alone)


def test_standard_errors_cover_95_percent(params):
    truth = hv.monte_carlo_surface(params, SMALL, 2**23, seed=1000).vols
    runs = [hv.monte_carlo_surface(params, SMALL, 2**14, seed) for seed in range(300)]
    scores = np.array([(run.vols - truth) / run.stderr for run in runs])[:, 1:]
    assert 0.93 < np.mean(np.abs(scores) < 1.96) < 0.97
    np.testing.assert_allclose(scores.std(axis=0), 1, atol=0.15)


def test_no_strike_arbitrage_and_holes_in_the_wings(lattice_surfaces):
    counts = hv.check_arbitrage(lattice_surfaces).counts
    assert counts["butterfly"] == counts["call_spread"] == 0
    assert np.isnan(lattice_surfaces.vols[:, 0, [0, -1]]).all()
    np.testing.assert_array_equal(
        np.isnan(lattice_surfaces.vols), np.isnan(lattice_surfaces.stderr)
    )


def test_a_vol_needs_ten_paths_in_the_money(params):
    grid = hv.Grid([30], np.linspace(-0.3, 0.3, 601))
    assert np.isnan(hv.monte_carlo_surface(params, grid, paths=9).vols).all()
    assert np.isfinite(hv.monte_carlo_surface(params, grid, paths=40).vols).any()


def test_threads_and_batches_do_not_change_a_seed():
    sets = hv.Box.article().lattice(2)[[9, 0, 8, 9]]
    together = hv.monte_carlo_surface(sets, SMALL, 200_001, seed=5, device="cpu")
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        alone = [
            hv.monte_carlo_surface(one, SMALL, 200_001, seed=5, device="cpu").vols for one in sets
        ]
    finally:
        numba.set_num_threads(threads)
    np.testing.assert_array_equal(together.vols, alone)
    assert (hv.monte_carlo_surface(sets, SMALL, 200_001, seed=6).vols != together.vols).all()


def test_batches_larger_than_one_group():
    sets = hv.Box.article().sample(700)
    last = np.argmax(sets.kappa)
    batch, one = (hv.monte_carlo_surface(p, SMALL, 2000, device="cpu") for p in (sets, sets[last]))
    np.testing.assert_array_equal(batch.vols[last], one.vols)


def test_a_long_run_shows_progress_and_can_be_interrupted(params, grid, capsys):
    hv.monte_carlo_surface(params, grid, 100)
    threading.Timer(2.6, _thread.interrupt_main).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        hv.monte_carlo_surface(params, grid, 2**38)
    assert time.monotonic() - start < 60
    assert "Monte Carlo" in capsys.readouterr().err


def test_philox_matches_the_published_test_vector():
    philox = numba.njit(lambda *words: draws.philox(*words))
    words = philox(*map(np.uint64, (0x299F31D0A4093822, 0x85A308D3243F6A88, 0x0370734413198A2E)))
    assert words == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


def test_draws_are_independent_normals():
    sample = numba.njit(lambda: [draws.four_normals(3, path, 1) for path in range(200_000)])
    normals = np.array(sample())
    assert stats.kstest(normals.ravel(), "norm").pvalue > 0.01
    np.testing.assert_allclose(
        np.corrcoef(np.hstack([normals, normals**2]).T), np.eye(8), atol=0.015
    )


@pytest.mark.parametrize(
    "k", [hv.Grid.article().log_moneyness, np.linspace(-1, 1, 1999), np.zeros(1)]
)
def test_bins_match_a_binary_search(k):
    table, edges, crowded = bins.lookup(k)
    strikes = np.expm1(k).astype(np.float32)
    nudged = [np.nextafter(strikes, np.float32(way)) for way in (-9, 9)]
    values = np.concatenate(
        [strikes, *nudged, np.random.default_rng(0).normal(size=5000).astype(np.float32)]
    )
    keys = np.array([bins.sort_key(value) for value in values])
    find = numba.njit(
        lambda key: bins.exact_bin(key, table, edges) if crowded else bins.first_bin(key, table)
    )
    assert [find(key) for key in keys] == np.searchsorted(strikes, values).tolist()


@pytest.mark.parametrize(
    "bad", [{"paths": 0}, {"paths": 10.5}, {"seed": -1}, {"steps_per_day": 0}, {"device": "gpu"}]
)
def test_refuses_bad_settings(params, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        hv.monte_carlo_surface(params, SMALL, **bad)


def test_refuses_fractional_days(params):
    with pytest.raises(ValueError, match="whole numbers"):
        hv.monte_carlo_surface(params, hv.Grid([1.5], [0]))


def test_a_tail_too_heavy_to_sample_gives_no_vol():
    wild = hv.Heston(v0=2, kappa=1, theta=2, sigma=5, rho=0.9)
    assert np.isnan(hv.monte_carlo_surface(wild, hv.Grid([3650], [-1, 0, 1]), 2**14).vols).all()
