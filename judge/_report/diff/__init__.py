"""The verdicts that flipped: as a list, as a table, and as a page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from judge._core import Measure
from judge._core.rows import InputRow, ResultRow, Row
from judge._json import Json
from judge._report import rows as machine
from judge._report.figures import STUB_LABEL
from judge._report.grid import Grid, render
from judge._report.text import excerpt, printable

KINDS = ("flagged", "cleared", "higher", "lower", "fixed", "broken")
_WIDTH = 100


class Flip(NamedTuple):
    row: Json
    place: int
    """Of the new record, among all that were read."""
    result: ResultRow


def record(row: Row) -> str:
    return ", ".join(f"{name} {text}" for name, text in row["key"].items()) or f"id {row['id']}"


def verdict(row: Row, side: str) -> str:
    flag = {True: "flagged, ", False: "not flagged, ", None: ""}[row[f"{side}_flag"]]
    return f"{flag}{row[f'{side}_value']:.4g}"


def change(row: Row) -> str:
    return ", ".join(filter(None, (row["change"], row["outcome"])))


@dataclass(frozen=True)
class Tally:
    """The flips of one measure between one system and the baseline."""

    old: Measure
    new: Measure
    baseline: str
    system: str
    pairs: int
    """Records with a verdict on both sides."""
    one_sided: int
    """Those that failed or were skipped on just one."""
    unpaired: int
    flips: Sequence[Flip]

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(flip.row[key] for flip in self.flips for key in ("change", "outcome"))
        return {kind: found[kind] for kind in KINDS}

    @property
    def title(self) -> str:
        if self.old.name == self.new.name:
            return f"{self.new.name}, from {self.baseline} to {self.system}"
        if self.baseline == self.system:
            return f"From {self.old.name} to {self.new.name} in {self.system}"
        return f"From {self.old.name} in {self.baseline} to {self.new.name} in {self.system}"

    @property
    def sentences(self) -> Iterator[str]:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.counts.items() if count)
        yield f"{len(self.flips):,} of {self.pairs:,} verdicts changed" + (f": {kinds}." if kinds else ".")
        if self.one_sided or self.unpaired:
            yield f"Not listed: {self.one_sided:,} scored on one side only, and {self.unpaired:,} with no partner."

    def to_json(self) -> Json:
        about = {
            "rubric": self.new.name,
            "old_rubric": self.old.name,
            "system": self.system,
            "baseline": self.baseline,
        }
        counts = {"pairs": self.pairs, "flipped": len(self.flips), **self.counts}
        return about | counts | {"one_sided": self.one_sided, "unpaired": self.unpaired}


@dataclass(frozen=True)
class Diff:
    """The result of `judge diff`."""

    tallies: Sequence[Tally]
    stubbed: Set[str]
    signatures: Mapping[str, str]
    inputs: Callable[[], tuple[Sequence[InputRow], Path]]
    """Gives the input files of all the records, and the folder that their images are found from."""

    @property
    def cautions(self) -> list[str]:
        names = {measure.name for tally in self.tallies for measure in (tally.old, tally.new)}
        return [STUB_LABEL] if names & self.stubbed else []

    def format(self, form: str) -> str:
        if form in ("json", "csv"):
            rows = machine.labelled(
                [flip.row for tally in self.tallies for flip in tally.flips], self.stubbed
            )
            counts = [tally.to_json() for tally in self.tallies]
            return machine.as_json(rows, counts=counts) if form == "json" else machine.as_csv(rows) or "id"
        if form != "table":
            return render([_grid(tally) for tally in self.tallies], form, self.cautions)
        lines = [line for tally in self.tallies for line in _listed(tally)]
        totals = [f"{tally.title}: {' '.join(tally.sentences)}" for tally in self.tallies]
        return "\n".join(map(printable, [*lines, *totals, *self.cautions]))


def _listed(tally: Tally) -> Iterator[str]:
    """Reasonings are given whole, so they get lines of their own."""
    for row, _, _ in tally.flips:
        yield f"{record(row)}: {change(row)} ({tally.title})"
        if row["question"]:
            yield f"  question: {excerpt(row['question'], _WIDTH)}"
        is_same = row["old_response"] == row["new_response"]
        if is_same and row["new_response"]:
            yield f"  response: {excerpt(row['new_response'], _WIDTH)}"
        for side in ("old", "new"):
            if not is_same:
                yield f"  {side} response: {excerpt(row[f'{side}_response'], _WIDTH)}"
            reasoning = " ".join((row[f"{side}_reasoning"] or "").split())
            yield f"  {side}: {verdict(row, side)}" + (f". {reasoning}" if reasoning else "")
        yield ""


def _grid(tally: Tally) -> Grid:
    def side(row: Row, name: str) -> list[str]:
        return [verdict(row, name), " ".join((row[f"{name}_reasoning"] or "").split())]

    header = ["record", "change", "new response", "old", "old reasoning", "new", "new reasoning"]
    lines = [
        [record(row), change(row), excerpt(row["new_response"], _WIDTH), *side(row, "old"), *side(row, "new")]
        for row, _, _ in tally.flips
    ]
    return Grid(tally.title, header, lines, len(header), list(tally.sentences))
