"""A benchmark's questions as input for `collect`, and the answers as its own script reads them, by `[collect]`."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from judge._core import InputError, Record, RecordError, arg, as_number, as_text, lookup
from judge._json import Json
from judge._records import Dataset
from judge._rubric import Rubric, RubricFiles, ScorerRef, built_in_rubrics
from judge._rubric.expression import Expression, known
from judge._rubric.source import read_source
from judge._rubric.texts import Texts
from judge._scorers.protocol.fields import ROW_NUMBER, OfficialRows


def protocol_named(records: Any) -> ScorerRef | None:
    """The protocol that stands where a file would. A file of that very name outranks a built-in one."""
    if isinstance(records, list | tuple) and len(records) == 1:
        records = records[0]
    if not isinstance(records, str | os.PathLike):
        return None
    name = os.fspath(records).partition(",")[0]
    is_built_in = name in built_in_rubrics() and not os.path.isfile(records)
    return ScorerRef.parse(os.fspath(records)) if is_built_in or name.endswith(".jinja") else None


class Benchmark:
    """Raises InputError if its questions cannot be had."""

    def __init__(self, ref: ScorerRef, files: RubricFiles) -> None:
        rubric = Rubric(ref, files)
        if (keys := rubric.protocol.collect) is None:
            able = (
                name
                for name in built_in_rubrics()
                if "collect" in read_source(ScorerRef.parse(name), files).keys
            )
            raise ref.error(f"it has no questions to ask. Name a file of them, or one of: {', '.join(able)}.")
        ref.allow("source", "data", *rubric.front.options)
        self._ref, self._keys, self.max_tokens = ref, keys, keys.max_tokens
        self.columns = set(keys.write)
        """What every line of its answers has."""
        texts = {"ask": keys.ask, "skip": keys.skip, "system_prompt": keys.system_prompt, "image": keys.image}
        texts |= {"temperature": keys.temperature} | {
            f"write.{name}": text for name, text in keys.write.items()
        }
        self._expressions = {
            key: Expression(text, f"collect.{key}", rubric.source) for key, text in texts.items() if text
        }
        specs = rubric.protocol.tables | keys.tables
        self._tables = [OfficialRows(name, specs[name], rubric, ref) for name in keys.questions]
        self._rows = {
            f"{table.name}/{key}" if len(self._tables) > 1 else key: (table.name, row)
            for table in self._tables
            for key, (row, *_) in self._loaded(table).items()
        }
        self._texts = Texts(replace(rubric.protocol, texts=keys.texts), ref, files)
        self._texts.load()

    def _loaded(self, table: OfficialRows) -> dict[str, list[Json]]:
        try:
            return table.loaded()
        except InputError as error:
            images = f" The images are in {self._keys.get_images}." if self._keys.image else ""
            raise InputError(f"{error}{images}") from None

    def _value(self, key: str, question: str, given: Json | None = None) -> Any:
        table, row = self._rows[question]
        names = {"table": table, "texts": self._texts.loaded} | (given or {})
        if key not in self._expressions:
            return None
        try:
            return self._expressions[key](
                lambda name: names[name] if name in names else known(lookup(row, name))
            )
        except RecordError as error:
            raise self._ref.error(
                f"question {question:.60}: {error}. Is the file the benchmark's own?"
            ) from None

    @property
    def image_folder(self) -> str | None:
        """That beside the questions, if the user has brought them."""
        if not self._keys.image:
            return None
        return next(
            (str(table.path.parent / "images") for table in self._tables if not table.keys.sha256), None
        )

    def records(self) -> list[Json]:
        """The questions, in the benchmark's order."""
        records = []
        for question in self._rows:
            if not self._value("skip", question):
                if not (asked := self._value("ask", question)):
                    raise self._ref.error(
                        f"question {question:.60} has no text. Is the file the benchmark's own?"
                    )
                record = {"id": question, "question": asked}
                if isinstance(asked, list) and isinstance(asked[0], str):
                    record = {"id": question, "turns": asked}
                elif isinstance(asked, list):
                    record |= {"question": lookup(asked[-1], "content"), "history": asked[:-1]}
                records.append(
                    record | {"image": self._value("image", question)} if self._keys.image else record
                )
        return records

    def require_images(self, dataset: Dataset) -> None:
        """A question without its image would be answered blind, or leave a gap in the figure."""
        for record in dataset if self._keys.image else ():
            try:
                record.images()
            except RecordError as error:
                raise self._ref.error(
                    f"question {record.id}: {str(error).partition('; ')[0].rstrip('.')}. Get the images from "
                    f"{self._keys.get_images}, and name their folder with {arg('image_folder', 'DIR')}."
                ) from None

    def system_prompt(self, record: Record) -> str:
        """It may be empty."""
        return as_text(self._value("system_prompt", record.id))

    def temperature(self, record: Record) -> float | None:
        """None if the benchmark leaves it open."""
        return as_number(self._value("temperature", record.id))

    def line(self, record: Record, turns: list[Json]) -> Json:
        """One question's line, from what each of its turns gave."""
        last = turns[-1]
        given = {"system_prompt": None} | last | {"responses": [turn["response"] for turn in turns]}
        own = self._rows[record.id][1] if self._keys.keep else {}
        line = {name: value for name, value in own.items() if name != ROW_NUMBER}
        line |= {name: self._value(f"write.{name}", record.id, given) for name in self._keys.write}
        for note in ("error", "cut_off", "thinking"):
            line |= next(({note: turn[note]} for turn in turns if note in turn), {})
        return line
