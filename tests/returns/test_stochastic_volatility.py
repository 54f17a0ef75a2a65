import arviz
import numpy as np
import pandas as pd
import pytest
import torch
from torch.distributions import Exponential, StudentT

import heston_vae as hv
from heston_vae.returns import density
from heston_vae.returns.stochastic_volatility import ConvergenceWarning

SHORT = {"chains": 2, "warmup": 300, "draws": 700, "progress": False}


def simulated(days, step_size=0.12, nu=6, seed=0):
    rng = np.random.default_rng(seed)
    volatility = 0.01 * np.exp(np.cumsum(step_size * rng.normal(size=days)))
    return volatility * rng.standard_t(nu, days), volatility


def torch_path(x, data):
    step_size, nu = x[:2].exp()
    q = 1.5 * step_size**2
    memory = 1 + q / 2 - (q + q**2 / 4).sqrt()
    guides = [torch.tensor(data.readings[-1])]
    for reading in data.readings[::-1]:
        guides.insert(0, (1 - memory) * reading + memory * guides[0])
    guides = torch.stack(guides[:-1]) + (nu / (nu + 1)).log()
    h = [data.free * (guides[0] + ((1 - memory) / 1.5).sqrt() * x[2])]
    for guide, shock in zip(guides[1:], x[3:], strict=True):
        h.append(memory * h[-1] + (1 - memory) * guide + step_size * memory.sqrt() * shock)
    return torch.stack(h)


def plain_log_density(x, returns, data):
    """The model as it is written, times the determinant that autograd finds for the whitening."""
    (step_size, nu), h = x[:2].exp(), torch_path(x, data)
    start = 0 if data.free else 1
    jacobian = torch.autograd.functional.jacobian(
        lambda x: torch_path(x, data), x, create_graph=True
    )
    volume = jacobian[start:, 2 + start :].slogdet()[1] + x[:2].sum() - start * x[2] ** 2 / 2
    priors = Exponential(x.new_tensor([10, 0.1])).log_prob(x[:2].exp()).sum()
    priors += hv.GaussianRandomWalk(len(h), step_size).log_prob(h - h[0])
    return (
        volume
        + priors
        + StudentT(nu, 0, h.exp()).log_prob(torch.tensor(returns))[returns != 0].sum()
    )


@pytest.mark.parametrize("pinned", [False, True])
def test_compiled_density_matches_autograd_on_the_plain_model(pinned):
    returns = 100 * simulated(25)[0]
    returns[5:8] = 0
    data, offsets = density.prepare(returns, pinned), []
    for point in (
        np.random.default_rng(0).normal(size=(2, 27)) + np.r_[density.TYPICAL, np.zeros(25)]
    ):
        x = torch.tensor(point, requires_grad=True)
        expected, (value, gradient) = (
            plain_log_density(x, returns, data),
            density.log_density(point, data),
        )
        np.testing.assert_allclose(
            gradient, torch.autograd.grad(expected, x)[0], rtol=1e-8, atol=1e-9
        )
        offsets.append(expected.item() - value)
    assert offsets[0] == pytest.approx(offsets[1])


@pytest.mark.parametrize(("unit", "pinned"), [(1, False), (100, True)])
def test_the_sp500_posterior(shared, unit, pinned):
    returns = (
        unit * np.log(hv.read_closes(shared / "series" / "sp500_2008_2019.csv")).diff().dropna()
    )
    trace = hv.fit_stochastic_volatility(
        returns, chains=4, warmup=400, draws=600, pin_start=pinned, progress=False
    )
    summary = arviz.summary(trace, ["step_size", "nu"], round_to="none")
    np.testing.assert_allclose(summary["mean"], [0.095, 10.8], rtol=0.03)
    np.testing.assert_allclose(summary["sd"], [0.009, 3.1], rtol=0.2)
    assert summary["r_hat"].max() < 1.01 and not trace.sample_stats["diverging"].any()
    assert trace.posterior["volatility"].mean(("chain", "draw")).idxmax().dt.year == 2008


@pytest.mark.filterwarnings("ignore::heston_vae.returns.stochastic_volatility.ConvergenceWarning")
def test_recovers_simulated_truth_across_sixty_zeros():
    returns, volatility = simulated(1500)
    returns[700:760] = 0
    trace = hv.fit_stochastic_volatility(returns, **SHORT)
    low, high = (
        trace.posterior.dataset.quantile([0.01, 0.99], ("chain", "draw"))
        .to_dataarray()
        .values.swapaxes(0, 1)
    )
    assert low[0, 0] < 0.12 < high[0, 0] and low[1, 0] < 6 < high[1, 0]
    assert np.mean((low[2] < volatility) & (volatility < high[2])) > 0.94
    assert (low[2, 700:760] > volatility[700:760] / 30).all()
    assert trace.attrs["zero_returns"] == 60 and not trace.sample_stats["diverging"].any()
    assert {"lp", "n_steps", "energy", "acceptance_rate"} <= set(trace.sample_stats)


def test_a_seed_repeats_and_a_poor_run_says_so():
    returns = pd.Series(simulated(200)[0], pd.bdate_range("2020-01-01", periods=200))
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        first, again = (
            hv.fit_stochastic_volatility(series, warmup=20, draws=10, progress=False)
            for series in (returns, returns[::-1])
        )
    assert first.posterior.equals(again.posterior) and first.attrs["doubt"]


@pytest.mark.parametrize(
    ("returns", "message"),
    [
        (100 + np.arange(200.0), "prices"),
        (np.r_[np.nan, simulated(200)[0]], "finite"),
        (simulated(20)[0], "from 50"),
        (np.zeros(200), "other than zero"),
        (simulated(200)[0].reshape(2, -1), "one series"),
    ],
)
def test_refuses_what_is_not_returns(returns, message):
    with pytest.raises(ValueError, match=message):
        hv.fit_stochastic_volatility(returns)
