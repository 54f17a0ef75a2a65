import mpmath as mp
import numpy as np
import pytest
from numba import njit

from heston_vae.core import black, simd

RNG = np.random.default_rng(0)
WIDE = np.concatenate(
    [RNG.uniform(-700, 700, 2000), RNG.normal(size=2000) * np.logspace(-20, 0, 2000)]
)
PLANE = (RNG.normal(size=4000) + 1j * RNG.normal(size=4000)) * np.logspace(-3, 1, 4000)


@pytest.mark.parametrize(
    ("ours", "numpys", "inputs"),
    [
        (simd.exp, np.exp, WIDE),
        (simd.expm1, np.expm1, WIDE),
        (simd.log, np.log, np.append(np.exp(WIDE), [5e-324, 1e-310])),
        (simd.complex_sqrt, np.sqrt, PLANE),
        (simd.complex_expm1, np.expm1, PLANE),
        (simd.complex_log1p, lambda z: np.log(1 + z.astype(np.clongdouble)), PLANE),
    ],
)
def test_matches_numpy(ours, numpys, inputs):
    compiled = njit(lambda x: ours(x))
    np.testing.assert_allclose([compiled(x) for x in inputs], numpys(inputs), rtol=3e-15)


def test_sine_and_cosine():
    compiled = njit(lambda x: simd.sincos(x))
    expected = np.column_stack([np.sin(WIDE), np.cos(WIDE)])
    np.testing.assert_allclose([compiled(x) for x in WIDE], expected, rtol=0, atol=4e-16)


@pytest.mark.parametrize(
    ("stored", "function", "interval"),
    [
        (
            simd._ATAN,
            lambda x: mp.atan(mp.sqrt(x)) / mp.sqrt(x),
            lambda: [0, mp.tan(mp.pi / 8) ** 2],
        ),
        (black._MILLS, lambda y: 8 / (y + 1) * mills(8 / (y + 1) - 5), lambda: [-1, 1]),
    ],
)
def test_this_makes_the_fitted_polynomials(stored, function, interval):
    with mp.workdps(60):
        made = mp.chebyfit(function, interval(), len(stored))
    np.testing.assert_allclose(stored, np.array(made, float), rtol=1e-12)


def mills(a):
    return mp.ncdf(-a) / mp.npdf(a)
