"""Turning the latent axes towards things that a trader would name.

N(0, I) looks the same from every direction, so the codes can be rotated at no cost.
"""

from typing import Any

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.surface import Surface
from heston_vae.latent.model import Model

FEATURES = ("level", "skew", "curvature", "term slope")
_DRAWS = 512  # from the prior, each with its mirror image


def feature_days(grid: Grid) -> float:
    """Half the longest maturity, or half a year if that is sooner."""
    return float(max(min(grid.days[-1], DAYS_PER_YEAR) / 2, grid.days[0]))


def shape_features(surface: Surface) -> Array:
    """(..., 4), in decimal vol, at `feature_days`.

    Level is the at-the-money vol. Skew is the vol half a standard deviation above the forward less
    the vol as far below; curvature is their mean less the level. Term slope is the at-the-money vol
    at twice that maturity less the one at a quarter of it.
    """
    days = feature_days(surface.grid)
    features = []
    for one in surface.singles():
        early, level, late = one.at(
            np.clip([days / 4, days, 2 * days], *surface.grid.days[[0, -1]]), 0.0
        )
        wing = 0.5 * level * np.sqrt(days / DAYS_PER_YEAR)
        put, call = one.at(
            days, np.clip([-wing, wing], *one.strike_range) if wing > 0 else [0.0, 0.0]
        )
        features.append([level, call - put, (put + call) / 2 - level, late - early])
    return np.reshape(features, (*surface.batch_shape, len(FEATURES)))


def _rotation(codes: Array, surfaces: Surface) -> tuple[Array, list[dict[str, Any]]]:
    """The rotation, codes @ rotation, that best lines the first latents up with `FEATURES`.

    Also each new axis's label, its effect on every feature per unit of z, and its correlation with
    the feature that it is named after. Further axes are ordered by how much they move the vols.
    """
    features = shape_features(surfaces)
    effects = np.linalg.lstsq(codes, features - features.mean(axis=0))[0]  # (latents, features)
    named = min(codes.shape[1], len(FEATURES))
    stds = features.std(axis=0) + 1e-12
    left, _, right = np.linalg.svd((effects / stds)[:, :named])
    spare = left[:, named:]
    moves = np.linalg.lstsq(codes, np.log(surfaces.vols).reshape(len(codes), -1))[0]
    order = np.linalg.eigh(spare.T @ moves @ moves.T @ spare)[1][:, ::-1]
    rotation = np.hstack([left[:, :named] @ right, spare @ order])

    axes = []
    for n, effect in enumerate(rotation.T @ effects):
        axis: dict[str, Any] = {
            "label": f"detail {n - named + 1}",
            "effects": dict(zip(FEATURES, effect.tolist(), strict=True)),
        }
        if n < named:
            axis |= {"label": FEATURES[n], "correlation": float(effect[n] / stds[n])}
        axes.append(axis)
    return rotation, axes


def with_named_axes(model: Model, rng: np.random.Generator) -> Model:
    draws = rng.normal(size=(_DRAWS, model.latent_dims))
    draws = np.vstack([draws, -draws])
    rotation, model.axes = _rotation(draws, model.decode(draws))
    code_map = model.autoencoder.code_map
    code_map[:-1] = rotation.T @ code_map[:-1]
    return model
