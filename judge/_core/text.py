"""Numbers and counts as people read them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable

from judge._core import arg
from judge._core.rows import Row
from judge._json import Json

BLANK = "(blank)"
STUB_LABEL = "STUB judge: made-up scores, not results"
ARROWS = {"lower": " ↓", "higher": " ↑", None: ""}
"""What follows a heading, by which way is better."""


def number(value: float | None, digits: int, sign: bool = False) -> str:
    """To so many decimals, and a dash for None. With `sign`, a plus is shown too."""
    if value is None:
        return "–"
    plus = "+" if sign else ""
    # A bound just below zero keeps its minus, or its interval would seem to exclude zero.
    if abs(value) < 1e-12:
        value = 0.0
    return f"{value:{plus}.{digits}f}"


def _decimals_for(size: float) -> int:
    """How many decimals show two significant digits of it."""
    return min(12, 1 - math.floor(math.log10(size)))


def figure_alone(value: float | None, digits: int) -> str:
    """As `number`, with more decimals for a figure that would read as zero."""
    small = value is not None and 1e-12 <= abs(value) < 10**-digits
    return number(value, _decimals_for(abs(value)) if value and small else digits)


def _enough(value: float, low: float, high: float, digits: int) -> int:
    """More decimals where the interval would read as a point, or the whole of it as about zero."""
    unit, width = 10**-digits, high - low
    if width >= 1e-12 and (width < unit or (1e-12 <= abs(value) < unit and width < 10 * unit)):
        return _decimals_for(width)
    return digits


def group_label(label: str) -> str:
    """A group's value, told apart from the labels of the whole and of the blank group."""
    return f'"{label}"' if label.strip('"') in ("all", "macro", BLANK) else label or BLANK


def estimate_in(row: Row, key: str) -> Json:
    """A figure that a row holds as KEY, KEY_low and KEY_high."""
    return {"value": row.get(key), "low": row.get(f"{key}_low"), "high": row.get(f"{key}_high")}


def interval(row: Row, digits: int, key: str = "value", sign: bool = False) -> str:
    """`2.71 [2.20, 3.20]`."""
    if row["low"] is None:
        shown = figure_alone(row[key], digits)
        return f"+{shown}" if sign and shown[0].isdigit() else shown
    digits = _enough(row[key], row["low"], row["high"], digits)
    shown = number(row[key], digits, sign)
    return f"{shown} [{number(row['low'], digits, sign)}, {number(row['high'], digits, sign)}]"


def within(row: Row, scale: tuple[float, float] | None) -> Row:
    """The row with its interval cut to the scale: a t interval on a few records can reach past it."""
    if scale is None or row["low"] is None:
        return row
    return {**row, "low": max(row["low"], scale[0]), "high": min(row["high"], scale[1])}


def within_reach(row: Row, scale: tuple[float, float] | None) -> Row:
    """The same for a difference between two figures on that scale."""
    return within(row, (scale[0] - scale[1], scale[1] - scale[0]) if scale else None)


def p_value(p: float | None) -> str:
    """To three decimals, and never as zero."""
    return "<0.001" if p is not None and p < 0.001 else number(p, 3)


def reasons(notes: Iterable[tuple[str, str | None]]) -> list[str]:
    """Each reason once, after the figures that it concerns."""
    names: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for name, note in notes:
        if note:
            names[note][name] = None
    return [f"{', '.join(listed)}: {note}." for note, listed in names.items()]


def excerpt(text: str, width: int = 40) -> str:
    """The start of a text, on one line of at most `width` characters."""
    text = " ".join(text[: 4 * width].split())
    return text if len(text) <= width else text[: width - 3] + "..."


def counted(count: int, one: str, many: str = "") -> str:
    """As in "1 record has" and "2 records have". Without `many`, the plural ends in s."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def dollars(amount: float) -> str:
    """Small sums get four decimals."""
    if amount >= 0.1 or amount == 0:
        return f"${amount:,.2f}"
    if amount >= 1e-4:
        return f"${amount:.4f}"
    return "under $0.0001"


def cost_line(cost: Json) -> str | None:
    """What a run paid and what the cache saved; None if no judge was involved."""
    paid, saved = cost["paid"], cost["saved"]
    if not paid["replies"] and not saved["replies"]:
        return None
    spent = "unknown" if paid["usd"] is None else dollars(paid["usd"])
    spared = "an unknown sum" if saved["usd"] is None else dollars(saved["usd"])
    line = f"Cost: {spent} for {counted(paid['replies'], 'new reply', 'new replies')}"
    if paid["prompt_tokens"]:
        line += f" ({paid['prompt_tokens']:,} tokens in, {paid['completion_tokens']:,} out)"
    line += f". The cache gave {saved['replies']:,}, which saved {spared}."
    if lost := paid.get("lost"):
        line += f" The server may also bill requests that timed out or broke off ({lost:,})."
    if None in cost["prices"].values():
        return f"{line} For a cost, give {arg('price', 'IN,OUT')}."
    if None in (paid["usd"], saved["usd"]):
        return f"{line} The server did not report the tokens of every reply."
    sources = {price["source"] for price in cost["prices"].values() if price["input"]}
    whole = sorted({source.removeprefix("half ") for source in sources})
    batches = "" if sources == set(whole) else ", halved for replies from batches"
    return f"{line} At {' and '.join(whole)}{batches}." if sources else line
