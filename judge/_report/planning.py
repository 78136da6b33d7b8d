"""The tables of a plan: how many labels or records are needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from judge._json import Json
from judge._report import rows as machine
from judge._report.grid import Grid, render
from judge._report.judges import named
from judge._report.text import reasons
from judge._stats.sample_size import POWER


def needs(rows: Sequence[Json]) -> Iterator[Grid]:
    for goal in dict.fromkeys(row["goal"] for row in rows):
        own = [row for row in rows if row["goal"] == goal]
        unit, size, texts = own[0]["unit"], own[0]["size"], ["against"] * (goal == "difference") + ["figure"]
        lines = [
            [
                named(r, "of"),
                *(r[key] for key in texts),
                f"{r['pilot']:,}",
                f"{r['needed']:,}" if r["needed"] else "–",
            ]
            for r in own
        ]
        title = f"a 95% interval that is {size:g} wide (±{size / 2:g})"
        if goal == "difference":
            title = f"an {POWER:.0%} chance to find a true difference of {size:g}, at p < 0.05"
        notes = reasons((row["figure"], row["note"]) for row in own)
        each = "for each system" if unit == "records" else "in all"
        notes.append(
            f"These are scored {unit} {each}, the pilot's included, if the rest are like the pilot's."
        )
        yield Grid(
            f"{unit.capitalize()} for {title}", ["", *texts, "pilot", "needed"], lines, 1 + len(texts), notes
        )


def format_needs(rows: Sequence[Json], form: str) -> str:
    """A plan that stands alone."""
    if form in ("json", "csv"):
        return machine.as_json_or_csv(rows, form)
    return render(list(needs(rows)), form)
