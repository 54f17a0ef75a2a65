"""The shipped Heston model, on parameters that it was not trained on."""

import numpy as np
import pytest
from scipy import stats

import heston_vae as hv
from heston_vae.latent.axes import FEATURES, shape_features
from heston_vae.latent.loading import WEIGHTS

BP = 1e-4


def random_sets(n, seed):
    low, high = np.array(list(hv.Box.article().ranges.values())).T
    return hv.Heston(*np.random.default_rng(seed).uniform(low, high, (n, 5)).T)


def exact_vols(params, days, k):
    prices = hv.price(params, np.exp(k), days / 365, call=k > 0)
    return hv.implied_vol(prices, np.exp(k), days / 365, call=k > 0)


def scattered(rng, n):
    days = np.exp(rng.uniform(np.log(6), np.log(364), n))
    return days, rng.uniform(-3, 3, n) * np.sqrt(0.05 * days / 365)


@pytest.fixture(scope="module")
def fresh(grid):
    return hv.fourier_surface(random_sets(500, 11), grid)


@pytest.fixture(scope="module")
def fit(model, fresh):
    return model.fit(fresh)


def test_is_small_and_on_the_articles_grid(model, grid):
    assert (model.latent_dims, model.grid) == (4, grid)
    assert (WEIGHTS / "heston.npz").stat().st_size < 2e6


def test_accuracy_on_the_grid(model, fresh, fit):
    assert np.sqrt(np.mean(fit.rmse**2)) < 0.5 * BP
    assert np.abs(fit.vols - fresh.vols).max() < 10 * BP
    assert np.sqrt(np.mean((model.decode(model.encode(fresh)).vols - fresh.vols) ** 2)) < 1 * BP
    np.testing.assert_allclose(fit.vols, fit.surface.vols, rtol=1e-12)
    assert fit.in_range.all()


def test_accuracy_between_nodes(fit):
    days, k = scattered(np.random.default_rng(0), 200)
    errors = fit.surface[:100].at(days, k) - exact_vols(random_sets(500, 11)[:100], days, k)
    assert np.sqrt(np.mean(errors**2, axis=1)).max() < 5 * BP


def test_samples_are_heston_surfaces_in_the_boxs_proportions(model, grid):
    assert np.mean(hv.calibrate(model.sample(300, seed=1)).rmse < 5 * BP) >= 0.99
    ours = shape_features(model.sample(4000, seed=2))
    boxs = shape_features(hv.fourier_surface(hv.Box.article().sample(2048, seed=3), grid))
    assert stats.ks_2samp(ours, boxs).statistic.max() < 0.05


def test_every_latent_is_used_and_named(model, fit):
    np.testing.assert_allclose(np.cov(fit.z.T), np.eye(4), atol=0.25)
    assert model.labels == list(FEATURES)
    moves = (shape_features(model.decode(np.eye(4))) - shape_features(model.decode(-np.eye(4)))) / 2
    stored = [axis["effects"][axis["label"]] for axis in model.axes]
    np.testing.assert_allclose(np.diag(moves), stored, rtol=0.5)
    assert min(axis["correlation"] for axis in model.axes) > 0.6


def test_holes_are_filled(model, fresh):
    vols = np.where(
        np.random.default_rng(0).random(fresh.grid.shape) < 0.1, fresh.vols[:20], np.nan
    )
    holed = hv.Surface(fresh.grid, vols)
    fit = model.fit(holed)
    assert np.sqrt(np.mean((fit.vols - fresh.vols[:20]) ** 2)) < 1 * BP
    np.testing.assert_allclose(model.encode(holed), fit.z)


def test_weights_count_and_quotes_out_of_range_are_reported(model, params):
    days, k = scattered(np.random.default_rng(1), 30)
    days[0], truth = 500, exact_vols(params, days, k)
    weight, vol = np.ones(30), truth.copy()
    weight[1], vol[1] = 0, 0.6
    fit = model.fit(hv.Quotes({"days": days, "log_moneyness": k, "vol": vol, "weight": weight}))
    assert (
        np.flatnonzero(fit.outside).tolist() == np.flatnonzero(np.isnan(fit.vols)).tolist() == [0]
    )
    np.testing.assert_allclose(fit.vols[1:], truth[1:], atol=10 * BP)
    assert "1 points outside" in repr(fit)


@pytest.mark.parametrize("count", [5, 9, 40])
def test_bands_cover_about_90_percent(model, fresh, count):
    rng, covered, noise = np.random.default_rng(count), [], 20 * BP
    for params, truth in zip(random_sets(500, 11)[:50], fresh.vols, strict=False):
        days, k = scattered(rng, count)
        vols = exact_vols(params, days, k) + noise * rng.normal(size=count)
        fit = model.fit(hv.Quotes({"days": days, "log_moneyness": k, "vol": vols}), noise=noise)
        low, high = fit.bands(n=50)
        covered.append(np.mean((low < truth) & (truth < high)))
    assert 0.82 < np.mean(covered) < 0.96


@pytest.mark.parametrize(
    "change", [{"v0": 0.2}, {"v0": 0.053}, {"rho": 0.5}, {"sigma": 1.2}, {"kappa": 6.0}]
)
def test_a_target_outside_the_box_is_flagged(model, params, grid, change):
    fit = model.fit(hv.fourier_surface(hv.Heston(**vars(params) | change), grid))
    assert not fit.in_range
    assert "NOT in range" in repr(fit)


def test_bad_arguments_are_named(model, fresh):
    for call, message in [
        (lambda: model.decode([0, 0, 0]), r"z must have shape \(..., 4\)"),
        (lambda: model.decode([0, 0, 0, np.nan]), "z must be finite"),
        (lambda: model.sample(10**7), "n must be"),
        (lambda: model.fit(fresh.vols), "Surface or Quotes"),
        (lambda: model.fit(fresh[0], noise=-1), "noise"),
        (lambda: model.fit(hv.Surface(hv.Grid([900], [0]), [[0.2]])), "range"),
        (lambda: hv.load_model("hestn"), "heston"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_bands_open_past_the_last_maturity(model, params, grid):
    fit, days = model.fit(hv.fourier_surface(params, grid)), np.array([500, 730, 3650])
    truth = hv.fourier_surface(params, hv.Grid(days, [0.0])).vols[:, 0]
    for low, high in fit.bands(at=(days, 0.0), n=20), fit.refine().bands(at=(days, 0.0)):
        assert ((low < truth) & (truth < high)).all()
