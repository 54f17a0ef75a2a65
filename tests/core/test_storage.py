import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import heston_vae as hv
from heston_vae.core import storage

GRID = hv.Grid([30, 60], [-0.1, 0.1])


@pytest.fixture
def stored(tmp_path, params):
    path = tmp_path / "déjà vu" / "surface"
    hv.monte_carlo_surface(params, GRID, paths=1000).save(path)
    return path


def test_round_trip_keeps_everything(stored, params):
    loaded, made = hv.load_surface(stored), hv.monte_carlo_surface(params, GRID, paths=1000)
    assert (loaded.grid, loaded.settings) == (GRID, made.settings)
    np.testing.assert_array_equal([loaded.vols, loaded.stderr], [made.vols, made.stderr])


def test_no_damage_gives_a_wrong_result(stored):
    whole, vols = stored.read_bytes(), hv.load_surface(stored).vols
    flipped = [
        whole[:n] + bytes([whole[n] ^ 0x11]) + whole[n + 1 :] for n in range(0, len(whole), 3)
    ]
    refused = 0
    for content in [b"", whole[:100], whole[:-1], pickle.dumps(vols), *flipped]:
        stored.write_bytes(content)
        try:
            loaded = hv.load_surface(stored)
        except storage.StoredFileError:
            refused += 1
        else:
            np.testing.assert_array_equal(loaded.vols, vols)
            assert loaded.stderr is not None
    assert refused > len(flipped) / 2


def test_foreign_newer_and_pickled_files_are_refused(stored, tmp_path):
    with pytest.raises(ValueError, match="holds a data set"):
        hv.load_model(stored)
    other = tmp_path / "other.npz"
    for arrays, message in [
        ({"weights": np.ones(3)}, "not a heston-vae"),
        ({"header": np.array([{}], dtype=object)}, "not a heston-vae"),
        ({"header": json.dumps({"format": "heston-vae", "version": 99})}, "upgrade"),
    ]:
        np.savez(other, **arrays)
        with pytest.raises(ValueError, match=message):
            hv.load_surface(other)


def test_a_failed_write_leaves_the_old_file(stored):
    before = stored.read_bytes()
    with pytest.raises(OSError, match="No space"), storage.atomic(stored) as file:
        file.write(b"half")
        raise OSError("No space left on device")
    assert stored.read_bytes() == before
    assert list(stored.parent.iterdir()) == [stored]


def test_results_are_reused_only_with_the_same_settings(tmp_path):
    calls = []

    def flat(grid, vol):
        calls.append(vol)
        return hv.Surface(grid, np.full(grid.shape, vol))

    def get(vol, grid=GRID):
        return hv.cached(tmp_path / "flat", hv.load_surface, flat, grid, vol=vol).vols[0, 0]

    assert [get(0.2), get(0.3), get(0.2), get(0.2, hv.Grid([30, 61], [-0.1, 0.1]))] == [
        0.2,
        0.3,
        0.2,
        0.2,
    ]
    assert calls == [0.2, 0.3, 0.2]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:200])
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(get, [0.3] * 8)) == {0.3}
