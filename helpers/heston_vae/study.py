"""What the notebooks share: the presets, and the results that one makes and the next loads."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import heston_vae as hv
from heston_vae.core import checks
from heston_vae.core.progress import track
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.latent.model import Model

PRESETS = ("quick", "full")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Study:
    """One run of the notebooks. Results are kept under `outputs`, keyed by their settings."""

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
        path = Path(self.outputs).expanduser() / self.preset / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @property
    def paths(self) -> int:
        return self.pick(quick=2**16, full=2**23)

    def article_surfaces(self) -> Surface:
        """The 625 Monte Carlo surfaces, stored in parts so that a stopped run keeps what it finished."""
        lattice, grid = hv.Box.article().lattice(5), hv.Grid.article()
        parts = [
            hv.cached(
                self.path("data/surfaces"),
                hv.load_surface,
                hv.monte_carlo_surface,
                lattice[start : start + 125],
                grid,
                self.paths,
                self.seed,
                self.device,
                progress=False,
            )
            for start in track(range(0, len(lattice), 125), 5, "Monte Carlo")
        ]
        surfaces = Surface.concatenate(parts)
        surfaces.settings["device"] = parts[0].settings["device"]
        return surfaces

    def article_model(self) -> Model:
        return self.trained(self.article_surfaces(), "article", self.pick(quick=600, full=None))

    def trained(self, data: object, architecture: str, steps: int | None) -> Model:
        options = {"architecture": architecture, "steps": steps, "device": self.device}
        stem = self.path(f"models/{architecture}")
        return hv.cached(stem, hv.load_model, hv.train, data, self.seed, **options)

    def model(self, name: str) -> Model:
        """ "article" for this run's reproduction, or anything that `load_model` takes."""
        return self.article_model() if name == "article" else hv.load_model(name)
