"""Sliders for a Heston surface that the model is to fit."""

from collections.abc import Callable

import ipywidgets as widgets

from heston_vae.core.params import Heston
from heston_vae.viz.explorer.sliders import Slider

# Low, start and high.
_RANGES = {
    "v0": (0.005, 0.05, 0.25),
    "kappa": (0.05, 0.5, 4.0),
    "theta": (0.0025, 0.0325, 0.16),
    "sigma": (0.05, 0.3, 1.5),
    "rho": (-0.95, -0.5, 0.95),
}


class HestonPanel(widgets.VBox):
    def __init__(self, fit: Callable[[], None]) -> None:
        self.sliders = {
            name: Slider(
                lambda _: fit(),
                value=value,
                min=low,
                max=high,
                step=0.0025,
                description=name,
                readout_format=".4f",
            )
            for name, (low, value, high) in _RANGES.items()
        }
        button = widgets.Button(description="Fit this target")
        button.on_click(lambda _: fit())
        super().__init__([*self.sliders.values(), button])

    @property
    def params(self) -> Heston:
        return Heston(**{name: slider.value for name, slider in self.sliders.items()})

    def reset(self) -> None:
        for name, slider in self.sliders.items():
            slider.show(_RANGES[name][1])
