from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

import heston_vae as hv
from heston_vae import cli
from heston_vae.latent import checkpoint
from heston_vae.latent.baseline import adam_search
from heston_vae.vae import loop

GRID = hv.Grid([30, 91, 365], np.linspace(-0.3, 0.25, 12))
BOX = hv.Box(v0=(0.02, 0.1), kappa=2.0, theta=0.05, sigma=0.5, rho=(-0.8, -0.2))


@pytest.fixture(scope="module")
def surfaces():
    return hv.fourier_surface(BOX.sample(200), GRID)


def rmse(model, truth):
    return np.sqrt(np.mean(model.fit(truth).rmse ** 2))


def test_the_articles_network_has_its_shape(article, lattice_surfaces):
    def layers(half):
        return [getattr(layer, "out_features", type(layer).__name__) for layer in half.layers]

    leaky = "LeakyReLU"
    assert layers(article.network.encoder) == [32, leaky, 64, leaky, 128, leaky, 8]
    assert layers(article.network.decoder) == [128, 64, leaky, 32, leaky, 32]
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


def test_a_users_own_box(monkeypatch, training_seed):
    monkeypatch.setattr("heston_vae.latent.train.BOX_SURFACES", 256)
    model = hv.train(BOX, training_seed, grid=GRID, steps=1500)
    assert (model.latent_dims, model.grid, model.labels) == (2, GRID, ["level", "skew"])
    assert rmse(model, hv.fourier_surface(BOX.sample(20, seed=9), GRID)) < 3e-4


def test_noise_and_holes_are_not_learnt(training_seed):
    surfaces = hv.fourier_surface(BOX.sample(400), GRID)
    rng = np.random.default_rng(training_seed)
    vols = surfaces.vols + 0.002 * rng.normal(size=surfaces.vols.shape)
    vols[rng.random(vols.shape) < 0.2] = np.nan
    model = hv.train(hv.Surface(GRID, vols), training_seed, latent_dims=2, steps=1500)
    assert rmse(model, hv.fourier_surface(BOX.sample(20, seed=9), GRID)) < 0.0012
    assert hv.check_arbitrage(model.sample(50))


def test_monte_carlo_surfaces(lattice_surfaces, training_seed):
    model = hv.train(lattice_surfaces, training_seed, steps=800)
    assert rmse(model, lattice_surfaces) < 0.002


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


@pytest.fixture
def stop_at(monkeypatch):
    """Makes the next training stop at a step, as Ctrl-C would."""

    def arm(last):
        def interrupted(steps, *_):
            monkeypatch.undo()
            yield from range(steps.start, last + 1)
            raise KeyboardInterrupt

        monkeypatch.setattr(loop, "track", interrupted)

    return arm


@pytest.mark.parametrize("architecture", ["arbitrage-free", "article"])
def test_an_interrupt_stops_the_run_and_a_rerun_goes_on(
    architecture, surfaces, stop_at, tmp_path, capsys, training_seed
):
    options = {"architecture": architecture, "latent_dims": 2, "steps": 400, "seed": training_seed}
    run = partial(hv.cached, tmp_path / "model", hv.load_model, hv.train, surfaces, **options)
    for last, kept in [(64, 60), (305, 300)]:
        stop_at(last)
        with pytest.raises(KeyboardInterrupt, match=f"stopped at step {kept}"):
            run()
        checkpoint._last_stopped.clear()  # as a restart does
    (aside,) = tmp_path.glob("*.interrupted.npz")
    assert rmse(hv.load_model(aside), surfaces[:10]) < surfaces.vols.std(axis=0).mean() / 3

    resumed, whole = run(), hv.train(surfaces, **options)
    assert "Going on from step 300" in capsys.readouterr().err
    np.testing.assert_array_equal(resumed.sample(3).vols, whole.sample(3).vols)
    assert len(list(tmp_path.iterdir())) == 1 and not resumed.settings["interrupted"]


def test_only_the_same_call_goes_on_in_one_process(surfaces, stop_at, capsys):
    stop_at(35)
    with pytest.raises(KeyboardInterrupt) as stop:
        hv.train(surfaces[:20], steps=50)
    assert stop.value.model.history["step"][-1] == 30
    for data, resumes in [(surfaces[:21], False), (surfaces[:20], True)]:
        hv.train(data, steps=50)
        assert ("Going on from step 30" in capsys.readouterr().err) == resumes


def test_an_interrupted_command_fails_and_leaves_the_file(surfaces, stop_at, tmp_path, capsys):
    (file := tmp_path / "good.npz").write_text("a good model")
    stop_at(130)
    with (
        patch("heston_vae.latent.train._priced", return_value=surfaces[:20]),
        patch.object(hv.Grid, "article", return_value=GRID),
        pytest.raises(SystemExit, match="130"),
    ):
        cli.main(["train", "heston", str(file)])
    assert file.read_text() == "a good model" and "good.interrupted.npz" in capsys.readouterr().err
    assert hv.load_model(tmp_path / "good.interrupted.npz").settings["interrupted"]


@pytest.mark.parametrize("architecture", ["arbitrage-free", "article"])
def test_a_grid_is_used_and_invents_nothing(surfaces, architecture, training_seed):
    train = partial(hv.train, seed=training_seed, architecture=architecture, steps=400)
    for days in ([30, 730], [7, 91]):
        with pytest.raises(ValueError, match=r"grid.days must be within .* 30 to 365"):
            train(surfaces, grid=hv.Grid(days, [0]))

    wider = hv.Grid([91, 365], np.r_[-0.9, GRID.log_moneyness[2:9], 0.8])
    model, truth = train(surfaces, grid=wider), hv.fourier_surface(BOX.sample(20, seed=9), wider)
    errors = (model.decode(model.encode(truth)).vols - truth.vols)[..., 1:-1]
    assert model.grid == wider and not model.mask[:, [0, -1]].any()
    assert np.sqrt(np.mean(errors**2)) < truth.vols.std(axis=0).mean() / 5

    holed = hv.Surface(GRID, np.where(GRID.days[:, None] > 100, np.nan, surfaces.vols[:20]))
    assert train(holed, steps=10).grid.days.tolist() == [30, 91]


@pytest.mark.parametrize(
    "bad",
    [
        {"architecture": "vae"},
        {"latent_dims": 0},
        {"beta": -1},
        {"loss": 3},
        {"network": 3},
        {"start": 3},
        {"steps": 0},
    ],
)
def test_refuses_bad_settings(surfaces, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        hv.train(surfaces, **bad)


def test_refuses_too_little_data(surfaces):
    with pytest.raises(ValueError, match="number of surfaces"):
        hv.train(surfaces[0])
    with pytest.raises(ValueError, match="differ"):
        hv.train(surfaces[[0] * 10])
