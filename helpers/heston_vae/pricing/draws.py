"""Normal draws from a counter, and the float32 functions they need. Compiled for CPU and CUDA.

A draw depends only on (seed, path, counter), so threads, batches and devices cannot change it.
The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
"""

import math

from numpy import float32, int32, uint32, uint64

from heston_vae.core import simd
from heston_vae.core.jit import inline

_LOW, _HALF = uint64(0xFFFFFFFF), uint64(32)
_EXP = tuple(map(float32, simd.exp_series(6)))
_LOG = tuple(map(float32, simd.log_series(4)))
_COS = tuple(map(float32, simd.trig_series(7, 0)))
_SIN = tuple(map(float32, simd.trig_series(6, 1)))
_LN2, _LOG2E = float32(math.log(2)), float32(1 / math.log(2))
_ROUNDER = float32(1.5 * 2**23)
_SQRT_HALF_BITS = 0x3F3504F3
ZERO, ONE = float32(0), float32(1)
Words = tuple[uint64, uint64, uint64, uint64]  # of 32 bits each


@inline
def _philox_round(words: Words, seed: uint64, number: int) -> Words:
    a, b, c, d = words
    first, second = a * uint64(0xD2511F53), c * uint64(0xCD9E8D57)
    low_key = (seed + uint64(number * 0x9E3779B9)) & _LOW
    high_key = ((seed >> _HALF) + uint64(number * 0xBB67AE85)) & _LOW
    return (
        (second >> _HALF) ^ b ^ low_key,
        second & _LOW,
        (first >> _HALF) ^ d ^ high_key,
        first & _LOW,
    )


@inline
def philox(seed: uint64, path: uint64, counter: uint64) -> Words:
    """Four random 32-bit words from three uint64 values."""
    words = (path & _LOW, path >> _HALF, counter & _LOW, counter >> _HALF)
    for number in range(10):
        words = _philox_round(words, seed, number)
    return words


@inline
def expm1(x: float32) -> float32:
    """exp(x) - 1 in float32, with x clipped to ±40."""
    x = min(max(float32(x), float32(-40)), float32(40))
    shifted = x * _LOG2E + _ROUNDER
    r = x - (shifted - _ROUNDER) * _LN2
    scale = int32((float32(shifted).view(int32) + 127) << 23).view(float32)
    return (scale - ONE) + scale * r * simd.polynomial(_EXP, r)


@inline
def _log(x: float32) -> float32:
    bits = float32(x).view(int32)
    power = int32(int32(bits - _SQRT_HALF_BITS) >> 23)
    mantissa = int32(bits - (power << 23)).view(float32)
    s = (mantissa - ONE) / (mantissa + ONE)
    return float32(power) * _LN2 + s * simd.polynomial(_LOG, s * s)


@inline
def _uniform(word: uint64) -> float32:
    return (float32(uint32(word)) + float32(0.5)) * float32(2.0**-32)


@inline
def _box_muller(first: uint64, second: uint64) -> tuple[float32, ...]:
    radius = math.sqrt(float32(-2) * _log(_uniform(first)))
    # The word's high bits give an angle in a half turn, and its lowest bit picks the half.
    angle = float32(int32(second)) * float32(math.pi / 2**32)
    signed = -radius if uint32(second) & 1 else radius
    square = angle * angle
    return signed * simd.polynomial(_COS, square), signed * angle * simd.polynomial(_SIN, square)


@inline
def four_normals(seed: uint64, path: int, counter: int) -> tuple[float32, ...]:
    a, b, c, d = philox(uint64(seed), uint64(path), uint64(counter))
    return _box_muller(a, b) + _box_muller(c, d)


@inline
def normals_and_uniforms(seed: uint64, path: int, counter: int) -> tuple[float32, ...]:
    """A normal, a uniform, a normal and a uniform."""
    a, b, c, d = philox(uint64(seed), uint64(path), uint64(counter))
    first, second = _box_muller(a, b)
    return first, _uniform(c), second, _uniform(d)
