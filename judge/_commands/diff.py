"""`judge diff`: every verdict that changed, with both reasonings."""

from typing import Any

from judge._analysis import diff as analysis
from judge._analysis.label_sources import default_label
from judge._analysis.labels import Label
from judge._analysis.where import Conditions
from judge._commands.arguments import FieldMapping, label_source
from judge._commands.checking import Names, checked, listed, several
from judge._commands.finished_run import RunLike
from judge._commands.named_runs import Baseline, RunsLike, baseline_in, named_runs
from judge._commands.result import Result
from judge._core import InputError
from judge._report.diff.page import page


@checked
def diff(
    old: RunsLike,
    new: RunLike | None = None,
    *,
    rubrics: Names | None = None,
    system: str = "run",
    baseline: Baseline | None = None,
    pair: Names | None = None,
    where: Conditions | None = None,
    label: str | None = None,
    join: Any = None,
    join_on: Names | None = None,
    map: FieldMapping = None,
    encoding: str | None = None,
) -> Result:
    """Gives a row for each verdict that changed. Its `format("html")` is a whole page.

    A verdict is the flag, or the value for a measure without flags.

    Args:
        old: A `Run`, or its folder. Without `new`, it may be several, as for `compare`.
        new: The run to set against it.
        rubrics: One rubric, or the old one and then the new one. The default is those that the runs share, or else
            the only one of each.
        system: The field that tells old from new. By default, each run is a side.
        baseline: That field's value on the old side, or one of the runs. The default is the first run.
        pair: The fields that identify a record. The default is `id` and `level`; and where those repeat, `system`,
            `dataset` and `seed`.
        where: Keeps only the records with these values: texts of the form `FIELD=VALUE`, or a dict.
        label: The column of people's labels, as for `agree`. It makes each flip `fixed` or `broken`. With `join`,
            the default is `human`.
        join: A file, a DataFrame or dicts with those labels, as for `agree`.
        join_on: The fields to match by, in place of the id: `FIELD`, or `FIELD=COLUMN`.
        map: For each field, the column to take it from.
        encoding: That of the joined file, if it is not UTF-8.

    Raises:
        InputError: If the runs share no record, or it is not clear which rubrics to set against each other.
    """
    source = label_source(join, join_on, map, encoding)
    if source.join is not None and label is None:
        label = default_label(source).column
    if new is not None and isinstance(old, dict):
        raise InputError("Give the new run in the same dict as the old one.")
    given = old if new is None else [*listed(old), new]
    runs = named_runs(given, "diff", where, baseline)
    system, base = (system, None) if baseline is None else baseline_in(runs, system, baseline)
    options = analysis.DiffOptions(
        system,
        base,
        several(pair),
        several(rubrics),
        None if label is None else Label.parse(label),
        source,
    )
    found = analysis.diff(runs, options)

    def whole_page(kept: RunsLike = given) -> str:  # a temporary folder lasts as long as its Run
        return page(found)

    return Result(found.format, page=whole_page)
