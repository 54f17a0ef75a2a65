"""A prior from the days of a history that resemble the quotes.

Markets have regimes: how a skew moves with the level in a calm year says little about a crisis. So a
model without hidden layers, which has one Gaussian for all days, keeps its days' codes, and each fit
weighs them by how well they explain its quotes.
"""

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.jit import each
from heston_vae.core.target import Target
from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.posterior import Posterior
from heston_vae.latent.unknowns import Prior, Unknowns

_NEAREST = 0.25  # the share of the days that counts as near
_EVERY_DAY, _RIDGE = 0.02, 1e-3  # no day, and no direction, is ruled out


def examples_of(model: SurfaceDecoder, days: list[Target]) -> Array:
    fits = each(lambda day: Posterior(Unknowns(model), day), days)
    return np.array([np.append(fit.z, fit.misfit / fit.level) for fit in fits])


def local_prior(posterior: Posterior) -> Prior:
    model, target = posterior.model, posterior.target
    codes, errors = model.examples[:, :-1], model.examples[:, -1]
    slopes = posterior.seen.jacobian[:, : model.latent_dims] / target.vol[:, None]
    steps = codes - posterior.z
    distances = np.sum(steps @ (slopes.T * target.weight @ slopes) * steps, axis=1)
    weights = np.exp(-distances / (np.quantile(distances, _NEAREST) + 1e-300)) + _EVERY_DAY
    weights /= weights.sum()
    covariance = np.cov(codes.T, aweights=weights, bias=True) + _RIDGE * np.eye(model.latent_dims)
    noise = np.exp(weights @ np.log(errors + 1e-9)) * target.level
    return Prior(weights @ codes, np.linalg.cholesky(covariance), float(noise))
