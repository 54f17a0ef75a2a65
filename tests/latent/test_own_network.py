"""A researcher's own network, loss, optimiser and starting point."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import heston_vae as hv

GRID = hv.Grid([30, 91, 365], np.linspace(-0.3, 0.25, 12))
BOX = hv.Box(v0=(0.02, 0.1), kappa=2.0, theta=0.05, sigma=0.5, rho=(-0.8, -0.2))


def convolutional(inputs, outputs, latent_dims):
    def half(given, wanted):
        return nn.Sequential(
            *(nn.Linear(given, 32), nn.BatchNorm1d(32), nn.GELU(), nn.Unflatten(1, (4, 8))),
            *(
                nn.Conv1d(4, 8, 3),
                nn.GELU(),
                nn.Flatten(),
                nn.Dropout(0.001),
                nn.Linear(48, wanted),
            ),
        )

    return hv.VAE(half(inputs, 2 * latent_dims), half(latent_dims, outputs))


def plain(inputs, outputs, latent_dims):
    encoder = nn.Sequential(nn.Linear(inputs, 9), nn.ReLU(), nn.Linear(9, 2 * latent_dims))
    return hv.VAE(encoder, nn.Linear(latent_dims, outputs))


def rebuilding_error(model, surfaces):
    return np.sqrt(np.nanmean((model.decode(model.encode(surfaces)).vols - surfaces.vols) ** 2))


@pytest.fixture(scope="module")
def surfaces():
    return hv.fourier_surface(BOX.sample(200), GRID)


@pytest.fixture(scope="module")
def own(surfaces, training_seed):
    return hv.train(surfaces, training_seed, latent_dims=2, network=convolutional, steps=500)


def test_everything_works_with_any_network(own, tmp_path):
    truth = hv.fourier_surface(BOX.sample(1, seed=9)[0], GRID)
    fit = own.fit(truth)
    low, high = fit.bands(n=20)
    assert isinstance(own.network, hv.VAE) and hv.check_arbitrage(own.sample(20))
    assert fit.refine().rmse < fit.rmse < 0.005 and (low < high).all()
    np.testing.assert_allclose(hv.explore(own, fit).surface.vols, fit.surface.vols)
    assert hv.export_gif(own, np.eye(2), tmp_path / "a.gif").stat().st_size > 1000

    own.save(path := tmp_path / "own.npz")
    loaded = hv.load_model(path, network=convolutional)
    np.testing.assert_array_equal(loaded.encode(loaded.sample(3)), own.encode(own.sample(3)))
    for network in (None, plain):
        with pytest.raises(ValueError, match="network"):
            hv.load_model(path, network=network)


def test_dense_layers_load_and_run_without_torch(surfaces, tmp_path):
    model = hv.train(surfaces[:20], network=plain, steps=20)
    model.save(path := tmp_path / "plain.npz")
    assert type(hv.load_model(path, network=plain).network.decoder) is nn.Linear
    script = f"""
import sys; sys.modules["torch"] = None
import heston_vae as hv
for name in ("market", {str(path)!r}):
    model = hv.load_model(name)
    model.fit(model.decode(hv.random_walk(model.latent_dims)[0])).refine()
print(model.sample(1).vols.sum())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert float(printed) == model.sample(1).vols.sum()


@pytest.mark.parametrize("which", ["heston", "market", "article", "own"])
def test_to_torch_gives_the_models_vols_and_their_gradients(which, article, own):
    model = {"article": article, "own": own}.get(which) or hv.load_model(which)
    days, k, decoder = [[40.0], [300]], [-0.05, 0.0, 0.04], model.to_torch()
    z = torch.tensor([[0.4], [-0.3], [4.0]]).double().repeat(1, model.latent_dims)
    z = z[: 2 if which == "article" else 3].requires_grad_()  # the last is drawn in
    np.testing.assert_allclose(decoder(z, days, k).detach(), model.decode(z.detach()).at(days, k))
    assert torch.autograd.gradcheck(lambda z: decoder(z, days, k), z)
    vols = decoder(z.detach().float(), days, k)
    gradients = torch.autograd.grad(vols.sum(), list(model.network.decoder.parameters()))
    assert vols.dtype == torch.float32 and all(gradient.abs().sum() > 0 for gradient in gradients)


def test_a_step_on_the_weights_moves_the_model_as_its_gradient_says():
    model, z = hv.load_model(), torch.zeros(4, dtype=torch.float64)
    decoder, before = model.to_torch(), model.decode(z).at(100, 0)
    decoder(z, 100, 0.0).backward()
    expected = -1e-6 * sum(weights.grad.square().sum().item() for weights in decoder.parameters())
    torch.optim.SGD(decoder.parameters(), lr=1e-6).step()
    assert model.decode(z).at(100, 0) - before == pytest.approx(expected, rel=1e-3)


def test_the_users_loss_and_optimiser_are_what_runs(surfaces):
    seen = []

    def loss(batch):
        seen.append((batch.progress, batch.error.shape, batch.kl.shape, batch.z.shape))
        return (batch.z - 3).square().mean() - 100  # it may be negative

    model = hv.train(surfaces, loss=loss, steps=300, latent_dims=2)
    assert (0.5, (160,), (160, 2), (160, 2)) in seen
    np.testing.assert_allclose(model.autoencoder.code_map[-1], 3, atol=0.5)

    still = hv.train(surfaces[:20], optimiser=lambda w: torch.optim.SGD(w, lr=0), beta=0, steps=20)
    assert (
        np.ptp(still.history["loss"]) == 0
        and (still.history["loss"] == still.history["error"]).all()
    )
    with pytest.raises(ValueError, match="loss must stay finite"):
        hv.train(surfaces[:20], loss=lambda batch: batch.error.mean() / 0, steps=10)
    with pytest.raises(ValueError, match=r"decoder must turn shape \(batch, 4\)"):
        hv.train(surfaces[:20], network=lambda i, o, d: plain(i, o + 1, d), steps=10)


@pytest.mark.parametrize("architecture", ["arbitrage-free", "article"])
def test_training_goes_on_from_a_model_and_leaves_it_alone(surfaces, architecture, training_seed):
    first = hv.train(surfaces, training_seed, architecture=architecture, steps=60)
    before = rebuilding_error(first, surfaces)
    barely, further = (hv.train(surfaces, training_seed, start=first, steps=n) for n in (10, 500))
    assert rebuilding_error(first, surfaces) == before
    assert rebuilding_error(barely, surfaces) == pytest.approx(before, rel=0.3)
    assert rebuilding_error(further, surfaces) < before / 2
    with pytest.raises(ValueError, match="latent_dims must be start's"):
        hv.train(surfaces, start=first, latent_dims=7)


def test_a_shipped_model_can_be_tuned_to_another_box(model, grid, training_seed):
    box = hv.Box(0.055, (0.1, 0.9), (0.01, 0.06), (0.1, 0.5), (-0.9, -0.1))
    tuned = hv.train(
        hv.fourier_surface(box.sample(100), grid), training_seed, start=model, steps=500
    )
    fresh = hv.fourier_surface(box.sample(20, seed=9), grid)
    assert tuned.fit(fresh).rmse.mean() < model.fit(fresh).rmse.mean() / 3


def test_a_layer_that_is_used_twice_survives_to_torch(surfaces):
    def tied(inputs, outputs, latent_dims):
        twice = nn.Linear(latent_dims, latent_dims)
        decoder = nn.Sequential(twice, nn.Tanh(), twice, nn.Linear(latent_dims, outputs))
        return hv.VAE(nn.Linear(inputs, 2 * latent_dims), decoder)

    with pytest.warns(UserWarning, match="samples vary"):
        model = hv.train(surfaces[:20], network=tied, steps=10)
    model.to_torch()(torch.zeros(4), 30, 0.0)
    assert all(isinstance(weights, nn.Parameter) for weights in model.network.parameters())
    with pytest.raises(ValueError, match="network must have start's layers"):
        hv.train(surfaces, start=model, network=plain)


def test_a_forward_that_the_model_would_not_run_is_refused(surfaces):
    class Shifted(hv.VAE):
        def forward(self, x, noise=None):
            outputs, *rest = super().forward(x, noise)
            return outputs + 1, *rest

    with pytest.raises(ValueError, match="network's forward"):
        hv.train(surfaces[:20], network=lambda *sizes: Shifted(*plain(*sizes).children()))


def test_any_generator_becomes_a_model():
    torch.manual_seed(0)
    layer = hv.ArbitrageFree(GRID.days)
    generator = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, layer.size))
    model = hv.from_generator(generator, layer, 2, GRID)
    surface = layer.surface(generator(torch.tensor([0.5, -0.3])), GRID)
    fit = model.fit(surface)
    assert fit.rmse < 1e-5 and fit.z == pytest.approx([0.5, -0.3], rel=0.01)
