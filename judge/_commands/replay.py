"""`judge replay`: computes a run again from its folder alone, and says whether the bytes match."""

import contextlib
import itertools
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from judge._commands.checking import Pathlike, checked, listed
from judge._commands.corrections import FIGURE, explained, reworded
from judge._commands.finished_run import Destination, Run, RunLike, stored_run
from judge._commands.recomputing import carried_over, suite_for, write_again, write_masked
from judge._commands.run import Rubrics
from judge._commands.waiting import wait_for
from judge._core import InputError, arg, log
from judge._core.rows import Row
from judge._report.text import printable
from judge._runs import StoredRun
from judge._runs.anonymous import Mask
from judge._runs.spec import RunSpec
from judge._runs.writer import RESULTS, SUMMARY


@dataclass(frozen=True, repr=False)
class Replay:
    """What a replay found.

    Attributes:
        run: The run as it was computed again.
        differences: A line for each file that differs from the original's.
        carried_over: The user's own scorers that were not given, and whose scores were taken as stored.
        revised: The measures that have changed since the run, and whose scores were taken as stored too.
        corrections: Each later correction that changed a figure or a finding, and then some of those that moved.
    """

    run: Run
    differences: list[str]
    carried_over: list[str]
    corrections: list[str] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)

    @property
    def matches(self) -> bool:
        """True if `results.jsonl` and `summary.json` are the same, byte for byte."""
        return not self.differences

    def __repr__(self) -> str:
        said = "The replay matches: results.jsonl and summary.json are the same, byte for byte."
        if self.differences:
            said = f"The replay differs: {'; '.join(self.differences)}."
        if self.corrections:
            said += "\nA method was corrected after this run was made:"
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
def replay(
    run: RunLike, *, output: Pathlike | None = None, rubrics: Rubrics | None = None, anonymous: bool = False
) -> Replay:
    """Computes a run again from its folder, with no key, network, cache, input file or image.

    Args:
        run: A `Run`, or its folder.
        output: The folder to write. Without it, a temporary one is used.
        rubrics: Your own scorers that the run used, to compute their scores again too.
        anonymous: Writes to `output` a copy for blind review: without the endpoint's host, the folders of local
            paths, or the provider's ids. The copy replays too.
    """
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
        suite = suite_for(spec, listed(rubrics))
        digest = wait_for(write_again(stored, spec, suite, folder))
    again = StoredRun(folder)
    differences = [found for name in (RESULTS, SUMMARY) if (found := _difference(stored, again, name))]
    corrections = []
    if stored.sha256(RESULTS) == stored.manifest["results_sha256"]:  # an edit is no correction
        corrections = explained(stored, again) if differences else reworded(stored, again)
    if not differences and digest != stored.manifest["results_sha256"]:
        differences.append(f"{RESULTS} was changed after the run: run.json has another digest for it")
    replayed = destination.run()
    if copy and differences and not corrections:
        log.warning("No copy was made, since it would pass for a run that matches.")
    elif copy:
        _anonymous_copy(again, copy)
        replayed = Run(copy)
    own = [info.name for info in carried_over(suite) if info.is_users_code]
    revised = [info.name for info in carried_over(suite) if not info.is_users_code]
    return Replay(replayed, differences, own, corrections, revised)


def _anonymous_copy(again: StoredRun, folder: Path) -> None:
    """Raises InputError, and leaves nothing, unless the copy has the same figures."""
    mask = Mask(again)
    with tempfile.TemporaryDirectory(prefix="judge-") as scratch:
        draft = Path(scratch)
        with _without_warnings():
            wait_for(write_masked(again, mask, draft))
        if _figures(StoredRun(draft), *FIGURE) != _figures(again, *FIGURE):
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
