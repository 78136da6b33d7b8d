"""Chooses what people label next, and what they may see of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from judge._analysis import blank_sheet
from judge._analysis.blank_sheet import QUESTION
from judge._analysis.exports import AT_RANDOM, HUMAN, question_key
from judge._analysis.label_sources import LabelSources
from judge._analysis.labels import Label
from judge._analysis.sampling import Drawn, draw
from judge._analysis.sheets import KEY
from judge._core import InputError, Measure, RecordError, arg, fold, is_blank, log, suggest
from judge._json import dumps
from judge._records import Selection
from judge._report.page import ToLabel, labelling_page
from judge._runs import Staged, StoredRun
from judge._runs.identity import record_digest
from judge._runs.spec import RunSpec
from judge._scorers.base import ScorerInfo
from judge._stats.table import field_text

_EVIDENCE = ("image", "history", "question", "choices", "context", "reference", "target", "visible_text")
_UNSEEN = ("id", "system", "level", "response")
"""A rubric may read these, but they have their own place, or would sway whoever labels."""


@dataclass(frozen=True)
class Written:
    """A sheet or a page to label.

    Attributes:
        records: How many it holds.
        labelled: How many of the run's were left out, since they have a label.
        column: That of the labels.
        questions: What is to be decided.
    """

    records: int
    labelled: int
    column: str
    questions: list[str]


def is_page(file: Path) -> bool:
    return file.suffix.lower() == ".html"


def _read_by(scorer: ScorerInfo, sample: Sequence[Drawn]) -> Iterator[str]:
    """Where any of several fields will do, the first that a record has."""
    for names in scorer.needs:
        for drawn in sample:
            yield next((name for name in names if not is_blank(drawn.record.get(name))), names[0])
    yield from scorer.uses


def _columns(
    stored: StoredRun, sample: Sequence[Drawn], labels: Sequence[Label], show: Sequence[str]
) -> list[str]:
    """Only what is needed to label. Any other column might hold an earlier verdict."""
    scorers = RunSpec.of(stored).scorers
    present = {fold(name): name for drawn in sample for name in drawn.record.fields}
    hidden = {fold(s.needs[0][0]) for s in scorers if s.copies_scores}
    hidden |= {KEY, *(fold(label.column) for label in labels)}
    for name in show:
        if fold(name) in hidden:
            raise InputError(
                f"{arg('show', name)}: that column holds scores or labels, and the sheet must be blind."
            )
        if fold(name) not in present:
            raise InputError(
                f"{arg('show', name)}: the records have no such column. {suggest(name, present.values())}"
            )
    read = [name for s in scorers if s.asks_judge for name in _read_by(s, sample) if name not in _UNSEEN]
    filled = {fold(name) for d in sample for name, value in d.record.fields.items() if not is_blank(value)}
    wanted = [name for name in map(fold, [*_EVIDENCE, *read]) if name in filled]
    wanted += [*map(fold, show), "response"]
    names = [
        present[name] for name in dict.fromkeys(wanted) if name in present and name not in {*hidden, "id"}
    ]
    if "response" not in names and not show:
        log.warning(
            f"The records have no `response` to put in the sheet. Add what is needed with {arg('show', 'COLUMN')}."
        )
    return names


def _labelled(sources: LabelSources) -> set[int]:
    """The lines that have a label for every question that anyone answered."""
    questions = {rater.question for rater in sources.raters if rater.question} or {""}
    return {
        line
        for line, result in enumerate(sources.results(), 1)
        if all(
            any(field_text(result, r.column) for r in sources.raters if r.question in (None, question))
            for question in questions
        )
    }


def _asked(stored: StoredRun, sources: LabelSources | None) -> list[Measure]:
    """A measure for each question: those that the joined labels are about, or else all of the run's."""
    measures = {question_key(m.rubric): m for m in reversed(RunSpec.of(stored).measures) if m.judge is None}
    begun = {rater.question for rater in sources.raters} if sources else set()
    return [
        measure for key, measure in reversed(measures.items()) if key in begun or begun.isdisjoint(measures)
    ]


def _blind(drawn: Drawn, names: Sequence[str]) -> ToLabel:
    fields = {name: drawn.record.get(name) for name in names if name != "image"}
    shown = ToLabel(drawn.line, drawn.record.id, record_digest(drawn.result), fields)
    try:
        return shown._replace(images=drawn.record.images()) if "image" in names else shown
    except RecordError as error:
        return shown._replace(images=str(error))


def _write_page(
    stored: StoredRun, file: Path, sample: Sequence[Drawn], names: Sequence[str], measures: Sequence[Measure]
) -> None:
    """It may replace another such page, whose labels are in the browser and not in the file."""
    if file.exists() and not (file.is_file() and dumps({"picked": AT_RANDOM})[1:-1] in file.read_bytes()):
        raise InputError(
            f"{arg('output', file)} is already there, and is no page of labels. Name another file."
        )
    records, questions = [_blind(drawn, names) for drawn in sample], {m.rubric: m.question for m in measures}
    html, staged = labelling_page(stored.manifest["results_sha256"], records, questions), Staged(file.parent)
    with staged.writing():
        staged.file(file.name).write(html.encode("utf-8", "replace"))
        staged.publish((file.name,))
    if lost := [record for record in records if isinstance(record.images, str)]:
        log.warning(
            "%s",
            f"{len(lost):,} of the page's images cannot be shown, like record {lost[0].id}: {lost[0].images}.",
        )


def write(
    stored: StoredRun,
    file: Path,
    size: int,
    seed: int,
    labels: Sequence[Label],
    source: Selection,
    show: Sequence[str],
) -> Written:
    """Draws from the records that have no label in `labels`, or in the joined sheets and exports."""
    if not is_page(file) and file.suffix.lower() not in blank_sheet.WRITERS:
        raise InputError(
            f"{arg('output', file)}: name a sheet or a page, like labels.csv, labels.xlsx or labels.html."
        )
    if labels and fold(labels[-1].column) in ("id", "response", KEY, QUESTION):
        raise InputError(
            f"{arg('label', labels[-1].column)}: the sheet needs that name itself. Choose another, such as human."
        )
    sources = LabelSources(stored, labels, source) if labels or source.join is not None else None
    labelled = _labelled(sources) if sources else set()
    sample = draw(stored, size, seed, labelled)
    if not sample:
        raise InputError(
            f"Every record of {stored.folder} has a label. For a second person's labels, name a new column with "
            f"{arg('label', 'COLUMN')}."
        )
    names = _columns(stored, sample, sources.labels if sources else (), show)
    measures = _asked(stored, sources)
    taken = {fold(name) for drawn in sample for name in drawn.record.fields}
    free = (name for name in chain([HUMAN], (f"{HUMAN}_{n}" for n in count(2))) if name not in taken)
    column = HUMAN if is_page(file) else sources.labels[-1].column if sources else next(free)
    copied = {key for scorer in RunSpec.of(stored).scorers if scorer.copies_scores for key in scorer.keys}
    questions = [
        f"{measure.rubric}: {measure.question}" for measure in measures if measure.rubric not in copied
    ]
    if is_page(file):
        _write_page(stored, file, sample, names, measures)
    else:
        blank_sheet.write(stored, file, sample, names, "\n".join(questions), column)
    return Written(len(sample), len(labelled), column, questions)
