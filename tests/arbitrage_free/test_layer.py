import numpy as np
import pytest
import torch

import heston_vae as hv

DAYS, K = [3.0, 20, 30, 70, 200, 365, 365], [0.01, -0.1, 0.05, 0.0, -0.3, 0.4, -0.02]


@pytest.mark.parametrize("maturities", [[365], [10, 30, 91, 365]])
@pytest.mark.parametrize("wildness", [0.0, 0.5])
def test_gradients_match_finite_differences(maturities, wildness):
    layer, generator = hv.ArbitrageFree(maturities), torch.Generator().manual_seed(0)
    coefficients = wildness * torch.randn(2, layer.size, dtype=torch.float64, generator=generator)
    coefficients[0, 3] = -99  # clipped
    assert torch.autograd.gradcheck(lambda c: layer(c, DAYS, K), coefficients.requires_grad_())


def test_gradients_reach_the_furthest_wings_and_second_ones_are_refused():
    layer = hv.ArbitrageFree([30, 365])
    zeros = torch.zeros(layer.size, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda c: layer(c, [1, 1, 5], [-0.5, 9, -1]), zeros)
    with pytest.raises(RuntimeError, match="first derivatives"):
        torch.autograd.grad(layer(zeros, 30, 0), zeros, create_graph=True)


def test_any_float32_batch_gives_surfaces_without_arbitrage():
    layer = hv.ArbitrageFree([30, 91, 365])
    noise = 2 * torch.randn(16, layer.size, generator=torch.Generator().manual_seed(1))
    vols = layer(noise.requires_grad_(), torch.tensor(DAYS), K)
    vols.sum().backward()
    assert (vols.shape, vols.dtype, noise.grad.dtype) == ((16, 7), torch.float32, torch.float32)
    assert noise.grad.isfinite().all() and not list(layer.parameters())
    np.testing.assert_allclose(vols.detach(), layer.surface(noise).at(DAYS, K), rtol=1e-6)
    assert hv.check_arbitrage(layer.surface(noise))
    np.testing.assert_allclose(layer(torch.zeros(layer.size), DAYS, K), 0.2, atol=0.005)


def test_projecting_recovers_surfaces_and_meets_quotes():
    grid = hv.Grid([30, 91, 365], np.linspace(-0.2, 0.15, 15))
    exact, layer = hv.fourier_surface(hv.Box.article().sample(3), grid), hv.ArbitrageFree(grid.days)
    np.testing.assert_allclose(
        layer.surface(layer.project(exact), grid).vols, exact.vols, atol=3e-4
    )

    table = (quotes := hv.read_quotes(hv.example_chain())).table
    layer = hv.ArbitrageFree(table["days"].unique())
    vols = layer(layer.project(quotes), table["days"], table["log_moneyness"]).numpy()
    assert np.mean((table["bid_vol"] <= vols) & (vols <= table["ask_vol"])) > 0.97


def test_bad_input_is_named():
    layer = hv.ArbitrageFree([30, 91])
    zeros = torch.zeros(1, layer.size)
    for call, message in [
        (lambda: layer(torch.zeros(1, 5), 30, 0), r"shape \(..., 110\)"),
        (lambda: layer(zeros * torch.nan, 30, 0), "coefficients must be finite"),
        (lambda: layer(zeros, 92, 0), "days"),
        (lambda: layer(zeros, 30, torch.zeros(1, requires_grad=True)), "log_moneyness must not"),
        (lambda: layer.project(hv.Surface(hv.Grid([92], [0]), [[0.2]])), "target's days"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
