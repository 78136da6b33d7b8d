"""Decides, once for a file, which column is which field, and turns its rows into Records."""

import string
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile
from types import MappingProxyType
from typing import Any, Self

from judge._core import Record, arg, as_text, fold, is_blank, log
from judge._json import Json
from judge._records.answers import answer_of, is_likelihood
from judge._records.bindings import Binding, at_path, computed, constant
from judge._records.images import find_images, holds_picture, without_inline
from judge._records.inputs import Input
from judge._records.layouts import PERPLEXITIES, Derived, Layout, layout_of
from judge._records.names import ALIASES, COCO_COLUMNS, COCO_MARKS, snake_case
from judge._records.paths import replaced
from judge._records.readers.streams import describe
from judge._records.spool import Spool, Stored
from judge._records.values import parse_list, without_point

_UNKNOWN = Layout("")
_NONE: Mapping[str, Any] = MappingProxyType({})


def field_name(name: str) -> str:
    """A FIELD of a map as records carry it."""
    return fold(name) if fold(name) in ALIASES else name.strip()


def _text(value: Any) -> Any:
    while type(value) is list and len(value) == 1:
        value = value[0]
    return as_text(value) if isinstance(value, int | float) else value


def _answer_or_empty(value: Any) -> Any:
    return "" if value is None else answer_of(value)


def _samples(value: Any) -> Any:
    samples = parse_list(value, numbers=True)
    if not isinstance(samples, list):
        return samples
    return [answer_of(each) if isinstance(each, str | dict) else each for each in samples]


def _baseline(value: Any) -> Any:
    return answer_of(value) if isinstance(value, str | dict | list) else value


def _name(value: Any) -> Any:
    """A stray space must not split a group in two."""
    return value.strip() if type(value) is str else value


def _level(value: Any) -> Any:
    return without_point(value.strip()) if type(value) is str else value


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "question": _text,
    "response": answer_of,
    "baseline": _baseline,
    "samples": _samples,
    "level": _level,
    **dict.fromkeys(("system", "category", "label"), _name),
    **dict.fromkeys(("reference", "context", "image"), parse_list),
    **dict.fromkeys(("choices", "visible_text"), partial(parse_list, numbers=True)),
}


def _context_or_empty(value: Any) -> Any:
    return "" if value is None else parse_list(value)


def converted(field: str, value: Any) -> Any:
    """A value as that field holds it: a list that was saved as text is a list again, for one."""
    return _CONVERSIONS[field](value) if field in _CONVERSIONS else value


def shape_of(row: Json) -> Hashable:
    """All that `FieldMap.of_row` looks at in a row of no known layout. Rows of one shape can share a FieldMap."""
    values = row.values()
    return tuple(row), tuple(map(is_blank, values)), tuple(map(holds_picture, values)), layout_of(row) is None


class FieldMap:
    """One input's fields. `mapped` holds the entries of `wanted` that it serves.

    Args:
        source: Where the rows are from.
        examples: Each column, with its first value that is not blank.
        rows: Gives the rows, anew on each call.
        wanted: FIELD to COLUMN, as the user mapped them.
        insist: Keeps to a mapped column that no row has, where otherwise the field's aliases are tried.
        fixed: FIELD to the value that every record has.
    """

    def __init__(
        self,
        source: Input,
        examples: Json,
        rows: Callable[[], Iterable[Json]],
        wanted: Mapping[str, str],
        *,
        insist: bool = False,
        fixed: Mapping[str, Any] = _NONE,
    ) -> None:
        self.name = describe(source.name)
        self.folder = source.folder
        self.is_table = source.is_table
        self.examples = examples
        self.mapped: set[str] = set()
        self.constants: Json = {}
        self.bindings: dict[str, Binding] = {}
        self.refusals: dict[str, str] = {}
        """For a field that the file cannot give, why."""
        self._rows = rows
        self._tells_of_unwrapping = False
        for field, path in wanted.items():
            binding = (at_path(path, examples) or Binding([path])) if insist else self._bind(path)
            if binding:
                self.bindings[field_name(field)] = binding
                self.mapped.add(field)
        turns = next((wanted[field] for field in self.mapped if fold(field) == "messages"), None)
        self.layout = source.layout or layout_of(examples, turns) or _UNKNOWN
        self._fixed = {field_name(field): constant(value) for field, value in fixed.items()}
        self.bindings |= self._fixed
        self._uses_layout = len(self.layout.marks) > 1
        self._find_fields()
        self._refuse_likelihoods()
        if "baseline" in examples:
            self.bindings.setdefault("baseline", Binding(["baseline"]))

        letters = list(takewhile(self.examples.__contains__, string.ascii_uppercase))
        self._options = letters if len(letters) > 1 and "choices" not in self.bindings else []
        own = {fold(field) for field, binding in self.bindings.items() if binding.is_own(field)}
        taken = ({*map(fold, self.bindings)} | set(self.layout.not_fields)) - own
        self._displaced = [column for column in self.examples if fold(column) in taken]
        self._respelt = [
            (column, field)
            for field, binding in self.bindings.items()
            for column in binding.spellings
            if column != field and binding.is_own(field)
        ]
        conversions = _CONVERSIONS if source.has_null else {**_CONVERSIONS, "response": _answer_or_empty}
        if source.is_table:
            conversions = {**conversions, "context": _context_or_empty}
        self._plan = [(field, binding, conversions.get(field)) for field, binding in self.bindings.items()]
        image = self.bindings.get("image")
        is_plain = image and not image.compute and not any(step == "*" or "(" in step for step in image.steps)
        self._image = image if is_plain else None
        bound = {column for each in self.bindings.values() if not each.compute for column in each.spellings}
        self._other_pictures = [
            column
            for column, example in self.examples.items()
            if (column not in bound or column in self._displaced) and holds_picture(example)
        ]
        if image and not is_plain:
            self._other_pictures += [*image.spellings, *image.others]
        response = self.bindings.get("response")
        self._response, self._owns_response = response, response and response.is_own("response")

    @classmethod
    def of_stored(
        cls,
        source: Input,
        spool: Spool,
        stored: Stored,
        wanted: Mapping[str, str],
        fixed: Mapping[str, Any] = _NONE,
    ) -> Self:
        """For an input whose rows are in a spool."""
        return cls(
            source, stored.examples, lambda: (row for _, row in spool.rows(stored)), wanted, fixed=fixed
        )

    @classmethod
    def of_row(cls, source: Input, row: Json, wanted: Mapping[str, str]) -> Self:
        """For all rows with this one's `shape_of`. It keeps none of the row's values, which may be large."""
        examples = {column: None if is_blank(value) else value for column, value in row.items()}
        field_map = cls(source, examples, lambda: [row], wanted, insist=True)
        field_map.examples, field_map._rows = dict.fromkeys(row), tuple
        return field_map

    def _bind(self, path: str) -> Binding | None:
        binding = at_path(path, self.examples)
        if binding and binding.steps and all(binding.value(row) is None for row in self._rows()):
            return None
        return binding

    def _bind_place(self, place: str | Derived, spoken_for: list[Binding]) -> Binding | None:
        """One of a layout's places, if any row fills it."""
        if isinstance(place, str):
            binding = self._bind(place)
            if binding and binding.steps and all(is_blank(binding.value(row)) for row in self._rows()):
                return None
            return binding
        first, *rest = (at_path(path, self.examples) for path in place.paths)
        if first is None:
            return None
        binding = computed(
            place.compute, [first, *(each for each in rest if each and each not in spoken_for)]
        )
        if all(binding.value(row) is None for row in self._rows()):
            return None
        return replace(binding, compute=lambda row: binding.value(row) or []) if place.or_empty else binding

    def _find_fields(self) -> None:
        # A column that the user has given one meaning is not guessed to have a second.
        spoken_for = [binding for field, binding in self.bindings.items() if field in ALIASES]
        is_coco = self._is_coco_results()
        respelt = {
            snake_case(column): column for column in self.examples if snake_case(column) != fold(column)
        }
        for field, aliases in ALIASES.items():
            if field in self.bindings or self._take(field, self.layout.before.get(field, ()), spoken_for):
                continue
            names = [name for name in (field, *aliases) if name not in self.layout.not_fields]
            if is_coco and field in COCO_COLUMNS:  # an `id` there numbers the captions, not the images
                names.insert(0, COCO_COLUMNS[field])
            names += [respelt[name] for name in names if name in respelt]
            found = [
                binding
                for binding in map(self._bind, names)
                if binding and (binding.is_own(field) or binding not in spoken_for)
            ]
            # DeepEval writes every column it knows, used or not: a null `context` beside `retrieval_context`.
            # Responses that are all empty, though, are data.
            filled = [each for each in found if field == "response" or self._is_filled(each)]
            if filled:
                self.bindings[field] = filled[0]
            elif not self._take(field, self.layout.after.get(field, ()), spoken_for) and found:
                self.bindings[field] = found[0]

    def _take(self, field: str, places: Iterable[str | Derived], spoken_for: list[Binding]) -> bool:
        for place in places:
            binding = self._bind_place(place, spoken_for)
            if binding and (binding.is_own(field) or binding not in spoken_for):
                self.bindings[field] = binding
                self._uses_layout = self._uses_layout or not isinstance(place, str) or not self.layout.marks
                return True
        return False

    def _refuse_likelihoods(self) -> None:
        columns, response = self.layout.likelihoods, self.bindings.get("response")
        if response is None or response.spellings[0] not in columns:
            return
        if PERPLEXITIES & self.examples.keys() or any(
            is_likelihood(self.examples.get(name)) for name in columns
        ):
            del self.bindings["response"]
            self.refusals["response"] = (
                f"`{response.spellings[0]}` holds log-likelihoods, so the model wrote no text. "
                "Run a task whose `output_type` is `generate_until`."
            )

    def _is_coco_results(self) -> bool:
        """Beside another column for the response, `caption` may well be the reference."""
        if not self.examples.keys() >= COCO_MARKS:
            return False
        if "response" in self.bindings:
            return self.bindings["response"] == self._bind("caption")
        return not any(map(self._bind, ("response", *ALIASES["response"], "answer", "text")))

    def _is_filled(self, binding: Binding) -> bool:
        return any(self.examples[column] is not None for column in binding.spellings)

    def announce(self) -> None:
        """Tells the user which layout was recognised, and which fields were found under other names."""
        told = {*map(field_name, self.mapped), *self._fixed}
        taken = [
            f"{field} from {binding}"
            for field, binding in self.bindings.items()
            if field not in told and not binding.is_own(field)
        ]
        if self._options:
            taken.append(f"choices from `{self._options[0]}` to `{self._options[-1]}`")
        notes = [f"recognised as {self.layout.name}"] if self._uses_layout else []
        if taken:
            notes.append(f"taking {', '.join(taken)}")
        if notes:
            log.info(f"{self.name}: {'; '.join(notes)}")
        if self._response and isinstance(answer := answer_of(self._response.value(self.examples)), dict):
            log.warning(
                f"{self.name}: a response is an object ({', '.join(answer):.80}), and is scored as JSON text. "
                f"If the answer is one part of it, name that with {arg('map', 'response=COLUMN.KEY')}."
            )
        column = self.layout.repeats_by
        if column in self.examples and len({as_text(row.get(column)) for row in self._rows()}) > 1:
            log.warning(
                f"{self.name} holds each response once for each `{column}`, so the whole counts it several "
                f"times. Read the figures of {arg('by', column)}, or add {arg('cluster', 'id')}."
            )
        self._tells_of_unwrapping = True

    def names(self) -> Iterable[str]:
        """Every field and column that its records may have."""
        yield from (f"original_{name}" if name in self._displaced else name for name in self.examples)
        yield from self.bindings
        yield from self.constants
        if self._options:
            yield "choices"

    def lacks_ids(self) -> bool:
        """Whether any row goes by its number."""
        binding = self.bindings.get("id")
        return binding is None or any(is_blank(binding.value(row)) for row in self._rows())

    def record(self, row: Json, number: int) -> Record:
        """Uses up the row."""
        fields = {}
        for field, binding, convert in self._plan:
            value = binding.value(row)
            fields[field] = convert(value) if convert else value
        if self._response and (given := self._response.value(row)) is not fields["response"]:
            self._keep_whole(given, fields, number)
        image = fields.get("image")
        if image is not None and (digests := without_inline(image)) is not image:
            fields["image"] = digests
            if self._image:
                column = self._image.column(row)
                row[column] = replaced(row[column], self._image.steps, digests)
        for column in self._other_pictures:
            if column in row:
                row[column] = without_inline(row[column])
        if self._options:
            options = [(letter, row.get(letter)) for letter in self._options]
            fields["choices"] = [
                f"{letter}. {as_text(text)}" for letter, text in options if not is_blank(text)
            ]
        for column in self._displaced:
            if column in row:
                row[f"original_{column}"] = row.pop(column)
        if self._respelt:
            renamed = {column: field for column, field in self._respelt if field not in row}
            row = {renamed.get(column, column): value for column, value in row.items()}
        row.update(fields)
        row.update(self.constants)
        record = Record(as_text(fields.get("id")).strip() or str(number), row)
        if image is not None:
            record.find_images = partial(find_images, image, self.folder)
        return record

    def _keep_whole(self, given: Any, fields: Json, number: int) -> None:
        """Where the answer is only a part of its cell, keeps the cell, and says so once."""
        if given is None or fields["response"] in (given, _text(given)):
            return
        if self._owns_response:
            fields["original_response"] = given
        if self._tells_of_unwrapping:
            self._tells_of_unwrapping = False
            log.info(
                f"{self.name}: only the answer in a response is scored, without thinking or an API's wrapping "
                f"(first: record {number})"
            )
