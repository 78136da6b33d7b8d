from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import headings, shared, stored

_HEADINGS = {
    "Figures": "--cluster --bootstrap --macro --levels --at-least --distribution --charts",
    "One table of systems": "--system --baseline --pair",
    "The look of tables": "--name --digits --percent --compact",
}


@click.command("report", cls=headings.Headed, headings=_HEADINGS, no_args_is_help=True)
@stored.runs_argument
@stored.where_flag
@stored.grouping_flags
@shared.levels_flag
@shared.macro_flag
@stored.only_flag
@click.option(
    "--at-least", type=float, metavar="X", multiple=True, help="Add the share that scores X or more."
)
@click.option("--distribution", is_flag=True, help="Add the number of records at each score.")
@click.option("--compact", is_flag=True, help="Leave the intervals out of tables.")
@click.option(
    "--charts", type=shared.PATH, metavar="DIR", help="Write each chart as SVG and PDF (extra `charts`)."
)
@click.option(
    "--system", metavar="FIELD", help="Give one table, with this field's values down and the best in bold."
)
@click.option(
    "--baseline", metavar="NAME", help="In that table, add each system's paired difference from this one."
)
@stored.pair_flag
@click.option(
    "--name",
    metavar="OLD=NEW",
    multiple=True,
    help="Print NEW for this value or rubric. What is named comes first, in this order.",
)
@click.option("--digits", type=int, metavar="N", help="Decimals in tables.")
@click.option("--percent", is_flag=True, help="Show figures that lie from 0 to 1 as percentages.")
@shared.gate_flag
@stored.gated_format_flag
def command(runs: tuple[Path, ...], form: Any, **options: Any) -> int:
    """Regroup stored runs, without judging again.

    The run's own --by applies unless you give another; --by none gives only the whole. With two --by
    fields, the first goes down and the second across. Several runs are kept apart, unless a --by leaves out
    `run`. For one table of systems by data set and measure:

    \b
      judge report runs/all --baseline base --format latex
    """
    result, misses = stored.gated(judge.report, runs, **options)
    click.echo(result.format(form))
    return shared.gates_missed(misses) if misses else shared.DONE
