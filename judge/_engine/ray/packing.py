"""Takes a run's fitted scorers to the workers, the user's own among them."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import io
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from judge._core import Reply, Request, log
from judge._core.errors import described
from judge._engine.ray.modules import Sources, own_modules
from judge._models.spec import ModelSpec

_Place = tuple[str, str, int]
"""A module, a name in it, and how many decorators lie around the value."""


class CannotTravel(Exception):
    """Something holds what cannot be pickled, such as a lock or an open file."""


@dataclass(frozen=True)
class Packed:
    data: bytes
    sources: Sources

    def unpack(self) -> Any:
        if self.sources not in sys.meta_path:
            sys.meta_path.insert(0, self.sources)
        return pickle.loads(self.data)


async def _on_the_driver(request: Request) -> Reply:
    raise AssertionError("only the driver calls a model that is a function")


def _lru_cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _same(value: Any) -> Any:
    return value


def _top_level(module: str, name: str, depth: int) -> Any:
    value = getattr(importlib.import_module(module), name)
    for _ in range(depth):
        value = value.__wrapped__
    return value


def _places(modules: Mapping[str, ModuleType]) -> dict[int, _Place]:
    """By id, what these modules have made at their top level, and the functions beneath their decorators."""
    places: dict[int, _Place] = {}
    for module in modules.keys() - {"__main__"}:
        for name, value in vars(modules[module]).items():
            is_imported = isinstance(value, ModuleType | type) or (
                isinstance(value, FunctionType | BuiltinFunctionType) and value.__module__ != module
            )
            depth = 0
            while not is_imported and value is not None and id(value) not in places:
                places[id(value)] = module, name, depth
                value, depth = inspect.getattr_static(value, "__wrapped__", None), depth + 1
    return places


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(
        self, file: io.BytesIO, staying: Set[int], copied: Set[str], places: dict[int, _Place]
    ) -> None:
        """
        Args:
            file: Where it writes.
            staying: The ids of the judges that are functions.
            copied: The modules whose code is pickled by value.
            places: What a worker makes again, by importing its module.
        """
        super().__init__(file)
        self._staying, self._copied, self._places = staying, copied, places
        self.modules: set[str] = set()
        """Those whose code it has met."""

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._staying:
            return _same, (_on_the_driver,)
        if place := self._places.get(id(value)):
            self.modules.add(place[0])
            return _top_level, place
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, FunctionType | type):
            self.modules.add(value.__module__)
        elif isinstance(value, functools._lru_cache_wrapper):  # which pickle knows only by its name
            module, name = value.__module__, getattr(value, "__qualname__", "")
            if module in self._copied or getattr(sys.modules.get(module), name, None) is not value:
                return _lru_cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def pack(value: Any, judges: Iterable[ModelSpec]) -> Packed:
    """A judge that is a function stays behind. Raises CannotTravel.

    The user's code travels as it is in memory, with the data that it has loaded. If that cannot be pickled, the
    workers run its modules' source themselves.
    """
    own, staying = own_modules(), {id(spec.function) for spec in judges if spec.function}

    def packed(copied: Set[str], places: dict[int, _Place]) -> Packed:
        file = io.BytesIO()
        pickler = _Pickler(file, staying, {"__main__", *copied}, places)
        try:
            pickler.dump(value)
        except Exception as error:  # the user's objects raise what they like
            raise CannotTravel(described(error)) from None
        return Packed(file.getvalue(), Sources(own[name] for name in pickler.modules & own.keys()))

    try:
        with contextlib.ExitStack() as registered:
            for name in own.keys() - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(own[name])
                registered.callback(cloudpickle.unregister_pickle_by_value, own[name])
            return packed(own.keys(), {})
    except CannotTravel as problem:
        by_source = packed(set(), _places(own))
        log.info("A scorer cannot be copied as it is (%s), so each Ray actor runs its file anew.", problem)
        return by_source
