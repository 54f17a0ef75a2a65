import numpy as np
import pytest

import heston_vae as hv
from heston_vae.latent import training
from heston_vae.latent.baseline import adam_search

GRID = hv.Grid([30, 91, 365], np.linspace(-0.3, 0.25, 12))
BOX = hv.Box(v0=(0.02, 0.1), kappa=2.0, theta=0.05, sigma=0.5, rho=(-0.8, -0.2))


@pytest.fixture(scope="module")
def surfaces():
    return hv.fourier_surface(BOX.sample(200), GRID)


def rmse(model, truth):
    return np.sqrt(np.mean(model.fit(truth).rmse ** 2))


def test_the_articles_network_has_its_shape(article, lattice_surfaces):
    points = lattice_surfaces.mask.sum()
    assert [layer.shape[1] for layer in article.encoder.layers] == [32, 64, 128, 8]
    assert [layer.shape[1] for layer in article.decoder.layers] == [128, 64, 32, points]
    assert article.decoder.activations == ("identity",) + ("leaky_relu",) * 3
    np.testing.assert_array_equal(np.isfinite(article.sample(1).vols[0]), lattice_surfaces.mask)


def test_the_loss_in_components_is_the_articles_loss(article, lattice_surfaces):
    assert article.objective(lattice_surfaces)["loss"] == pytest.approx(
        article.history["loss"].min(), rel=0.03
    )
    assert article.objective(lattice_surfaces)["mse"] < 2e-3


def test_gauss_newton_is_no_worse_than_adam(article, grid):
    target = hv.fourier_surface(hv.Box.article().sample(1, seed=4)[0], grid)
    mse = np.nanmean(((article.fit(target).vols ** 2 - target.vols**2) * grid.days[:, None]) ** 2)
    assert mse < 1.01 * adam_search(article, target, steps=1000)[1].min()


def test_a_users_own_box(monkeypatch):
    monkeypatch.setattr("heston_vae.latent.train.BOX_SURFACES", 256)
    model = hv.train(BOX, grid=GRID, steps=1500)
    assert (model.latent_dims, model.grid, model.labels) == (2, GRID, ["level", "skew"])
    assert rmse(model, hv.fourier_surface(BOX.sample(20, seed=9), GRID)) < 3e-4


def test_noise_and_holes_are_not_learnt(surfaces):
    rng = np.random.default_rng(0)
    vols = surfaces.vols + 0.002 * rng.normal(size=surfaces.vols.shape)
    vols[rng.random(vols.shape) < 0.2] = np.nan
    model = hv.train(hv.Surface(GRID, vols), latent_dims=2, steps=2000)
    assert rmse(model, hv.fourier_surface(BOX.sample(20, seed=9), GRID)) < 0.0012
    assert hv.check_arbitrage(model.sample(50))


def test_monte_carlo_surfaces(lattice_surfaces):
    model = hv.train(lattice_surfaces, steps=800)
    assert rmse(model, lattice_surfaces[::9]) < 0.003


def test_a_seed_repeats_and_a_file_restores(surfaces, article, tmp_path):
    first, again, other = (hv.train(surfaces[:40], seed, steps=60) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.sample(3).vols, again.sample(3).vols)
    assert not np.allclose(first.sample(3).vols, other.sample(3).vols)
    for model in (first, article):
        model.save(tmp_path / "model")
        loaded = hv.load_model(tmp_path / "model")
        np.testing.assert_array_equal(
            loaded.encode(loaded.sample(3)), model.encode(model.sample(3))
        )
        assert (loaded.settings, loaded.axes, loaded.error) == (
            model.settings,
            model.axes,
            model.error,
        )


def test_an_interrupt_keeps_the_best_checkpoint_but_is_not_cached(surfaces, monkeypatch, tmp_path):
    def interrupted(items, *_):
        yield from list(items)[:300]
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "track", interrupted)
    model = hv.cached(
        tmp_path / "model", hv.load_model, hv.train, surfaces, latent_dims=2, steps=5000
    )
    assert model.settings["interrupted"] and model.history["step"][-1] == 300
    assert rmse(model, surfaces[:10]) < surfaces.vols.std(axis=0).mean() / 3
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "bad", [{"architecture": "vae"}, {"latent_dims": 0}, {"beta": -1}, {"steps": 0}]
)
def test_refuses_bad_settings(surfaces, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        hv.train(surfaces, **bad)


def test_refuses_too_little_data(surfaces):
    with pytest.raises(ValueError, match="number of surfaces"):
        hv.train(surfaces[0])
    with pytest.raises(ValueError, match="differ"):
        hv.train(surfaces[[0] * 10])
