"""Whether the Monte Carlo can run on a GPU."""

from functools import cache
from importlib.util import find_spec

from heston_vae.core import checks

DEVICES = ("auto", "cpu", "cuda")


@cache
def cuda_problem() -> str:
    """What stops the CUDA kernel from running here; "" if nothing does."""
    install = 'install it from the checkout with `pip install ".[cuda]"`'
    try:
        from numba import config, cuda

        if cuda.is_available():
            return ""
        if not (config.ENABLE_CUDASIM or cuda.cudadrv.driver.driver.is_available):
            extra = (
                "" if find_spec("numba_cuda") else f". Numba's CUDA target is missing: {install}"
            )
            return f"no NVIDIA GPU and driver were found (does `nvidia-smi` list one?){extra}"
    except (ImportError, OSError, RuntimeError) as error:
        return f"Numba's CUDA target does not load ({error}): {install}"
    return f"the CUDA compiler library is missing: {install}"


def choose_device(device: str) -> str:
    """ "cpu" or "cuda"; "auto" takes the GPU where one works."""
    if checks.one_of("device", device, DEVICES) == "cpu":
        return "cpu"
    if device == "cuda" and cuda_problem():
        raise ValueError(f'device="cuda" cannot run, because {cuda_problem()}. Or use device="cpu"')
    return "cpu" if cuda_problem() else "cuda"
