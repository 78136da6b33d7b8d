"""The scorer of a protocol. It has one measure, whose metrics the protocol declares."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace

from judge._core import InputError, Measure, Record, RecordError, Score, arg, as_text, is_blank
from judge._core.score import outcome_row
from judge._json import Json
from judge._records import Dataset
from judge._rubric import Rubric, ScorerRef
from judge._rubric.expression import Expression, known
from judge._rubric.rubric import OPTIONS
from judge._scorers.base import ScorerInfo, Setup
from judge._scorers.context import Context
from judge._scorers.judged import votes
from judge._scorers.judged.scorer import refuse_unseen_images
from judge._scorers.protocol import checklist, metrics, objects
from judge._scorers.protocol.checklist import Criterion
from judge._scorers.protocol.fields import Fields, official_rows
from judge._scorers.protocol.grading import Grading, Round
from judge._scorers.protocol.metrics import Metrics, better_answer
from judge._scorers.protocol.notes import Answered, noted
from judge._scorers.protocol.pairs import BASELINE, RESPONSE, Pairing, are_the_same
from judge._scorers.protocol.polling import Polling
from judge._scorers.protocol.replies import RETRY


class ProtocolScorer:
    def __init__(self, ref: ScorerRef, setup: Setup, rubric: Rubric) -> None:
        protocol = rubric.protocol
        ref.allow(*_options(rubric))
        self.rubric, self._ref, self._is_pair = rubric, ref, protocol.orders is not None
        self._polling = Polling(rubric, ref, setup.judges)
        self.voting, self._asks = self._polling.voting, not self._polling.columns
        self._given = dict.fromkeys((RETRY, *(checklist.SHOWN if protocol.checklist else ())))
        """What the prompt reads besides the record."""
        self._shown = (
            [name for name in rubric.template.names if name not in self._given] if self._asks else []
        )
        """The fields that the prompt reads."""
        self._check_keys()

        self._fields, self._metrics = Fields(rubric, ref), Metrics(rubric)
        self._grading = Grading(rubric, self._metrics)
        self._skip = Expression(protocol.skip, "skip", rubric.source) if protocol.skip else None
        self._mentions = protocol.objects and objects.Mentions(protocol.objects, rubric, setup.files)
        self._pairing = None
        if self._is_pair and ("baseline" in ref.options or "pairs" in ref.options):
            self._pairing = Pairing(ref, self._shown)
        self._is_complete = setup.files.sealed
        """False while records come alone, without the fields that the protocol adds."""
        self._needed, self._used = self._reads()
        self.info = self._info(setup)

    def own_records(self) -> list[Json]:
        source, records = self.rubric.protocol.source, []
        for file, sha256 in source.inputs.items() if source else ():
            records += [{"file": file, **row} for row in official_rows(self.rubric, file, sha256)]
        return records

    def prepare(self, dataset: Dataset, wanted: Set[str]) -> None:
        self._is_complete = True
        has_answers = dataset.has(RESPONSE) or RESPONSE in self.rubric.protocol.fields
        # No baseline is fetched if other systems give it, or for stored replies that come without their answers.
        if self._pairing or not (self._asks or has_answers):
            wanted = {name for name in wanted if not name.startswith(BASELINE)}
        self._fields.complete(dataset, {*wanted, *filter(None, [self.rubric.protocol.cluster])})
        if self._pairing:
            self._pairing.apply(dataset)
            self.info = replace(self.info, cluster=self.info.cluster or "id")
        elif self._is_pair and not all(
            dataset.has(name) for name in self._needed if name.startswith(BASELINE)
        ):
            raise self._ref.error(
                f"it compares `response` with `baseline`, which the input lacks. Name that column with "
                f"{arg('map', 'baseline=COLUMN')}. For the records of several systems, add the option "
                "baseline=SYSTEM or pairs=all."
            )
        self._answered(dataset).refuse_unequal(self._ref)
        several = [name for name in ("system", "baseline_system") if _has_several(dataset, name)]
        self.info = replace(self.info, by=(*several, *self.info.by))

    def _answered(self, records: Iterable[Record]) -> Answered:
        protocol = self.rubric.protocol
        fields = ["question", "dataset", *protocol.by, *self._needed, *self._used]
        asked = [name for name in fields if not name.startswith((RESPONSE, BASELINE))]
        return Answered(records if protocol.official else (), asked)

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        if self._asks:
            refuse_unseen_images(self.rubric, self.voting, records)
            self.rubric.texts.load()
        has_labels = self._is_pair and any(better_answer(record) is not None for record in records)
        optional = {figure.only_with for figure in self.rubric.protocol.metrics.values()}
        if self._mentions:
            optional.add(objects.PRESENT)
        absent = {name for name in optional if name and all(record.get(name) is None for record in records)}
        if self._mentions and objects.PRESENT not in absent:
            self._mentions.load()
        measure = replace(
            self._metrics.measure(has_labels, absent),
            by_paper=self.info.reads_errors,
            skips_by_design=bool(self._skip and RESPONSE not in self._skip.names),
        )
        measure = noted(measure, self.rubric, self._ref, self.voting.samplers, self._answered(records))
        if self.rubric.protocol.checklist:
            measure = self._of_checklists(measure, records)
        lacking = [f"More figures need {table.keys.file}. {table.where()}" for table in self._fields.left_out]
        measure = replace(measure, notes=(*measure.notes, *lacking))
        self.info = replace(self.info, measures=tuple(self.voting.measures(measure)))
        return ()

    def _criteria(self, record: Record) -> list[Criterion]:
        """Those that count. Raises RecordError."""
        field, tag = self.rubric.protocol.checklist, self._ref.options.get("tag")
        return (
            [each for each in checklist.criteria_of(record, field) if tag in (None, *each.tags)]
            if field
            else []
        )

    def _of_checklists(self, measure: Measure, records: Iterable[Record]) -> Measure:
        """Checks them all. Without negative points, a value cannot be below 0."""
        points: set[float] = set()
        for record in records:
            try:
                points.update(each.points for each in self._criteria(record))
            except RecordError as error:
                raise InputError(
                    f'Record {record.id}: {error}. A criterion is a text, or like {{"criterion": "...", "points": 2}}.'
                ) from None
        if "tag" in self._ref.options and max(points, default=0) <= 0:
            raise self._ref.error(
                "no criterion with positive points has that tag, so it gives no score. Name another."
            )
        return replace(measure, scale=None if min(points, default=0) < 0 else (0, 1), skips_by_design=True)

    async def score(self, record: Record, context: Context) -> Score:
        if not self._is_complete:
            record = self._fields.of_one(record, {*self._needed, *self._used})
        if self._skip and (reason := self._skip(lambda name: known(record.get(name)))):
            return Score.skipped(reason if isinstance(reason, str) else "the protocol skips it")
        if self._is_pair and self.rubric.protocol.identical == "tie" and are_the_same(record, self._shown):
            return self._grading.tie(record)
        if self._mentions and record.get(objects.PRESENT) is not None:
            return self._grading.without_judge(record, *self._mentions.find(record, context))
        criteria = self._criteria(record)
        if self.rubric.protocol.checklist and not checklist.positive_points(criteria):
            return Score.skipped("no criterion with positive points has the tag")
        values = self.rubric.values(record, **self._given) if self._asks else {}
        for name in self._needed:
            if name not in values and is_blank(record.get(name)):
                raise RecordError(f"the record has no `{name}`")
        if self._skips_empty and RESPONSE in values and is_blank(values[RESPONSE]):
            return Score.skipped("the response is empty")

        rounds = await self._polling.rounds(record, values, context, criteria)
        score = self._grading.score(record, rounds, self.voting.share)
        if panel := self.voting.panel:
            parts = (self._of_one_judge(record, rounds[place :: len(panel)]) for place in range(len(panel)))
            score.details = (score.details or {}) | {"judges": dict(zip(panel, parts, strict=True))}
        return score

    @property
    def _skips_empty(self) -> bool:
        """To a paper, to a checklist and in a pair, an empty answer is one to be judged."""
        protocol = self.rubric.protocol
        return self.rubric.front.empty == "skip" and not (
            protocol.official or protocol.checklist or self._is_pair
        )

    def _of_one_judge(self, record: Record, rounds: Sequence[Round]) -> Json:
        if any(reading.fallback for each in rounds for reading in each.values()):
            return dict(outcome_row(Score.failed("the fallback answered")))
        score = self._grading.score(record, rounds, self.voting.share)
        return {**outcome_row(score), **(score.details or {})}

    def _check_keys(self) -> None:
        front, source = self.rubric.front, self.rubric.source
        if (
            front.scorer != "votes"
            or front.severity
            or front.examples
            or front.empty not in ("skip", "judge")
        ):
            raise source.error(
                "",
                "a protocol takes no `scorer`, `severity`, `examples` or `empty`. See `skip` and [metrics].",
            )
        if self._is_pair and self._asks and not any(name.startswith(BASELINE) for name in self._shown):
            raise source.error(
                "orders", "the prompt of a pair must show {{ baseline }} as well as {{ response }}."
            )

    def _reads(self) -> tuple[list[str], list[str]]:
        """The fields that the prompt and the headline need, and the others that are read."""
        rubric = self.rubric
        needed = set(rubric.template.required) if self._asks else set()
        used = {*self._shown, *(self._skip.names if self._skip else ())}
        for expression in filter(None, (self._grading.grade, self._polling.seed)):
            needed |= (
                set() if self._mentions else expression.required
            )  # a description has no verdict to grade
            used |= expression.names
        for name, (required, read) in self._metrics.reads.items():
            used |= read
            if name == metrics.OFFICIAL and not rubric.protocol.metrics[name].only_with:
                needed |= required
        if self._is_pair:
            used |= {RESPONSE, "label"}
            if self._asks or rubric.protocol.identical == "tie":  # else no baseline need be fetched
                used.add(BASELINE)
        if rubric.front.images in ("auto", "optional"):
            used.add("image")
        if rubric.protocol.checklist:
            needed.add(rubric.protocol.checklist)
        given = {*metrics.GIVEN, *rubric.scales, *self._given, "id"}
        if self._mentions:
            used.update(objects.FIELDS)
            given.update(objects.GIVEN)
        no_fields = given.difference(self._shown)
        return sorted(needed - no_fields), sorted(used - needed - no_fields)

    def _info(self, setup: Setup) -> ScorerInfo:
        ref, front, protocol = self._ref, self.rubric.front, self.rubric.protocol
        measure = self._metrics.measure()
        needs = [*self._polling.columns, *self._needed]
        if front.images == "required":
            needs.append("image")
        version = [f"{ref.name}#{self.rubric.version}"]
        cautions: list[str] = []
        if measure.flag_rule:
            version.append(f"flag{measure.flag_rule}")
        if self._asks:
            version.append(self.voting.cite(setup.judges, self._polling.settings))
            cautions += self.voting.cautions(ref.name, setup.judges.early_stop)
        return ScorerInfo(
            about=front.description,
            needs=tuple((name,) for name in needs),
            uses=tuple(self._used),
            options=tuple(dict.fromkeys(_options(self.rubric))),
            name=ref.name,
            ref=ref.text,
            version=" ".join(version),
            measures=tuple(self.voting.measures(measure)),
            cautions=tuple(cautions),
            by=tuple(protocol.by),
            cluster=protocol.cluster,
            columns=tuple(protocol.columns),
            makes_pairs=self._pairing is not None,
            asks_judge=self._asks,
            copies_scores="replies" in ref.options,
            reads_errors=bool(protocol.official),
            skips_controls=front.controls == "skip",
        ).revised(self.rubric.revision)


def _options(rubric: Rubric) -> Iterator[str]:
    protocol = rubric.protocol
    yield from (*votes.OPTIONS, "replies")
    yield from ("orders", "baseline", "pairs") if protocol.orders else OPTIONS
    if protocol.source:
        yield "source"
    if protocol.checklist:
        yield "tag"
    yield from (table.option or "data" for table in protocol.tables.values() if table.sha256 is None)
    yield from rubric.front.options


def _has_several(dataset: Dataset, field: str) -> bool:
    return dataset.has(field) and len({as_text(record.get(field)) for record in dataset}) > 1
