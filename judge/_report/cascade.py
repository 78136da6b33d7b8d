"""The table of `judge cascade`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from judge._core import as_text
from judge._json import Json
from judge._report import rows as machine
from judge._report.figures import STUB_LABEL
from judge._report.grid import Grid, render
from judge._report.judges import figure
from judge._report.text import dollars, estimate_in, interval


def format_curve(rows: Sequence[Json], form: str) -> str:
    if form in ("json", "csv"):
        return machine.as_json_or_csv(rows, form)
    about = rows[0]
    measured = "accuracy" if about["against"] == "labels" else "same flag as the judge"
    title = f"{about['rubric']}, then {about['judge'] or 'a judge'}, on {about['n']:,} records"
    if about["stub"]:
        title += f" ({STUB_LABEL})"
    header = ["band", "", "sent to the judge", measured, "from the judge alone"]
    lines = [
        [
            _band(row),
            "proposed" if row["proposed"] else "",
            f"{row['asked']:.0%}",
            figure(row, "accuracy"),
            interval(estimate_in(row, "difference"), 3, sign=True),
        ]
        for row in rows
    ]
    if about["cost_per_1000"] is not None:
        header.append("1,000 records")
        lines = [[*line, dollars(row["cost_per_1000"])] for line, row in zip(lines, rows, strict=True)]
    notes = ["Each record is judged by a band that was chosen without it. Intervals are 95%."]
    if not about["judge"]:
        notes.append("The run has no judge, so one that is never wrong is assumed. A real one will do worse.")
    notes.append(_proposal(next(row for row in rows if row["proposed"])))
    return render([Grid(title, header, lines, 2, notes)], form)


def _band(row: Json) -> str:
    """Its ends are values that records have, so rounding one could leave out all of those."""
    return "none" if row["band_low"] is None else f"{as_text(row['band_low'])}:{as_text(row['band_high'])}"


def _proposal(row: Json) -> str:
    if not row["asked"]:
        return f"{row['rubric']} alone is within two points of the judge."
    if row["asked"] == 1:
        return "No band can be shown to stay within two points of the judge alone. More records may show one."
    second = f"{row['judge'] or 'RUBRIC'},cascade={row['rubric'].partition(',')[0]},band={_band(row)}"
    flags = shlex.join(["-r", row["rubric"], "-r", second])
    return f"The cheapest band that is safely within two points of the judge: {flags}"
