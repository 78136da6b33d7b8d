"""Reads a rubric's file, and those that it extends."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass

from judge._core import InputError, suggest
from judge._json import Json
from judge._rubric.files import BUILT_IN, RubricFiles, built_in_rubrics
from judge._rubric.front_matter import overridden, split
from judge._rubric.ref import ScorerRef

_QUESTION = f"{BUILT_IN}prompts/question/yes-no.jinja"
_DEEPEST = 8


@dataclass(frozen=True)
class RubricSource:
    file: str
    keys: Json
    """The front matter, with what it extends filled in."""
    places: dict[str, str]
    """The file and line of each key."""
    templates: list[tuple[str, str]]
    """Each file that has a template, and that template. One comes before those that extend it."""
    extends: str | None = None

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.places.get(key, self.file)}: {problem}")


def read_source(ref: ScorerRef, files: RubricFiles) -> RubricSource:
    if not ref.is_question:
        return _read(_locate(ref.target, files), files, ())
    source = _read(_QUESTION, files, ())
    source.keys["options"]["ask"] = ref.target
    return source


def _beside(file: str, name: str) -> str:
    return posixpath.join(posixpath.dirname(file.replace("\\", "/")), name)


def _locate(target: str, files: RubricFiles) -> str:
    file = target if target.endswith(".jinja") else files.built_in(target)
    if file is None:
        raise InputError(f"There is no built-in rubric `{target}`. {suggest(target, built_in_rubrics())}")
    return file


def _read(file: str, files: RubricFiles, seen: tuple[str, ...]) -> RubricSource:
    keys, places, body = split(files.read(file), file)
    templates = [(file, body)] if body.strip() else []
    if "schema" in keys:
        if "pattern" in keys:
            raise InputError(f"{places['pattern']}: a reply is read by `schema` or by `pattern`. Keep one.")
        candidates = [_beside(file, keys["schema"]), f"{BUILT_IN}schemas/{keys['schema']}"]
        keys["schema"] = next(filter(files.exists, candidates), candidates[0])
    if "examples" in keys:
        keys["examples"] = _beside(file, keys["examples"])
    if "extends" not in keys:
        return RubricSource(file, keys, places, templates)
    target = keys.pop("extends")
    try:
        parent = _beside(file, target) if target.endswith(".jinja") else _locate(target, files)
        files.read(parent)
    except InputError as error:
        raise InputError(f"{places['extends']}: {error}") from None
    if parent in seen or len(seen) > _DEEPEST:
        raise InputError(f"{file}: `extends` goes round in a circle. Remove one of them.")
    base = _read(parent, files, (*seen, file))
    if files.inherits_blocks:
        keys, templates = overridden(base.keys, keys), base.templates + templates
    else:
        keys, templates = base.keys | keys, templates or base.templates
    return RubricSource(file, keys, base.places | places, templates, target)
