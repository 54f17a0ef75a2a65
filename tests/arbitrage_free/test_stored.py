import numpy as np
import pytest

import heston_vae as hv
from heston_vae.core import storage

POINTS = np.array([[0.3], [9.2], [57.5], [700], [9000]]), np.linspace(-0.5, 0.3, 9)
READINGS = "at", "price", "density", "local_vol"


@pytest.fixture(scope="module")
def refined(market):
    return market.fit(hv.read_quotes(hv.example_chain()), events=["2026-04-29"]).refine()


def assert_same(one, other):
    np.testing.assert_array_equal(one.vols, other.vols)
    for name in (*READINGS, "extrapolated"):
        np.testing.assert_array_equal(getattr(one, name)(*POINTS), getattr(other, name)(*POINTS))


def test_a_surface_comes_back_to_the_last_bit(market, refined, tmp_path):
    block = market.decode(np.random.default_rng(0).normal(size=(2, 3, market.latent_dims)))
    joined = hv.Surface.concatenate([refined.surface, block])
    for surface in refined.surface, refined.sample(2), block, joined:
        surface.settings = {"note": "déjà vu"}
        surface.save(tmp_path / "surface")
        loaded = hv.load_surface(tmp_path / "surface")
        assert_same(loaded, surface)
        assert loaded.settings == surface.settings and loaded.to_frame().equals(surface.to_frame())


def test_joined_surfaces_stay_themselves(market, refined):
    block = market.decode(np.random.default_rng(0).normal(size=(2, 2, market.latent_dims)))
    inner = hv.Surface.concatenate([block, refined.surface])
    joined = hv.Surface.concatenate([market.sample(1)[0], inner])
    singles = [market.sample(1)[0], *block[0], *block[1], refined.surface]
    for one, other in zip(joined, singles, strict=True):
        assert_same(one, other)
    for name in READINGS:
        expected = [getattr(one, name)(*POINTS) for one in singles]
        np.testing.assert_array_equal(getattr(joined, name)(*POINTS), expected)
    assert_same(joined[[5, 0]][0], refined.surface)
    assert joined.to_frame().groupby("surface")["extrapolated"].any().tolist() == [0, 0, 0, 0, 0, 1]
    mixed = hv.Surface.concatenate([joined, hv.Surface(market.grid, refined.surface.vols)])
    assert type(mixed) is hv.Surface and len(mixed) == 7


@pytest.mark.parametrize("name", ["maturities", "coefficients", "clock"])
@pytest.mark.parametrize(
    "spoil", [lambda a: a[..., :0], lambda a: -a * np.nan, lambda a: a[None, ..., 1:]]
)
def test_arrays_that_do_not_fit_together_are_refused(refined, tmp_path, name, spoil):
    header, arrays = refined.surface._stored()
    arrays = vars(refined.surface.grid) | arrays | {name: spoil(arrays[name])}
    storage.write(tmp_path / "bad", "data set", header | {"settings": {}}, arrays)
    with pytest.raises(storage.StoredFileError, match="damaged"):
        hv.load_surface(tmp_path / "bad")
