"""Chooses what people label next, and writes it as a blind sheet or page."""

from __future__ import annotations

import base64
import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

from judge._core import InputError, Measure, RecordError, arg, fold, is_blank, log, suggest
from judge._core.measure import question_key
from judge._core.rows import ResultRow
from judge._core.text import counted
from judge._json import dumps
from judge._labels.exports import AT_RANDOM, HUMAN
from judge._labels.label import Label
from judge._labels.labels import LabelSources
from judge._labels.sheets import KEY, Keys, cell_text, is_sheet
from judge._records import Selection
from judge._records.inputs import file_input
from judge._records.moving import relative
from judge._records.names import ALIASES
from judge._render.page.entries import turns_of
from judge._render.page.labelling import ToLabel, labelling_page
from judge._render.result import Result, spreadsheet
from judge._runs import Staged, StoredRun
from judge._runs.drawing import Drawn, draw
from judge._runs.reader import record_digest
from judge._runs.spec import RunSpec
from judge._scorers.base import ScorerInfo
from judge._scores.columns import field_text, is_missing

_QUESTION = "to_decide"
_EVIDENCE = ("image", "history", "question", "choices", "context", "reference", "target", "visible_text")
_UNSEEN = ("id", "system", "level", "response")
"""A rubric may read these, but they have their own place, or would sway whoever labels."""


def _is_page(file: Path) -> bool:
    return file.suffix.lower() == ".html"


def _read_by(scorer: ScorerInfo, sample: Sequence[Drawn]) -> Iterator[str]:
    """Where any of several fields will do, the first that a record has. A `label` is shown only if it is needed."""
    for names in scorer.needs:
        for drawn in sample:
            name = next((name for name in names if not is_blank(drawn.record.get(name))), names[0])
            if scorer.asks_judge or (name in ALIASES and not scorer.copies_scores):
                yield name
    yield from (name for name in scorer.uses if scorer.asks_judge and name != "label")


def _meant_for(result: ResultRow, measures: Sequence[Measure]) -> list[Measure]:
    """Those whose question can be asked of this record, as a control's cannot of a test item. All, if none can."""
    fitting = [
        each
        for each in measures
        if each.pick(result["scores"])["status"] != "skipped" or is_missing(each, result, "skipped")
    ]
    return fitting or list(measures)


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
    read = [name for s in scorers for name in _read_by(s, sample) if name not in _UNSEEN]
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


def _labelled(sources: LabelSources, measures: Sequence[Measure]) -> set[int]:
    """The lines that have a label for each of their questions that anyone answered."""
    answered = {rater.question for rater in sources.raters if rater.question}

    def is_done(result: ResultRow) -> bool:
        own = answered.intersection(question_key(each.rubric) for each in _meant_for(result, measures))
        return all(
            any(field_text(result, r.column) for r in sources.raters if r.question in (None, question))
            for question in own or answered or {""}
        )

    return {line for line, result in enumerate(sources.results(), 1) if is_done(result)}


def _asked(stored: StoredRun, sources: LabelSources | None) -> list[Measure]:
    """A measure for each question: those that the joined labels are about, or else all of the run's."""
    measures = {question_key(m.rubric): m for m in reversed(RunSpec.of(stored).measures) if m.judge is None}
    begun = {rater.question for rater in sources.raters} if sources else set()
    return [
        measure for key, measure in reversed(measures.items()) if key in begun or begun.isdisjoint(measures)
    ]


def _questions(measures: Sequence[Measure]) -> list[str]:
    return [f"{measure.rubric}: {measure.question}" for measure in measures]


def _blind(drawn: Drawn, names: Sequence[str], measures: Sequence[Measure]) -> ToLabel:
    fields = {name: drawn.record.get(name) for name in names if name != "image"}
    asks = [measure.name for measure in _meant_for(drawn.result, measures)]
    shown = ToLabel(drawn.line, drawn.record.id, record_digest(drawn.result), fields, asks)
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
    records = [_blind(drawn, names, measures) for drawn in sample]
    html, staged = labelling_page(stored.manifest["results_sha256"], records, measures), Staged(file.parent)
    with staged.writing():
        staged.file(file.name).write(html.encode("utf-8", "replace"))
        staged.publish((file.name,))
    if lost := [record for record in records if isinstance(record.images, str)]:
        log.warning(
            "%s",
            f"{len(lost):,} of the page's images cannot be shown, like record {lost[0].id}: {lost[0].images}.",
        )


def draw_to_label(
    stored: StoredRun,
    file: Path,
    size: int,
    seed: int,
    labels: Sequence[Label],
    source: Selection,
    show: Sequence[str],
) -> Result:
    """Draws from the records that have no label in `labels`, or in the joined sheets and exports."""
    if not _is_page(file) and file.suffix.lower() not in _WRITERS:
        raise InputError(
            f"{arg('output', file)}: name a sheet or a page, like labels.csv, labels.xlsx or labels.html."
        )
    if labels and fold(labels[-1].column) in ("id", "response", KEY, _QUESTION):
        raise InputError(
            f"{arg('label', labels[-1].column)}: the sheet needs that name itself. Choose another, such as human."
        )
    sources = LabelSources(stored, labels, source) if labels or source.join is not None else None
    measures = _asked(stored, sources)
    labelled = _labelled(sources, measures) if sources else set()
    sample = draw(stored, size, seed, labelled)
    if not sample:
        raise InputError(
            f"Every record of {stored.folder} has a label. For a second person's labels, name a new column with "
            f"{arg('label', 'COLUMN')}."
        )
    names = _columns(stored, sample, sources.labels if sources else (), show)
    taken = {fold(name) for drawn in sample for name in drawn.record.fields}
    free = (name for name in chain([HUMAN], (f"{HUMAN}_{n}" for n in count(2))) if name not in taken)
    column = HUMAN if _is_page(file) else sources.labels[-1].column if sources else next(free)
    copied = {key for scorer in RunSpec.of(stored).scorers if scorer.copies_scores for key in scorer.keys}
    stated = [measure for measure in measures if measure.rubric not in copied]
    questions = _questions(stated)
    if _is_page(file):
        _write_page(stored, file, sample, names, measures)
    else:
        _write_sheet(stored, file, sample, names, stated, column)
    text = f"Wrote {'all ' if len(sample) < size else ''}{counted(len(sample), 'record')} to {file}, in random order"
    text += f", and left out {len(labelled):,} that have a label. " if labelled else ". "
    if _is_page(file):
        text += "Open it in a browser, label from the top, and export the labels."
    else:
        text += f"In `{column}`, put yes where a response should be flagged and no where not, or a score."
    row = {
        "sheet": str(file),
        "records": len(sample),
        "column": column,
        "labelled": len(labelled),
        "questions": questions,
    }
    return Result([row], text="\n  ".join([text, *questions]))


def _images(drawn: Drawn, key: str, sheet: Path) -> str:
    """Paths that start from the sheet. An inline image becomes a file beside it."""
    paths = []
    for number, image in enumerate(drawn.record.images(), 1):
        place = image.path
        if place is None and image.digest.startswith("sha256:"):
            kind, _, data = image.url().removeprefix("data:image/").partition(";base64,")
            place = sheet.parent / f"{sheet.stem}_images" / f"{key}-{number}.{kind}"
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(base64.b64decode(data))
        paths.append(relative(place, sheet.parent) if place else image.digest)
    return "\n".join(paths)


def _readable(name: str, value: Any) -> Any:
    """A conversation gets a line for each turn, and not its JSON."""
    return [f"{role}: {text}" for role, text in turns] if (turns := turns_of(name, value)) else value


def _write_csv(file: IO[bytes], rows: list[list[str]]) -> None:
    text = io.StringIO()
    # Every cell is quoted, so an Excel that splits at semicolons finds no formula inside one.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([map(spreadsheet, row) for row in rows])
    file.write(text.getvalue().encode("utf-8-sig"))  # without the mark, Excel guesses another encoding


def _write_xlsx(file: IO[bytes], rows: list[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook()
    page = book.worksheets[0]
    for down, row in enumerate(rows, 1):
        for across, text in enumerate(row, 1):
            cell = page.cell(down, across, text or None)
            if text:
                cell.data_type, cell.quotePrefix = "s", True  # text, also after an edit
            cell.alignment, cell.font = Alignment(wrap_text=True, vertical="top"), Font(bold=down == 1)
    for across, column in enumerate(zip(*rows, strict=True), 1):
        page.column_dimensions[get_column_letter(across)].width = min(60, max(12, *map(len, column)) + 2)
    page.freeze_panes = "A2"
    book.save(file)


def _is_unfilled(sheet: Path, header: list[str]) -> bool:
    try:
        rows = file_input(sheet).rows
        return is_sheet(sheet) and all(list(row) == header and is_blank(row[header[-1]]) for row in rows)
    except InputError:
        return False


_WRITERS = {".csv": _write_csv, ".xlsx": _write_xlsx}


def _write_sheet(
    stored: StoredRun,
    sheet: Path,
    sample: Sequence[Drawn],
    names: Sequence[str],
    measures: Sequence[Measure],
    label: str,
) -> None:
    """A row for each record: its key, its id, the fields `names`, any questions, and a blank label."""
    staged, keys = Staged(sheet.parent), Keys(stored)
    asked = [_QUESTION] if measures else []
    rows, lost = [[KEY, "id", *map(cell_text, [*names, *asked, label])]], []
    if sheet.exists() and not _is_unfilled(sheet, rows[0]):
        raise InputError(
            f"{arg('output', sheet)} is already there, and may hold labels. Remove it, or name another file."
        )
    with staged.writing():
        for drawn in sample:
            fields = {name: _readable(name, drawn.record.get(name)) for name in names}
            try:
                if "image" in fields:
                    fields["image"] = _images(drawn, keys.of(drawn.line), sheet)
            except RecordError as error:
                lost.append(f"record {drawn.record.id}: {error}")
            questions = [_questions(_meant_for(drawn.result, measures))] if measures else []
            rows.append(
                [
                    keys.written(drawn.line, drawn.result),
                    *map(cell_text, [drawn.record.id, *fields.values(), *questions]),
                    "",
                ]
            )
        _WRITERS[sheet.suffix.lower()](staged.file(sheet.name), rows)
        staged.publish((sheet.name,))
    if lost:
        log.warning("%s", f"{len(lost):,} of the sheet's images cannot be shown, like {lost[0]}.")
