"""Marked sentences for people: a table of them, and the worst few as quotations."""

from __future__ import annotations

from collections.abc import Sequence

from judge._json import Json
from judge._report import rows as machine
from judge._report.grid import Grid, render
from judge._report.text import excerpt, number, printable

_WIDTH = 200


def format_sentences(rows: Sequence[Json], form: str) -> str:
    if form in ("json", "csv"):
        return machine.as_json_or_csv(rows, form)
    cells = [
        [row["id"], row["rubric"], row["label"], excerpt(row["sentence"], 80), number(row["probability"], 2)]
        for row in rows
    ]
    return render([Grid("Sentences", ["id", "rubric", "label", "sentence", "probability"], cells, 4)], form)


def quoted(worst: Sequence[Json], count: int) -> str:
    """Empty if there is none."""
    if not worst:
        return ""
    lines = [
        f"Sentences that are not supported{f' ({len(worst)} of {count:,})' if count > len(worst) else ''}:"
    ]
    for row in worst:
        sure = "" if row["probability"] is None else f", {row['probability']:.2f}"
        lines.append(f'  {excerpt(row["id"])} ({row["label"]}{sure}): "{excerpt(row["sentence"], _WIDTH)}"')
        if row["reasoning"]:
            lines.append(f"    because: {excerpt(row['reasoning'], _WIDTH)}")
        elif row["evidence"]:
            closest = row["evidence"].partition("\n")[0]
            lines.append(f'    closest evidence: "{excerpt(closest, _WIDTH)}"')
    return "\n".join(map(printable, lines))
