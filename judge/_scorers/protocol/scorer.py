"""The scorer of a protocol. It has one measure, whose metrics the protocol declares."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace

from judge._core import Record, RecordError, Score, arg, as_text, is_blank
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
from judge._scorers.protocol import metrics
from judge._scorers.protocol.fields import Fields
from judge._scorers.protocol.grading import Grading, Round
from judge._scorers.protocol.metrics import Metrics
from judge._scorers.protocol.notes import Answered, noted
from judge._scorers.protocol.pair_metrics import better_answer
from judge._scorers.protocol.pairs import BASELINE, RESPONSE, Pairing, are_the_same
from judge._scorers.protocol.polling import Polling
from judge._scorers.protocol.replies import RETRY
from judge._scorers.protocol.tables import official_rows


class ProtocolScorer:
    def __init__(self, ref: ScorerRef, setup: Setup, rubric: Rubric) -> None:
        protocol = rubric.protocol
        ref.allow(*_options(rubric))
        self.rubric, self._ref, self._is_pair = rubric, ref, protocol.orders is not None
        self._polling = Polling(rubric, ref, setup.judges)
        self.voting, self._asks = self._polling.voting, not self._polling.columns
        self._shown = [name for name in rubric.template.names if name != RETRY] if self._asks else []
        """The fields that the prompt reads."""
        self._check_keys()

        self._fields, self._metrics = Fields(rubric, ref), Metrics(rubric)
        self._grading = Grading(rubric, self._metrics)
        self._skip = Expression(protocol.skip, "skip", rubric.source) if protocol.skip else None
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
        self._fields.complete(dataset, wanted)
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
        measure = replace(
            self._metrics.measure(has_labels),
            by_paper=self.info.reads_errors,
            skips_by_design=bool(self._skip and RESPONSE not in self._skip.names),
        )
        measure = noted(measure, self.rubric, self._ref, self.voting.samplers, self._answered(records))
        self.info = replace(self.info, measures=tuple(self.voting.measures(measure)))
        return ()

    async def score(self, record: Record, context: Context) -> Score:
        if not self._is_complete:
            record = self._fields.of_one(record, {*self._needed, *self._used})
        if self._skip and (reason := self._skip(lambda name: known(record.get(name)))):
            return Score.skipped(reason if isinstance(reason, str) else "the protocol skips it")
        if self._is_pair and self.rubric.protocol.identical == "tie" and are_the_same(record, self._shown):
            return self._grading.tie(record)
        values = self.rubric.values(record, **{RETRY: None}) if self._asks else {}
        for name in self._needed:
            if name not in values and is_blank(record.get(name)):
                raise RecordError(f"the record has no `{name}`")
        if self._skips_empty and RESPONSE in values and is_blank(values[RESPONSE]):
            return Score.skipped("the response is empty")

        rounds = await self._polling.rounds(record, values, context)
        score = self._grading.score(record, rounds, self.voting.share)
        if panel := self.voting.panel:
            parts = (self._of_one_judge(record, rounds[place :: len(panel)]) for place in range(len(panel)))
            score.details = (score.details or {}) | {"judges": dict(zip(panel, parts, strict=True))}
        return score

    @property
    def _skips_empty(self) -> bool:
        """To a paper, and in a pair, an empty answer is one to be judged."""
        return self.rubric.front.empty == "skip" and not self.rubric.protocol.official and not self._is_pair

    def _of_one_judge(self, record: Record, rounds: Sequence[Round]) -> Json:
        if any(reading.fallback for each in rounds for reading in each.values()):
            return dict(outcome_row(Score.failed("the fallback answered")))
        score = self._grading.score(record, rounds, self.voting.share)
        return {**outcome_row(score), **(score.details or {})}

    def _check_keys(self) -> None:
        front, source = self.rubric.front, self.rubric.source
        if front.scorer != "votes" or front.severity or front.empty not in ("skip", "judge"):
            raise source.error(
                "", "a protocol takes no `scorer`, `severity` or `empty`. See `skip` and [metrics]."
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
            needed |= expression.required
            used |= expression.names
        for name, (required, read) in self._metrics.reads.items():
            used |= read
            if name == metrics.OFFICIAL:
                needed |= required
        if self._is_pair:
            used |= {RESPONSE, "label"}
            if self._asks or rubric.protocol.identical == "tie":  # else no baseline need be fetched
                used.add(BASELINE)
        if rubric.front.images in ("auto", "optional"):
            used.add("image")
        no_fields = {*metrics.GIVEN, *rubric.scales, RETRY, "id"}.difference(self._shown)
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
    if any(table.sha256 is None for table in protocol.tables.values()):
        yield "data"
    yield from rubric.front.options


def _has_several(dataset: Dataset, field: str) -> bool:
    return dataset.has(field) and len({as_text(record.get(field)) for record in dataset}) > 1
