"""Branch-free float64 functions, good to a few units in the last place.

A call into the C library stops LLVM from vectorising a loop. These polynomials do not, which makes
the loops that use them several times faster.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core.base import BaseContext
from numba.core.cgutils import unpack_tuple
from numba.core.types import Type, UniTuple, void
from numba.core.typing import Signature
from numba.extending import intrinsic, overload

from heston_vae.core.jit import inline

# ln 2 and pi/2 as a short part, whose small multiples are exact, and the remainder.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_HALF_PI = (1.5707963267341256, 6.077100506506192e-11)
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, left in the low bits
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


def exp_series(terms: int) -> tuple[float, ...]:
    """Coefficients of (exp(x) - 1) / x, highest power first."""
    return tuple(1 / math.factorial(n) for n in range(terms, 0, -1))


def log_series(terms: int) -> tuple[float, ...]:
    """Coefficients of log((1 + s) / (1 - s)) / s in s²."""
    return tuple(2 / (2 * n + 1) for n in reversed(range(terms)))


def trig_series(terms: int, first_power: int) -> tuple[float, ...]:
    """Coefficients in x² of cos x (first power 0) or of sin(x) / x (first power 1)."""
    return tuple((-1) ** n / math.factorial(2 * n + first_power) for n in reversed(range(terms)))


_EXP, _LOG, _COS, _SIN = exp_series(13), log_series(10), trig_series(9, 0), trig_series(8, 1)
# Chebyshev fit of atan(t) / t in t², for |t| up to tan(pi / 8). tests/core/test_simd.py makes it.
_ATAN = (
    0.021135373157693246, -0.04348052215716462, 0.056883492268090106, -0.06640233930429408,
    0.07689953496306857, -0.09090773074808414, 0.11111106180455946, -0.14285714180976467,
    0.1999999999885511, -0.3333333333332844, 1.0,
)  # fmt: skip


def _horner(builder: ir.IRBuilder, coefficients: list[ir.Value], x: ir.Value) -> list[ir.Value]:
    """Emit Horner's rule, unrolled. The partial sums are the quotient by (X - x)."""
    sums = coefficients[:1]
    for coefficient in coefficients[1:]:
        product = builder.fmul(sums[-1], x, flags=["contract"])
        sums.append(builder.fadd(product, coefficient, flags=["contract"]))
    return sums


@intrinsic
def _polynomial(
    typing_context: object, coefficients: UniTuple, x: Type, y: Type
) -> tuple[Signature, Callable[..., object]]:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]
    ) -> ir.Value:
        *quotient, value = _horner(builder, unpack_tuple(builder, arguments[0]), arguments[1])
        secant = _horner(builder, quotient, arguments[2])[-1]
        return context.make_tuple(builder, signature.return_type, (value, secant))

    real = coefficients.dtype
    return UniTuple(real, 2)(coefficients, real, real), generate


polynomial_and_secant: Any = _polynomial
"""(p(x), (p(x) - p(y)) / (x - y)) for a tuple of coefficients, highest power first."""


def polynomial(coefficients: Any, x: Any) -> Any:
    """This body is for Numba's CUDA simulator, which runs kernels as plain Python."""
    return np.polyval(coefficients, x)


@overload(polynomial, jit_options={"forceinline": True})
def _compiled_polynomial(coefficients: Any, x: Any) -> Any:
    def unrolled(coefficients: Any, x: Any) -> Any:
        return polynomial_and_secant(coefficients, x, x)[0]

    return unrolled


@intrinsic
def _add_to_row(
    typing_context: object, table: Type, row: Type, values: Type
) -> tuple[Signature, Callable[..., object]]:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]
    ) -> None:
        kind = ir.VectorType(ir.DoubleType(), len(values))
        vector = ir.Constant(kind, None)
        for n, value in enumerate(unpack_tuple(builder, arguments[2])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(n))
        rows = context.make_array(table)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(rows, kind.as_pointer()), [arguments[1]])
        builder.store(builder.fadd(builder.load(address, align=8), vector), address, align=8)

    return void(table, row, values), generate


add_to_row: Any = _add_to_row
"""table[row] += values as one vector operation, for a C-ordered table and a tuple of 2, 4 or 8."""


@inline
def _exp_parts(x: float) -> tuple[float, float]:
    """(2^n, exp(r) - 1), where x = n ln 2 + r."""
    x = -709.0 if x < -709.0 else 709.0 if x > 709.0 else x  # 2^-1023 comes out as zero
    shifted = x * (1 / math.log(2)) + _ROUNDER
    n = shifted - _ROUNDER
    r = x - n * _LN2[0] - n * _LN2[1]
    scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return scale, r * polynomial(_EXP, r)


@inline
def exp(x: float) -> float:
    """exp(x); zero below about -709, and no larger than exp(709)."""
    scale, excess = _exp_parts(x)
    return scale + scale * excess


@inline
def expm1(x: float) -> float:
    scale, excess = _exp_parts(x)
    return (scale - 1.0) + scale * excess


@inline
def log(x: float) -> float:
    """log(x) for finite x > 0, subnormals included."""
    tiny = x < 1e-300
    bits = np.float64(x * 2.0**64 if tiny else x).view(np.int64)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    n = np.float64(np.int32(power)) - (64.0 if tiny else 0.0)
    return n * _LN2[0] + (s * polynomial(_LOG, s * s) + n * _LN2[1])


@inline
def log_near_one(x: float, excess: float) -> float:
    """log(x), using an accurately known `excess` = x - 1 where x is close to 1."""
    return log(x) + ((excess - (x - 1.0)) / x if abs(excess) < 0.5 else 0.0)


@inline
def sincos(x: float) -> tuple[float, float]:
    shifted = x * (2 / math.pi) + _ROUNDER
    n = shifted - _ROUNDER
    r = x - n * _HALF_PI[0] - n * _HALF_PI[1]
    sine, cosine = r * polynomial(_SIN, r * r), polynomial(_COS, r * r)
    quadrant = np.float64(shifted).view(np.int64)
    if quadrant & 1:
        sine, cosine = cosine, -sine
    return (-sine, -cosine) if quadrant & 2 else (sine, cosine)


@inline
def atan2(y: float, x: float) -> float:
    steep = abs(y) > abs(x)
    small, large = (abs(x), abs(y)) if steep else (abs(y), abs(x))
    turned = small > (math.sqrt(2) - 1) * large
    t = (small - large if turned else small) / (small + large if turned else large)
    angle = t * polynomial(_ATAN, t * t) + (math.pi / 4 if turned else 0.0)
    angle = math.pi / 2 - angle if steep else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)


@inline
def squared_modulus(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inline
def scaled(z: complex, factor: float) -> complex:
    return complex(z.real * factor, z.imag * factor)


@inline
def reciprocal(z: complex) -> complex:
    return scaled(z.conjugate(), 1.0 / squared_modulus(z))


@inline
def complex_sqrt(z: complex) -> complex:
    large = math.sqrt(0.5 * (math.sqrt(squared_modulus(z)) + abs(z.real)))
    small = 0.5 * abs(z.imag) / large
    real, imag = (large, small) if z.real >= 0 else (small, large)
    return complex(real, math.copysign(imag, z.imag))


@inline
def complex_expm1(z: complex) -> complex:
    sine, cosine = sincos(0.5 * z.imag)
    excess, versine = expm1(z.real), 2.0 * sine * sine
    return complex(excess - versine * (excess + 1.0), 2.0 * sine * cosine * (excess + 1.0))


@inline
def complex_log1p(z: complex) -> complex:
    modulus = log_near_one(squared_modulus(1.0 + z), 2.0 * z.real + squared_modulus(z))
    return complex(0.5 * modulus, atan2(z.imag, 1.0 + z.real))
