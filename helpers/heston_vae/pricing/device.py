"""Whether the Monte Carlo can run on a GPU."""

from functools import cache
from importlib.util import find_spec

from heston_vae.core.device import NO_CARD, failure, has_driver

_INSTALL = 'install it from the checkout with `pip install ".[cuda]"`'


@cache
def cuda_problem() -> str:
    """What stops the Monte Carlo kernel from running here; "" if nothing does."""
    advice = "" if find_spec("numba_cuda") else f". The cuda extra is missing: {_INSTALL}"
    has_card = has_driver()
    try:
        from numba import cuda

        if cuda.is_available():
            has_card = True
            from heston_vae.pricing.cuda import try_launch

            try_launch()
            return ""
        problem = "Numba finds no card with a driver and compiler for CUDA 13"
    except Exception as error:  # drivers and compilers raise their own kinds
        problem = f"a trial launch failed ({failure(error)})"
    return (problem if has_card else NO_CARD) + advice
