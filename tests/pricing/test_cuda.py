"""Without a card: the real kernel under Numba's simulator, and compiled to PTX. With one: on it."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import heston_vae as hv
from heston_vae.core.device import choose_device
from heston_vae.pricing import device, plan
from heston_vae.pricing.device import cuda_problem
from heston_vae.vae.runtime import torch_problem

needs_card = pytest.mark.skipif(bool(cuda_problem()), reason=cuda_problem())
needs_no_card = pytest.mark.skipif(not cuda_problem(), reason="a GPU is present")

SIMULATION = """
import numpy as np
import heston_vae as hv
from heston_vae.pricing import cuda, monte_carlo

cuda.THREADS = 16
monte_carlo._LAUNCH_PATHS["cuda"] = 512

params, grid, options = {case}
on_gpu, on_cpu = (hv.monte_carlo_surface(params, grid, device=d, **options) for d in ("auto", "cpu"))
assert on_gpu.settings["device"] == "cuda" and np.isfinite(on_cpu.vols).any()
np.testing.assert_allclose(on_gpu.vols, on_cpu.vols, rtol=2e-5)
np.testing.assert_allclose(on_gpu.stderr, on_cpu.stderr, rtol=1e-3)
"""
ONE = "hv.Heston(0.05, 0.5, 0.03, 0.5, -0.7)"
CASES = {
    "two launches, ragged": f"{ONE}, hv.Grid([1, 6, 35], [-0.01, 0, 0.01]), dict(paths=601, seed=2**40)",
    "daily steps": f"{ONE}, hv.Grid([1, 6, 35], [-0.01, 0, 0.01]), dict(paths=99, steps_per_day=1)",
    "variance near zero": "hv.Heston(0.01, 1, 0.01, 2, -0.5), hv.Grid([3, 20], [0.002]), dict(paths=90)",
    "one strike": f"{ONE}, hv.Grid([3], [0]), dict(paths=45, steps_per_day=3)",
    "many sets": "hv.Box.article().lattice(2)[::-1], hv.Grid([2, 5], [-0.01, 0.01]), dict(paths=70)",
    "crowded strikes": f"{ONE}, hv.Grid([7], np.linspace(-0.02, 0.02, 700)), dict(paths=130)",
}


@pytest.mark.parametrize("case", CASES)
def test_cuda_simulator_matches_the_cpu(case):
    script = SIMULATION.format(case=CASES[case])
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    run = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", script],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("euler", [True, False])
@pytest.mark.parametrize("capability", [(8, 0), (9, 0), (12, 0)])
def test_cuda_kernel_compiles_to_ptx(capability, euler, params, grid, monkeypatch):
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    from numba import cuda

    from heston_vae.pricing.cuda import block_function, kernel_arguments

    # Numba asks the current card which architecture device functions are for.
    card = SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)
    arguments = kernel_arguments(
        plan.make_plan(params.rows(), grid, plan.euler_steps(grid.days, 1), 0), 0, 1000
    )
    ptx, _ = cuda.compile_ptx(
        block_function(euler), tuple(map(numba.typeof, arguments)), cc=capability
    )
    assert f".target sm_{capability[0]}0" in ptx
    assert re.search(r"atom\.[\w.]*shared\.add\.f64", ptx)
    assert not re.search(r"(ld|st)\.local", ptx), "paths must stay in registers"
    assert not re.search(r"(fma|sqrt|div)\.\w+\.f64", ptx), "the step must stay in float32"


@needs_no_card
def test_cuda_without_a_card_says_what_is_missing(params, grid, lattice_surfaces):
    assert hv.monte_carlo_surface(params, grid, 100).settings["device"] == "cpu"
    with pytest.raises(ValueError, match=r"nvidia-smi|pip install"):
        hv.monte_carlo_surface(params, grid, 100, device="cuda")
    with pytest.raises(ValueError, match="CUDA build of torch"):
        hv.train(lattice_surfaces, device="cuda")


@needs_no_card
@pytest.mark.parametrize("has_extra", [True, False])
def test_auto_passes_over_a_card_that_cannot_run_the_kernel(has_extra, params, grid, monkeypatch):
    monkeypatch.setattr("numba.cuda.is_available", lambda: True)  # so a launch is tried, and fails
    monkeypatch.setattr(device, "find_spec", lambda _: has_extra)
    monkeypatch.setattr("heston_vae.pricing.monte_carlo.cuda_problem", cuda_problem.__wrapped__)
    with pytest.warns(UserWarning, match="on the CPU, because a trial launch failed") as caught:
        assert hv.monte_carlo_surface(params, grid, 100).settings["device"] == "cpu"
    assert ("extra is missing" not in str(caught[-1].message)) == has_extra
    with pytest.raises(ValueError, match="trial launch failed"):
        hv.monte_carlo_surface(params, grid, 100, device="cuda")


@needs_no_card
def test_auto_passes_over_a_card_that_torch_cannot_use(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    with pytest.warns(UserWarning, match="torch's trial launch failed"):
        assert choose_device("auto", torch_problem.__wrapped__) == "cpu"


@needs_card
def test_cuda_on_a_card_matches_the_cpu(grid):
    sets = hv.Box.article().lattice(2)
    on_gpu, on_cpu = (
        hv.monte_carlo_surface(sets, grid, 2**21 + 77, device=d) for d in ("cuda", "cpu")
    )
    assert np.nanmax(np.abs(on_gpu.vols - on_cpu.vols) / on_cpu.stderr) < 0.1
