"""Takes objects to other machines, with the user's own code, which no node has on its disk."""

from __future__ import annotations

import ast
import contextlib
import functools
import hashlib
import importlib
import inspect
import io
import pickle
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from judge._core import log

_PACKAGE = Path(__file__).parents[2]
_INSTALLED = (sysconfig.get_path("stdlib"), f"{_PACKAGE}/")


@functools.cache
def code_digest() -> str:
    """Tells installations apart, which from git may differ under one version number."""
    files = sorted(_PACKAGE.rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256(b"".join(f.read_bytes().replace(b"\r\n", b"\n") for f in files)).hexdigest()[:8]


@dataclass(frozen=True)
class Packed:
    """A pickle, and the source files of the user's modules that it may import, by their paths in a package."""

    data: bytes
    sources: dict[str, bytes]

    def unpack(self) -> Any:
        """Gives the object, and leaves the modules importable."""
        if self.sources:
            folder = tempfile.TemporaryDirectory(prefix="judge-modules-")
            _UNPACKED.append(folder)
            for name, source in self.sources.items():
                Path(folder.name, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder.name, name).write_bytes(source)
            sys.path.insert(0, folder.name)
        return pickle.loads(self.data)


_UNPACKED: list[tempfile.TemporaryDirectory[str]] = []


def pack(value: Any) -> Packed:
    """The user's code travels as it is in memory, with the data that it has loaded. If that cannot be pickled, its
    modules are imported anew from their source. Raises whatever pickling raises if that fails too.
    """
    own = {name: each for name, each in list(sys.modules.items()) if _is_own_module(name, each)}
    try:
        with contextlib.ExitStack() as registered:
            for name in own.keys() - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(own[name])
                registered.callback(cloudpickle.unregister_pickle_by_value, own[name])
            return _Pickler(own, by_name=False).packed(value)
    except Exception as problem:  # the user's objects raise what they like
        packed = _Pickler(own, by_name=True).packed(value)
        log.info("A scorer cannot be copied as it is (%s), so each Ray actor runs its file anew.", problem)
        return packed


def _is_own(file: str) -> bool:
    return file.endswith(".py") and not file.startswith(_INSTALLED) and "-packages" not in file


def _is_own_module(name: str, module: object) -> bool:
    return (
        type(module) is ModuleType and module.__name__ == name and _is_own(str(vars(module).get("__file__")))
    )


def _named(module: str, name: str, decorators: int) -> Any:
    return functools.reduce(getattr, [name, *["__wrapped__"] * decorators], importlib.import_module(module))


def _lru_cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes which of the `own` modules it meets. With `by_name`, it only names what is at their top level."""

    def __init__(self, own: dict[str, ModuleType], by_name: bool) -> None:
        self._file, self._own, self._met = io.BytesIO(), own, set[str]()
        super().__init__(self._file)
        self._names: dict[int, tuple[str, str, int]] = {}
        for module in own.keys() - {"__main__"} if by_name else ():
            for name, value in vars(own[module]).items():
                decorators = 0
                while value is not None and getattr(value, "__module__", None) in own and decorators < 20:
                    self._names.setdefault(id(value), (module, name, decorators))
                    value, decorators = inspect.getattr_static(value, "__wrapped__", None), decorators + 1

    def packed(self, value: Any) -> Packed:
        self.dump(value)
        sources: dict[str, bytes] = {}
        _gather(sources, ((name, str(self._own[name].__file__)) for name in self._met & self._own.keys()))
        sources.pop("__main__.py", None)
        return Packed(self._file.getvalue(), sources)

    def reducer_override(self, value: Any) -> Any:
        if place := self._names.get(id(value)):
            self._met.add(place[0])
            return _named, place
        if isinstance(value, ModuleType | FunctionType | type):
            self._met.add(value.__name__ if isinstance(value, ModuleType) else value.__module__)
        if isinstance(value, functools._lru_cache_wrapper) and value.__module__ in {"__main__", *self._own}:
            return _lru_cached, (value.__wrapped__, value.cache_parameters())  # pickle would only name it
        return super().reducer_override(value)


def _gather(sources: dict[str, bytes], modules: Iterable[tuple[str, str]]) -> None:
    """Adds these modules' files, and those of the user's modules that they import, also inside functions."""
    for name, file in modules:
        path = name.replace(".", "/") + ("/__init__.py" if file.endswith("__init__.py") else ".py")
        with contextlib.suppress(OSError, SyntaxError, ValueError):  # a worker that needs it will say so
            if path not in sources:
                sources[path] = Path(file).read_bytes()
                for imported in (name, *_imports(sources[path], path.split("/"))):
                    _gather(sources, _own_files(imported.split(".")))


def _imports(source: bytes, path: list[str]) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = [*path[: -node.level], node.module] if isinstance(node, ast.ImportFrom) else []
            yield from (".".join(filter(None, (*start, alias.name))) for alias in node.names)


def _own_files(parts: list[str]) -> Iterator[tuple[str, str]]:
    """The user's packages and module along a dotted name, with their files. Nothing is imported."""
    folders = sys.path
    for count, part in enumerate(parts, 1):
        spec = PathFinder.find_spec(part, folders)
        if spec and spec.origin and _is_own(spec.origin):
            yield ".".join(parts[:count]), spec.origin
        folders = list((spec and spec.submodule_search_locations) or ())
