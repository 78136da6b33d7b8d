"""Imports the scorer that the user names: `FILE.py:NAME`, `MODULE:NAME`, or an installed package's entry point."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from judge._core import suggest
from judge._core.errors import described
from judge._rubric import ScorerRef
from judge._scorers.own.declared import Declared, declared

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "judge.scorers"


@contextlib.contextmanager
def _importing(ref: ScorerRef, what: str) -> Iterator[None]:
    """Turns whatever the user's module raises into an error that names its line."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        if isinstance(error, SyntaxError):
            place, cause = f"{error.filename}, line {error.lineno}", f"SyntaxError: {error.msg}"
        else:
            place, cause = (
                f"{frames[0].filename}, line {frames[0].lineno}" if frames else what,
                described(error),
            )
        advice = (
            "Install it beside judge, or check its name" if isinstance(error, ImportError) else "Mend that"
        )
        raise ref.error(f"{place} cannot be imported: {cause.rstrip('.')}. {advice}.") from error


def from_path(ref: ScorerRef) -> Declared[..., Any]:
    place, _, name = (ref.target, "", "") if ref.target.endswith(".py") else ref.target.rpartition(":")
    file = ref.start / Path(place).expanduser()
    if place.endswith(".py") and not file.is_file():
        raise ref.error(f"there is no file {file}. Check the path.")
    with _importing(ref, place):
        module = _run_file(file) if place.endswith(".py") else importlib.import_module(place)
    found = getattr(module, name, None)
    if not callable(found):
        own = {
            n: v
            for n, v in vars(module).items()
            if callable(v) and getattr(v, "__module__", 0) == module.__name__
        }
        names = [n for n, value in own.items() if isinstance(value, Declared)] or list(own)
        problem = (
            f"{place} has no function `{name}`." if name else f"name the function too, as in {place}:NAME."
        )
        raise ref.error(f"{problem} {suggest(name, names)}")
    scorer = declared(found)
    return scorer if scorer.named else scorer.called(name)


def _run_file(path: Path) -> ModuleType:
    """Once for each content, so that its scorers share what it loads, and an edit is never missed."""
    path, source = path.absolute(), path.read_bytes()
    name = "_judge_scorers_" + hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        if (folder := str(path.resolve().parent)) not in sys.path:
            sys.path.append(folder)  # for the modules beside it
        try:
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def installed() -> dict[str, list[EntryPoint]]:
    """By name. Nothing is imported."""
    from importlib.metadata import entry_points

    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=GROUP):
        found.setdefault(entry.name, []).append(entry)
    return found


def from_entry_point(ref: ScorerRef) -> Declared[..., Any] | None:
    entries = installed().get(ref.target)
    if not entries:
        return None
    if len({entry.value for entry in entries}) > 1:
        listed = " or ".join(sorted(entry.value for entry in entries))
        raise ref.error(f"several installed packages offer it. Name one: {listed}.")
    entry = entries[0]
    with _importing(ref, entry.value):
        found = entry.load()
    if not callable(found):
        raise ref.error(f"its entry point, {entry.value}, is no function. Point it at one, as MODULE:NAME.")
    scorer = declared(found).called(entry.name)
    if entry.dist and not scorer.version:
        scorer.version = f"{entry.dist.name}-{entry.dist.version}"
    return scorer
