"""`judge replay`: computes a run again from its folder alone, and says whether the bytes match."""

import contextlib
import itertools
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from judge._commands.checking import checked, listed
from judge._commands.finished_run import Destination, Run, RunLike, stored_run
from judge._commands.replay.anonymous import Mask
from judge._commands.replay.rescoring import carried_over, suite_for, write_again, write_masked
from judge._commands.waiting import wait_for
from judge._core import InputError, arg, log
from judge._core.errors import printable
from judge._core.rows import Row
from judge._core.text import counted, interval
from judge._options import ReplayOptions
from judge._runs import StoredRun
from judge._runs.spec import RunSpec
from judge._runs.writer import RESULTS, SUMMARY
from judge._version import __version__

_SHOWN = 3
_FIGURE = ("value", "n", "failed", "skipped")
"""The keys of a summary row that do not depend on how its interval is made."""


@dataclass(frozen=True, repr=False)
class Replay:
    """What a replay found.

    Attributes:
        run: The run as it was computed again.
        differences: A line for each file that differs from the original's.
        carried_over: The user's own scorers that were not given, and whose scores were taken as stored.
        revised: The measures that have changed since the run, and whose scores were taken as stored too.
        corrections: For a run of an earlier version: the first few figures that this version gives otherwise.
    """

    run: Run
    differences: list[str]
    carried_over: list[str]
    corrections: list[str] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)
    _is_restated: bool = False

    @property
    def matches(self) -> bool:
        """True if `results.jsonl` and `summary.json` are the same, byte for byte.

        For a run of an earlier version, the summary need only have the same figures and counts.
        """
        return not self.differences

    def __repr__(self) -> str:
        said = "The replay matches: results.jsonl and summary.json are the same, byte for byte."
        if self._is_restated:
            said = "The replay matches: its scores and figures are the same. CHANGELOG.md explains the rest."
        if self.differences:
            said = f"The replay differs: {'; '.join(self.differences)}."
        if self.corrections:
            said += "\nA method was corrected after this run was made, as CHANGELOG.md says:"
            said += "".join(f"\n- {line}" for line in self.corrections)
            said += "\nThe run's own figures are unchanged in its summary.json and report.html."
        if self.carried_over:
            said += (
                f"\nThe scores of {', '.join(self.carried_over)} were taken as stored, since a run folder never "
                f"runs code. To compute them again too, add {arg('rubrics', 'FILE.py:NAME')}."
            )
        if self.revised:
            said += (
                f"\nThe scores of {', '.join(self.revised)} were taken as stored, since this version of judge "
                "computes them otherwise. CHANGELOG.md says what changed."
            )
        return f"{self.run!r}\n{printable(said, lines=True)}"


@checked
def replay(run: RunLike, **options: Unpack[ReplayOptions]) -> Replay:
    """Computes a run again from its folder, with no key, network, cache, input file or image.

    Args:
        run: A `Run`, or its folder.
    """
    output, anonymous = options.get("output"), options.get("anonymous")
    stored, copy = stored_run(run), Path(output).expanduser() if anonymous and output else None
    if anonymous and (copy is None or (copy.exists() and (not copy.is_dir() or any(copy.iterdir())))):
        raise InputError(
            f"{arg('anonymous')} writes a copy. Name a new or empty folder with {arg('output')}."
        )
    destination = Destination(None if copy else output)
    with destination.writing() as folder:
        if folder.resolve() == stored.folder.resolve():
            raise InputError(
                f"{arg('output', output)} is the run itself, which a replay is checked against. Name a new folder."
            )
        spec = RunSpec.of(stored)
        suite = suite_for(spec, listed(options.get("rubrics")))
        digest = wait_for(write_again(stored, spec, suite, folder))
    again = StoredRun(folder)
    differences = [found for name in (RESULTS, SUMMARY) if (found := _difference(stored, again, name))]
    corrections, is_restated = [], False
    is_earlier = stored.manifest["versions"]["judge"] != __version__
    if differences and is_earlier and stored.sha256(RESULTS) == stored.manifest["results_sha256"]:
        corrections = _moved(stored.summary(), again.summary())
        if digest == stored.manifest["results_sha256"] and _figures(stored, *_FIGURE) == _figures(
            again, *_FIGURE
        ):
            differences, is_restated = [], True
    if not differences and digest != stored.manifest["results_sha256"]:
        differences.append(f"{RESULTS} was changed after the run: run.json has another digest for it")
    replayed = destination.run()
    if copy and differences and not corrections:
        log.warning("No copy was made, since it would pass for a run that matches.")
    elif copy:
        _anonymous_copy(again, Mask(again, {reply.host for _, reply in stored.replies() if reply.host}), copy)
        replayed = Run(copy)
    own = [info.name for info in carried_over(suite) if info.is_users_code]
    revised = [info.name for info in carried_over(suite) if not info.is_users_code]
    return Replay(replayed, differences, own, corrections, revised, is_restated)


def _moved(before: Sequence[Row], after: Sequence[Row]) -> list[str]:
    """A line for each of the first few figures that read otherwise now."""

    def name(row: Row) -> str:
        return f"{row['rubric']} {row['metric']}" + (
            f" ({', '.join(row['group'].values())})" if row["group"] else ""
        )

    earlier = {name(row): interval(row, 3) for row in before}
    now = {name(row): interval(row, 3) for row in after}
    moved = [
        f"{key} was {earlier[key]}, and is {text}."
        for key, text in now.items()
        if earlier.get(key, text) != text
    ]
    return moved[:_SHOWN] + [f"{counted(len(moved) - _SHOWN, 'more figure')} moved."] * (len(moved) > _SHOWN)


def _anonymous_copy(again: StoredRun, mask: Mask, folder: Path) -> None:
    """Raises InputError, and leaves nothing, unless the copy has the same figures."""
    with tempfile.TemporaryDirectory(prefix="judge-") as scratch:
        draft = Path(scratch)
        with _without_warnings():
            wait_for(write_masked(again, mask, draft))
        if _figures(StoredRun(draft), *_FIGURE) != _figures(again, *_FIGURE):
            raise InputError(
                f"{arg('anonymous')}: the run's figures depend on its paths, so no copy was made. Run it again "
                "with relative paths; its replies are cached."
            )
        if _figures(StoredRun(draft), "low", "high") != _figures(again, "low", "high"):
            log.warning(
                "Some intervals moved in the copy, since the bootstrap draws clusters by their names."
            )
        Run(draft).save(folder)
    for leftover in mask.leftovers(folder):
        log.warning("%s. It is part of a text, which the copy leaves as it is.", leftover)


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """The replay has just given the same ones."""

    def is_note(record: logging.LogRecord) -> bool:
        return record.levelno < logging.WARNING

    log.addFilter(is_note)
    try:
        yield
    finally:
        log.removeFilter(is_note)


def _figures(run: StoredRun, *keys: str) -> Counter[tuple[str, ...]]:
    """Whatever their groups are called, and whatever their order."""
    rows: list[Row] = list(run.summary())
    return Counter(tuple(f"{row[key] or 0:.9g}" for key in keys) for row in rows)


def _difference(stored: StoredRun, again: StoredRun, name: str) -> str | None:
    if stored.sha256(name) == again.sha256(name):
        return None
    pairs = itertools.zip_longest(stored.lines(name), again.lines(name), fillvalue=b"")
    lines = [number for number, (a, b) in enumerate(pairs, 1) if a.rstrip(b"\r\n") != b.rstrip(b"\r\n")]
    return f"{name} differs in {len(lines):,} line(s), first in line {lines[0]}" if lines else None
