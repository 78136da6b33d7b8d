"""Turns one file's rows into Records, and tells the user how they were read."""

import string
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from itertools import takewhile
from types import MappingProxyType
from typing import Any, Self

from judge._core import Record, arg, as_text, fold, is_blank, log
from judge._json import Json
from judge._records.answers import answer_of, without_prompt
from judge._records.conversions import as_one_text, conversions_of
from judge._records.images import find_images, holds_picture, without_inline
from judge._records.inputs import Input
from judge._records.layouts import layout_of
from judge._records.matching import Matching
from judge._records.names import field_name
from judge._records.paths import replaced
from judge._records.readers.streams import describe
from judge._records.spool import Spool, Stored

_NONE: Mapping[str, Any] = MappingProxyType({})


def shape_of(row: Json) -> Hashable:
    """All that `FieldMap.of_row` looks at in a row of no known layout. Rows of one shape can share a FieldMap."""
    values = row.values()
    return tuple(row), tuple(map(is_blank, values)), tuple(map(holds_picture, values)), layout_of(row) is None


class FieldMap:
    """Makes Records of one input's rows, once `Matching` has said which column is which field.

    Args:
        source: Where the rows are from. The other arguments are those of `Matching`.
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
        self.constants: Json = {}
        matched = Matching(examples, rows, wanted, fixed, source.layout, insist)
        self.mapped, self.bindings, self.layout = matched.mapped, matched.bindings, matched.layout
        self.refusals = matched.refusals
        self._uses_layout, self._fixed = matched.uses_layout, set(map(field_name, fixed))
        self._rows = rows
        self._tells_of_unwrapping = False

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
        conversions = conversions_of(source, self.layout)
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

    def announce(self, said: set[str] | None = None) -> None:
        """Tells the user which layout was recognised, and which fields were found under other names.

        Args:
            said: What was said of earlier files, and is not repeated. It is added to.
        """
        said = set() if said is None else said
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
        if notes and (note := "; ".join(notes)) not in said:
            log.info(f"{self.name}: {note}")
            said.add(note)
        if self._response and isinstance(answer := answer_of(self._response.value(self.examples)), dict):
            log.info(
                f"{self.name}: a response is an object ({', '.join(answer):.80}), and is scored as JSON text. "
                f"If the answer is one part of it, name that with {arg('map', 'response=COLUMN.KEY')}."
            )
        column = self.layout.repeats_by
        if column in self.examples and len({as_text(row.get(column)) for row in self._rows()}) > 1:
            log.info(
                f"{self.name} holds each response once for each `{column}`. {arg('by', column)} parts them."
            )
        self._tells_of_unwrapping = True

    def names(self) -> Iterable[str]:
        """Every field and column that its records may have."""
        yield from (f"original_{name}" if name in self._displaced else name for name in self.examples)
        yield from self.bindings
        yield from self.constants
        if self._options:
            yield "choices"

    def taken_paths(self) -> set[str]:
        """The columns and paths that already mean something, and so are never suggested for another field.

        Many tools call the reference `target` or `label`, so those two stay open. In a file of the tone
        benchmark, though, `target` is the object that is absent.
        """
        fields = self.bindings.keys()
        is_tone = "visible_text" in fields or fields >= {"level", "category"}
        still_open = ("label",) if is_tone else ("label", "target")
        return {
            ".".join((column, *binding.steps))
            for field, binding in self.bindings.items()
            if not (field in still_open and binding.is_own(field))
            for column in (*binding.spellings, *binding.others)
        }

    def lacks_ids(self) -> bool:
        """Whether any row goes by its number."""
        binding = self.bindings.get("id")
        return binding is None or any(is_blank(binding.value(row)) for row in self._rows())

    def record(self, row: Json, number: int) -> Record:
        """The Record of the row with that number, from 1. The row is changed, and must not be used again."""
        fields = {}
        for field, binding, convert in self._plan:
            value = binding.value(row)
            fields[field] = convert(value) if convert else value
        if (
            type(response := fields.get("response")) is str
            and type(question := fields.get("question")) is str
        ):
            fields["response"] = without_prompt(response, question, fields.get("context"))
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
        if given is None or fields["response"] in (given, as_one_text(given)):
            return
        if self._owns_response:
            fields["original_response"] = given
        if self._tells_of_unwrapping:
            self._tells_of_unwrapping = False
            log.info(
                f"{self.name}: only the answer in a response is scored, without thinking, its prompt or an API's "
                f"wrapping (first: record {number})"
            )
