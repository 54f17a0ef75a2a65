"""Opening stored models and fits, the shipped models included."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from heston_vae.core import storage, tree
from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.storage import PathLike
from heston_vae.latent.arbitrage_free import ArbitrageFreeModel
from heston_vae.latent.article import ArticleModel
from heston_vae.latent.autoencoder import HALVES, Autoencoder
from heston_vae.latent.dense import Dense
from heston_vae.latent.fit import Fit
from heston_vae.latent.history import Fits
from heston_vae.latent.migration import from_version_1
from heston_vae.latent.model import HEADER, Model

if TYPE_CHECKING:
    from heston_vae.vae.network import VAE

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED = ("heston", "market")
ARCHITECTURES = {kind.architecture: kind for kind in (ArbitrageFreeModel, ArticleModel)}
type Network = Callable[[int, int, int], "VAE"]


class NoSuchModelError(FileNotFoundError, ValueError):
    """Neither a shipped model's name nor a file."""


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {
        key.removeprefix(prefix): item for key, item in arrays.items() if key.startswith(prefix)
    }


def give_network(model: Model, network: Network, arrays: dict[str, Array]) -> None:
    import torch

    from heston_vae.latent import bridge

    dense = model.autoencoder.dense or {}
    with torch.random.fork_rng(devices=[]):
        vae = deepcopy(bridge.built(network, *model.sizes)).double()
    for name in HALVES:
        state = {key: torch.tensor(item) for key, item in _under(f"{name}.state.", arrays).items()}
        try:
            if name in dense:
                bridge.to_module(dense[name], vae.get_submodule(name))
            else:
                vae.get_submodule(name).load_state_dict(state)
        except (RuntimeError, ValueError) as error:
            raise ValueError(
                f"network must be the one that the model was trained with: {error}"
            ) from None
    model.autoencoder.module, model.autoencoder.dense = vae.eval(), None


def model_from(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    """It lacks any half of its network that is not dense."""
    header.setdefault("business_time", False)  # these two came later, and most models lack them
    arrays.setdefault("examples", np.empty((0, 1)))
    kind = ARCHITECTURES[header["architecture"]]
    dense = {n: Dense.from_arrays(arrays, n) for n in HALVES if f"{n}.activations" in arrays}
    model = kind(
        grid=Grid(arrays["days"], arrays["log_moneyness"]),
        autoencoder=Autoencoder(arrays["input_map"], arrays["code_map"], dense),
        history=_under("history.", arrays),
        **{name: header[name] for name in HEADER},
        **{name: arrays[name] for name in kind.stored_arrays},
    )
    if len(dense) == len(HALVES):
        model.decode(np.zeros(model.latent_dims))  # arrays that do not fit together fail here
    return model


def load_model(name: PathLike = "heston", network: Network | None = None) -> Model:
    """A shipped model, "heston" or "market", or the path of one that `model.save` wrote.

    A file holds weights and no code. So if the model has layers other than linear ones and their
    activations, give the `network` function that `train` was given.
    """
    path = WEIGHTS / f"{name}.npz" if name in SHIPPED else Path(name).expanduser()
    if not path.is_file():
        raise NoSuchModelError(f'name must be "heston", "market" or a file\'s path, got {name!r}')
    with storage.read(path, "model") as (header, arrays):
        if header["version"] == 1:
            from_version_1(header, arrays)
        model = model_from(header, arrays)
    if network is not None:
        give_network(model, network, arrays)
    elif len(model.autoencoder.dense or {}) < len(HALVES):
        raise ValueError(f"{path} has a network of your own: pass its function as network=")
    return model


def load_fit(path: PathLike, network: Network | None = None) -> Fit | Fits:
    """What `fit.save` or `fits.save` stored, with its model.

    Prices, Greeks and tables never need `network`. Bands and refining need it as `load_model` does.
    """
    with storage.read(path, "fit") as (_, arrays):
        stored = tree.unpacked(arrays)
        model = model_from(*stored["model"])
        found = Fits._restored(model, stored) if "days" in stored else Fit._restored(model, stored)
    if network is not None:
        give_network(model, network, stored["model"][1])
    return found
