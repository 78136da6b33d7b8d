"""A cascade: a cheap scorer settles the clear records, and a dear one is asked only about the doubtful."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from judge._core import FLAG_TRUE, RATE, Measure, Metric, Record, Score, as_number
from judge._records import Dataset
from judge._rubric import ScorerRef
from judge._scorers.base import Fits, Prepares, Scorer, Setup
from judge._scorers.context import Context

FIRST, BAND = "cascade", "band"
ASKED = Metric(
    "asked",
    "rate",
    ("asked",),
    neutral=True,
    about="The share of the records that went on to the second scorer",
)


def without_cascade(ref: ScorerRef) -> str:
    """The name of the second scorer, with its own options."""
    return ",".join([ref.target, *(f"{k}={v}" for k, v in ref.options.items() if k not in (FIRST, BAND))])


class Cascade:
    """Its value is its flag, as 1 or 0, since the two scorers' own values are on different scales."""

    def __init__(self, ref: ScorerRef, setup: Setup, second: Scorer) -> None:
        self._second, self._band, self._first = second, _band(ref), _first(ref, setup)
        own = second.info
        measure = own.measures[0]
        if len(own.keys) > 1 or not measure.flag_rule or own.after or own.makes_pairs:
            raise ref.error(
                "only a measure that gives each record one flag of its own can follow in a cascade."
            )
        if (scale := self._first.scale) and (self._band[0] > scale[1] or self._band[1] < scale[0]):
            raise ref.error(
                f"no record can fall in that band, since `{self._first.rubric}` is from {scale[0]:g} to {scale[1]:g}."
            )
        better = measure.better_of(RATE)
        if better and self._first.better_of(RATE) not in (better, None):
            raise ref.error(
                f"one of `{self._first.rubric}` and `{own.name}` flags the good records, and the other the bad "
                "ones. Give one of them the opposite `flag`."
            )
        name = ref.name if ref.is_file else ref.renamed(own.stem) if ref.is_code else ref.text
        about, words = measure.question, ("not flagged", "flagged")
        self._asks_all = setup.dry_run
        low, high = self._band
        cautions = own.cautions
        if self._asks_all:
            cautions += (
                f"{name}: a dry run counts every record as doubtful, so this is the most that it costs.",
            )
        self.info = replace(
            own,
            name=name,
            ref=ref.text,
            version=f"{own.version} cascade={self._first.rubric} band={low:.15g}:{high:.15g}",
            measures=(
                Measure(
                    name,
                    (RATE, ASKED),
                    better,
                    (0, 1),
                    3,
                    FLAG_TRUE,
                    title=own.name,
                    about=about,
                    words=words,
                ),
            ),
            cautions=cautions,
            after=not self._asks_all,
        )

    def prepare(self, dataset: Dataset, wanted: Set[str]) -> None:
        if isinstance(self._second, Prepares):
            self._second.prepare(dataset, wanted)

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        return self._second.fit(records) if isinstance(self._second, Fits) else ()

    async def score(self, record: Record, context: Context) -> Score:
        first = None if self._asks_all else context.scores[self._first.rubric]
        if first and first.value is not None and not self._band[0] <= first.value <= self._band[1]:
            marks = {key: value for key, value in (first.details or {}).items() if key == "spans"}
            return _decided(replace(first, votes=(), details=marks, warning=None), self._first.rubric, False)
        second = await self._second.score(record, context)
        [key] = self._second.info.keys
        return _decided(second if isinstance(second, Score) else second[key], key, True)


def _decided(score: Score, by: str, was_asked: bool) -> Score:
    details = (score.details or {}) | {"decided_by": by}
    if score.status != "ok":
        return replace(score, details=details)
    return replace(
        score, value=float(bool(score.flag)), details=details | {"stats": {"asked": float(was_asked)}}
    )


def _band(ref: ScorerRef) -> tuple[float, float]:
    match [as_number(end) for end in ref.options.get(BAND, "").split(":")]:
        case [float() as low, float() as high] if low <= high:
            return low, high
    raise ref.error(
        "a cascade needs `band`, the first measure's values that are doubtful, with the lower end first, as in "
        "band=0.3:0.7. `judge cascade` proposes one."
    )


def _first(ref: ScorerRef, setup: Setup) -> Measure:
    name = ref.options[FIRST]
    first, *more = (measure for measure in setup.flagging(ref, name) if measure.judge is None)
    if more:
        raise ref.error(f"`{name}` means several measures of this run. Name one, or keep one.")
    return first
