"""`judge cascade`: which records a cheap scorer can settle without the judge."""

from functools import partial
from typing import Any

from judge._analysis.cascade import curve
from judge._analysis.labelled import Reading
from judge._analysis.labels import Label
from judge._analysis.where import Conditions, Where
from judge._commands.arguments import FieldMapping, label_source
from judge._commands.checking import Names, checked, several
from judge._commands.finished_run import RunLike, stored_run
from judge._commands.result import Result
from judge._report.cascade import format_curve
from judge._runs.spec import RunSpec


@checked
def cascade(
    run: RunLike,
    rubrics: Names | None = None,
    *,
    label: Names | None = None,
    join: Any = None,
    join_on: Names | None = None,
    map: FieldMapping = None,
    encoding: str | None = None,
    where: Conditions | None = None,
    cluster: str | None = None,
) -> Result:
    """Proposes a cascade's band, and gives its accuracy against the share of records that go to the judge.

    Args:
        run: A run of a cheap scorer and a judge on the same records. With labels, the cheap scorer is enough.
        rubrics: The cheap scorer and then the judge, if the run has other rubrics too.
        label: People's labels, as for `agree`. Without them, the judge's flags are taken for the truth.
        join: A filled-in sheet, a page's export, or any file with labels by id.
        join_on: The fields to match by, in place of the id: `FIELD`, or `FIELD=COLUMN`.
        map: For each field, the column to take it from.
        encoding: That of the joined file, if it is not UTF-8.
        where: Keeps only the records with these values: texts of the form `FIELD=VALUE`, or a dict.
        cluster: Records that share this field are not independent. The default is the run's.
    """
    labels = [Label.parse(text) for text in several(label)]
    reading = Reading(labels, label_source(join, join_on, map, encoding), Where.parse(where), cluster=cluster)
    stored = stored_run(run)
    refs = {key: scorer.ref for scorer in RunSpec.of(stored).scorers for key in scorer.keys}
    return Result(partial(format_curve, curve(stored, several(rubrics), reading), refs))
