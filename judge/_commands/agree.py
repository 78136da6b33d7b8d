"""`judge agree`: the judge against labels, or a sheet on which to make some."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import SkipValidation

from judge._analysis import agreement, agreement_gates, gates, planning, to_label
from judge._analysis.labelled import Reading
from judge._analysis.labels import Label
from judge._analysis.systems import Runs
from judge._analysis.where import Conditions, Where
from judge._commands.arguments import FieldMapping, label_source
from judge._commands.checking import Count, Names, Pathlike, Whole, checked, several
from judge._commands.finished_run import GateMissed
from judge._commands.named_runs import RunsLike, last_run, named_runs
from judge._commands.result import Result, plain_result
from judge._core import InputError, arg
from judge._records import Selection
from judge._report.planning import format_needs
from judge._report.text import counted


@checked
def agree(
    run: RunsLike,
    *,
    label: Names | None = None,
    join: Any = None,
    join_on: Names | None = None,
    map: FieldMapping = None,
    encoding: str | None = None,
    where: Conditions | None = None,
    by: Names | None = None,
    cluster: str | None = None,
    macro: str | None = None,
    correction: Literal["ppi", "rogan-gladen"] = "ppi",
    worst: Whole = 5,
    gate: Names | None = None,
    width: SkipValidation[float | str | None] = None,
    difference: SkipValidation[float | str | None] = None,
    sample: Count | None = None,
    output: Pathlike | None = None,
    show: Names | None = None,
    seed: int = 0,
) -> Result:
    """Checks each measure of a run against labels, and corrects its figure for the judge's errors.

    Several measures, a panel's judges and several runs are also set side by side. The result's `details` hold
    `people` where several labelled, and `needed` for `width` or `difference`. Without labels, those two count
    records, and the plan is the rows. With `sample` and `output`, it writes records to label instead, and gives
    one row that describes them.

    Args:
        run: A `Run` or its folder, or several on the same records. A dict gives each a name.
        label: The column of labels, or one for each person. In `COLUMN=VALUE`, `COLUMN>=N` or `COLUMN<=N`, that
            much means flagged. A column alone is read as yes and no, as a scale, or as lists of spans. A blank is
            unlabelled. With `join`, the default is `human`.
        join: A filled-in sheet, a page's export, or any file, DataFrame or dicts with labels by id; or a list of
            such files.
        join_on: The fields to match by, in place of the id: `FIELD`, or `FIELD=COLUMN`.
        map: For each field, the column to take it from.
        encoding: That of the joined file, if it is not UTF-8.
        where: Keeps only some records: `FIELD=VALUE`, or several, or a dict.
        by: Gives figures for each value of these fields.
        cluster: Records that share this field are not independent. The default is the run's.
        macro: Takes the correlations within each value of this field, and averages them. A value for which the
            labels or the scores are constant is skipped and counted.
        correction: How the rate is corrected: `ppi`, which is PPI++, or `rogan-gladen`.
        worst: How many disagreements to list.
        gate: What must hold of the figures, such as `"cot-flag:kappa.low>0.6"`.
        width: Says how many labels, or records, give a 95% interval this wide from end to end: a number in
            the figure's own units, or `"5%"`.
        difference: Says how many labels find this difference in accuracy between judges, or how many records
            find it between systems. It is written as `width` is.
        sample: Draws so many random records to label, from those that have no label.
        output: Where to write them: a sheet (.csv or .xlsx) or a page (.html).
        show: Further columns to put in the sheet.
        seed: Draws another sample.

    Raises:
        GateMissed: When a gate does not hold. Its `result` has the figures.
    """
    labels = [Label.parse(text) for text in several(label)]
    source = label_source(join, join_on, map, encoding)
    goal = planning.Goal.parse(width, difference)
    for_figures = {"by": by, "macro": macro, "gate": gate}
    unused = {} if labels or source.join is not None else {"map": map}
    if sample or output or show:
        unfit = {"where": where, **for_figures, "width": width, "difference": difference, **unused}
        _refuse(f"{arg('sample')} draws from the whole run. Give {{}} when reading it back.", unfit)
        return _drawn(named_runs(run, "draw from"), sample, output, seed, labels, source, several(show))
    if not labels and source.join is None:
        if not goal:
            raise InputError(
                f"Name the labels with {arg('label', 'COLUMN')}, or draw a sheet with {_drawing()}."
            )
        _refuse(
            f"Give {{}} only with labels. To plan for one group, use {arg('where')}.",
            {**for_figures, **unused},
        )
        return Result(
            partial(format_needs, planning.records_needed(named_runs(run, "plan from", where), goal, cluster))
        )
    reading = Reading(labels, source, Where.parse(where), several(by), cluster, macro)
    found = agreement.agree(
        named_runs(run, "check"), agreement.AgreeOptions(reading, correction, worst, goal)
    )
    checks = list(agreement_gates.checks(several(gate), found.rows, found.by))
    result = Result(found.format, checks=checks)
    if misses := gates.misses(checks):
        raise GateMissed(last_run(run), misses, result)
    return result


def _refuse(message: str, unfit: Mapping[str, Any]) -> None:
    if given := [arg(name) for name, value in unfit.items() if value]:
        raise InputError(message.format(" and ".join(given)))


def _drawing() -> str:
    return f"{arg('sample', 100)} and {arg('output', 'labels.csv')}"


def _drawn(
    runs: Runs,
    size: int | None,
    output: Pathlike | None,
    seed: int,
    labels: Sequence[Label],
    source: Selection,
    show: Sequence[str],
) -> Result:
    if not (size and output):
        raise InputError(f"A sheet needs both a size and a name, such as {_drawing()}.")
    if len(runs) > 1:
        raise InputError(
            f"{arg('sample')} draws from one run. Its labels serve every run of the same records."
        )
    file, [stored] = Path(output).expanduser(), runs.values()
    written = to_label.write(stored, file, size, seed, labels, source, show)
    records = counted(written.records, "record")
    text = f"Wrote {'all ' if written.records < size else ''}{records} to {file}, in random order"
    text += f", and left out {written.labelled:,} that have a label. " if written.labelled else ". "
    if to_label.is_page(file):
        text += "Open it in a browser, label from the top, and export the labels."
    else:
        text += (
            f"In `{written.column}`, put yes where a response should be flagged and no where not, or a score."
        )
    row = {"sheet": str(file), "records": written.records, "column": written.column}
    row |= {"labelled": written.labelled, "questions": written.questions}
    return plain_result([row], "\n  ".join([text, *written.questions]))
