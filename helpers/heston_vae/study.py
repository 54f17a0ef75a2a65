"""What the notebooks share: the presets, and the results that one makes and the next loads."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from heston_vae.arbitrage_free.stored import load_surface
from heston_vae.core import checks
from heston_vae.core.cache import cached
from heston_vae.core.grid import Grid
from heston_vae.core.params import Box, Heston
from heston_vae.core.progress import note, track
from heston_vae.core.source import source_hash
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.latent.loading import load_model
from heston_vae.latent.model import Model
from heston_vae.pricing.fourier import fourier_surface
from heston_vae.pricing.monte_carlo import monte_carlo_surface

PRESETS = ("quick", "full")
# JupyterLab runs a notebook in its own folder. `heston-vae lab` names the one that it was started in.
ROOT_VARIABLE = "HESTON_VAE_ROOT"
_SETS_IN_A_PART = 125
_TRAINED_BY = {"article": 3, "published": 3, "arbitrage-free": 5}  # which notebook


@dataclass(frozen=True)
class Study:
    """One run of the notebooks. Results are kept under `outputs`, keyed by their settings and code."""

    preset: str
    outputs: PathLike
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        checks.one_of("PRESET", self.preset, PRESETS)

    def pick[Value](self, *, quick: Value, full: Value) -> Value:
        return quick if self.preset == "quick" else full

    def path(self, name: str) -> Path:
        """Where to write a file of this run."""
        root = os.environ.get(ROOT_VARIABLE, "")
        path = Path(root, Path(self.outputs).expanduser(), self.preset, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @property
    def paths(self) -> int:
        return self.pick(quick=2**16, full=2**23)

    def surfaces(self, sets: Heston, grid: Grid) -> Surface:
        """By the article's scheme, stored in parts so that a stopped run keeps what it finished."""
        starts = range(0, len(sets), _SETS_IN_A_PART)
        parts = [
            cached(
                self.path("data/surfaces"),
                load_surface,
                monte_carlo_surface,
                sets[start : start + _SETS_IN_A_PART],
                grid,
                self.paths,
                self.seed,
                self.device,
                steps_per_day=1,
                progress=False,
            )
            for start in track(starts, len(starts), "Monte Carlo")
        ]
        surfaces = Surface.concatenate(parts)
        surfaces.settings["device"] = parts[0].settings["device"]
        return surfaces

    def article_surfaces(self) -> Surface:
        return self.surfaces(Box.article().lattice(5), Grid.article())

    def article_model(self, box: Box | None = None, grid: Grid | None = None) -> Model:
        """The article's VAE as published, which notebook 3 may have trained already; or on another box."""
        box, grid = box or Box.article(), grid or Grid.article()
        is_default = (box, grid, self.seed) == (Box.article(), Grid.article(), 0)
        if is_default and (kept := self._kept("published")):
            return kept
        steps = self.pick(quick=600, full=6000)
        return self.trained(self.surfaces(box.lattice(5), grid), "article", steps)

    def arbitrage_free_model(self, box: Box, grid: Grid, **options: Any) -> Model:
        data = box if self.preset == "full" else fourier_surface(box.sample(400), grid)
        options = {
            "steps": self.pick(quick=1500, full=None),
            "latent_dims": len(box.free),
            **options,
        }
        model = self.trained(data, "arbitrage-free", grid=grid, **options)
        model.settings["box"] = box.ranges
        return model

    def trained(self, data: object, architecture: str, steps: int | None, **more: Any) -> Model:
        from heston_vae.latent.train import train

        load = partial(load_model, network=more.get("network"))
        options = {"architecture": architecture, "steps": steps, "device": self.device, **more}
        stem = self.path(f"models/{architecture}")
        return cached(stem, load, train, data, self.seed, **options)

    def keep(self, model: Model, name: str) -> None:
        """Make this the model that later notebooks get by that name."""
        model.settings["source"] = source_hash(__name__)  # which reaches pricing and training
        model.save(self.path(f"models/{name}.npz"))

    def _kept(self, name: str) -> Model | None:
        """None if there is none, or if the code that made it has changed since."""
        if not (path := self.path(f"models/{name}.npz")).exists():
            return None
        model, notebook = load_model(path), _TRAINED_BY[name]
        if model.settings.get("source") != source_hash(__name__):
            note(
                f"The code has changed since notebook {notebook} ran, so its default model is used"
            )
            return None
        note(f"Loaded {path.name}, the model that notebook {notebook} last trained")
        return model

    def model(self, name: str) -> Model:
        """Notebook 3's "article", notebook 5's "arbitrage-free", or what `load_model` takes.

        If that notebook has not run, its model is trained as it stands there by default.
        """
        if name == "article":
            return self._kept(name) or self.article_model()
        if name == "arbitrage-free":
            return self._kept(name) or self.arbitrage_free_model(Box.article(), Grid.article())
        return load_model(name)
