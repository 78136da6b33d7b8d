"""`Run`: a run folder as the commands give it, and the gates that it may miss."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypedDict

from judge._analysis.gates import missed
from judge._analysis.sentences import sentence_rows, worst
from judge._analysis.stored import own_figures
from judge._commands.checking import Pathlike
from judge._commands.result import Result, pandas_module
from judge._core import InputError, JudgeError, as_text
from judge._core.rows import Manifest, ResultRow, SummaryRow
from judge._json import Json
from judge._report.figures import Figures
from judge._report.sentences import format_sentences, quoted
from judge._runs import StoredRun, check_output
from judge._runs.writer import FILES


class Summary(TypedDict):
    rows: list[SummaryRow]


class GateMissed(JudgeError, AssertionError):
    """A figure is past its limit. Its message also quotes the run's worst sentences, if any are marked.

    Attributes:
        run: The run, which is complete.
        misses: A line for each miss.
        result: The figures that were held against the gates.
    """

    def __init__(self, run: Run, misses: list[str], result: Result | None = None) -> None:
        about = [m.rubric for m in run._figures.measures if any(m.rubric in miss for miss in misses)]
        self._quotes = run._quotes(about)
        super().__init__(f"{'; '.join(misses)}\n{self._quotes}".rstrip())
        self.run, self.misses = run, misses
        self.result = result or Result(lambda form: run._figures.format(form))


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
        return self._figures.failed

    @cached_property
    def summary(self) -> Summary:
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

    def check(self, *gates: str) -> Run:
        """Gives the run itself, or raises GateMissed: `run.check("h-score:rate.high<0.2")`.

        Args:
            gates: What must hold.
        """
        if gates and (misses := missed(gates, self._figures)):
            raise GateMissed(self, misses)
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
        rows = list(sentence_rows(self._stored.marked_results(), self._figures.grouping.by))
        return Result(partial(format_sentences, rows))

    def _quotes(self, rubrics: Sequence[str] = ()) -> str:
        """The worst few sentences of these rubrics, or else of all."""
        named = rubrics or [measure.rubric for measure in self._figures.measures]
        return quoted(*worst(self._stored.marked_results(), named))

    def save(self, folder: Pathlike) -> Run:
        """Copies the run, for one that was made without `output`.

        Args:
            folder: Where to.
        """
        target = Path(folder).expanduser()
        if target.resolve() != self.folder.resolve():
            check_output(target)
            target.mkdir(parents=True, exist_ok=True)
            for name in FILES:
                shutil.copyfile(self.folder / name, target / name)
        saved = Run(target)
        saved._source = self._source
        return saved

    @cached_property
    def _figures(self) -> Figures:
        return own_figures(self._stored)

    def __repr__(self) -> str:
        return f"{self._figures.format('table')}\n\n{self._quotes()}".rstrip()

    def _repr_html_(self) -> str:
        return self._figures.format("html")


RunLike = Run | Pathlike


def stored_run(run: RunLike) -> StoredRun:
    """Under the name that the user gave it, since `compare` may show that."""
    if not isinstance(run, Run):
        return StoredRun(Path(run))
    still_there = run._name.expanduser().absolute() == run.folder
    return StoredRun(run._name if still_there else run.folder)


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

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        try:
            yield self.folder
        except BaseException:
            if self._is_temporary:
                shutil.rmtree(self.folder, ignore_errors=True)
            raise

    def run(self) -> Run:
        run = Run(self.folder)
        run._is_temporary = self._is_temporary
        if self._is_temporary:
            weakref.finalize(run, shutil.rmtree, self.folder, ignore_errors=True)
        return run
