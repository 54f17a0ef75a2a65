"""The CUDA pricer against the CPU kernel and the article's loop: `python benchmarks/gpu.py`.

It needs NumPy, Numba with a CUDA target, and a CUDA build of torch; nothing has to be installed from here.
"""

import sys
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

import heston_vae as hv
from heston_vae.pricing.device import cuda_problem
from plain_torch import plain_prices
from timing import duration, once, table

PATHS, CHECKED_PATHS = 2**23, 2**20


def main():
    if cuda_problem() or not torch.cuda.is_available():
        sys.exit(f"Nothing was measured: {cuda_problem() or 'torch finds no GPU'}")
    sets, grid = hv.Box.article().lattice(5), hv.Grid.article()

    def run(device, paths):
        return once(
            lambda: hv.monte_carlo_surface(
                sets, grid, paths, 0, device, steps_per_day=1, progress=False
            )
        )

    first_call, _ = run("cuda", 1000)
    run("cpu", 1000)
    (_, on_gpu), (cpu_time, on_cpu) = run("cuda", CHECKED_PATHS), run("cpu", CHECKED_PATHS)
    gap = np.nanmax(np.abs(on_gpu.vols - on_cpu.vols) / on_cpu.stderr)
    gpu_time, _ = run("cuda", PATHS)
    plain_prices(sets[312], grid, 1000, "cuda")
    plain_time = len(sets) * once(lambda: plain_prices(sets[312], grid, PATHS, "cuda"))[0]

    times = {
        "CUDA kernel": gpu_time,
        "CPU kernel, scaled from 2^20 paths": cpu_time * PATHS / CHECKED_PATHS,
        "The article's loop on this card, scaled from one set": plain_time,
    }
    rows = [(name, duration(time), f"{time / gpu_time:,.1f}×") for name, time in times.items()]
    rows += [("First CUDA call, with compilation", duration(first_call), "")]
    rows += [("Largest CUDA - CPU gap, in standard errors", f"{gap:.2g}", "")]
    table(
        (f"625 surfaces × 2^23 paths, {torch.cuda.get_device_name()}", "Result", "Over CUDA"), rows
    )
    if not gap < 0.1:
        sys.exit("The CUDA and CPU vols disagree")


if __name__ == "__main__":
    main()
