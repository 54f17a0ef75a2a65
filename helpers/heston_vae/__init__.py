"""Generative models of implied-volatility surfaces.

Names load on first use, so that importing the package is quick and pricing needs neither torch nor
matplotlib.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "arbitrage_free.layer": ["ArbitrageFree"],
    "arbitrage_free.stored": ["load_surface"],
    "core.arbitrage": ["check_arbitrage"],
    "core.grid": ["Grid"],
    "core.params": ["Box", "Heston"],
    "core.quotes": ["Quotes"],
    "core.cache": ["cached"],
    "core.surface": ["Surface"],
    "latent.generator": ["from_generator"],
    "latent.loading": ["load_fit", "load_model"],
    "latent.train": ["train"],
    "latent.walks": ["morph", "random_walk", "typical_walk"],
    "reading.closes": ["read_closes"],
    "reading.example": ["example_chain", "example_history"],
    "risk.backtest": ["backtest"],
    "risk.book": ["Book"],
    "risk.dynamics": ["fit_dynamics", "load_dynamics"],
    "risk.quantlib": ["to_quantlib", "to_quantlib_engine", "to_quantlib_process"],
    "reading.quotes": ["read_history", "read_quotes"],
    "pricing.calibration": ["calibrate"],
    "pricing.fourier": ["fourier_surface", "price"],
    "pricing.implied": ["implied_vol"],
    "pricing.monte_carlo": ["monte_carlo_surface"],
    "pricing.paths": ["sample_paths"],
    "returns.random_walk": ["GaussianRandomWalk"],
    "returns.stochastic_volatility": ["fit_stochastic_volatility"],
    "study": ["Study"],
    "vae.loss": ["elbo"],
    "vae.network": ["VAE"],
    "viz.explorer.app": ["explore"],
    "viz.gif": ["export_gif"],
    "viz.risk_plots": ["export_scenario_gif", "plot_backtest"],
    "viz.fit_plots": ["plot_carry", "plot_densities", "plot_fit", "plot_term_structure"],
    "viz.page": ["export_page"],
    "viz.plots": ["plot_map", "plot_surface"],
    "viz.style": ["use_style"],
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
