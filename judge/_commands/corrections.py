"""The corrections that can change what an older run replays to. `run.json` names those that a run has."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judge._core.rows import Row
from judge._report.text import counted, interval
from judge._runs import StoredRun

_SHOWN = 3
FIGURE = ("value", "n", "failed", "skipped")
"""The keys of a summary row that do not depend on how its interval is made."""
_INTERVAL = ("low", "high", "note")


@dataclass(frozen=True)
class Correction:
    """A change to a rule or an interval. Add a row for each, and never rename one.

    Attributes:
        name: What `run.json` calls it.
        how: What is done now.
        rules: The rules whose scores it can change. Without any, it changes only intervals.
        in_findings: True if it changes only the sentences under the tables, which a replay need not match.
    """

    name: str
    how: str
    rules: tuple[str, ...] = ()
    in_findings: bool = False


CORRECTIONS = (
    Correction(
        "intervals-2",
        "Intervals now allow for clusters that are few or of unequal size, and one that had no width is left out.",
    ),
    Correction(
        "yes-no-2",
        "The yes/no rule now leaves out an echoed prompt, reads across a wrapped line, and reads answers that "
        "describe the object.",
        ("pope", "h-rate", "control"),
    ),
    Correction(
        "h-rate-2",
        "h-rate now reads more forms of names and times, and skips a response that it cannot read.",
        ("h-rate", "control"),
    ),
    Correction(
        "degenerate-2",
        "A harness's marker for a failed request now counts as an error message.",
        ("degenerate", "h-rate", "control"),
    ),
    Correction(
        "thinking-2",
        "More marks of thinking are now known, and the rules do not read the text between them.",
        ("pope", "h-rate", "control", "degenerate"),
    ),
    Correction(
        "curves-2", "The p of a curve over levels is now no smaller than the exact test's.", in_findings=True
    ),
    Correction(
        "control-2",
        "A control now counts as right by the rules of h-rate, so an echo of the prompt is no answer.",
        ("control",),
    ),
    Correction("whitelist-2", "A whitelist's image number may now be written as `7.0`.", ("h-rate",)),
)


def explained(stored: StoredRun, again: StoredRun) -> list[str]:
    """A line for each correction that the run lacks and that bears on a difference, then the figures that moved.

    Args:
        stored: The original run.
        again: Its replay.
    """
    lacking = [each for each in _lacking(stored) if not each.in_findings]
    if not lacking:
        return []
    rules, moved = _rescored(stored, again), list(_moved(stored.summary(), again.summary()))
    widened = any(all(old.get(key) == new.get(key) for key in FIGURE) for old, new in moved)
    found = [each.how for each in lacking if (rules.intersection(each.rules) if each.rules else widened)]
    if not found:
        return []
    found += [_change(old, new) for old, new in moved[:_SHOWN]]
    if len(moved) > _SHOWN:
        found.append(f"{counted(len(moved) - _SHOWN, 'more figure')} moved.")
    return found


def reworded(stored: StoredRun, again: StoredRun) -> list[str]:
    """The same for the corrections to findings: a line for each that the run lacks, then the findings that changed."""
    found = [each.how for each in _lacking(stored) if each.in_findings]
    pairs = zip(stored.manifest.get("findings", ()), again.manifest["findings"], strict=False)
    changed = [f'"{old}" is now "{new}"' for old, new in pairs if old != new]
    return [*found, *changed[:_SHOWN]] if found and changed else []


def _lacking(stored: StoredRun) -> list[Correction]:
    return [each for each in CORRECTIONS if each.name not in stored.manifest.get("corrections", ())]


def _rescored(stored: StoredRun, again: StoredRun) -> set[str]:
    """The rubrics, without their options, of which some score differs."""
    return {
        key.partition(",")[0]
        for old, new in zip(stored.unchecked_results(), again.results(), strict=False)
        for key, score in new["scores"].items()
        if old["scores"].get(key) != score
    }


def _moved(before: Sequence[Row], after: Sequence[Row]) -> Iterator[tuple[Row, Row]]:
    def name(row: Row) -> str:
        return repr([row.get(key) for key in ("rubric", "metric", "group")])

    earlier = {name(row): row for row in before}
    for new in after:
        old = earlier.get(name(new))
        if old and any(old.get(key) != new.get(key) for key in itertools.chain(FIGURE, _INTERVAL)):
            yield old, new


def _change(old: Row, new: Row) -> str:
    group = f" ({', '.join(new['group'].values())})" if new["group"] else ""
    return f"{new['rubric']} {new['metric']}{group} was {interval(old, 3)}, and is {interval(new, 3)}."
