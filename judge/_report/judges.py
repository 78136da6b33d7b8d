"""The tables of `judge agree` that help to choose: judges side by side, and the people who labelled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judge._core import Measure, as_text
from judge._json import Json
from judge._report.figures import STUB_LABEL, group_cells
from judge._report.grid import Grid
from judge._report.text import dollars, estimate_in, interval, p_value, reasons, within_reach

_BESIDE_ACCURACY = {
    "balanced_accuracy": "balanced accuracy",
    "weighted_kappa": "weighted kappa",
    "spearman": "Spearman",
    "sentence_f1": "sentence F1",
}


@dataclass(frozen=True)
class Shown:
    """One measure of one run: its rows, the whole first, and the name and the kind of its labels."""

    measure: Measure
    rows: list[Json]
    label: str
    is_flag: bool


def figure(row: Json, key: str) -> str:
    return interval(estimate_in(row, key), 3)


def named(row: Json, key: str) -> str:
    """The name under that key, marked if its scores are made up."""
    return f"{row[key]} ({STUB_LABEL})" if row.get("stub") else str(row[key])


def by_hand(row: Json) -> list[str]:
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


def side_by_side(contest: Sequence[Shown], by: Sequence[str]) -> Grid:
    groups: defaultdict[tuple[str, ...], list[Json]] = defaultdict(list)
    for row in (row for judge in contest for row in judge.rows):
        groups[tuple(row["group"].values())].append(row)
    wholes = groups[()] = groups.pop(())
    rows = [row for own in groups.values() for row in sorted(own, key=lambda row: -(row["accuracy"] or 0))]
    names = [
        key for key in ("run", "model") if len({row.get(key) for row in wholes}) > 1 and "run" in rows[0]
    ]
    shown = {"accuracy": "accuracy" if contest[0].is_flag else "same score"}
    shown |= {
        key: name
        for key, name in _BESIDE_ACCURACY.items()
        if any(row.get(key) is not None for row in rows) and not (key == "spearman" and contest[0].is_flag)
    }
    lines = [
        [
            *(group_cells(row["group"], by) if by else ()),
            named(row, "rubric"),
            *(as_text(row[key]) for key in names),
            *(f"{row[key]:,}" for key in ("n", "failed")),
            figure(row, "accuracy"),
            *_from_best(row),
            *(figure(row, key) for key in list(shown)[1:]),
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
    notes += reasons(("cost", row["cost_note"]) for row in wholes) + by_hand(wholes[0])
    if any("best" in row for row in rows):
        notes.append(
            f"The difference in {first} is on the records that both judges scored. p allows for every pair of judges."
        )
    return Grid(f"Judges against {contest[0].label}", header, lines, len(by) + 1 + len(names), notes)


def people(rows: Sequence[Json]) -> Iterator[Grid]:
    for rubric in dict.fromkeys(row["rubric"] for row in rows):
        own = [row for row in rows if row["rubric"] == rubric]
        shown = {"accuracy": "same label", "kappa": "kappa", "weighted_kappa": "weighted kappa"}
        shown = {key: name for key, name in shown.items() if key in own[0]}
        lines = [
            [named(r, "one"), r["other"], f"{r['n']:,}", *(figure(r, key) for key in shown)] for r in own
        ]
        notes = reasons((name, row["notes"].get(key)) for row in own for key, name in shown.items())
        notes.append(
            "In the other tables a record's label is its people's majority or median. The one named last settles a tie."
        )
        title = f"Agreement on the records that several people labelled{f' for {rubric}' if rubric else ''}"
        yield Grid(title, ["one", "other", "n", *shown.values()], lines, 2, notes)
