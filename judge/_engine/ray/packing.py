"""Takes a run's fitted scorers to the workers, the user's own among them."""

from __future__ import annotations

import functools
import io
import pickle
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from judge._core import Reply, Request
from judge._core.errors import described
from judge._engine.ray.modules import Sources, own_modules
from judge._models.spec import ModelSpec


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


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, staying: set[int], copied: set[str]) -> None:
        super().__init__(file)
        self._staying, self._copied = staying, copied
        self.modules: set[str] = set()
        """Those whose code it has met."""

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._staying:
            return _same, (_on_the_driver,)
        if type(value) is ThreadPoolExecutor:
            return ThreadPoolExecutor, (value._max_workers, value._thread_name_prefix)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, FunctionType | type):
            self.modules.add(value.__module__)
        elif isinstance(value, functools._lru_cache_wrapper):
            self.modules.add(value.__module__)
            is_global = getattr(sys.modules.get(value.__module__), value.__qualname__, None) is value  # type: ignore[attr-defined]
            if value.__module__ in self._copied or not is_global:
                return _lru_cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def pack(value: Any, judges: Iterable[ModelSpec]) -> Packed:
    """A judge that is a function stays behind. Raises CannotTravel.

    The user's code travels as it is in memory, with the data that it has loaded. If that cannot be pickled, the
    workers run its modules' source themselves.
    """
    own, staying = own_modules(), {id(spec.function) for spec in judges if spec.function}
    registered = cloudpickle.list_registry_pickle_by_value()
    copyable = [module for name, module in own.items() if name not in registered]
    for copied in (copyable, []):
        file = io.BytesIO()
        pickler = _Pickler(file, staying, {"__main__", *(module.__name__ for module in copied)})
        for module in copied:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler.dump(value)
            return Packed(file.getvalue(), Sources(own[name] for name in pickler.modules & own.keys()))
        except Exception as error:  # the user's objects raise what they like
            problem = described(error)
        finally:
            for module in copied:
                cloudpickle.unregister_pickle_by_value(module)
    raise CannotTravel(problem)
