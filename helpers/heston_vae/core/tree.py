"""Nested values as two arrays of bytes, since an archive of many small arrays is slow and large."""

import json
import math
from typing import Any

import numpy as np

from heston_vae.core.checks import Array


def plain(node: Any) -> Any:
    """With dicts for named tuples, and lists for others, as it comes back from a file."""
    if isinstance(node, dict) or hasattr(node, "_asdict"):
        items = node if isinstance(node, dict) else node._asdict()
        return {name: plain(value) for name, value in items.items()}
    return [plain(value) for value in node] if isinstance(node, list | tuple) else node


def packed(tree: Any) -> dict[str, Array]:
    """`tree` is JSON, in which an array is its place in `pool`."""
    pool, offsets = bytearray(), dict[bytes, int]()

    def pooled(node: Array | np.generic) -> Any:
        if isinstance(node, np.generic):
            return node.item()
        # The order in memory decides how a product rounds.
        kind, order = _narrowest(node), "F" if np.isfortran(node) else "C"
        data = (node.T if order == "F" else node).astype(kind).tobytes()
        if data not in offsets:
            offsets[data] = len(pool)
            pool.extend(data)
        return {"$array": [offsets[data], kind.str, node.dtype.str, node.shape, order]}

    text = json.dumps(plain(tree), default=pooled, separators=(",", ":")).encode()
    return {"tree": np.frombuffer(text, np.uint8), "pool": np.frombuffer(pool, np.uint8)}


def _narrowest(array: Array) -> np.dtype[Any]:
    """Weights that were trained in float32 lose nothing in it."""
    with np.errstate(over="ignore"):
        fits = array.dtype == np.float64 and np.array_equal(array.astype(np.float32), array)
    return np.dtype(np.float32) if fits else array.dtype


def unpacked(arrays: dict[str, Array]) -> Any:
    def restored(node: dict[str, Any]) -> Any:
        if "$array" not in node:
            return node
        offset, stored, kind, shape, order = node["$array"]
        flat = np.frombuffer(arrays["pool"], stored, math.prod(shape), offset)
        return flat.astype(kind).reshape(shape, order=order)

    return json.loads(arrays["tree"].tobytes(), object_hook=restored)
