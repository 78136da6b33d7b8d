"""`judge compare`: systems against a baseline, record by record."""

from collections.abc import Mapping, Sequence

from judge._analysis import comparison
from judge._analysis.where import Conditions
from judge._analysis.worse import parse_margins
from judge._commands.checking import Names, checked, listed, several
from judge._commands.finished_run import GateMissed
from judge._commands.named_runs import Baseline, RunsLike, baseline_in, last_run, named_runs
from judge._commands.result import Result
from judge._core import InputError, arg
from judge._stats.table import Grouping


@checked
def compare(
    runs: RunsLike,
    *,
    baseline: Baseline,
    system: str = "system",
    pair: Names | None = None,
    by: Names | None = None,
    cluster: str | None = None,
    bootstrap: bool = False,
    macro: str | None = None,
    best_of: str | None = None,
    only: Names | None = None,
    where: Conditions | None = None,
    unpaired: bool = False,
    fail_if_worse: bool = False,
    margin: float | str | Sequence[float | str] | Mapping[str, float | str] | None = None,
) -> Result:
    """Gives each system's paired difference from a baseline, with its interval and p.

    Args:
        runs: A `Run` or a folder, or several. A dict gives each a name, for `system="run"`.
        baseline: The system that the others are compared with, or one of the runs.
        system: The field that tells systems apart. `"run"` makes each run a system, as is done where the records
            name none.
        pair: The fields that identify a record. The default is `id` and `level`, and `dataset` where those repeat.
            Records that differ only in their `seed` are averaged first.
        by: Gives differences for each value of these fields.
        cluster: Records that share this field are not independent. The default is the runs' own.
        bootstrap: Percentile bootstrap intervals, not Student's t.
        macro: Weighs this field's values equally, not the records.
        best_of: Also scores whichever of two outputs this rubric prefers. The default is a rubric that says
            `best_of = true`, if there is one.
        only: Keeps only these: each a rubric, a metric, or `RUBRIC:METRIC`.
        where: Keeps only the records with these values: texts of the form `FIELD=VALUE`, or a dict.
        unpaired: Compares all of each side's records, for logs whose records differ.
        fail_if_worse: Checks each rubric's first metric and its rate, or the metrics in `only`.
        margin: How much worse a figure may surely be, in its own units: a number, `"2%"`, or one for each name of
            a rubric or metric, as in `{"rate": 0.02}`.

    Raises:
        InputError: If the runs share no rubric, or no record has a partner.
        GateMissed: With `fail_if_worse`, if a system is worse than the baseline by more than noise and the margin,
            or has too few scores or records to tell. Its `result` has the comparison.
    """
    margins = parse_margins(margin if isinstance(margin, Mapping) else listed(margin))
    if margins and not fail_if_worse:
        raise InputError(f"{arg('margin')} is a part of the gate. Add {arg('fail_if_worse', True)}.")
    if unpaired and best_of:
        raise InputError(f"{arg('best_of')} chooses within a pair, so it cannot go with {arg('unpaired')}.")
    named = named_runs(runs, "compare", where, baseline)
    options = comparison.CompareOptions(
        *baseline_in(named, system, baseline),
        several(pair),
        Grouping(several(by), cluster, bootstrap, macro),
        best_of,
        several(only),
        unpaired,
        margins if fail_if_worse else None,
    )
    found = comparison.compare(named, options)
    result = Result(found.format, checks=found.checks)
    if misses := [f"{c.suite}, {c.name}: {c.message}" for c in found.checks if c.outcome == "missed"]:
        raise GateMissed(last_run(runs), misses, result)
    return result
