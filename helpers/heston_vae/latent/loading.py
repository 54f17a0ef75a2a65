"""Opening stored models, the shipped ones included."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from heston_vae.core import storage
from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.storage import PathLike
from heston_vae.latent.arbitrage_free import ArbitrageFreeModel
from heston_vae.latent.article import ArticleModel
from heston_vae.latent.autoencoder import HALVES, Autoencoder
from heston_vae.latent.dense import Dense
from heston_vae.latent.migration import from_version_1
from heston_vae.latent.model import HEADER, Model

if TYPE_CHECKING:
    from heston_vae.vae.network import VAE

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED = ("heston", "market")
ARCHITECTURES = {kind.architecture: kind for kind in (ArbitrageFreeModel, ArticleModel)}


class NoSuchModelError(FileNotFoundError, ValueError):
    """Neither a shipped model's name nor a file."""


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {
        key.removeprefix(prefix): item for key, item in arrays.items() if key.startswith(prefix)
    }


def _users_network(
    network: Callable[[int, int, int], "VAE"],
    sizes: tuple[int, int, int],
    arrays: dict[str, Array],
    dense: dict[str, Dense],
) -> "VAE":
    import torch

    from heston_vae.latent import bridge

    with torch.random.fork_rng(devices=[]):
        vae = deepcopy(bridge.built(network, *sizes)).double()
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
    return vae.eval()


def load_model(
    name: PathLike = "heston", network: Callable[[int, int, int], "VAE"] | None = None
) -> Model:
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
        if "decoder" in dense:
            model.decode(np.zeros(model.latent_dims))  # arrays that do not fit together fail here
    if network is not None:
        model.autoencoder.module, model.autoencoder.dense = (
            _users_network(network, model.sizes, arrays, dense),
            None,
        )
    elif len(dense) < len(HALVES):
        raise ValueError(f"{path} has a network of your own: pass its function as network=")
    return model
