"""The one interface behind every measure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol, runtime_checkable

import pydantic

from judge._core import Measure, Record, RecordError, Score, arg, as_text, is_blank, suggest
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._records import Dataset
from judge._rubric import RubricFiles, ScorerRef
from judge._scorers.context import Context


@dataclass(frozen=True)
class ScorerInfo:
    """All that others know of a scorer. A run folder stores it.

    A built-in scorer's class has one without a name, which `judge rubrics` shows, and `of` completes it. If the
    scorer cannot be built from its name alone, or only with a download, that info also has its metrics.
    """

    about: str = ""
    needs: tuple[tuple[str, ...], ...] = (("response",),)
    """Fields that the input must have: one of each tuple."""
    uses: tuple[str, ...] = ()
    """Fields that are read if they are there."""
    options: tuple[str, ...] = ()
    name: str = ""
    ref: str = ""
    """How the user named it, from which the registry can build it again."""
    version: str = ""
    """Its part of the signature, which covers all that decides its scores."""
    revision: int = 1
    """Rises when the code behind its scores changes. A replay takes another revision's scores as stored."""
    measures: tuple[Measure, ...] = ()
    cautions: tuple[str, ...] = ()
    """What the user should know about these settings, before anything is paid for."""
    by: tuple[str, ...] = ()
    """The fields that group its figures, if the input has them and the user names none."""
    cluster: str | None = None
    """Likewise, the field that clusters the records."""
    columns: tuple[str, ...] = ()
    """The columns of an answer file that does not name them."""
    makes_pairs: bool = False
    """True if it turns the records of several systems into pairs, which no other scorer may then count."""
    asks_judge: bool = False
    votes: int | None = None
    """How many votes each judge gives, where a score is their mean."""
    model: str | None = None
    """A model of its own, which it asks in place of the judge."""
    after: bool = False
    """True if it works from the other scorers' scores."""
    copies_scores: bool = False
    """True if the fields that it needs hold verdicts, which whoever labels the records must not see."""
    needs_corpus: bool = False
    """True if it cannot score one record without having seen them all."""
    skips_controls: bool = False
    """True if control items, whose target is there, must stay out of its figures."""
    reads_errors: bool = False
    """True if it has its own rule for a response that is an error message. The others skip that record."""
    examples: tuple[str, ...] = ()
    """The key of each record that its judge is shown with the answer, and on which it so cannot be checked."""
    is_users_code: bool = False
    """True if a run folder cannot rebuild it."""

    def of(self, ref: ScorerRef, *measures: Measure, **changes: Any) -> ScorerInfo:
        """The info of the scorer that `ref` names. Raises InputError for an unknown option."""
        ref.allow(*self.options)
        named = replace(self, name=ref.name, ref=ref.text, version=ref.name, measures=measures)
        return replace(named, **changes)

    def revised(self, revision: int) -> ScorerInfo:
        """The same with this revision, which its signature then names."""
        return (
            self
            if revision == 1
            else replace(self, revision=revision, version=f"{self.version} rev={revision}")
        )

    @property
    def keys(self) -> list[str]:
        """The keys of its scores in the results."""
        return [measure.rubric for measure in self.measures if measure.judge is None]

    @property
    def shows(self) -> set[str]:
        """The fields that a model is shown if a record has them."""
        return set(self.uses) if (self.asks_judge or self.model) and not self.columns else set()

    @property
    def stem(self) -> str:
        """Its name without its options."""
        return self.name.partition(",")[0]


@cache
def _infos() -> pydantic.TypeAdapter[list[ScorerInfo]]:
    return pydantic.TypeAdapter(list[ScorerInfo])


def infos_to_json(infos: Sequence[ScorerInfo]) -> list[Json]:
    """As `run.json` holds them."""
    stored: list[Json] = _infos().dump_python(list(infos), mode="json", exclude_defaults=True)
    return stored


def infos_of(stored: Any) -> list[ScorerInfo]:
    """Raises ValueError unless `infos_to_json` wrote them."""
    return _infos().validate_python(stored)


class Scorer(Protocol):
    info: ScorerInfo

    async def score(self, record: Record, context: Context) -> Score | Mapping[str, Score]:
        """One score, or one for each of `info.keys`. A RecordError fails this record alone."""


@runtime_checkable
class Fits(Protocol):
    """A scorer that looks at the whole input before any record is scored."""

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        """Gives any warnings, and raises InputError for input that it cannot score.

        It may iterate more than once, and may complete `info` with what depends on the input.
        """


@runtime_checkable
class Prepares(Protocol):
    """A scorer that completes the input: it adds fields, or makes other records of it. A replay skips this."""

    def prepare(self, dataset: Dataset, wanted: Set[str]) -> None:
        """Calls `dataset.reshape`. `wanted` holds the fields that the run reads. Raises InputError."""


@runtime_checkable
class Brings(Protocol):
    """A scorer that may have records of its own, as a benchmark of judges has."""

    def own_records(self) -> list[Json]:
        """They are scored if the user gives no input. Raises InputError."""


@dataclass(frozen=True)
class Setup:
    """What a scorer may depend on besides its options. A replay gives it the same again."""

    judges: JudgeConfig
    files: RubricFiles
    others: Sequence[ScorerInfo] = ()
    """For a scorer that comes `after`: the run's other scorers."""
    dry_run: bool = False

    def flagging(self, ref: ScorerRef, name: str) -> list[Measure]:
        """The others' measures that flag records, and that an option of `ref` means by this name. Raises InputError.

        The name has no options, since commas set those off too. It is a scorer's or a measure's, or else a title.
        """
        named: dict[str, list[Measure]] = {}
        titled: dict[str, list[Measure]] = {}
        for info in self.others:
            for measure in (measure for measure in info.measures if measure.flag_rule):
                for own in dict.fromkeys([info.stem, info.stem + measure.rubric.removeprefix(info.name)]):
                    named.setdefault(own, []).append(measure)
                if measure.title:
                    titled.setdefault(measure.title, []).append(measure)
        known = titled | named
        if name in known:
            return known[name]
        advice = suggest(name, known) if known else f"Add it with {arg('rubrics', name)}."
        raise ref.error(f"this run has no other measure `{name}` that flags records. {advice}")


class BuiltIn(Protocol):
    """The class of a scorer that has code of its own."""

    @property
    def info(self) -> ScorerInfo: ...

    def __call__(self, ref: ScorerRef, setup: Setup) -> Scorer: ...


def required(record: Record, *names: str) -> Any:
    """The first of these fields that has a value."""
    for name in names:
        if not is_blank(value := record.get(name)):
            return value
    raise RecordError("the record has no " + " or ".join(f"`{name}`" for name in names))


CONTEXT_OR_CONVERSATION = ("context", "messages", "conversations", "history")
"""For a scorer's `needs`, if it also takes what the system and the user said as evidence."""


def response_of(record: Record) -> str:
    """An empty response is data; a missing one is not."""
    response = record.get("response")
    if response is None:
        raise RecordError("the record has no `response`")
    return as_text(response)
