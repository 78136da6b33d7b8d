"""The rows of `judge agree`, laid out as tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judge._core import arg, as_text
from judge._json import Json
from judge._report import rows as machine
from judge._report.figures import group_cells
from judge._report.grid import Grid, render
from judge._report.judges import Shown, by_hand, figure, named, people, side_by_side
from judge._report.planning import needs
from judge._report.text import excerpt, interval, number, reasons

_FLAGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "recall": "recall",
    "specificity": "specificity",
    "f1": "F1",
    "kappa": "kappa",
    "auroc": "AUROC",
}
_SCALES = {
    "accuracy": "same score",
    "within_one": "within one",
    "mean_error": "mean absolute error",
    "kappa": "kappa",
    "weighted_kappa": "weighted kappa (quadratic)",
}
_SPANS = {
    "sentence_precision": "sentence precision",
    "sentence_recall": "sentence recall",
    "sentence_f1": "sentence F1",
    "character_f1": "character F1",
}
_CORRELATIONS = {"spearman": "Spearman", "pearson": "Pearson", "kendall": "Kendall (tau-b)"}
_METHODS = {"ppi": "PPI++", "rogan-gladen": "Rogan-Gladen"}
_ACROSS = 4
"""Groups that fit side by side. More than that go one to a line."""
_EXCERPT = 45


@dataclass(frozen=True)
class Agreement:
    """All that `judge agree` found.

    Attributes:
        judges: Each measure of each run.
        contests: The judges that stand side by side, a list for each question.
        people: The rows of agreement between those who labelled.
        needed: The rows of a plan.
    """

    judges: Sequence[Shown]
    contests: Sequence[Sequence[Shown]]
    people: Sequence[Json]
    needed: Sequence[Json]
    by: Sequence[str]
    cluster: str | None
    where: str

    @property
    def rows(self) -> list[Json]:
        return [row for judge in self.judges for row in judge.rows]

    def format(self, form: str) -> str:
        """Several runs get only the tables that set them side by side."""
        if form == "json":
            details = {"people": self.people, "needed": self.needed}
            return machine.as_json(self.rows, **{key: rows for key, rows in details.items() if rows})
        if form == "csv":
            return machine.as_csv(self.rows)
        grids = [grid for judge in self.judges if "run" not in judge.rows[0] for grid in self._grids(judge)]
        grids += (side_by_side(contest, self.by) for contest in self.contests)
        clustered = f", clustered by {self.cluster}" if self.cluster else ""
        footer = [f"Only records with {self.where}."] * bool(self.where) + [f"Intervals are 95%{clustered}."]
        return render([*grids, *people(self.people), *needs(self.needed)], form, footer)

    def _grids(self, judge: Shown) -> Iterator[Grid]:
        whole, *cells = judge.rows
        name = named(whole, "rubric")
        yield self._figures(name, judge, [*cells, whole])
        if whole["confusion"]:
            yield _confusion(name, whole["confusion"])
        yield self._corrected(name, [*cells, whole], 3 if judge.is_flag else judge.measure.digits)
        if whole["worst"]:
            yield _worst(name, whole["worst"])

    def _figures(self, name: str, judge: Shown, rows: list[Json]) -> Grid:
        shown, macro = dict(_FLAGS if judge.is_flag else _SCALES), rows[-1].get("macro")
        shown |= {key: label for key, label in _SPANS.items() if key in rows[-1]}
        for key, label in _CORRELATIONS.items():
            if key in rows[-1]:
                shown[key] = f"{label} within {macro['field']}" if macro else label
        counts = {"n": "labelled and scored", "failed": "labelled, but failed"}
        counts |= {key: f"labelled, {key}" for key in ("skipped", "fallback") if rows[-1][key]}
        lines = [[*(f"{row[key]:,}" for key in counts), *(figure(row, key) for key in shown)] for row in rows]
        groups = [group_cells(row["group"], self.by) for row in rows]
        names = [*counts.values(), *shown.values()]
        notes = reasons((shown[key], row["notes"].get(key)) for row in rows for key in shown)
        notes += self._averaged(rows) if macro else []
        notes += by_hand(rows[-1]) + _threshold(rows[-1]["threshold"])
        title = f"{name} against {judge.label}"
        if len(rows) > _ACROSS:
            body = [group + line for group, line in zip(groups, lines, strict=True)]
            return Grid(title, [*self.by, *names], body, len(self.by), notes)
        header = [
            ", ".join(self.by),
            *(", ".join(dict.fromkeys(g) if g is groups[-1] else g) for g in groups),
        ]
        return Grid(title, header, [list(line) for line in zip(names, *lines, strict=True)], 1, notes)

    def _averaged(self, rows: list[Json]) -> list[str]:
        """What the correlations of `--macro` rest on."""
        notes = []
        for row in rows:
            where = f"{', '.join(group_cells(row['group'], self.by))}: " if row["group"] else ""
            macro = row["macro"]
            notes.append(
                f"{where}The correlations are means over {macro['groups']:,} values of {macro['field']}; "
                f"{macro['constant']:,} more are skipped, as the labels or scores are constant there."
            )
        return [*notes, "The other figures are pooled."]

    def _corrected(self, name: str, rows: list[Json], digits: int) -> Grid:
        about = rows[-1]["corrected"]
        parts = {"raw": "judge alone", "labels_alone": "labels alone", "corrected": "corrected"}
        lines = [
            [
                *group_cells(row["group"], self.by),
                *(f"{n:,}" for n in (row["n"] + row["unlabelled"], row["failed"] + row["unlabelled_failed"])),
                *(interval(row[key], digits) for key in parts),
            ]
            for row in rows
        ]
        notes = reasons((part, row[key]["note"]) for row in rows for key, part in parts.items())
        if (picked := rows[-1].get("by_hand")) and rows[-1]["unlabelled"]:
            notes.append(
                f"The {picked:,} records that were picked by hand count for themselves, and stand for no others. "
                f"{arg('sample')} draws a random sample."
            )
        if about["value"] is not None and rows[-1]["unlabelled"]:
            notes.append(
                f"This holds if the {'other ' if picked else ''}labelled records are a random sample."
                if about["method"] == "ppi"
                else "This holds if the judge errs as often on the unlabelled records as on the labelled."
            )
        if rows[-1]["failed"] + rows[-1]["unlabelled_failed"]:
            notes.append("Records whose judgment failed are in none of these figures.")
        title = f"{name}: the {about['metric']}, corrected for judge error by {_METHODS[about['method']]}"
        header = [*(self.by or [""]), "scored", "failed", *parts.values()]
        return Grid(title, header, lines, max(1, len(self.by)), notes)


def _confusion(name: str, confusion: Json) -> Grid:
    if "tp" in confusion:
        values = ["flagged", "not flagged"]
        counts = [[confusion["tp"], confusion["fn"]], [confusion["fp"], confusion["tn"]]]
    else:
        values, counts = [f"{value:g}" for value in confusion["values"]], confusion["counts"]
    lines = [[value, *(f"{n:,}" for n in line)] for value, line in zip(values, counts, strict=True)]
    return Grid(f"{name}: labels down, the judge across", ["", *values], lines)


def _threshold(found: Json | None) -> list[str]:
    if found is None:
        return []
    if found["value"] is None:
        return [f"No threshold is suggested: {found['note']}."]
    return [
        f"Suggested threshold: flag scores {found['flags']} {as_text(found['value'])}. "
        f"Cross-validated balanced accuracy: {interval(found, 3, 'balanced_accuracy')}."
    ]


def _worst(name: str, examples: list[Json]) -> Grid:
    texts = ["id", "system", "level", "response", "reasoning", "label"]
    texts = [key for key in texts if any(example.get(key) for example in examples)]
    lines = [
        [*(excerpt(as_text(example.get(key)), _EXCERPT) for key in texts), number(example["value"], 2)]
        for example in examples
    ]
    return Grid(f"{name}: the worst disagreements", [*texts, "score"], lines, len(texts))
