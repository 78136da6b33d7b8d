"""Decides, once for a file, which column is which field."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from judge._core import as_list, as_text, fold, is_blank
from judge._json import Json
from judge._records.answers import is_likelihood
from judge._records.bindings import Binding, at_path, computed, constant
from judge._records.chat.conversation import after_system_prompt
from judge._records.layouts import PERPLEXITIES, Derived, Layout, layout_of
from judge._records.names import (
    ALIASES,
    COCO_COLUMNS,
    COCO_MARKS,
    PLAINLY,
    SYSTEM_PROMPTS,
    UNREAD,
    field_name,
    snake_case,
)
from judge._records.values import is_prose, parse_list

_UNKNOWN = Layout("")


class Matching:
    """Where each field is. The user's word comes first, then the layout and the usual names.

    Args:
        examples: Each column, with its first value that is not blank.
        rows: Gives the rows, anew on each call.
        wanted: FIELD to COLUMN, as the user mapped them.
        fixed: FIELD to the value that every record has.
        layout: That of a file which is known by its form.
        insist: Keeps to a mapped column that no row has, where otherwise the field's aliases are tried.
    """

    def __init__(
        self,
        examples: Json,
        rows: Callable[[], Iterable[Json]],
        wanted: Mapping[str, str],
        fixed: Mapping[str, Any],
        layout: Layout | None,
        insist: bool,
    ) -> None:
        self._examples, self._rows = examples, rows
        self.bindings: dict[str, Binding] = {}
        self.mapped: set[str] = set()
        """The entries of `wanted` that the file serves."""
        self.refusals: dict[str, str] = {}
        """For a field that the file cannot give, why."""
        for field, path in wanted.items():
            binding = (at_path(path, examples) or Binding([path])) if insist else self._bind(path)
            if binding:
                self.bindings[field_name(field)] = binding
                self.mapped.add(field)
        self.bindings |= {field_name(field): constant(value) for field, value in fixed.items()}
        turns = next((wanted[field] for field in self.mapped if fold(field) == "messages"), None)
        self.layout = layout or layout_of(examples, turns) or _UNKNOWN
        self.uses_layout = len(self.layout.marks) > 1
        is_named = "system" in self.bindings
        self._find_fields()
        self._take(UNREAD, self.layout.after.get(UNREAD, ()), [])
        if not is_named:
            self._tell_variants_apart()
        if "history" not in map(fold, (*self.mapped, *fixed)):
            self._add_system_prompt()
        self._refuse_likelihoods()
        if "baseline" in examples:
            self.bindings.setdefault("baseline", Binding(["baseline"]))

    def _bind(self, path: str) -> Binding | None:
        binding = at_path(path, self._examples)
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
        parts = [at_path(path, self._examples) if path else None for path in place.paths]
        if (first := parts[0]) is None:
            return None
        binding = computed(
            place.compute, [first, *(each if each not in spoken_for else None for each in parts[1:])]
        )
        if all(binding.value(row) is None for row in self._rows()):
            return None
        return replace(binding, compute=lambda row: binding.value(row) or []) if place.or_empty else binding

    def _find_fields(self) -> None:
        # A column that the user has given one meaning is not guessed to have a second.
        spoken_for = [binding for field, binding in self.bindings.items() if field in ALIASES]
        is_coco = self._is_coco_results()
        respelt = {
            snake_case(column): column for column in self._examples if snake_case(column) != fold(column)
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
                self.bindings[field] = self._completed(field, filled[0])
            elif (
                not self._take(field, [*self.layout.after.get(field, ()), *self._plainly(field)], spoken_for)
                and found
            ):
                self.bindings[field] = found[0]

    def _plainly(self, field: str) -> list[str]:
        """The one column whose name leaves no doubt, if there is just one."""
        filled = (column for column, example in self._examples.items() if example is not None)
        named = [
            column
            for column in filled
            if field in PLAINLY and re.fullmatch(PLAINLY[field], snake_case(column))
        ]
        if field == "context":  # and not the documents' names
            named = [column for column in named if any(is_prose(row.get(column)) for row in self._rows())]
        return named if len(named) == 1 else []

    def _add_system_prompt(self) -> None:
        prompt = next(
            (each for each in map(self._bind, SYSTEM_PROMPTS) if each and self._is_filled(each)), None
        )
        if prompt and prompt not in self.bindings.values():
            turns = self.bindings.get("history")
            parts = [turns, prompt] if turns else [prompt]
            self.bindings["history"] = computed(
                lambda *cells: after_system_prompt(cells[-1], *cells[:-1]), parts
            )

    def _tell_variants_apart(self) -> None:
        system, variant = self.bindings.get("system"), self.layout.variant and self._bind(self.layout.variant)
        if system and variant and len({as_text(variant.value(row)) for row in self._rows()}) > 1:
            self.bindings["system"] = computed(lambda name, which: f"{name}: {which}", [system, variant])

    def _completed(self, field: str, own: Binding) -> Binding:
        """Records without the field take it from their conversation, whose evidence also adds to a context."""
        places = self.layout.after.get(field, ()) if self.layout.turns else ()
        gaps = (None,) if field == "response" else (None, "")
        if not places or not (field == "context" or any(own.value(row) in gaps for row in self._rows())):
            return own
        turns = self._bind_place(places[0], [])
        if turns is None:
            return own

        def value(row: Json) -> Any:
            given = own.value(row)
            if field == "context" and not is_blank(chunks := as_list(parse_list(given))):
                more = [chunk for chunk in turns.value(row) or () if chunk not in chunks]
                return chunks + more if more else given
            return given if given not in gaps or (found := turns.value(row)) is None else found

        return replace(own, compute=value, others=tuple(turns.spellings))

    def _take(self, field: str, places: Iterable[str | Derived], spoken_for: list[Binding]) -> bool:
        for place in places:
            binding = self._bind_place(place, spoken_for)
            if binding and (binding.is_own(field) or binding not in spoken_for):
                self.bindings[field] = binding
                is_its_own = self.layout is not _UNKNOWN and not (
                    isinstance(place, str) and self.layout.marks
                )
                self.uses_layout = self.uses_layout or is_its_own
                return True
        return False

    def _refuse_likelihoods(self) -> None:
        columns, response = self.layout.likelihoods, self.bindings.get("response")
        if response is None or response.spellings[0] not in columns:
            return
        if PERPLEXITIES & self._examples.keys() or any(
            is_likelihood(self._examples.get(name)) for name in columns
        ):
            del self.bindings["response"]
            self.refusals["response"] = (
                f"`{response.spellings[0]}` holds log-likelihoods, so the model wrote no text. "
                "Run a task whose `output_type` is `generate_until`."
            )

    def _is_coco_results(self) -> bool:
        """Beside another column for the response, `caption` may well be the reference."""
        if not self._examples.keys() >= COCO_MARKS:
            return False
        if "response" in self.bindings:
            return self.bindings["response"] == self._bind("caption")
        return not any(map(self._bind, ("response", *ALIASES["response"], "answer", "text")))

    def _is_filled(self, binding: Binding) -> bool:
        return any(self._examples[column] is not None for column in binding.spellings)
