"""What the notebooks share: the presets, and the results that one makes and the next loads."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import heston_vae as hv
from heston_vae.core import checks
from heston_vae.core.grid import Grid
from heston_vae.core.params import Box, Heston
from heston_vae.core.progress import note, track
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.latent.model import Model

PRESETS = ("quick", "full")
# JupyterLab runs a notebook in its own folder. `heston-vae lab` names the one that it was started in.
ROOT_VARIABLE = "HESTON_VAE_ROOT"
_SETS_IN_A_PART = 125
_TRAINED_BY = {"article": 3, "arbitrage-free": 5}  # which notebook
Value = TypeVar("Value")


@dataclass(frozen=True)
class Study:
    """One run of the notebooks. Results are kept under `outputs`, keyed by their settings and code."""

    preset: str
    outputs: PathLike
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        checks.one_of("PRESET", self.preset, PRESETS)

    def pick(self, *, quick: Value, full: Value) -> Value:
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
            hv.cached(
                self.path("data/surfaces"),
                hv.load_surface,
                hv.monte_carlo_surface,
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

    def article_model(self, surfaces: Surface | None = None) -> Model:
        steps = self.pick(quick=600, full=6000)
        return self.trained(surfaces or self.article_surfaces(), "article", steps)

    def arbitrage_free_model(self, box: Box, grid: Grid) -> Model:
        data = box if self.preset == "full" else hv.fourier_surface(box.sample(400), grid)
        steps, dims = self.pick(quick=1500, full=None), len(box.free)
        model = self.trained(data, "arbitrage-free", steps, grid=grid, latent_dims=dims)
        model.settings["box"] = box.ranges
        return model

    def trained(self, data: object, architecture: str, steps: int | None, **more: object) -> Model:
        options = {"architecture": architecture, "steps": steps, "device": self.device, **more}
        stem = self.path(f"models/{architecture}")
        return hv.cached(stem, hv.load_model, hv.train, data, self.seed, **options)

    def keep(self, model: Model) -> None:
        """Make this the model that later notebooks get by its architecture's name."""
        model.save(self.path(f"models/{model.architecture}.npz"))

    def model(self, name: str) -> Model:
        """Notebook 3's "article", notebook 5's "arbitrage-free", or what `load_model` takes.

        If that notebook has not run, its model is trained as it stands there by default.
        """
        if name not in _TRAINED_BY:
            return hv.load_model(name)
        if (path := self.path(f"models/{name}.npz")).exists():
            note(f"Loaded {path.name}, the model that notebook {_TRAINED_BY[name]} last trained")
            return hv.load_model(path)
        if name == "article":
            return self.article_model()
        return self.arbitrage_free_model(Box.article(), Grid.article())
