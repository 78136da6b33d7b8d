"""`judge rank`: several systems in order, from their scores or from pairs."""

from judge._analysis import ranking
from judge._analysis.contest import RankOptions
from judge._analysis.where import Conditions
from judge._commands.checking import Names, checked, several
from judge._commands.named_runs import RunsLike, named_runs
from judge._commands.result import Result
from judge._stats.table import Grouping


@checked
def rank(
    runs: RunsLike,
    *,
    system: str = "system",
    pair: Names | None = None,
    by: Names | None = None,
    cluster: str | None = None,
    only: Names | None = None,
    where: Conditions | None = None,
) -> Result:
    """Orders systems, and gives each rank a 95% interval from a bootstrap over questions.

    Scores are ranked on the questions that every system has a score for. Pairs are ranked by their
    Bradley-Terry strength, which is the metric `strength`.

    Args:
        runs: A `Run` or a folder, or several. A dict gives each a name, for `system="run"`.
        system: The field that tells systems apart. `"run"` makes each run a system, as is done where the records
            name none. A pair's second system is in the field of this name after `baseline_`, else in
            `baseline_system`, else is called `baseline`.
        pair: The fields that identify a record. The default is `id` and `level`.
        by: Also ranks within each value of these fields.
        cluster: Questions that share this field are resampled together. The default is the runs' own.
        only: What to rank by: each a rubric, a metric, or `RUBRIC:METRIC`. The default is the first metric of
            every rubric.
        where: Keeps only the records with these values: texts of the form `FIELD=VALUE`, or a dict.

    Raises:
        InputError: If the systems share no question, or no comparisons connect them.
    """
    options = RankOptions(system, several(pair), Grouping(several(by), cluster), several(only))
    return Result(ranking.rank(named_runs(runs, "rank", where), options).format)
