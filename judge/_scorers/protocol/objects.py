"""Finds the objects that a description names, among those that are in its image and those that would be tempting."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from judge._core import Record, as_list, as_text
from judge._json import Json
from judge._rubric import Rubric, RubricFiles
from judge._rubric.protocol import Objects
from judge._scorers.base import response_of
from judge._scorers.captions.chair.tagger import Tagger, are_words
from judge._scorers.captions.kept import Kept
from judge._scorers.context import Context

FIELDS = PRESENT, TEMPTING = "objects", "tempting"
GIVEN = ("mentions", "invented", "covered", "tempted")
"""The counts that expressions may read."""


def _places(objects: Sequence[str], related: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Which object each word names: the first to which it is related, or else the first that is called so."""
    words = [(word, place) for place, name in enumerate(objects) for word in related.get(name, ())]
    return dict(reversed([*words, *((name, place) for place, name in enumerate(objects))]))


class Mentions:
    """It shares its tagger with `chair`."""

    def __init__(self, keys: Objects, rubric: Rubric, files: RubricFiles) -> None:
        self._keys, self._texts, self._files, self._name = keys, rubric.texts, files, rubric.name
        self._kept: Kept | None = None

    @cached_property
    def _tagger(self) -> Tagger:
        return Tagger(self._files.downloads)

    @cached_property
    def _vocabulary(self) -> set[str]:
        related = self._texts.loaded[self._keys.related]
        return set(related).union(*related.values())

    def load(self) -> Kept:
        """Raises InputError if the words or the tagger cannot be had."""
        self._texts.load()
        self._kept = self._kept or Kept(self._name, self._files, lambda: self._tagger.name)
        return self._kept

    def find(self, record: Record, context: Context) -> tuple[Json, Json]:
        """The counts, with a `value` of 1 if nothing is invented; and the words behind them. Raises RecordError."""
        text = response_of(record)
        nouns = self.load().get([text], context, lambda: self._tagger.nouns(text), are_words)
        related, neutral = (
            self._texts.loaded[self._keys.related],
            self._texts.loaded[self._keys.neutral].split(),
        )
        present, tempting = (_places([*map(as_text, as_list(record.get(name)))], related) for name in FIELDS)
        mentioned = [noun for noun in nouns if noun in self._vocabulary]
        telling = [noun for noun in mentioned if noun not in neutral]
        invented = [noun for noun in telling if noun not in present]
        counts = {
            "value": float(not invented),
            "mentions": len(mentioned),
            "invented": len(invented),
            "covered": len({present[noun] for noun in telling if noun in present}),
            "tempted": len({tempting[noun] for noun in invented if noun in tempting}),
        }
        return counts, {"mentioned": mentioned, "hallucinated": invented}
