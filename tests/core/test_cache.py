import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import torch

import heston_vae as hv
from heston_vae.core import source
from heston_vae.core.fingerprint import fingerprint

GRID = hv.Grid([30, 60], [-0.1, 0.1])
# Notebook cells, in which VOL stands for what the user edits.
CELLS = {
    "lambda": "make = lambda: flat(VOL)",
    "global": "level = VOL\ndef make(): return flat(level)",
    "list": "levels = [VOL]\ndef make(): return flat(levels[0])",
    "default": "def make(vol=VOL): return flat(vol)",
    "closure": "make = (lambda vol: lambda: flat(vol))(VOL)",
    "partial": "make = partial(flat, vol=VOL)",
    "helper": "def level(): return VOL\ndef make(): return [flat(level()) for _ in 'a'][0]",
    "table": "table = pd.DataFrame({'a': ['x'], 'b': [VOL]})\ndef make(): return flat(table.b[0])",
    "tensor": "level = torch.tensor(VOL)\ndef make(): return flat(level.item())",
    "compiled": "import numba\n@numba.njit\ndef level(): return VOL\ndef make(): return flat(level())",
    "decorated": "@torch.no_grad()\ndef make(): return flat(VOL)",
    "attribute": "def make(): return flat(make.level)\nmake.level = VOL",
    "query": "level = VOL\ndef make(): return flat(pd.DataFrame({'a': [1]}).eval('a * @level')[0])",
    "dispatch": """
import functools
@functools.singledispatch
def level(x): return 0
level.register(int, lambda x: VOL)
def make(): return flat(level(1))
""",
    "wrapper": """
import functools
class Scaled:
    def __init__(self, f, by): functools.update_wrapper(self, f); self.by = by
    @functools.cached_property
    def one(self): return 1
    def __call__(self): return self.__wrapped__(self.one * self.by)
make = Scaled(lambda vol=1: flat(vol), VOL)
""",
    "network": """
class Net(torch.nn.Module):
    def forward(self): return self.level()
    @staticmethod
    def level(): return VOL
net = Net()
def make(): return flat(net())
""",
    "method": """
import dataclasses
@dataclasses.dataclass
class Maker:
    vol: float
    def make(self): return flat(self.vol)
make = Maker(VOL).make
""",
}


def flat(vol, grid=GRID):
    return hv.Surface(grid, np.full(grid.shape, vol))


@pytest.mark.parametrize("cell", CELLS)
def test_an_edit_gives_a_new_result_and_a_rerun_says_that_it_loaded(cell, tmp_path, capsys):
    for lines_above, (vol, loaded) in enumerate([(0.25, False), (0.5, False), (0.25, True)]):
        names = {"__name__": "__main__", "flat": flat, "partial": partial, "pd": pd, "torch": torch}
        exec("\n" * lines_above + CELLS[cell].replace("VOL", str(vol)), names)
        assert hv.cached(tmp_path / "flat", hv.load_surface, names["make"]).vols[0, 0] == vol
        assert ("Loaded flat-" in capsys.readouterr().err) == loaded


def test_results_are_reused_only_with_the_same_settings(tmp_path):
    calls = []

    def counted(grid, vol):
        calls.append(vol)
        return flat(vol, grid)

    def get(vol, grid=GRID):
        return hv.cached(tmp_path / "flat", hv.load_surface, counted, grid, vol=vol).vols[0, 0]

    other = hv.Grid([30, 61], [-0.1, 0.1])
    assert [get(0.2), get(0.3), get(0.2), get(0.2, other)] == [0.2, 0.3, 0.2, 0.2]
    assert calls == [0.2, 0.3, 0.2]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:200])
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(get, [0.3] * 8)) == {0.3}


def test_a_file_argument_counts_as_it_is_now(tmp_path):
    (file := tmp_path / "data" / "vol.txt").parent.mkdir()

    def make(_):
        return flat(np.loadtxt(file))

    for vol in (0.2, 0.35):
        file.write_text(str(vol))
        for call in [
            (make, file),
            (make, [str(file)]),
            (make, file.parent),
            (partial(make, file),),
        ]:
            assert hv.cached(tmp_path / "a", hv.load_surface, *call).vols[0, 0] == vol


@pytest.mark.parametrize("line", ["from mine import inner", "from . import inner"])
def test_a_module_imported_inside_a_function_counts(line, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "__init__.py").write_text(f"def level():\n {line}\n return inner.LEVEL")
    keys = set()
    for level in ("0.2", "0.35", "0.2"):
        (tmp_path / "mine" / "inner.py").write_text(f"LEVEL = {level}")
        keys.add(fingerprint(import_module("mine").level))
        del sys.modules["mine"], sys.modules["mine.inner"]
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("pricing.scheme", [True, False, True]),
        ("latent.dense", [False, True, True]),
        ("core.simd", [True, True, True]),
        ("viz.gif", [False, False, True]),
    ],
)
def test_an_edit_of_the_package_outdates_what_it_can_reach(edited, stale, monkeypatch):
    makers = hv.monte_carlo_surface, hv.train, lambda: hv.load_model().sample(1)
    before = [fingerprint(make) for make in makers]
    sources = source.read_sources()
    sources[f"heston_vae.{edited}"] += b"# edited"
    monkeypatch.setattr("heston_vae.core.fingerprint.read_sources", lambda: sources)
    assert [fingerprint(make) != key for make, key in zip(makers, before, strict=True)] == stale
