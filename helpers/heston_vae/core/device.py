"""Choosing between the CPU and a GPU. A GPU counts only once it has run something."""

import shutil
import warnings
from collections.abc import Callable

from heston_vae.core import checks

DEVICES = ("auto", "cpu", "cuda")
NO_CARD = "no NVIDIA GPU and driver were found (does `nvidia-smi` list one?)"


def has_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


def failure(error: Exception) -> str:
    """A compiler's message can run to pages."""
    return f"{type(error).__name__}: {' '.join(str(error).split()):.300}"


def choose_device(device: str, problem: Callable[[], str]) -> str:
    """ "cpu" or "cuda". "auto" takes a GPU that has no `problem`, and says why it passes one over."""
    if checks.one_of("device", device, DEVICES) == "cpu":
        return "cpu"
    found = problem()
    if found and device == "cuda":
        raise ValueError(f'device="cuda" cannot run, because {found}. Or use device="cpu"')
    if found and not found.startswith(NO_CARD):
        warnings.warn(
            f'running on the CPU, because {found}. device="cpu" silences this', stacklevel=3
        )
    return "cuda" if not found else "cpu"
