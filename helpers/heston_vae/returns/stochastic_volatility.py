"""The Student-t stochastic-volatility model of daily returns, sampled by NUTS."""

import warnings
from functools import partial
from typing import Any

import arviz
import numpy as np
import nutpie
import pandas as pd
from numpy.typing import ArrayLike
from nutpie.compiled_pyfunc import from_pyfunc
from xarray import DataTree, concat

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.jit import thread_count
from heston_vae.returns import density

MIN_RETURNS, MAX_RETURNS = 50, 100_000
MAX_STORED = 300_000_000  # volatility values over all draws: 2.4 GB
# The path's is the largest over several days, so chance alone takes it higher.
MAX_R_HAT = {"step_size": 1.01, "nu": 1.01, "volatility": 1.03}
_STATISTICS = {"logp": "lp", "mean_tree_accept": "acceptance_rate", "depth": "tree_depth"}


class ConvergenceWarning(UserWarning):
    """The draws should not be trusted."""


def _checked(returns: ArrayLike | pd.Series) -> Array:
    values = checks.within("returns (drop the first, empty one after a diff)", returns)
    if values.ndim != 1:
        raise ValueError(f"returns must be one series, got shape {values.shape}")
    checks.whole(
        "the number of returns other than zero", np.count_nonzero(values), MIN_RETURNS, MAX_RETURNS
    )
    if not values.min() < 0 < values.max():
        raise ValueError(
            f"returns must go both up and down, got only {values.min():g} to {values.max():g}: "
            "if these are prices, pass np.diff(np.log(prices))"
        )
    return values


def _doubt(trace: DataTree) -> str:
    problems = []
    if divergences := int(trace["sample_stats"]["diverging"].sum()):
        problems.append(f"{divergences} draws diverged")
    # A few days stand for the path; not the first, which may be pinned.
    posterior = trace["posterior"].to_dataset()
    watched: Any = posterior.isel(time=slice(1, None, posterior.sizes["time"] // 8))
    if watched.sizes["chain"] == 1:  # compare its two halves instead
        half = watched.sizes["draw"] // 2
        halves = (watched.isel(chain=0, draw=slice(n * half, (n + 1) * half)) for n in (0, 1))
        watched = concat([one.drop_vars(["chain", "draw"]) for one in halves], "chain")
    for name, values in arviz.rhat(watched).items():
        if not values.max() < MAX_R_HAT[name]:
            problems.append(f"R-hat of {name} is {float(values.max()):.3f}")
    return ", ".join(problems)


def fit_stochastic_volatility(
    returns: ArrayLike | pd.Series,
    seed: int = 0,
    *,
    chains: int = 5,
    warmup: int = 1000,
    draws: int = 1000,
    pin_start: bool = False,
    progress: bool = True,
) -> DataTree:
    """Posterior draws, as ArviZ's tree of data, of return ~ StudentT(nu, 0, volatility).

    log volatility is a Gaussian random walk with steps of `step_size`, added to a free level; with
    `pin_start` it starts at zero instead, which suits only returns in percent. `volatility` is the
    daily scale, in the returns' own unit, along `time`, which is a Series' index.

    Exact zeros count as missing, because a run of them has no proper posterior; `attrs["zero_returns"]`
    is their number. If the draws cannot be trusted, this warns and `attrs["doubt"]` says why.
    """
    if isinstance(returns, pd.Series) and isinstance(returns.index, pd.DatetimeIndex):
        returns = returns.sort_index()
    values = _checked(returns)
    chains, draws = checks.whole("chains", chains, 1, 64), checks.whole("draws", draws, 8, 10**6)
    checks.whole("chains × draws × returns", chains * draws * len(values), 1, MAX_STORED)
    data = density.prepare(values, pin_start)

    def expand(x: Array) -> dict[str, Array]:
        step_size, nu = np.exp(x[:2])
        volatility = np.exp(density.path(x, data)[0])
        return {"step_size": np.array(step_size), "nu": np.array(nu), "volatility": volatility}

    def start(chain_seed: int) -> Array:
        jitter = np.random.default_rng(chain_seed).normal(size=len(values) + 2)
        return np.append(density.TYPICAL + 0.3 * jitter[:2], jitter[2:])

    density.log_density(start(0), data)  # compiles here, not in the sampler's threads
    model = from_pyfunc(
        len(values) + 2,
        lambda: partial(density.log_density, data=data),
        lambda *_: expand,
        [np.dtype(float)] * 3,
        [(), (), (len(values),)],
        ["step_size", "nu", "volatility"],
        dims={"volatility": ("time",)},
        coords={"time": np.arange(len(values))},
        make_initial_point_fn=start,
    )
    trace = nutpie.sample(
        model,
        draws=draws,
        tune=checks.whole("warmup", warmup, 20, 10**6),
        chains=chains,
        cores=thread_count(),
        seed=checks.random_seed(seed) + 1,
        save_warmup=False,
        progress_bar=progress,
        progress_rate=1000,
    )
    if trace.posterior.sizes["draw"] < draws or trace.posterior["nu"].isnull().any():
        raise KeyboardInterrupt  # nutpie swallows it, and would return chains with holes
    statistics = trace["sample_stats"].to_dataset()
    trace["sample_stats"] = statistics.rename(
        {k: v for k, v in _STATISTICS.items() if k in statistics}
    )
    if isinstance(returns, pd.Series):
        trace["posterior"] = (
            trace["posterior"].to_dataset().assign_coords(time=returns.index.to_numpy())
        )
    trace.attrs = {"zero_returns": int(np.sum(values == 0)), "doubt": _doubt(trace)}
    if trace.attrs["doubt"]:
        message = f"do not trust these draws: {trace.attrs['doubt']}. Try more warmup and draws"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return trace
