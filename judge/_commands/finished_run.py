"""`Run`: a run folder as the commands give it, the gates that it may miss, and how a command is given runs."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from judge._commands.checking import listed, several
from judge._core import InputError, JudgeError, arg, as_text
from judge._core.rows import Manifest, ResultRow, SummaryRow
from judge._json import Json
from judge._options import Pathlike, Scalar
from judge._render.result import Result, pandas_module
from judge._render.sentences import quoted, sentences_of
from judge._render.summary import SummaryTables, opening
from judge._runs import Staged, StoredRun, check_output
from judge._runs.writer import FILES, REPLIES, keep_earlier
from judge._scores.gates import Check, checks_of
from judge._scores.runs import Runs
from judge._scores.scores import Scores
from judge._scores.summary import Summary
from judge._scores.where import Where


class SummaryFile(TypedDict):
    rows: list[SummaryRow]


class GateMissed(JudgeError, AssertionError):
    """A figure is past its limit. Its message also quotes the run's worst sentences, if any are marked.

    Attributes:
        run: The run, which is complete.
        misses: A line for each miss.
        result: The figures that were held against the gates.
    """

    def __init__(self, run: Run, missed: Sequence[Check], result: Result) -> None:
        self.run, self.misses, self.result = run, list(map(str, missed)), result
        self._quotes = quoted(run._stored.marked_results(), {check.rubric for check in missed})
        super().__init__("; ".join(self.misses), *self._quotes.splitlines())


class Run:
    """A finished run, read from its folder. `judge.run` and `judge.load` make one.

    Args:
        folder: The run folder.
    """

    def __init__(self, folder: Pathlike) -> None:
        self._name = Path(folder)
        self._stored = StoredRun(self._name.expanduser().absolute())
        self._is_temporary = False
        self._source: Any = None
        """The DataFrame that was scored, if one was."""

    @property
    def folder(self) -> Path:
        """Where it is."""
        return self._stored.folder

    @property
    def signature(self) -> str:
        """One line to cite."""
        return self._stored.manifest["signature"]

    @property
    def info(self) -> Manifest:
        """`run.json`: settings, versions, cost and times."""
        return self._stored.manifest

    @property
    def failed(self) -> int:
        """How many judgments failed."""
        return self._summary.failed

    @cached_property
    def summary(self) -> SummaryFile:
        """`summary.json`: `{"rows": [...]}`, each metric overall and for each group."""
        return {"rows": self._stored.summary()}

    @cached_property
    def results(self) -> list[ResultRow]:
        """`results.jsonl`: one dict a record, in input order. For a huge run, use `iter_results`."""
        return list(self.iter_results())

    def iter_results(self) -> Iterator[ResultRow]:
        """The lines of `results.jsonl`, one at a time."""
        yield from self._stored.results()

    def figure(self, rubric: str, metric: str, /, **group: Any) -> SummaryRow:
        """One row of the summary: `run.figure("h-score", "mean", level=3)`.

        Args:
            rubric: The key of the scores.
            metric: Such as `mean` or `rate`.
            group: A value for each field of `by`, or none for the whole run.
        """
        wanted = rubric, metric, {name: as_text(value) for name, value in group.items()}
        rows = self.summary["rows"]
        for row in rows:
            if (row["rubric"], row["metric"], row["group"]) == wanted:
                return row
        known = sorted({f"{row['rubric']} {row['metric']}" for row in rows})
        raise InputError(
            f"This run has no figure {wanted}. It has {', '.join(known)}, by {list(rows[-1]['group'])}."
        )

    def check(self, *gates: str, allow: str | Sequence[str] = ()) -> Run:
        """Gives the run itself, or raises GateMissed: `run.check("h-score:rate.high<0.2")`.

        Args:
            gates: What must hold, for each system and whatever the missing scores would have been.
            allow: With `"missing-scores"`, the records that have no score are left out.
        """
        if gates:
            runs, summary = Runs({str(self._name): self._stored}, allowed=several(allow)), self._summary
            checks = checks_of(gates, Scores.load(runs, summary.measures, summary.grouping, required=()))
            gated(SummaryTables(summary).result(checks), self)
        return self

    def to_pandas(self) -> Any:
        """A DataFrame with a row a record: its fields, then `RUBRIC` and `RUBRIC.flag`, `.status`, ... .

        If a DataFrame was scored, this one has its index, and its columns keep their types.
        """
        frame = pandas_module().DataFrame(map(_flat, self.iter_results()))
        for name in (column.removesuffix(".status") for column in frame if column.endswith(".status")):
            if f"{name}.reasoning" in frame:
                frame = frame.astype({name: "float64", f"{name}.flag": "boolean"})
        if self._source is None or len(self._source) != len(frame):
            return frame
        return _like(frame, self._source)

    def sentences(self) -> Result:
        """A row for each sentence that a score marks, as in `run.sentences().to_pandas()`.

        A row has the record's `id` and group, the `rubric`, the `sentence`, its `label`, `probability`, `evidence`
        and `reasoning`, and its `start` and `end` in the response.
        """
        return sentences_of(self._stored.marked_results(), self._summary.grouping.by)

    def save(self, folder: Pathlike) -> Run:
        """Copies the run, for one that was made without `output`.

        Args:
            folder: Where to.
        """
        target = Path(folder).expanduser()
        if target.resolve() != self.folder.resolve():
            check_output(target)
            staged = Staged(target)
            with staged.writing():
                for name in FILES:
                    staged.file(name).writelines(self._stored.lines(name))
                keep_earlier(target / REPLIES, self._stored.lines(REPLIES), target)
                staged.publish(FILES)
        saved = Run(target)
        saved._source = self._source
        return saved

    @cached_property
    def _summary(self) -> Summary:
        return Summary.stored(self._stored)

    def __repr__(self) -> str:
        quotes = quoted(self._stored.marked_results(), [measure.rubric for measure in self._summary.measures])
        sentences = "\n".join(opening(self._summary, self.info.get("systems", 1)))
        return f"{sentences}\n\n{SummaryTables(self._summary).result()}\n\n{quotes}".rstrip()

    def _repr_html_(self) -> str:
        return SummaryTables(self._summary).result().format("html")


RunLike = Run | Pathlike
RunsLike = RunLike | Sequence[RunLike] | Mapping[str, RunLike]


def stored_run(run: RunLike) -> StoredRun:
    """Under the name that the user gave it, since `compare` may show that."""
    if not isinstance(run, Run):
        return StoredRun(Path(run))
    still_there = run._name.expanduser().absolute() == run.folder
    return StoredRun(run._name if still_there else run.folder)


def named_runs(runs: RunsLike, verb: str, options: Mapping[str, Any]) -> Runs:
    """Opens each run, under the name that the user gave it or else under its folder's.

    Args:
        runs: A `Run` or a folder, or several, or a dict of them.
        verb: What is to be done with them, for the message if there are none.
        options: The command's, with any `where` and `allow`. If its `baseline` is a `Run`, the runs in temporary
            folders are called `run 1` and so on.
    """
    if isinstance(runs, Mapping):
        named = {name: stored_run(run) for name, run in runs.items()}
    else:
        named, numbers = {}, isinstance(options.get("baseline"), Run)
        for place, run in enumerate(listed(runs), 1):
            stored, is_unnamed = stored_run(run), isinstance(run, Run) and run._is_temporary
            named[f"run {place}" if is_unnamed and numbers else str(stored.folder)] = stored
    if not named:
        raise InputError(f"Give a run to {verb}, or several.")
    return Runs(named, Where.parse(options.get("where")), several(options.get("allow")))


def sides_in(runs: Runs, system: str, baseline: Any) -> tuple[str, str | None]:
    """The field that tells systems apart, and the baseline's value in it. A `Run` or a path means one of the runs."""
    if not isinstance(baseline, Run | os.PathLike):
        if not isinstance(baseline, Scalar | None):
            raise InputError(f"{arg('baseline')} should be a name or a run, not a {type(baseline).__name__}.")
        named = None if baseline is None else as_text(baseline)
        return runs.system_field(system, named), named
    folder = stored_run(baseline).folder.resolve()
    name = next((name for name, run in runs.items() if run.folder.resolve() == folder), None)
    if name is None:
        raise InputError(f"The {arg('baseline')} is not among the runs. Give it there too.")
    return runs.field if system in ("system", "run") else system, name


def gated(result: Result, runs: RunsLike) -> Result:
    """Gives the result, or raises GateMissed with the last of the runs if one of its checks missed."""
    if missed := [check for check in result._checks if check.outcome == "missed"]:
        last = listed(list(runs.values()) if isinstance(runs, Mapping) else runs)[-1]
        raise GateMissed(last if isinstance(last, Run) else Run(last), missed, result)
    return result


def _flat(result: ResultRow) -> Json:
    row: Json = {"id": result["id"]} | result["record"] | {"id": result["id"]}
    for name, score in result["scores"].items():
        if name in row:
            row[f"record.{name}"] = row.pop(name)
        reasonings = (vote["reasoning"] for vote in score["votes"] if vote.get("reasoning"))
        row[name], row[f"{name}.flag"], row[f"{name}.status"] = score["value"], score["flag"], score["status"]
        row[f"{name}.reason"], row[f"{name}.reasoning"] = score["reason"], next(reasonings, None)
    return row


def _like(frame: Any, source: Any) -> Any:
    """The frame with the source's index, and with the source's own columns in place of their JSON forms."""
    # pandas refuses to group or sort by a name that is both a column and a level of the index.
    frame.index = source.index.set_names([None if name in frame else name for name in source.index.names])
    for place, column in enumerate(source.columns):
        name = next((each for each in (f"record.{column}", f"original_{column}") if each in frame), column)
        is_kept = name in frame and (name == column or name not in source.columns)
        if is_kept and name not in ("response", "original_response") and f"{name}.status" not in frame:
            frame[name] = source.iloc[:, place].array
    return frame


def load(folder: Pathlike) -> Run:
    """Opens a run folder. Nothing that it names is imported or run.

    Args:
        folder: What `output` named.
    """
    return Run(folder)


class Destination:
    """The folder that a run is written to: the user's, or a temporary one that lasts as long as its `Run`."""

    def __init__(self, output: Pathlike | None) -> None:
        self._is_temporary = not output
        self.folder = Path(output).expanduser() if output else Path(tempfile.mkdtemp(prefix="judge-"))
        self._absolute = self.folder.absolute()

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        try:
            yield self.folder
        except BaseException:
            if self._is_temporary:
                shutil.rmtree(self.folder, ignore_errors=True)
            raise

    def run(self) -> Run:
        run = Run(self.folder if self.folder.absolute() == self._absolute else self._absolute)
        run._is_temporary = self._is_temporary
        if self._is_temporary:
            weakref.finalize(run, shutil.rmtree, self.folder, ignore_errors=True)
        return run
