"""Says where a run differs from the paper's, since its figure is then not comparable with the published ones."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from judge._core import Measure, Record, as_text, is_blank
from judge._core.text import counted
from judge._json import Json
from judge._models.config import Sampler
from judge._rubric import Rubric, ScorerRef
from judge._rubric.protocol import Official

_SHOWN = 3


def is_papers_judge(sampler: Sampler, official: Official) -> bool:
    """A router's prefix, as in `openai/gpt-4`, does not count."""
    return sampler.model.name.rpartition("/")[2] in official.judge


class Answered:
    """How often each system, or pair of systems, answers each of a benchmark's questions.

    Args:
        records: The run's.
        fields: With the id, these tell questions apart. A record without an id is a question of its own.
    """

    def __init__(self, records: Iterable[Record], fields: Sequence[str]) -> None:
        self._times: defaultdict[tuple[str, str], Counter[tuple[str, int]]] = defaultdict(Counter)
        for place, record in enumerate(records):
            whose = as_text(record.get("system")), as_text(record.get("baseline_system"))
            asked = (
                place if is_blank(record.get("id")) else hash(as_text([record.get(name) for name in fields]))
            )
            self._times[whose][record.id, asked] += 1

    def refuse_unequal(self, ref: ScorerRef) -> None:
        """A question that is answered more often than another would weigh more in the official figure."""
        for whose, times in self._times.items():
            [((often, _), most), *_, ((seldom, _), least)] = times.most_common() * 2
            if most != least:
                raise ref.error(
                    f"{_named(whose)} answers the question `{often:.40}` {most:,} times, and `{seldom:.40}` "
                    f"{counted(least, 'time')}. A benchmark weighs its questions equally, so keep the same number "
                    "of answers to each."
                )

    def differing(self, sizes: Sequence[int]) -> list[tuple[tuple[str, str], int, int]]:
        """Whose number of questions is none of the paper's `sizes`: that number, and the nearest size."""
        counts = (
            (whose, len(times)) for whose, times in self._times.items() if sizes and len(times) not in sizes
        )
        return [(whose, count, min(sizes, key=lambda size: abs(size - count))) for whose, count in counts]

    @property
    def repeats(self) -> int:
        """How many records answer a question again."""
        return sum(times.total() - len(times) for times in self._times.values())


def _named(whose: tuple[str, str]) -> str:
    return " against ".join(filter(None, whose)) or "the input"


def noted(
    measure: Measure, rubric: Rubric, ref: ScorerRef, samplers: Sequence[Sampler], answered: Answered
) -> Measure:
    """The measure with the lines under its table, and with what its rows and gates must know of them."""
    official = rubric.protocol.official
    if official is None:
        return measure
    differences = [*_of_settings(rubric, ref, official, samplers), *_of_records(answered, official)]
    notes = [f"Not comparable with the paper's figures: {'; '.join(differences)}."] if differences else []
    if "replies" in ref.options:
        notes.append("The replies are from the input, so their judge and its settings are not known.")
    if official.citation:
        notes.append(f"Protocol: {official.citation}")
    lacking = (
        (whose[0], size - count)
        for whose, count, size in answered.differing(official.records)
        if count < size
    )
    return replace(measure, notes=tuple(notes), is_comparable=not differences, lacking=tuple(lacking))


def _of_records(answered: Answered, official: Official) -> Iterator[str]:
    differing = answered.differing(official.records)
    for whose, count, size in differing[:_SHOWN]:
        missing = f", so {size - count:,} are missing" if count < size else ""
        yield f"{_named(whose)} has {count:,} records and the paper {size:,}{missing}"
    if len(differing) > _SHOWN:
        yield f"{len(differing) - _SHOWN:,} more systems have other numbers of records"
    if answered.repeats:
        yield f"{answered.repeats:,} record(s) repeat the id of another, and count again"


def _of_settings(
    rubric: Rubric, ref: ScorerRef, official: Official, samplers: Sequence[Sampler]
) -> Iterator[str]:
    if rubric.source.extends:
        yield f"the rubric changes {rubric.source.extends}"
    if "orders" in ref.options and rubric.protocol.orders != rubric.source.keys.get("orders"):
        yield f"orders={rubric.protocol.orders} is not the paper's way"
    judges = [each for sampler in samplers for each in (sampler, sampler.fallback) if each]
    others = dict.fromkeys(each.model.name for each in judges if not is_papers_judge(each, official))
    if others and official.judge:
        unsent = f", and is not sent {' or '.join(official.params)}" if official.params else ""
        yield f"the judge is {' and '.join(others)}, not {official.judge[0]}{unsent}"
    changed = (
        _changed(each, rubric.params | (official.params if is_papers_judge(each, official) else {}))
        for each in judges
    )
    yield from dict.fromkeys(said for each in changed for said in each)


def _changed(sampler: Sampler, papers: Json) -> Iterator[str]:
    sent = sampler.params | {"max_tokens": sampler.max_tokens}
    for name in sorted(sent.keys() | papers.keys()):
        if sent.get(name) != papers.get(name):
            now, then = (f"{as_text(each.get(name)):.30}" or "unset" for each in (sent, papers))
            yield f"{name} is {now}, not {then}"
