"""Systems against a baseline: on the records that they share, or unpaired."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from judge._core import Metric
from judge._json import Json
from judge._stats.differences import holm, paired
from judge._stats.sample import sample, usable
from judge._stats.summary import design_of, estimates, figure_of, row_of
from judge._stats.table import Columns, Grouping, Ints, Table
from judge._stats.unpaired import unpaired

_CHANGES = 5


@dataclass(frozen=True)
class Pairs:
    """One system's rows, and the baseline's rows with the same keys."""

    system: str
    baseline: str
    ours: Ints
    theirs: Ints
    unpaired: int
    """Rows of either that found no partner."""

    @classmethod
    def of(cls, table: Table, system: str, baseline: str, rows: dict[str, Ints]) -> Pairs:
        ours, theirs = rows[system], rows[baseline]
        _, at_ours, at_theirs = np.intersect1d(
            table.keys(ours), table.keys(theirs), True, return_indices=True
        )
        order = np.argsort(at_theirs)
        unpaired = len(ours) + len(theirs) - 2 * len(order)
        return cls(system, baseline, ours[at_ours[order]], theirs[at_theirs[order]], unpaired)

    def where(self, keep: object) -> Pairs:
        return replace(self, ours=self.ours[keep], theirs=self.theirs[keep])  # type: ignore[call-overload]

    def groups(self, table: Table, by: tuple[str, ...]) -> Iterator[tuple[dict[str, str], Pairs]]:
        """A pair is in the group of its baseline record."""
        for group, rows in table.groups(by, self.theirs):
            yield group, self.where(np.searchsorted(self.theirs, rows))

    def scored(self, columns: Columns, metric: Metric | None = None) -> Pairs:
        if metric is None:
            return self.where(columns.scored(self.ours) & columns.scored(self.theirs))
        return self.where(usable(columns, metric, self.ours) & usable(columns, metric, self.theirs))

    def figures(self, table: Table, columns: Columns, metric: Metric, grouping: Grouping) -> Json:
        """The difference, and what it rests on."""
        both = self.scored(columns, metric)
        ours, _ = sample(columns, metric, both.ours)
        theirs, design = sample(columns, metric, both.theirs, design_of(table, both.theirs, grouping.macro))
        found = paired(metric, ours, theirs, design, grouping.bootstrap, columns.measure.scale_of(metric))
        lost = columns.lost(self.ours, metric) | columns.lost(self.theirs, metric)
        failed = int(np.count_nonzero(lost))
        return asdict(found) | {
            "p_holm": None,
            "pairs": len(ours),
            "failed": failed,
            "skipped": max(0, len(self.ours) - len(ours) - failed),
            "system_value": figure_of(metric, ours, design),
            "baseline_value": figure_of(metric, theirs, design),
        }


class Sides(Pairs):
    """All of one system's rows and all of the baseline's, which are not matched."""

    def groups(self, table: Table, by: tuple[str, ...]) -> Iterator[tuple[dict[str, str], Pairs]]:
        """Each record is in its own group."""
        for group, rows in table.groups(by, np.union1d(self.ours, self.theirs)):
            ours, theirs = (side[np.isin(side, rows)] for side in (self.ours, self.theirs))
            yield group, replace(self, ours=ours, theirs=theirs)

    def scored(self, columns: Columns, metric: Metric | None = None) -> Pairs:
        ours, theirs = (
            rows[usable(columns, metric, rows) if metric else columns.scored(rows)]
            for rows in (self.ours, self.theirs)
        )
        return replace(self, ours=ours, theirs=theirs)

    def figures(self, table: Table, columns: Columns, metric: Metric, grouping: Grouping) -> Json:
        both = self.scored(columns, metric)
        sides, note = [both.ours, both.theirs], None
        if grouping.macro:  # means over different parts would differ for that reason alone
            parts = [table.codes(grouping.macro, rows) for rows in sides]
            sides = [sides[n][np.isin(parts[n], parts[1 - n])] for n in (0, 1)]
            if len(np.setxor1d(parts[0], parts[1])):
                note = f"the macro figures leave out each `{grouping.macro}` that one side lacks"
        found = unpaired(table, columns, metric, sides[0], sides[1], grouping)
        ours, theirs = (
            figure_of(metric, *sample(columns, metric, rows, design_of(table, rows, grouping.macro)))
            for rows in sides
        )
        counts = columns.counts(np.concatenate([self.ours, self.theirs]))
        return asdict(replace(found, note=found.note or note)) | {
            "p_holm": None,
            "pairs": 0,
            "failed": counts["failed"],
            "skipped": counts["skipped"],
            "system_value": ours,
            "baseline_value": theirs,
        }


def repeated_key(table: Table, rows: Ints) -> tuple[int, int] | None:
    """Two of these rows that have the same key, if there are any."""
    keys = table.keys(rows)
    order = np.argsort(keys, kind="stable")
    twins = np.flatnonzero(keys[order][1:] == keys[order][:-1])
    if not len(twins):
        return None
    first = twins[np.argmin(order[twins])]
    return int(rows[order[first]]), int(rows[order[first + 1]])


def compare(table: Table, everyone: Sequence[Pairs], grouping: Grouping) -> list[Json]:
    """A row for each system, metric and group. Holm adjusts a metric's overall rows apart from its groups'."""
    found: defaultdict[tuple[str, str], list[Json]] = defaultdict(list)
    for pairs in everyone:
        groups = list(pairs.groups(table, grouping.by))
        settings = [cell for group, cell in pairs.groups(table, grouping.fields) if group]
        for columns in table.columns:
            for metric in columns.measure.metrics:
                rows = [_row(table, columns, metric, group, cell, grouping) for group, cell in groups]
                rows[0]["unpaired"] = pairs.unpaired
                if settings and not metric.neutral:
                    rows[0] |= _wins(columns, metric, settings)
                found[columns.measure.name, metric.name] += rows
    for rows in found.values():
        for family in ([row for row in rows if row["group"]], [row for row in rows if not row["group"]]):
            for row, adjusted in zip(family, holm([row["p"] for row in family]), strict=True):
                row["p_holm"] = adjusted
    return [row for rows in found.values() for row in rows]


def _row(
    table: Table, columns: Columns, metric: Metric, group: dict[str, str], pairs: Pairs, grouping: Grouping
) -> Json:
    row: Json = {
        "rubric": columns.measure.name,
        "metric": metric.name,
        "group": group,
        "system": pairs.system,
        "baseline": pairs.baseline,
        **pairs.figures(table, columns, metric, grouping),
    }
    note = row.pop("note")
    for side, rows in (("system", pairs.ours), ("baseline", pairs.theirs)):
        counts = columns.counts(rows)
        row |= {f"{side}_{name}": counts[name] for name in ("n", "failed", "skipped")}
    return row | ({"note": note} if note else {})


def _wins(columns: Columns, metric: Metric, settings: list[Pairs]) -> Json:
    """In how many cells the system's figure is the better one. Where no way is better, higher wins."""
    sign = -1 if columns.measure.better_of(metric) == "lower" else 1
    gaps = []
    for cell in settings:
        both = cell.scored(columns, metric)
        ours, theirs = (
            figure_of(metric, *sample(columns, metric, rows)) for rows in (both.ours, both.theirs)
        )
        if ours is not None and theirs is not None:
            gaps.append(sign * (ours - theirs))
    return {"wins": sum(gap > 0 for gap in gaps), "ties": gaps.count(0), "settings": len(gaps)}


def best_of_two(table: Table, pairs: Pairs, chooser: Columns, grouping: Grouping) -> Iterator[Json]:
    """Every measure of whichever output `chooser` scores better. A tie goes to the baseline."""
    sign = -1 if chooser.measure.better == "lower" else 1
    for group, cell in pairs.groups(table, grouping.by):
        both = cell.scored(chooser)
        gain = sign * (chooser.number("value", both.ours) - chooser.number("value", both.theirs))
        chosen, design = (
            np.where(gain > 0, both.ours, both.theirs),
            design_of(table, both.theirs, grouping.macro),
        )
        about = {"system": pairs.system, "baseline": pairs.baseline, "chosen_by": chooser.measure.name}
        for columns in table.columns:
            counts = columns.counts(chosen)
            counts["failed"] += len(cell.ours) - len(both.ours)  # no choice could be made
            for metric, estimate in estimates(columns, chosen, design, grouping.bootstrap):
                yield {**row_of(columns.measure, metric, group, estimate, counts), **about}


def changed_most(columns: Columns, pairs: Pairs) -> Pairs:
    both = pairs.scored(columns)
    size = np.abs(columns.number("value", both.ours) - columns.number("value", both.theirs))
    largest = np.argsort(-size, kind="stable")[:_CHANGES]
    return both.where(largest[size[largest] > 0])


def flipped(ours: Columns, theirs: Columns, pairs: Pairs) -> tuple[Pairs, Pairs]:
    """The pairs with a verdict on both sides, and those of them in which it differs.

    A verdict is the flag, or the value where either measure has no flag.
    """
    name = "flag" if ours.measure.flag_rule and theirs.measure.flag_rule else "value"
    now, before = ours.number(name, pairs.ours), theirs.number(name, pairs.theirs)
    both = ours.scored(pairs.ours) & theirs.scored(pairs.theirs) & ~np.isnan(now + before)
    return pairs.where(both), pairs.where(both & ~np.isclose(now, before, rtol=1e-9, atol=0))
