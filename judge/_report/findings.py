"""Plain sentences about curves over levels, and about rankings."""

from __future__ import annotations

from collections.abc import Sequence, Set

from judge._core import Measure
from judge._core.rows import Row
from judge._json import Json
from judge._report.text import excerpt, figure_alone, interval, p_value, within_reach
from judge._stats.differences import TOO_FEW

_REVERSALS_SHOWN = 3
_TURNS = {
    True: "The curve is not monotonic, and that is more than noise.",
    False: "The curve is not monotonic, but that may be noise.",
    None: "The curve is not monotonic; there are too few records to tell that from noise.",
}


def _curve(row: Row, measure: Measure) -> str:
    metric = measure.metric(row["metric"])
    digits, row = measure.digits_of(metric), within_reach(row, measure.reach_of(metric))
    series = f" ({', '.join(row['group'].values())})" if row["group"] else ""
    tested = "" if row["p"] is None else f", p {'' if row['p'] < 0.001 else '= '}{p_value(row['p'])}"
    tested += " by the exact test" if row["note"] == TOO_FEW else ""  # its interval alone would say more
    said = f"{row['rubric']} {row['metric']}{series}: {interval(row, digits, 'rise', sign=True)}"
    said += f" from level {row['first']} to {row['last']}{tested}"
    if row["shape"] == "flat":
        return f"{said}. These records give the same figure at every level."
    said += f"; peak {figure_alone(row['peak_value'], digits)} at level {row['peak']}."
    return f"{said} {_TURNS[row['real']]}" if row["shape"] == "non-monotonic" else said


def no_order(levels: Sequence[str]) -> str:
    """Why these levels have no curve."""
    return (
        f"The order of the levels ({', '.join(map(excerpt, levels))}) is not known, so no trend is given. "
        "Name them all, from first to last, with --levels."
    )


def _reversal(row: Json) -> str:
    often, severe = (
        "{} {:.3f} against {:.3f}".format(row[axis]["figure"], *row[axis]["values"])
        for axis in ("frequency", "severity")
    )
    return (
        f"Frequency and severity rank systems differently: {row['more_often']} hallucinates more often than "
        f"{row['more_severely']} ({often}), but less severely ({severe})."
    )


def sentences(
    curves: Sequence[Json], reversals: Sequence[Json], measures: Sequence[Measure], stubbed: Set[str]
) -> list[str]:
    """Nothing is said about made-up scores."""
    reversals = [row for row in reversals if row["severity"]["figure"].rpartition(" ")[0] not in stubbed]
    named = {measure.name: measure for measure in measures}
    found = [_curve(row, named[row["rubric"]]) for row in curves if row["rubric"] not in stubbed]
    found += map(_reversal, reversals[:_REVERSALS_SHOWN])
    if len(reversals) > _REVERSALS_SHOWN:
        found.append(f"{len(reversals) - _REVERSALS_SHOWN} more pairs of systems are ranked differently.")
    return found
