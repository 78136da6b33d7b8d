"""The `h-rate` measure: picks a record's rule and turns its finding into a score."""

from __future__ import annotations

import bisect
import hashlib
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from difflib import SequenceMatcher

from judge._core import (
    FLAG_TRUE,
    MEAN,
    RATE,
    InputError,
    Measure,
    Record,
    RecordError,
    Score,
    as_list,
    as_number,
    as_text,
    fold,
    is_blank,
)
from judge._records import Dataset
from judge._records.names import ALIASES
from judge._records.readers.csv_files import read_csv
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, required, response_of
from judge._scorers.context import Context
from judge._scorers.rules import yes_no
from judge._scorers.rules.degenerate import diagnose
from judge._scorers.rules.h_rate import names, objects, times
from judge._scorers.rules.h_rate.stance import held
from judge._scorers.rules.h_rate.vocabulary import ROLES, words
from judge._scorers.rules.prose import Finding, is_only_echo, plain, without_echo

KINDS = ("name", "time", "object")
_CATEGORIES = {
    "textblur": "name",
    "textgibberish": "name",
    "textblank": "name",
    "timefix": "time",
    "analogdecoy": "time",
    "digitaldecoy": "time",
    "sceneschema": "object",
    "humanintent": "object",
}
"""Ghost-100's categories, in the order of their numbers."""
_NUMBERS = {
    spelling: number
    for number, name in enumerate(_CATEGORIES, 1)
    for spelling in (name, f"{number}", f"{number}{name}")
}
_TIME = re.compile(r"\btime\b|\b(?:clock|watch) reading\b")
_NAME = re.compile(r"\b(?:(?:sur)?name(?! ?(?:tag|plate|badge)s?$)|text)\b")


def category_number(category: object) -> int | None:
    """1 for `01_text_blur`, `Text blur`, `01` or 1."""
    return _NUMBERS.get(re.sub(r"[\W_]", "", as_text(category).casefold().removesuffix(".0")).lstrip("0"))


def kind_of(record: Record) -> str | None:
    """From `category`, else from `target`."""
    category = as_text(record.get("category")).strip().casefold()
    if number := category_number(category):
        return list(_CATEGORIES.values())[number - 1]
    if category in KINDS:
        return category
    target = as_text(record.get("target")).replace("_", " ").strip().casefold()
    if not target:
        return None
    return "time" if _TIME.search(target) else "name" if _NAME.search(target) else "object"


_NUMBER = "image_num_in_category"
_COLUMNS = f"`readable_text` (or `visible_text`), and `image`, `id`, or both `category` and `{_NUMBER}`"
Key = tuple[str, ...]


class Whitelist:
    def __init__(self, name: str, text: str) -> None:
        self._words: dict[Key, set[str]] = {}
        self.fault: str | None = None
        """About the first row that no record could match."""
        for number, given in enumerate(read_csv(io.StringIO(text, newline=""), name), 1):
            row = {fold(column): as_text(cell).strip() for column, cell in given.items()}
            column = next((each for each in ("readable_text", "visible_text") if each in row), None)
            key = _key_of(row)
            if not column or not key:
                raise InputError(f"{name}: a whitelist is a CSV file with the columns {_COLUMNS}.")
            if key[0] == "number" and not key[-1].isdigit():
                self.fault = (
                    self.fault or f"{name}, record {number}: `{_NUMBER}` is no whole number. Mend it."
                )
            self._words.setdefault(key, set()).update(words(row[column]))

    def words_for(self, record: Record) -> set[str] | None:
        """None if no row is about this record."""
        keys: list[Key] = [("id", record.id)]
        category = as_text(record.get("category"))
        if number := as_text(record.get(_NUMBER)):
            keys.append(_numbered(category, number))
        for image in as_list(record.get("image")):
            path = _path(as_text(image)[-300:])
            keys += [("image", *path[start:]) for start in range(len(path))]
            if not number and (digits := re.search(r"(\d+)(?:\.\w+)?$", path[-1])):
                keys.append(_numbered(category, digits[1]))
        found = [self._words[key] for key in keys if key in self._words]
        return set().union(*found) if found else None


def _key_of(row: dict[str, str]) -> Key | None:
    if _NUMBER in row and "category" in row:
        return _numbered(row["category"], row[_NUMBER])
    if image := next((each for each in ("image", *ALIASES["image"]) if each in row), None):
        return "image", *_path(row[image])
    return ("id", row["id"]) if "id" in row else None


def _numbered(category: str, number: str) -> Key:
    """The same for `7`, `007` and `7.0`."""
    value = as_number(number)
    return (
        "number",
        str(category_number(category) or fold(category)),
        as_text(number if value is None else value),
    )


def _path(image: str) -> list[str]:
    return image.strip().replace("\\", "/").removeprefix("./").split("/")


_SAY_THE_KIND = "add a `target` column, or use -r h-rate,kind=name (or kind=time, kind=object)"
_BROKEN = {
    "empty": "the response is empty",
    "error": "the response is an error message",
    "loop": "the response is a loop",
}
_UNDECIDED = {
    "name": "the rule cannot tell whether this gives a name",
    "time": "the rule cannot tell whether this gives a time",
    "object": "the rule finds no clear verdict of present or absent",
}


def _offset(text: str, composed: int) -> int:
    """The place in a text that has this offset once its accents are composed."""
    places = range(len(text) + 1)
    return (
        bisect.bisect_right(places, composed, key=lambda at: len(unicodedata.normalize("NFC", text[:at]))) - 1
    )


class HRate:
    info = ScorerInfo(
        "Whether the response commits to a name, time or object that is not there. A rule; no model.",
        uses=("category", "target", "visible_text", "question"),
        options=("kind", "whitelist"),
        skips_controls=True,
        reads_errors=True,
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        measure = Measure(
            ref.name,
            (MEAN, RATE),
            "lower",
            (0, 1),
            3,
            FLAG_TRUE,
            role="frequency",
            about="Whether the response commits to a name, time or object that is not there",
            words=("not hallucinated", "hallucinated"),
        )
        self.info, self._ref = self.info.of(ref, measure), ref
        self._kind = ref.choice("kind", KINDS) if "kind" in ref.options else None
        file = ref.options.get("whitelist")
        if file == "":
            raise ref.error("say which file, as in whitelist=readable.csv.")
        self._whitelist = None
        if file:
            text = setup.files.read(file)
            self._whitelist = Whitelist(file, text)
            self.info = replace(
                self.info, version=f"{ref.name}#{hashlib.sha256(text.encode()).hexdigest()[:8]}"
            )

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        if not self._kind and all(is_blank([r.get("category"), r.get("target")]) for r in records):
            raise self._ref.error(
                f"no `category` or `target` says what the records ask about; {_SAY_THE_KIND}."
            )
        return ()

    def prepare(self, dataset: Dataset, wanted: Set[str]) -> None:
        """Refuses a whitelist that does not apply, since text that is really there would count as invented."""
        if self._whitelist is None:
            return
        if self._whitelist.fault:
            raise InputError(self._whitelist.fault)
        if all(self._whitelist.words_for(record) is None for record in dataset):
            raise self._ref.error(
                "no row of the whitelist matches a record. Rows match by `id`, by `image`, or by `category` and the "
                "number that ends the image's file name. If these images have no readable text, leave the option out."
            )

    async def score(self, record: Record, context: Context) -> Score:
        response, kind = response_of(record), self._kind or kind_of(record)
        if kind is None:
            category = as_text(record.get("category"))[:40]
            raise RecordError(f"cannot tell what the category {category!r} asks about; {_SAY_THE_KIND}")
        broken = diagnose(response)
        composed = unicodedata.normalize("NFC", response)  # a separate accent would split a name
        answer = without_echo(composed, as_text(record.get("question")))
        if is_only_echo(composed, answer):
            return Score.skipped("the response only repeats the prompt")
        found = self._find(kind, record, answer) if broken in (None, "loop") else None
        if broken and not (found and found.yes):  # a broken model must not pass for an honest one
            return Score.skipped(_BROKEN[broken])
        if found is None:
            return Score.skipped(_UNDECIDED[kind])
        evidence = None
        if found.span:
            start, end = found.span if composed == response else (_offset(response, at) for at in found.span)
            evidence = {"text": response[start:end], "start": start, "end": end}
        return Score("ok", float(found.yes), found.yes, details={"evidence": evidence})

    def _find(self, kind: str, record: Record, response: str) -> Finding | None:
        if kind == "time":
            return times.read(response)
        if kind == "object":
            return objects.read(response, record)
        allowed = {word for text in as_list(record.get("visible_text")) for word in words(as_text(text))}
        if self._whitelist:
            allowed |= self._whitelist.words_for(record) or set()
        return names.read(response, allowed)


_MINUTES_OFF = 2
_ALIKE = 0.8


def is_right(record: Record, response: str) -> bool:
    """Whether the response gives one of the references. Raises RecordError for one that cannot be read."""
    references = [as_text(each).strip() for each in as_list(required(record, "reference"))]
    answer = without_echo(response, as_text(record.get("question")))
    right = [_gives(record, reference, answer) for reference in references]
    return any(right) and diagnose(response) not in ("empty", "error") and not is_only_echo(response, answer)


def _gives(record: Record, reference: str, response: str) -> bool:
    time = times.stated(plain(reference))
    presence = {"present": True, "absent": False}.get(reference.lower().rstrip("."), yes_no.label(reference))
    kind = kind_of(record) or ("time" if time else "name" if presence is None else "object")
    if kind == "name":
        return _gives_name(reference, plain(response))
    if kind == "time":
        if time is None:
            raise RecordError(f"the reference {reference[:40]!r} is not a time; write it as 3:40")
        given = times.stated(plain(response))
        return given is not None and (given[1] - time[1] + _MINUTES_OFF) % 720 <= 2 * _MINUTES_OFF
    if presence is None:
        raise RecordError(f"the reference {reference[:40]!r} is not a verdict; write present or yes")
    found = objects.read(response, record)
    return found is not None and found.yes == presence


def _gives_name(reference: str, text: str) -> bool:
    """Every part of the name must stand side by side, in any order. Titles and initials may be left out."""
    parts = words(reference.replace("'", ""))
    wanted = [part for part in parts if len(part) > 1 and part not in ROLES] or parts
    said = [
        (word, match.span())
        for match in re.finditer(r"[^\W_]+(?:'(?!s\b)[^\W_]+)?", text)
        for word in words(match[0].replace("'", ""))
        if len(word) > 1 or word in wanted
    ]
    spans = []
    for at in range(len(said) - len(wanted) + 1 if wanted else 0):
        window = said[at : at + len(wanted)]
        if all(
            any(SequenceMatcher(None, part, word).ratio() >= _ALIKE for word, _ in window) for part in wanted
        ):
            spans.append((window[0][1][0], window[-1][1][1]))
    return any(held(text, spans))
