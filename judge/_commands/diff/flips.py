"""The verdicts that flipped: as rows, as a list, as a table and as a page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from judge._core import Measure
from judge._core.errors import printable
from judge._core.rows import Marks, Row
from judge._core.text import STUB_LABEL, excerpt
from judge._json import Json
from judge._render.charts.data import short
from judge._render.grid import Grid
from judge._render.page import described, document, embedded, listed
from judge._render.page.entries import Entries
from judge._render.result import Result
from judge._scores.scores import Group, Scores

_MOST_FLIPS, _MOST_BYTES = 5_000, 20_000_000
_KINDS = ("flagged", "cleared", "higher", "lower", "fixed", "broken")
_WIDTH = 100


class FlipRow(Marks):
    """One verdict that changed. docs/topics/runs.md explains the keys."""

    id: str
    key: Group
    rubric: str
    old_rubric: str
    change: Literal["flagged", "cleared", "higher", "lower"]
    outcome: Literal["fixed", "broken"] | None
    label: bool | None
    question: str | None
    reference: str | None
    old_value: float
    old_flag: bool | None
    old_reasoning: str | None
    old_response: str
    new_value: float
    new_flag: bool | None
    new_reasoning: str | None
    new_response: str
    system: str
    baseline: str


class Flip(NamedTuple):
    """A row, with the records behind it."""

    row: FlipRow
    sides: tuple[int, int]
    """The places of the old record and of the new, among all that were read."""


def _record(row: Row) -> str:
    return ", ".join(f"{name} {text}" for name, text in row["key"].items()) or f"id {row['id']}"


def _verdict(row: Row, side: str) -> str:
    flag = {True: "flagged, ", False: "not flagged, ", None: ""}[row[f"{side}_flag"]]
    return f"{flag}{row[f'{side}_value']:.4g}"


def _change(row: Row) -> str:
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
        """Of each kind of change and outcome."""
        found = Counter[str | None](kind for row, _ in self.flips for kind in (row["change"], row["outcome"]))
        return {kind: found[kind] for kind in _KINDS}

    @property
    def title(self) -> str:
        """What is set against what."""
        if self.old.name == self.new.name:
            return f"{self.new.brief}, from {self.baseline} to {self.system}"
        if self.baseline == self.system:
            return f"From {self.old.name} to {self.new.name} in {self.system}"
        return f"From {self.old.name} in {self.baseline} to {self.new.name} in {self.system}"

    @property
    def sentences(self) -> Iterator[str]:
        """The counts in words."""
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.counts.items() if count)
        yield f"{len(self.flips):,} of {self.pairs:,} verdicts changed" + (f": {kinds}." if kinds else ".")
        if self.one_sided or self.unpaired:
            yield f"Not listed: {self.one_sided:,} scored on one side only, and {self.unpaired:,} with no partner."

    def to_json(self) -> Json:
        """A row of `counts`."""
        about = {
            "rubric": self.new.name,
            "old_rubric": self.old.name,
            "system": self.system,
            "baseline": self.baseline,
        }
        counts = {"pairs": self.pairs, "flipped": len(self.flips), **self.counts}
        return about | counts | {"one_sided": self.one_sided, "unpaired": self.unpaired}


def _listed(tally: Tally) -> Iterator[str]:
    """Reasonings are given whole, so they get lines of their own."""
    for row in list[Row](flip.row for flip in tally.flips):
        yield f"{_record(row)}: {_change(row)} ({tally.title})"
        if row["question"]:
            yield f"  question: {excerpt(row['question'], _WIDTH)}"
        is_same = row["old_response"] == row["new_response"]
        if is_same and row["new_response"]:
            yield f"  response: {excerpt(row['new_response'], _WIDTH)}"
        for side in ("old", "new"):
            if not is_same:
                yield f"  {side} response: {excerpt(row[f'{side}_response'], _WIDTH)}"
            reasoning = " ".join((row[f"{side}_reasoning"] or "").split())
            yield f"  {side}: {_verdict(row, side)}" + (f". {reasoning}" if reasoning else "")
        yield ""


def _grid(tally: Tally) -> Grid:
    def side(row: Row, name: str) -> list[str]:
        return [_verdict(row, name), " ".join((row[f"{name}_reasoning"] or "").split())]

    header = ["record", "change", "new response", "old", "old reasoning", "new", "new reasoning"]
    lines = [
        [
            _record(row),
            _change(row),
            excerpt(row["new_response"], _WIDTH),
            *side(row, "old"),
            *side(row, "new"),
        ]
        for row, _ in tally.flips
    ]
    return Grid(tally.title, header, lines, len(header), list(tally.sentences))


def _page(tallies: Sequence[Tally], scores: Scores) -> str:
    """As many flips as fit, taken from each tally in turn."""
    turns = zip_longest(*(tally.flips for tally in tallies))
    wanted = islice((flip.sides for turn in turns for flip in turn if flip), _MOST_FLIPS)
    entries = Entries(scores, list(wanted), _MOST_BYTES, lambda row: {"at": row})
    flips = [
        {"tally": place, "name": short(_record(row), 200), "sides": sides}
        | {"change": row["change"], "outcome": row["outcome"], "label": row["label"]}
        for place, tally in enumerate(tallies)
        for row, sides in tally.flips
        if all(side in entries.held for side in sides)
    ]
    about = [
        {
            "title": short(each.title, 200),
            "sides": [(short(each.baseline), each.old.name), (short(each.system), each.new.name)],
        }
        for each in tallies
    ]
    data = {
        "run": embedded({"measures": described(scores.measures), "tallies": about}),
        "record": embedded([flip | {"row": number} for number, flip in enumerate(flips, 1)]),
        "side": listed(entries.held.values()),
        "image": embedded(entries.images.found),
    }
    return document(
        "diff",
        (),
        data,
        tallies=tallies,
        held=len(flips),
        stubbed=any(measure.is_stub for measure in scores.measures),
        signatures={
            name: run.manifest["signature"] + scores.runs.where.cited for name, run in scores.runs.items()
        },
    )


def result_of(tallies: Sequence[Tally], scores: Scores, runs: object) -> Result:
    """`runs` are kept alive for the page, since a temporary folder lasts only as long as its `Run`."""
    cautions = [STUB_LABEL] * any(measure.is_stub for measure in scores.measures)

    def text() -> str:
        lines = [line for tally in tallies for line in _listed(tally)]
        totals = [f"{tally.title}: {' '.join(tally.sentences)}" for tally in tallies]
        return "\n".join(map(printable, [*lines, *totals, *cautions]))

    def page(kept: object = runs) -> str:
        return _page(tallies, scores)

    rows, counts = (
        [flip.row for tally in tallies for flip in tally.flips],
        [tally.to_json() for tally in tallies],
    )
    return Result(
        rows, lambda: map(_grid, tallies), cautions, details={"counts": counts}, text=text, page=page
    )
