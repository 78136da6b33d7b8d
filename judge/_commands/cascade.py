"""`judge cascade`: which records a cheap scorer can settle without the judge."""

from functools import partial
from typing import Any

from judge._analysis.cascade import curve
from judge._analysis.labelled import Reading
from judge._analysis.labels import Label
from judge._commands.arguments import joined_of
from judge._commands.checking import Names, checked, several
from judge._commands.results import Result, RunLike, stored_run
from judge._records import Selection
from judge._report.cascade import format_curve


@checked
def cascade(
    run: RunLike,
    rubrics: Names | None = None,
    *,
    label: Names | None = None,
    join: Any = None,
    cluster: str | None = None,
) -> Result:
    """Proposes a cascade's band, and gives its accuracy against the share of records that go to the judge.

    Args:
        run: A run of a cheap scorer and a judge on the same records. With labels, the cheap scorer is enough.
        rubrics: The cheap scorer and then the judge, if the run has other rubrics too.
        label: People's labels, as for `agree`. Without them, the judge's flags are taken for the truth.
        join: A filled-in sheet, a page's export, or any file with labels by id.
        cluster: Records that share this field are not independent. The default is the run's.
    """
    labels = [Label.parse(text) for text in several(label)]
    reading = Reading(labels, Selection(join=joined_of(join)), cluster=cluster)
    return Result(partial(format_curve, curve(stored_run(run), several(rubrics), reading)))
