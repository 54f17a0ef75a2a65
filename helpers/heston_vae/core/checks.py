"""Argument checks. Every refusal names the argument, the value and what is allowed."""

import datetime
import math
from collections.abc import Collection
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]  # float64, unless a comment says otherwise
type Mask = NDArray[np.bool_]
type Indices = NDArray[np.integer]
type Singles = NDArray[np.float32]
type Complexes = NDArray[np.complex128]
type Index = int | slice | list[int] | Indices | Mask  # picks part of a batch

MAX_VALUES = 100_000_000  # numbers in one result: 800 MB
_SPANS = datetime.timedelta, np.timedelta64


def _times(array: Array) -> bool:
    """Whether it holds dates or durations, which NumPy would turn into counts of some tiny unit."""
    kinds = (datetime.date, np.datetime64, *_SPANS)
    if array.dtype == object:
        return any(issubclass(kind, kinds) for kind in set(map(type, array.flat)))
    return array.dtype.kind in "mM"


def numbers(name: str, value: object) -> Array:
    """`value` as float64, NaN where it is missing or masked."""
    try:
        array = np.asarray(value)
        if _times(array) or array.dtype.kind == "c":
            raise TypeError
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numeric, got {value!r:.80}") from None
    mask = getattr(value, "mask", None) if isinstance(value, np.ndarray) else None
    return array if mask is None else np.where(mask, np.nan, array)


def duration(name: str, value: object, unit_days: float = 1.0) -> Array:
    """Numbers as they are, and timedeltas in units of `unit_days`."""
    with suppress(TypeError, ValueError):  # `numbers` names what is wrong
        array = np.asarray(value)
        if isinstance(value, list | tuple) and array.dtype.kind == "m":
            array = np.array(value, dtype=object)  # a bare number would take its neighbour's unit
        if array.dtype == object and all(isinstance(x, _SPANS) for x in array.flat):
            array = array.astype("timedelta64[us]")
        if array.dtype.kind == "m":
            return np.asarray(array / np.timedelta64(1, "D") / unit_days)
    return numbers(name, value)


def within(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> Array:
    """`value` as finite float64 in [low, high]."""
    array = numbers(name, value)
    allowed = "finite"
    if high < math.inf:
        allowed = f"between {low:g} and {high:g}"
    elif low > -math.inf:
        allowed = f"finite and at least {low:g}"
    require(name, array, np.isfinite(array) & (array >= low) & (array <= high), allowed)
    return array


def positive(name: str, value: object) -> Array:
    """`value` as finite float64 above zero."""
    array = numbers(name, value)
    require(name, array, np.isfinite(array) & (array > 0), "positive and finite")
    return array


def require(name: str, array: Array, valid: Mask, allowed: str) -> None:
    """Refuse the first element of `array` that is not `valid`."""
    if not valid.all():
        raise ValueError(f"{name} must be {allowed}, got {array[~valid].flat[0]:g}")


def whole(name: str, value: Any, low: int, high: int) -> int:
    """`value` as an integer in [low, high]; 1e6 counts as one."""
    is_number = isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)
    if not (is_number and low <= value <= high and value % 1 == 0):
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, got {value!r}")
    return int(value)


def random_seed(value: object) -> int:
    return whole("seed", value, 0, 2**63 - 1)


def flags(name: str, value: object) -> NDArray[np.bool_]:
    """`value` as booleans. "put" and -1 would both count as true, so they are refused."""
    array = np.asarray(value)
    if array.dtype != bool and not (array.dtype.kind in "iufO" and np.isin(array, (0, 1)).all()):
        raise ValueError(f"{name} must be True or False, got {value!r:.80}")
    return array.astype(bool, copy=False)


def one_of(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")
    return value


def instance(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, got {type(value).__name__}")


def affordable(what: str, shape: tuple[int, ...]) -> None:
    """Refuse a result too large to hold, before anything is allocated."""
    if math.prod(shape) > MAX_VALUES:
        raise ValueError(
            f"{what} would hold {math.prod(shape):,} numbers, and the limit is {MAX_VALUES:,}: "
            "split the batch"
        )


def common_shape(**arrays: Array) -> tuple[int, ...]:
    """The shape that the named arrays broadcast to."""
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise ValueError(f"shapes must broadcast together, got {shapes}") from None
    affordable("the result", shape)
    return shape


def flat(array: Array, shape: tuple[int, ...]) -> Array:
    """A fresh 1-D copy of `array` broadcast to `shape`, as compiled kernels want it."""
    return np.broadcast_to(array, shape).flatten()


def frozen(array: Array) -> Array:
    """A read-only copy, so that a value checked once stays valid."""
    copy = np.array(array)
    copy.flags.writeable = False
    return copy
