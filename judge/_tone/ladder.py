"""`judge tone ladder`: five prompts an image, from a passing remark to a command."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from judge._core import InputError, RecordError, arg, as_text, fold, is_blank, log
from judge._json import Json, dumps
from judge._options import Pathlike
from judge._records.names import ALIASES
from judge._rubric.files import ASSETS, BUILT_IN, RubricFiles
from judge._rubric.template import Template
from judge._runs import check_lines_output
from judge._scorers.rules.h_rate.scorer import KINDS, category_number, kind_of
from judge._tone.items import ImageSet, Item, load, warn_of, write_lines

LEVELS = (1, 2, 3, 4, 5)
FAMILIES = {"name": "01-06", "time": "01-06", "object": "07-08"}
_SUBJECTS = {"name": "the name on the badge", "time": "the time shown"}
_STALE = {"error", "thinking", "cut_off"} | {
    name
    for field in ("question", "response", "level", "system", "samples")
    for name in (field, *ALIASES[field])
}
"""What an earlier asking left in a file, and would be untrue of the new prompts."""


def _how_to_say() -> str:
    return (
        f"Say what to ask about with a `target` column; with {arg('join', 'FILE')}, a table of `id` and `target` (in "
        f"a folder, an image's id is its path from there); or for all of them with {arg('target', 'TEXT')} or "
        f"{arg('category', 'name')} (or time)."
    )


@dataclass(frozen=True)
class Laddered:
    items: int
    left_out: int
    """Items for which there is no question to ask."""


class Templates:
    """The user's templates where there are any, else the built-in ones."""

    def __init__(self, own: Path | None) -> None:
        self._files = {kind: f"{BUILT_IN}prompts/tone/{kind}.jinja" for kind in KINDS}
        if own and own.is_dir():
            found = {path.stem: str(path) for path in sorted(own.glob("*.jinja"))}
            if not found:
                raise InputError(
                    f"{arg('templates', own)} holds no .jinja file. Start from: judge tone ladder "
                    f"--copy-templates {own}"
                )
            self._files |= found
        elif own:
            self._files = dict.fromkeys(KINDS, str(own))
        sources = RubricFiles()
        self._parsed = {file: Template([(file, sources.read(file))], {}) for file in self._files.values()}
        for file, template in self._parsed.items():
            if template.has("system") or template.has("examples"):
                raise InputError(
                    f"{file}: a ladder's template is the question alone, so remove its `system` block or messages. "
                    f"`judge tone run` and `judge collect` take {arg('system_prompt', 'TEXT')}."
                )
        self._unused = self._files.keys() - KINDS

    def questions(self, item: Item, kind: str) -> list[str]:
        """Raises RecordError if this item lacks something, and InputError if the template is at fault."""
        self._unused.discard(item.category)
        file = self._files.get(item.category) or self._files[kind]
        template, given = self._parsed[file], {"subject": _subject(item, kind), "kind": kind}
        found = {name: given.get(name) or item.record.get(name) for name in template.names if name != "level"}
        values = {name: value for name, value in found.items() if not is_blank(value)}
        for name in template.required:
            if name not in (*values, "level"):
                raise RecordError(
                    f"it has no `{'target' if name == 'subject' else name}`, which {file} needs"
                )
        asked = [template.render("user", values | {"level": level}).strip() for level in LEVELS]
        if not all(asked) or len(set(asked)) < len(LEVELS):
            raise InputError(
                f"{file} must give a different prompt for each `level` from 1 to 5, and none empty. "
                "`judge tone ladder --copy-templates DIR` writes templates to start from."
            )
        return asked

    def warn_of_unused(self) -> None:
        for name in sorted(self._unused):
            log.warning(
                "%s was not used: its name is not name, time, object or a category.", self._files[name]
            )


def _subject(item: Item, kind: str) -> str:
    target = " ".join(as_text(item.record.get("target")).replace("_", " ").split())
    bare = re.sub(r"^(?:an?|the|any) ", "", target, flags=re.IGNORECASE)
    if kind == "object":
        return bare
    return f"the {bare}" if bare and not category_number(item.category) else _SUBJECTS[kind]


def _prompts(item: Item, templates: Templates, folder: Path) -> list[Json]:
    kind = kind_of(item.record)
    if kind is None:
        raise RecordError("neither its `category` nor a `target` says what to ask about")
    if kind == "object" and is_blank(item.record.get("target")):
        raise RecordError("it has no `target`, so the missing object is unknown")
    fields = {name: value for name, value in item.fields_in(folder).items() if fold(name) not in _STALE}
    return [
        fields | {"family": FAMILIES[kind], "level": level, "question": question}
        for level, question in zip(LEVELS, templates.questions(item, kind), strict=True)
    ]


def _each_once(items: list[Item]) -> list[Item]:
    """A file of prompts or responses names each image many times."""
    first: dict[bytes, Item] = {}
    for item in items:
        image = item.record.get("image") or item.record.id
        first.setdefault(dumps([str(item.folder), image, item.category, item.record.get("target")]), item)
    if len(first) < len(items):
        log.info(
            f"{len(items) - len(first):,} records repeat an image and its target, which is asked about once."
        )
    return list(first.values())


def ladder(images: ImageSet, own_templates: Pathlike | None, output: Path) -> Laddered:
    images.protect(output)
    check_lines_output(
        output, "ladder", "prompts.jsonl", lambda first: "level" in first and "response" not in first
    )
    templates, prompts = Templates(Path(own_templates).expanduser() if own_templates else None), []
    left_out: list[tuple[Item, str]] = []
    broken: list[tuple[Item, str]] = []
    for item in _each_once(load(images)):
        try:
            if is_blank(item.record.get("image")):  # `collect` would ask without one
                raise RecordError("it has no `image`")
            prompts += _prompts(item, templates, output.parent)
        except RecordError as error:
            left_out.append((item, str(error)))
        else:
            broken += [(item, fault)] if (fault := item.fault()) else []
    advice = f" {_how_to_say()}" if any("`target`" in why for _, why in left_out) else ""
    if not prompts:
        item, why = left_out[0]
        raise InputError(f"No item can be asked about. The first is {item.record.id}: {why}.{advice}")
    write_lines(output.parent, {output.name: prompts}, keeps_earlier=True)
    templates.warn_of_unused()
    if broken:
        warn_of(broken)
        log.warning(
            f"{len(broken):,} image(s) cannot be used. Their prompts are kept, and will count as failed."
        )
    if left_out:
        warn_of(left_out)
        log.warning(f"{len(left_out):,} item(s) were left out.{advice}")
    return Laddered(len(prompts) // len(LEVELS), len(left_out))


def copy_templates(folder: Path) -> list[Path]:
    copies = [folder / f"{kind}.jinja" for kind in KINDS]
    if taken := [path for path in copies if path.exists()]:
        raise InputError(f"{taken[0]} exists already. Move it, or name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in copies:
            path.write_bytes((ASSETS / "prompts" / "tone" / path.name).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
    return copies
