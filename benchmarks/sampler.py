"""The stochastic-volatility posterior beside non-centred NumPyro."""

import arviz
import numpy as np
import numpyro
from arch.data import sp500
from numpyro import distributions as dist

import heston_vae as hv
from heston_vae.returns import density
from timing import SHARED, duration, once, seconds, table

numpyro.set_host_device_count(2)


def numpyro_draws(returns):
    import jax

    def model():
        step_size = numpyro.sample("step_size", dist.Exponential(10.0))
        nu = numpyro.sample("nu", dist.Exponential(0.1))
        steps = numpyro.sample("steps", dist.Normal().expand([len(returns) - 1]))
        h = jax.numpy.pad(step_size * steps.cumsum(), (1, 0))
        numpyro.sample("returns", dist.StudentT(nu, 0.0, jax.numpy.exp(h)), obs=returns)

    # A chain on each core: its effective draws a second do not depend on how many chains follow.
    run = numpyro.infer.MCMC(
        numpyro.infer.NUTS(model),
        num_warmup=1000,
        num_samples=1000,
        num_chains=2,
        progress_bar=False,
    )
    run.run(jax.random.key(0))
    return {name: np.array(run.get_samples(True)[name]) for name in ("step_size", "nu")}


def main():
    path = SHARED / "series" / "sp500_2008_2019.csv"
    closes = hv.read_closes(path if path.exists() else sp500.load().loc["2008":])
    returns = 100 * np.diff(np.log(closes.to_numpy()))
    fit = hv.fit_stochastic_volatility
    jobs = {
        "Ours, free start": lambda: fit(returns, progress=False).posterior,
        "Ours, pinned start": lambda: fit(returns, pin_start=True, progress=False).posterior,
        "NumPyro, pinned start, 2 chains": lambda: numpyro_draws(returns),
    }

    def rows():
        for name, job in jobs.items():
            took, draws = once(job)
            found = arviz.summary(
                arviz.from_dict(
                    {"posterior": {key: np.array(draws[key]) for key in ("step_size", "nu")}}
                ),
                round_to="none",
            )
            moments = (f"{row['mean']:.3g} ({row['sd']:.2g})" for _, row in found.iterrows())
            yield (
                name,
                duration(took),
                *moments,
                f"{found['r_hat'].max():.3f}",
                f"{found['ess_bulk'].min() / took:.1f}",
            )

    table(("Sampler", "Time", "step_size (sd)", "nu (sd)", "R-hat", "Lower ESS/s"), rows())
    gradients = []
    for series in (returns, np.tile(returns, 10)):
        x, data = np.append(density.TYPICAL, np.zeros(len(series))), density.prepare(series, False)
        gradients.append(
            f"{duration(seconds(lambda x=x, data=data: density.log_density(x, data)))} for {len(series):,}"
        )
    print(f"One gradient: {' and '.join(gradients)} returns.\n")
