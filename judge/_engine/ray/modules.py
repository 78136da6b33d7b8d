"""The user's own Python modules, which no worker has on its disk."""

from __future__ import annotations

import ast
import contextlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


@cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), str(Path(__file__).parents[2])]
    return tuple(os.path.join(folder, "") for folder in folders)


def _is_own(file: object) -> bool:
    is_source = isinstance(file, str) and file.endswith(".py")
    return is_source and not str(file).startswith(_installed()) and "site-packages" not in str(file)


def own_modules() -> dict[str, ModuleType]:
    """Those that are loaded, and belong neither to Python nor to an installed package."""
    loaded = {name: each for name, each in list(sys.modules.items()) if type(each) is ModuleType}
    return {
        name: module
        for name, module in loaded.items()
        if module.__name__ == name and _is_own(vars(module).get("__file__"))
    }


class Sources(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Some modules' source, with that of the user's modules which they import. On `sys.meta_path`, it imports them."""

    def __init__(self, modules: Iterable[ModuleType]) -> None:
        self._files: dict[str, str] = {}
        self._texts: dict[str, bytes] = {}
        for module in modules:
            self._add(module.__name__, str(module.__file__))
        self._files.pop("__main__", None)

    def _add(self, name: str, file: str) -> None:
        if name in self._files:
            return
        with contextlib.suppress(OSError, SyntaxError, ValueError):  # a worker that needs it will say so
            self._texts[file] = Path(file).read_bytes()
            self._files[name] = file
            package = name if file.endswith("__init__.py") else name.rpartition(".")[0]
            for imported in (name, *_imports(self._texts[file], package)):
                for found in _own_files(imported):
                    self._add(*found)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self._files:
            spec = ModuleSpec(name, self, origin=self._files[name], is_package=self.is_package(name))
            spec.has_location = True
            return spec
        is_namespace = any(known.startswith(f"{name}.") for known in self._files)
        return ModuleSpec(name, None, is_package=True) if is_namespace else None

    def get_filename(self, fullname: str) -> str:
        return self._files[fullname]

    def get_data(self, path: str) -> bytes:
        return self._texts[path] if path in self._texts else Path(path).read_bytes()


def _imports(source: bytes, package: str) -> Iterator[str]:
    """The names that its import statements may mean, also inside functions."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else None
            yield from (".".join(filter(None, (start, node.module, alias.name))) for alias in node.names)


def _own_files(dotted: str) -> Iterator[tuple[str, str]]:
    """The user's packages and module along a dotted name, with their files. Nothing is imported."""
    parts = dotted.split(".")
    folders: Sequence[str] | None = None
    for count, part in enumerate(parts, 1):
        spec = PathFinder.find_spec(part, folders)
        if spec is None or (spec.origin and not _is_own(spec.origin)):
            return
        if spec.origin:
            yield ".".join(parts[:count]), spec.origin
        if not (folders := list(spec.submodule_search_locations or ())):
            return
