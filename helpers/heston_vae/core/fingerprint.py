"""A hash of a call: its values, and the code that it can reach."""

import dis
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np

from heston_vae.core.source import PACKAGE, read_sources, source_hash

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
# What Python adds to a class. It depends on where the class stands, or on what was done with it.
_CLASS_EXTRAS = {"__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_CLASS_EXTRAS |= {"__annotate_func__", "__annotations_cache__"}


def fingerprint(value: object) -> str:
    """The user's own functions and classes count by their code and by what it reads; ours by their
    source files; and a library's by name and version."""
    walk = _Walk()
    walk.add(value)
    return walk.digest.hexdigest()[:16]


@cache
def _is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return module.partition(".")[0] in sys.stdlib_module_names
    path = Path(file)
    installed = _LIBRARY_FOLDERS & {*path.parts} or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )
    return module != "__main__" and bool(installed)


def _home(code: FunctionType | ModuleType | type) -> str:
    """The module that it was written in. A decorated function's `__module__` may name another."""
    if isinstance(code, FunctionType):
        return code.__globals__.get("__name__", "__main__")
    return code.__name__ if isinstance(code, ModuleType) else code.__module__


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _inputs(function: FunctionType) -> dict[str, object]:
    """What a function reads from outside. A list that it only appends to is an output."""
    outside = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            outside[name] = cell.cell_contents
    found = {}
    for code in _nested(function.__code__):
        for this, following in pairwise(dis.get_instructions(code)):
            name = this.argval
            is_read = this.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF") and name in outside
            if is_read and not (isinstance(outside[name], list) and following.argval == "append"):
                found[name] = outside[name]
        # A text may name a variable too: table.query("days > @least"), or globals()["least"].
        for text in (constant for constant in code.co_consts if isinstance(constant, str)):
            named = re.findall(r"@(\w+)", text) + [text] * ("globals" in code.co_names)
            found |= {name: outside[name] for name in named if name in outside}
        found |= dict(_imports(code, function.__globals__))
    return found


def _imports(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, ModuleType]]:
    """The modules that a function imports for itself."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(ImportError):
                module = __import__(step.argval, namespace, None, names.argval, level.argval)
                yield f"import {module.__name__}", module


class _Walk:
    def __init__(self) -> None:
        self.digest, self.sources_now = sha256(), read_sources()
        self.code_seen: dict[int, tuple[int, object]] = {}
        self.parents: list[int] = []

    def add(self, value: object) -> None:
        if type(value) in _PLAIN:
            self.digest.update(f"{value!r},".encode())
        elif id(value) in self.parents:  # it contains itself
            self.add(self.parents.index(id(value)))
        else:
            self.parents.append(id(value))
            self.digest.update(b"(")
            for part in self.parts(value):
                self.add(part)
            self.digest.update(b")")
            self.parents.pop()

    def parts(self, value: Any) -> Iterable[object]:
        """Simpler values that together say what `value` is."""
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return value.items()
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, FunctionType | ModuleType | type):
            return self.code_parts(value)
        if isinstance(value, CodeType):  # without its place, which changes at every run of a cell
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return (
                value.shape,
                value.dtype.str,
                sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data).digest(),
            )
        if (torch := sys.modules.get("torch")) and torch.is_tensor(value):
            return [value.numpy(force=True)]
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return [value.func]
        if hasattr(value, "__wrapped__") and _is_library(type(value).__module__):
            return [value.__wrapped__]  # a static method, or a compiled or cached function
        try:  # what pickle would store
            state = value.__reduce_ex__(2)
        except Exception:  # its state cannot be read, so it matches nothing
            return [uuid4().hex]
        return [list(part) if isinstance(part, Iterator) else part for part in state]

    def code_parts(self, value: FunctionType | ModuleType | type) -> list[object]:
        is_module = isinstance(value, ModuleType)
        home = _home(value)
        name, top = getattr(value, "__qualname__", home), home.partition(".")[0]
        is_new = id(value) not in self.code_seen
        parts = [self.code_seen.setdefault(id(value), (len(self.code_seen), value))[0], name]
        if not is_new:
            return parts
        if top == PACKAGE:  # both, since after an edit either version may be the one in memory
            module = home if home in self.sources_now else PACKAGE
            parts += [source_hash(module), source_hash(module, self.sources_now)]
        elif _is_library(home):
            parts += [home, str(getattr(sys.modules.get(top), "__version__", ""))]
        elif isinstance(value, FunctionType):
            return [
                *parts,
                value.__code__,
                value.__defaults__,
                value.__kwdefaults__,
                _inputs(value),
                vars(value),
            ]
        else:
            members = vars(value).items()
            wanted = {
                key: member
                for key, member in members
                if not (key.startswith("__") if is_module else key in _CLASS_EXTRAS)
            }
            return [*parts, getattr(value, "__bases__", ()), wanted]
        # A library's decorator may hold the user's functions.
        held = vars(value) if isinstance(value, FunctionType) else {}
        return [*parts, held.get("__wrapped__"), held.get("registry")]
