"""The tables of `judge agree`: each judge against the labels, the judges side by side, and the people."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judge._commands.agree.judges import Judge
from judge._core import Measure, arg, as_text
from judge._core.measure import told_apart
from judge._core.rows import Row
from judge._core.text import (
    STUB_LABEL,
    dollars,
    estimate_in,
    excerpt,
    interval,
    number,
    p_value,
    reasons,
    within_reach,
)
from judge._json import Json
from judge._render.grid import Grid
from judge._render.summary import group_cells

_BESIDE_ACCURACY = {
    "balanced_accuracy": "balanced accuracy",
    "weighted_kappa": "weighted kappa",
    "spearman": "Spearman",
    "sentence_f1": "sentence F1",
}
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
class JudgeTables:
    """Lays out one judge's figures, which are grouped by the fields `by`."""

    by: Sequence[str]

    def of(self, judge: Judge) -> Iterator[Grid]:
        """Its agreement, its confusion matrix, its corrected figure and its worst disagreements."""
        whole, *cells = judge.rows
        name = marked(judge.subject.measure.brief, whole)
        yield self._figures(name, judge, [*cells, whole])
        if whole["confusion"]:
            yield _confusion(name, whole["confusion"])
        yield self._corrected(
            name, [*cells, whole], 3 if judge.subject.is_flag else judge.subject.measure.digits
        )
        if whole["worst"]:
            yield _worst(name, whole["worst"])

    def _figures(self, name: str, judge: Judge, rows: list[Json]) -> Grid:
        shown, macro = dict(_FLAGS if judge.subject.is_flag else _SCALES), rows[-1].get("macro")
        shown |= {key: label for key, label in _SPANS.items() if key in rows[-1]}
        for key, label in _CORRELATIONS.items():
            if key in rows[-1]:
                shown[key] = f"{label} within {macro['field']}" if macro else label
        counts = {"n": "labelled and scored", "failed": "labelled, but failed"}
        counts |= {key: f"labelled, {key}" for key in ("skipped", "fallback") if rows[-1][key]}
        lines = [
            [*(f"{row[key]:,}" for key in counts), *(_figure(row, key) for key in shown)] for row in rows
        ]
        groups = [group_cells(row["group"], self.by) for row in rows]
        names = [*counts.values(), *shown.values()]
        notes = reasons((shown[key], row["notes"].get(key)) for row in rows for key in shown)
        notes += self._averaged(rows) if macro else []
        notes += _by_hand(rows[-1]) + _threshold(rows[-1]["threshold"])
        title = f"{name} against {judge.subject.truth.name}"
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
                f"The {picked:,} records that were picked by hand, or below a row that was passed over, count "
                "for themselves, and stand for no others. "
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
    texts = ["id", "system", "level", "response", "reasoning", "label", "note"]
    texts = [key for key in texts if any(example.get(key) for example in examples)]
    lines = [
        [*(excerpt(as_text(example.get(key)), _EXCERPT) for key in texts), number(example["value"], 2)]
        for example in examples
    ]
    return Grid(f"{name}: the worst disagreements", [*texts, "score"], lines, len(texts))


def briefly(text: str, measures: Sequence[Measure]) -> str:
    """A text that may start with a measure's name, with the name that tables use."""
    own = (measure for measure in told_apart(measures) if f"{text} ".startswith(f"{measure.name} "))
    return next((measure.brief + text.removeprefix(measure.name) for measure in own), text)


def marked(name: str, row: Row) -> str:
    """The name, marked if the row's scores are made up."""
    return f"{name} ({STUB_LABEL})" if row.get("stub") else name


def _figure(row: Json, key: str) -> str:
    return interval(estimate_in(row, key), 3)


def _by_hand(row: Json) -> list[str]:
    if not row.get("by_hand"):
        return []
    return [
        f"{row['by_hand']:,} of the {row['n']:,} labelled records were picked by hand. These figures describe the "
        "labelled records, and not the run."
    ]


def _from_best(row: Json) -> list[str]:
    if row.get("best"):
        return ["best", ""]
    return [
        interval(within_reach(estimate_in(row, "difference"), (0, 1)), 3, sign=True),
        p_value(row.get("p")),
    ]


def judges_grid(contest: Sequence[Judge], by: Sequence[str]) -> Grid:
    """The judges of one question, the most accurate first."""
    groups: defaultdict[tuple[str, ...], list[Json]] = defaultdict(list)
    for row in (row for judge in contest for row in judge.rows):
        groups[tuple(row["group"].values())].append(row)
    wholes = groups[()] = groups.pop(())
    rows = [row for own in groups.values() for row in sorted(own, key=lambda row: -(row["accuracy"] or 0))]
    names = [
        key for key in ("run", "model") if len({row.get(key) for row in wholes}) > 1 and "run" in rows[0]
    ]
    shown = {"accuracy": "accuracy" if contest[0].subject.is_flag else "same score"}
    shown |= {
        key: name
        for key, name in _BESIDE_ACCURACY.items()
        if any(row.get(key) is not None for row in rows)
        and not (key == "spearman" and contest[0].subject.is_flag)
    }
    lines = [
        [
            *(group_cells(row["group"], by) if by else ()),
            marked(briefly(row["rubric"], [judge.subject.measure for judge in contest]), row),
            *(as_text(row[key]) for key in names),
            *(f"{row[key]:,}" for key in ("n", "failed")),
            _figure(row, "accuracy"),
            *_from_best(row),
            *(_figure(row, key) for key in list(shown)[1:]),
            "–" if row["cost_per_1000"] is None else dollars(row["cost_per_1000"]),
        ]
        for row in rows
    ]
    first, *others = shown.values()
    header = [*by, "rubric", *names, "n", "failed", first, "from the best", "p", *others, "1,000 records"]
    notes = reasons(
        (name, row["notes"].get(key))
        for row in rows
        for key, name in (shown | {"difference": "from the best"}).items()
    )
    notes += reasons(("cost", row["cost_note"]) for row in wholes) + _by_hand(wholes[0])
    if any("best" in row for row in rows):
        notes.append(
            f"The difference in {first} is on the records that both judges scored. p allows for every pair of judges."
        )
    return Grid(
        f"Judges against {contest[0].subject.truth.name}", header, lines, len(by) + 1 + len(names), notes
    )


def people_grids(rows: Sequence[Json], measures: Sequence[Measure]) -> Iterator[Grid]:
    """Agreement on the records that several people labelled, for each question."""
    for rubric in dict.fromkeys(row["rubric"] for row in rows):
        own = [row for row in rows if row["rubric"] == rubric]
        shown = {"accuracy": "same label", "kappa": "kappa", "weighted_kappa": "weighted kappa"}
        shown = {key: name for key, name in shown.items() if key in own[0]}
        lines = [
            [
                marked(briefly(r["one"], measures), r),
                r["other"],
                f"{r['n']:,}",
                *(_figure(r, key) for key in shown),
            ]
            for r in own
        ]
        notes = reasons((name, row["notes"].get(key)) for row in own for key, name in shown.items())
        notes.append(
            "In the other tables a record's label is its people's majority or median. The one named last settles a tie."
        )
        title = f"Agreement on the records that several people labelled{f' for {rubric}' if rubric else ''}"
        yield Grid(title, ["one", "other", "n", *shown.values()], lines, 2, notes)
