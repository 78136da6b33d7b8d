"""`report.html`. Of a large run it holds failures, split votes, flags and differences first, then an even sample."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from judge._core.measure import SIGNS
from judge._core.text import cost_line, counted
from judge._json import Json
from judge._render.charts.data import label, leading, short
from judge._render.page import document, embedded, listed
from judge._render.page.entries import Entries
from judge._render.page.overview import overview
from judge._render.page.systems import Systems
from judge._render.summary import SummaryTables
from judge._runs.reader import RUN_DIGITS
from judge._scores.columns import FAILED, Columns
from judge._scores.scores import Scores
from judge._scores.where import members
from judge._stats import Bools, Ints

_MOST_BYTES = 9_000_000
_MOST_RECORDS = 5_000
_NAMED_INPUTS = 3
_SCATTER = 2_654_435_761
"""Ranks rows so that the first few, however many are taken, lie evenly over the whole run."""


def page(tables: SummaryTables, scores: Scores) -> str:
    """The whole file, from the figures to show and the scores that they were computed from."""
    summary, manifests = tables.summary, [run.manifest for run in scores.runs.values()]
    systems, leaders = Systems(summary, scores), leading(summary.measures)
    warnings = dict.fromkeys(text for manifest in manifests for text in manifest.get("warnings", ()))
    upper = overview(tables, scores, systems, list(warnings))
    own = [columns for columns in scores.columns if columns.measure in leaders]
    kinds = {
        "failed": np.any([columns.outcomes == FAILED for columns in own], axis=0),
        "split": np.any([columns.split for columns in own], axis=0),
        "flagged": np.any([_flagged(columns) for columns in own], axis=0),
        "differs": np.any([np.zeros(scores.size, bool), *systems.differing.values()], axis=0),
    }

    def placed(row: int) -> Json:
        def value(name: str) -> str:
            return scores.labels(name)[int(scores.codes(name, np.array(row)))]

        found: Json = {"group": [list(map(label, members(value(name)))) for name in summary.grouping.by]}
        if systems.differing and (system := value(systems.field)):
            differs = [name for name, rows in systems.differing.items() if rows[row]]
            found |= {"system": label(system, 200), "asked": str(systems.questions[row]), "differs": differs}
        return found

    entries = Entries(
        scores, _order(list(kinds.values()), systems.questions), _MOST_BYTES - upper.size, placed
    )
    rows = sorted(entries.held)
    names = {run.manifest["results_sha256"][:RUN_DIGITS]: short(name) for name, run in scores.runs.items()}
    data = {
        "labelling": embedded({"picked": "by hand", "names": names}),
        "run": upper.run,
        "record": listed(entries.held[row] for row in rows),
        "image": embedded(entries.images.found),
    }
    cost = manifests[0].get("cost") if [scores.size] == [each["records"] for each in manifests] else None
    return document(
        "report",
        ("labels", "charts", "filters"),
        data,
        title=_title([source["name"] for manifest in manifests for source in manifest["inputs"]]),
        facts=_facts(scores, manifests[0].get("started")),
        overview=upper.html,
        kinds={kind: (int(marked[rows].sum()), int(marked.sum())) for kind, marked in kinds.items()},
        held=len(rows),
        total=scores.size,
        images_left_out=entries.images.left_out,
        signature=summary.signature,
        cost=cost and cost_line(cost),
    )


def _flagged(columns: Columns) -> Bools:
    rule = columns.measure.wrong
    numbers = columns.number("value" if rule else "flag", columns.everything)
    return np.asarray(SIGNS[rule.sign](numbers, rule.limit) if rule else numbers == 1)


def _order(kinds: Sequence[Bools], questions: Ints) -> list[list[int]]:
    """The rows of each question. The kinds take turns, so that none crowds out another, and every tenth is any."""
    ranked = np.argsort(np.arange(len(questions), dtype=np.uint32) * np.uint32(_SCATTER))
    turns = itertools.zip_longest(*(ranked[marked[ranked]][:_MOST_RECORDS].tolist() for marked in kinds))
    urgent = list(dict.fromkeys(row for turn in turns for row in turn if row is not None))
    sample = ranked[:_MOST_RECORDS].tolist()
    order = questions[[row for n, first in enumerate(sample) for row in (*urgent[9 * n : 9 * n + 9], first)]]
    wanted = list(dict.fromkeys(order.tolist()))[:_MOST_RECORDS]
    rows, answers = np.flatnonzero(np.isin(questions, wanted)), defaultdict(list)
    for row, question in zip(rows.tolist(), questions[rows].tolist(), strict=True):
        answers[question].append(row)
    groups = [answers[question][:_MOST_RECORDS] for question in wanted]
    return groups[: sum(size <= _MOST_RECORDS for size in itertools.accumulate(map(len, groups)))]


def _title(inputs: Sequence[str]) -> str:
    names = list(dict.fromkeys(name.replace("\\", "/").rpartition("/")[2] for name in inputs))
    title = ", ".join(names[:_NAMED_INPUTS])
    if len(names) > _NAMED_INPUTS:
        title += f" and {len(names) - _NAMED_INPUTS:,} more"
    return short(title, 200)


def _facts(scores: Scores, started: str | None) -> list[str]:
    facts, grouping = [counted(scores.size, "record")], scores.grouping
    if grouping.by:
        facts.append("by " + " and ".join(map(short, grouping.by)))
    if grouping.macro:
        facts.append(f"macro means over {grouping.macro}")
    if started:
        facts.append(f"{started[:16].replace('T', ' ')} UTC")
    return [short(fact, 200) for fact in facts]
