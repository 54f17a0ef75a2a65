"""Opening stored models, the shipped ones included."""

from pathlib import Path

import numpy as np

from heston_vae.core import storage
from heston_vae.core.grid import Grid
from heston_vae.core.storage import PathLike
from heston_vae.latent.article import ArticleModel
from heston_vae.latent.model import Model
from heston_vae.latent.network import Network
from heston_vae.latent.smooth.model import SmoothModel

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED = ("heston", "market")
ARCHITECTURES = {kind.architecture: kind for kind in (SmoothModel, ArticleModel)}


def load_model(name: PathLike = "heston") -> Model:
    """A shipped model, "heston" or "market", or the path of one that `model.save` wrote."""
    path = WEIGHTS / f"{name}.npz" if name in SHIPPED else Path(name).expanduser()
    if not path.is_file():
        raise NoSuchModelError(f'name must be "heston", "market" or a file\'s path, got {name!r}')
    with storage.read(path, "model") as (header, arrays):
        kind = ARCHITECTURES[header["architecture"]]
        model = kind(
            grid=Grid(arrays["days"], arrays["log_moneyness"]),
            encoder=Network.from_arrays(arrays, "encoder"),
            decoder=Network.from_arrays(arrays, "decoder"),
            history={k.removeprefix("history."): v for k, v in arrays.items() if "history." in k},
            **{name: header[name] for name in ("error", "axes", "settings")},
            **{name: arrays[name] for name in kind.own_fields()},
        )
        model.decode(np.zeros(model.latent_dims))  # arrays that do not fit together fail here
        return model


class NoSuchModelError(FileNotFoundError, ValueError):
    """Neither a shipped model's name nor a file."""
