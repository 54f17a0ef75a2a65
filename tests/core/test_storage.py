import json
import os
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


def test_no_flipped_bit_in_an_arrays_header_loses_surfaces(tmp_path, grid):
    path = tmp_path / "batch.npz"
    hv.Surface(grid, np.full((25, *grid.shape), 0.2)).save(path)
    whole = path.read_bytes()
    shape = whole.index(b"(25, 17, 100)")
    for place in range(shape - 60, shape + 14):
        for bit in range(8):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
            with pytest.raises(storage.StoredFileError):
                hv.load_surface(path)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("method", ["save", "to_csv"])
def test_saving_keeps_a_files_mode_and_follows_a_link(stored, tmp_path, method):
    link, before = tmp_path / "latest", stored.read_bytes()
    link.symlink_to(stored)
    stored.chmod(0o600)
    getattr(hv.Surface(GRID, np.full(GRID.shape, 0.5)), method)(link)
    assert link.is_symlink() and stored.read_bytes() != before
    assert stored.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes in folders")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        text = pool.submit(pipe.read_text)
        hv.Surface(GRID, np.full(GRID.shape, 0.5)).to_csv(pipe)
    assert pipe.is_fifo() and text.result().count("0.5") == 4
