"""What a new process does on a machine that is not ours."""

import inspect
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from statistics import NormalDist

import pytest
from numba.extending import is_jitted

import heston_vae as hv
from heston_vae.core.source import read_sources

TRAINING = """
import hashlib, heston_vae as hv
grid = hv.Grid([30, 91], [-0.1, 0, 0.1])
model = hv.train(hv.fourier_surface(hv.Box.article().sample(16), grid), steps=20, device="cpu")
print(hashlib.sha256(model.sample(3).vols.tobytes()).hexdigest())
"""
EVERYTHING = """
import multiprocessing, numpy as np, torch, matplotlib, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
import scipy.linalg, heston_vae as hv
from heston_vae.core import progress

def state():
    pools = {p["filepath"]: p["num_threads"] for p in threadpoolctl.threadpool_info()}
    with ThreadPoolExecutor(1) as fresh:
        threads = torch.get_num_threads(), fresh.submit(torch.get_num_threads).result()
    style = {k: v for k, v in dict.items(matplotlib.rcParams) if not k.startswith("backend")}
    return pools, threads, style, multiprocessing.get_start_method(allow_none=True)

torch.set_num_threads(3)
before, progress.PATIENCE_SECONDS = state(), 0
data = hv.monte_carlo_surface(hv.Box.article().sample(8), hv.Grid([9, 30], [-0.05, 0.05]), 2**18)
with ThreadPoolExecutor(3) as pool:
    models = list(pool.map(lambda n: hv.train(data, steps=10 * n), [1, 2, 3]))
    list(pool.map(lambda n: hv.export_gif(hv.load_model(), np.eye(4), f"{n}.gif"), range(6)))
returns = np.random.default_rng(0).normal(size=60)
hv.fit_stochastic_volatility(returns, chains=1, warmup=20, draws=8)
after = state()
assert before[0].items() <= after[0].items() and before[2] == after[2], (before, after)
print(after[1], after[3])
"""


def run(script, folder, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_CACHE"))}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def install(tmp_path):
    """A folder whose copy of the package is the one imported there, with nothing compiled."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(hv.__file__).parent, tmp_path / "heston_vae", ignore=ignored)
    return tmp_path


def test_an_upgrade_of_what_a_kernel_calls_compiles_it_again(install):
    script = """
from heston_vae.arbitrage_free.spline import _second_moments as kernel
import numpy as np
print(round(kernel(np.zeros(1))[0], 4), sum(kernel.stats.cache_hits.values()))
"""
    half_mills = 0.6267  # √(π / 2) / 2
    assert [run(script, install) for _ in "12"] == [f"{half_mills} {hits}\n" for hits in (0, 1)]
    black = install / "heston_vae" / "core" / "black.py"
    black.write_bytes(black.read_bytes().replace(b"return u * simd", b"return 0 * simd"))
    assert run(script, install) == "0.0 0\n"


def test_a_seed_gives_one_model_whether_kernels_were_compiled_or_loaded(install):
    assert run(TRAINING, install) == run(TRAINING, install)


def test_a_read_only_install_without_a_home_works(install):
    """Root ignores modes, so files stand where folders would have to be made."""
    for folder in [path.parent for path in install.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (install / "file").touch()
    script = """
import heston_vae as hv
hv.fit_stochastic_volatility, hv.plot_surface, hv.explore, hv.train
print(round(hv.implied_vol(10.0, 100, 1, spot=100), 4))
"""
    exact = 2 * NormalDist().inv_cdf(0.55)
    assert run(script, install, HOME=str(install / "file" / "home")) == f"{exact:.4f}\n"


def test_no_kernel_calls_another():
    """Its rounding would depend on which of them had been compiled before."""
    modules = [import_module(name) for name, text in read_sources().items() if b"core.jit" in text]
    kernels = [item for module in modules for item in vars(module).values() if is_jitted(item)]
    assert len(kernels) > 15
    for kernel in kernels:
        reads = inspect.getclosurevars(kernel.py_func).globals.values()
        names = kernel.py_func.__code__.co_names
        members = [getattr(m, name, None) for m in reads if inspect.ismodule(m) for name in names]
        assert not any(map(is_jitted, [*reads, *members])), kernel


def test_settings_that_are_not_ours_stay_as_they_were(tmp_path):
    assert run(EVERYTHING, tmp_path) == "(3, 3) None\n"
