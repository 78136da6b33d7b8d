"""Scores a record by a rubric. The rubric renders and parses, and a poll gets the votes."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from judge._core import (
    MEAN,
    RATE,
    SEVERITY,
    FlagRule,
    InputError,
    Measure,
    Record,
    Score,
    arg,
    as_text,
    is_blank,
)
from judge._core.measure import digits_for
from judge._core.spans import NO_CONTEXT
from judge._json import Json
from judge._models.config import JudgeConfig, Sampler
from judge._records import turns
from judge._rubric import Rubric, ScorerRef
from judge._rubric.parsers.claims import SOURCES
from judge._rubric.rubric import OPTIONS
from judge._scorers.base import CONTEXT_OR_CONVERSATION, ScorerInfo, Setup
from judge._scorers.context import Context
from judge._scorers.judged import polls, votes
from judge._scorers.judged.examples import add_examples
from judge._scorers.judged.polls import Poll
from judge._scorers.judged.votes import Voting

_EMPTY = "the response is empty"


def refuse_unseen_images(rubric: Rubric, voting: Voting, records: Iterable[Record]) -> None:
    shows_images = rubric.front.images != "never" and voting.asks("local")
    if shows_images and any(not is_blank(record.get("image")) for record in records):
        can_omit = rubric.can_omit_images and not rubric.is_protocol
        other_way = f", or judge the text alone with {rubric.name},images=never" if can_omit else ""
        raise InputError(
            f"{rubric.name} shows the judge each record's image, and the embedded judge cannot see images. "
            f"Name a vision model with {arg('model')} and {arg('base_url')}{other_way}."
        )


class JudgedScorer:
    def __init__(self, ref: ScorerRef, setup: Setup, rubric: Rubric) -> None:
        front, judges = rubric.front, setup.judges
        self.rubric, self._ref = rubric, ref
        self._over_samples = front.scorer == "samples"
        self._by_sentence = front.scorer == "sentences"
        options = (*votes.OPTIONS, *OPTIONS, *front.options)
        options += ("self",) if self._over_samples else ("replies", "examples")
        if rubric.can_omit_images:
            options += ("images",)
        ref.allow(*options)
        self._column = None if "replies" in front.options else ref.options.get("replies")
        if self._column == "" or (self._column and "votes" in ref.options):
            raise ref.error(
                "`replies` names a column, whose cells hold a reply for each vote: replies=COLUMN."
            )

        several = isinstance(front.value, list)
        self.keys = {name: f"{ref.name}.{name}" if several else ref.name for name in rubric.criteria}
        """For each criterion, the key of its scores."""
        self._rules = {name: self._flag_rule(name) for name in rubric.criteria}
        count, share = votes.votes_and_share(ref, judges, front.votes)
        # The shares of votes on samples are averaged, so none of those can be spared.
        may_stop_early = judges.early_stop and all(self._rules.values()) and not self._over_samples
        samplers = [] if self._column else self.samplers(judges, count)
        self.voting = Voting(samplers, range(count), share, may_stop_early)
        self._poll = self._poll_by(self.voting)

        if front.examples and (self._column or self._over_samples or self.voting.asks("local")):
            raise ref.error(
                "`examples` would be ignored: they are for a model at an endpoint, which is asked once for a record."
            )
        examples = add_examples(rubric, front.examples, setup.files) if front.examples else ()

        needs, uses = self._fields()
        self.info = ScorerInfo(
            about=front.description,
            needs=needs,
            uses=uses,
            options=tuple(dict.fromkeys(options)),
            name=ref.name,
            ref=ref.text,
            version=self._version(judges, count),
            measures=tuple(m for name in self.keys for m in self.voting.measures(self._measure(name))),
            cautions=tuple(self._cautions(judges)),
            asks_judge=not self._column,
            votes=None if self._column else count,
            copies_scores=bool(self._column),
            reads_errors=front.of != "response",
            examples=examples,
            skips_controls=front.controls == "skip",
        ).revised(rubric.revision)

    async def score(self, record: Record, context: Context) -> Mapping[str, Score]:
        if self._column:
            values = {"response": record.get("response")} if record.get("response") is not None else {}
        else:
            values = self.rubric.values(record, **self._given(record))
        by_rule = self._by_empty_rules() if "response" in values and is_blank(values["response"]) else {}
        if len(by_rule) == len(self.keys):
            return by_rule
        scores = await self._poll(record, values, context)
        if self.rubric.front.images == "optional" and not self._column and not record.seen_images:
            scores[0].warning = "had no image"
        elif values.get("context") == "" and "reference" not in values:
            is_in_turns = record.get("context") is None
            scores[0].warning = (
                "had an empty context, so only their conversation is evidence" if is_in_turns else NO_CONTEXT
            )
        return dict(zip(self.keys.values(), scores, strict=True)) | by_rule

    def _given(self, record: Record) -> Json:
        """Values that the template needs, and that the record need not have."""
        if self._over_samples:
            return {"sample": ""}
        is_all_in_turns = (
            self._by_sentence and record.get("context") is None and turns.holds_conversation(record)
        )
        return {"context": ""} if is_all_in_turns else {}

    def fit(self, records: Iterable[Record]) -> Sequence[str]:
        refuse_unseen_images(self.rubric, self.voting, records)
        return ()

    def samplers(self, judges: JudgeConfig, count: int) -> list[Sampler]:
        """The judges with this rubric's settings, for so many votes each."""
        return judges.samplers(self._defaults(count), self.rubric.reads_cut_off, self.rubric.front.attempts)

    def with_one_vote(self, sampler: Sampler, number: int) -> JudgedScorer:
        """The same scorer, by one judge's vote of that number alone."""
        scorer = copy.copy(self)
        scorer._poll = self._poll_by(Voting([sampler], [number], self.voting.share))
        return scorer

    def _defaults(self, count: int) -> Json:
        return {"temperature": self.rubric.front.temperature if count > 1 else 0} | self.rubric.params

    def _poll_by(self, voting: Voting) -> Poll:
        rubric, (first, rule) = self.rubric, next(iter(self._rules.items()))
        if voting.asks("local") and not (
            len(rubric.scales) == 1 and (rubric.front.answers or rubric.scales[first].values)
        ):
            raise InputError(
                f"{rubric.source.file}: the embedded judge picks one of a few values, and `value` is no "
                "single bounded number, boolean or enum. Use a model at an endpoint, or a measure that needs "
                "none: `judge rubrics` lists them."
            )
        poll = (
            polls.reading(rubric, self._column, voting.share)
            if self._column
            else polls.asking(rubric, voting)
        )
        if rubric.front.scorer == "claims":
            poll = polls.of_claims(poll, rubric, first)
        if rubric.front.of == "reference":
            poll = polls.best_reference(poll)
        elif self._by_sentence:
            poll = polls.with_spans(poll, first, voting.share)
        if self._over_samples and rule:
            poll = polls.over_samples(poll, rule, self._ref.switch("self", True), voting.panel)
        return poll

    def _flag_rule(self, criterion: str) -> FlagRule | None:
        if self._over_samples:
            return polls.flag_rule(self.rubric, self._ref)
        return self.rubric.scales[criterion].flag_rule

    def _by_empty_rules(self) -> dict[str, Score]:
        """The scores that an empty response gets with no request."""
        scores = {}
        for name, key in self.keys.items():
            empty, rule = self.rubric.criteria[name].empty, self._rules[name]
            if not isinstance(empty, str):
                scores[key] = Score(
                    "ok", float(empty), rule.flags(empty) if rule else None, details={"rule": _EMPTY}
                )
            elif empty != "judge":
                scores[key] = Score.skipped(_EMPTY) if empty == "skip" else Score.failed(_EMPTY)
        return scores

    def _fields(self) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
        """Those that it needs, and those that it uses if they are there."""
        front, template = self.rubric.front, self.rubric.template
        if self._column:
            needs: list[tuple[str, ...]] = [(self._column,)]
            uses = []
        else:
            needs = [
                ("samples" if name == "sample" and self._over_samples else name,)
                for name in template.required
            ]
            uses = [name for name in template.names if name not in template.required]
            if front.images == "required":
                needs.append(("image",))
            elif front.images != "never":
                uses.append("image")
        if self._by_sentence:
            needs = [CONTEXT_OR_CONVERSATION if names == ("context",) else names for names in needs]
        if self._by_sentence and self._column:  # the replies name its sentences and passages
            needs.append((front.of,))
            uses.append("context")
        if front.scorer == "claims":
            needs.append(SOURCES)
            uses = [name for name in uses if name not in SOURCES]
        return tuple(needs), tuple(uses)

    def _measure(self, criterion: str) -> Measure:
        front, bounds, rule = self.rubric.front, self.rubric.scales[criterion].bounds, self._rules[criterion]
        metrics = [MEAN, RATE] if rule else [MEAN]
        if rule and front.severity:
            flagged = None
            if bounds and not self.rubric.scales[criterion].boolean:
                flagged = (bounds[0], rule.limit) if rule.flags_low else (rule.limit, bounds[1])
            metrics.append(replace(SEVERITY, scale=flagged))
        key = self.keys[criterion]
        role: Literal["best_of"] | None = "best_of" if front.best_of else None
        better = self.rubric.criteria[criterion].better
        measure = Measure(key, tuple(metrics), better, bounds, digits_for(bounds), rule, role=role)
        about = self._ref.target if self._ref.is_question else front.description
        if about and len(self.keys) > 1:
            about = f"{about.removesuffix('.')}: {criterion}"
        notes: tuple[str, ...] = ()
        if self._ref.is_question and rule:
            answer, other = ("no", "") if rule.flags_low else ("yes", " To flag no, add flag=false.")
            notes = (f"The rate is that of the answer {answer}.{other}",)
        return replace(
            measure, notes=notes, about=about, words=self.rubric.scales[criterion].words_for(criterion)
        )

    def _version(self, judges: JudgeConfig, count: int) -> str:
        parts = [f"{self._ref.name}#{self.rubric.version}"]
        scales = self.rubric.scales
        limits = (
            rule for name, rule in self._rules.items() if self._over_samples or not scales[name].boolean
        )
        parts += dict.fromkeys(f"flag{rule}" for rule in limits if rule)
        if not self._column:
            parts.append(self.voting.cite(judges, self._defaults(count)))
        for key in ("if_exact", "most_words") if self.voting.asks("local") else ():
            if (value := getattr(self.rubric.front, key)) is not None:
                parts.append(votes.cite_settings({key: value}))
        return " ".join(parts)

    def _cautions(self, judges: JudgeConfig) -> Iterator[str]:
        if self._column:
            return
        yield from self.voting.cautions(self._ref.name, judges.early_stop)
        for scale in self.rubric.scales.values() if self.rubric.front.logprobs else ():
            if scale.bounds and not scale.words and not scale.boolean and scale.bounds[1] >= 10:
                yield (
                    f"{self._ref.name}: some models write {as_text(scale.bounds[1])} digit by digit, and then its "
                    "probability counts for its first digit. Weighing by logprobs is exact for single digits and words."
                )
                break
