from concurrent.futures import ThreadPoolExecutor
from functools import partial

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
    file = tmp_path / "vol.txt"
    for vol in (0.2, 0.35):
        file.write_text(str(vol))
        found = hv.cached(
            tmp_path / "a", hv.load_surface, lambda path: flat(np.loadtxt(path)), file
        )
        assert found.vols[0, 0] == vol


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("pricing.scheme", [True, False, True]),
        ("latent.network", [False, True, True]),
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
