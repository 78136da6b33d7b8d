"""The systems whose answers a page holds: each one's figures, and what `judge compare` finds between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from judge._core import InputError, Measure, arg, fold
from judge._core.rows import SummaryRow
from judge._core.text import counted
from judge._render.charts.data import label, leading
from judge._scores.differences import DifferenceRow, differences
from judge._scores.figures import figures_of
from judge._scores.matching import Matching
from judge._scores.scores import SYSTEMS, Scores
from judge._scores.summary import Summary
from judge._stats import Bools, Ints

_MOST_SYSTEMS = 12
_QUESTION = ("question", "image", "context", "level")
"""What names a question where the ids are only row numbers."""


class Systems:
    """Runs that are kept apart count as systems too. The first in the input is the baseline.

    Attributes:
        figures: The overall rows of each system, by its name. With only one, the name is blank.
        differences: Each other system less the baseline. There are none if they cannot be paired.
        notes: How they were paired, or why they were not.
        field: The one that tells them apart.
        questions: For each row, a number that the answers to one question share.
        differing: For each measure's name, the rows to whose question the systems' verdicts differ.
    """

    def __init__(self, summary: Summary, scores: Scores) -> None:
        self.figures: dict[str, Sequence[SummaryRow]] = {"": summary.overall}
        self.differences: list[DifferenceRow] = []
        self.notes: list[str] = []
        self.field = summary.run_field or "system"
        self.questions: Ints = scores.everything
        self.differing: dict[str, Bools] = {}
        if not (summary.run_field or scores.system_fields):
            return
        self._add_figures(scores, summary.run_field)
        if scores.system_fields and not summary.run_field:
            self.notes.append("Charts and tables pool several systems wherever they do not name one.")
        if summary.run_field or scores.system_fields == ["system"]:
            try:
                self._pair(scores, leading(summary.measures))
            except InputError as error:
                self.notes.append(f"The systems cannot be paired. judge compare says: {error}")

    def _add_figures(self, scores: Scores, run_field: str | None) -> None:
        are_pairs = any(scores.labels("baseline_system"))
        fields = [*filter(None, [run_field]), *(SYSTEMS if are_pairs else scores.system_fields)]
        cells, self.figures = scores.cells(fields), {}
        for group, rows in sorted(islice(cells, _MOST_SYSTEMS), key=lambda cell: cell[1][0]):
            names = [label(text, 200) for text in group.values()]
            name = " / ".join([*names[:-2], " against ".join(names[-2:])] if are_pairs else names)
            design = scores.design(rows)
            self.figures[name] = [
                figure.row
                for columns in scores.columns
                for figure in figures_of(scores, columns, group, rows, design=design)
            ]
        if next(cells, None):
            self.notes.append(
                f"Only {_MOST_SYSTEMS} of the systems are shown here. judge rank orders them all."
            )

    def _pair(self, scores: Scores, measures: Sequence[Measure]) -> None:
        """Raises InputError."""
        runs, grouping = scores.runs, scores.grouping
        runs.refuse_unlike(measures)
        macro = None if fold(grouping.macro or "") == fold(self.field) else grouping.macro
        is_numbered = any(each["numbered"] for run in runs.values() for each in run.manifest["inputs"])
        pair = list(filter(runs.have, _QUESTION)) if is_numbered and runs.have("question") else []
        matching = Matching(
            runs, measures, replace(grouping, by=(), macro=macro), self.field, pair, required=(), quiet=True
        )
        names = sorted(islice(matching.rows, _MOST_SYSTEMS), key=lambda name: matching.rows[name][0])
        if len(names) < 2:
            return
        everyone = [pairs for pairs in matching.against(names[0]) if pairs.system in names]
        self.differences = differences(matching.scores, everyone)
        self.questions = matching.each.key(*matching.key)
        matched = [matching.pairs(*both) for both in combinations(names, 2)]
        for columns in matching.scores.columns:
            changed = np.concatenate([pairs.flipped(columns, columns)[1].ours for pairs in matched])
            self.differing[columns.measure.name] = np.isin(self.questions, matching.keys[changed])
        given = [arg("baseline", label(names[0], 200)), *([arg("pair", *pair)] if pair else [])]
        self.notes.append(
            f"Differences are paired by {'+'.join(matching.key)}{matching.averaging}, as judge compare gives them "
            f"with {' '.join(given)}.{' Each p is adjusted by Holm’s method.' if len(everyone) > 1 else ''}"
        )
        if alone := sum(pairs.unpaired for pairs in everyone):
            self.notes.append(f"{counted(alone, 'record')} found no partner.")
