from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import shared


@click.command("cascade", no_args_is_help=True)
@click.argument("run", type=shared.PATH)
@click.option(
    "-r",
    "--rubric",
    "rubrics",
    metavar="RUBRIC",
    multiple=True,
    help="The cheap scorer and then the judge, if the run has other rubrics too.",
)
@click.option(
    "--label",
    metavar="COLUMN[=VALUE]",
    multiple=True,
    help="People's labels, as for `judge agree`. Without them, the judge is taken for the truth.",
)
@click.option("--join", type=shared.PATH, metavar="FILE", multiple=True, help="A file that holds the labels.")
@shared.single_flag(
    "--cluster",
    metavar="FIELD",
    help="Records that share this field are not independent. [default: the run's]",
)
@shared.format_flag("table", "json", "csv", "markdown", "latex", "html")
def command(run: Path, rubrics: tuple[str, ...], form: Any, **options: Any) -> int:
    """Propose which records a cheap scorer should pass on to a judge.

    \b
      judge run log.jsonl --sample 300 -r grounded -r faithfulness --model M -o runs/both
      judge cascade runs/both
    """
    click.echo(judge.cascade(run, rubrics, **options).format(form))
    return shared.DONE
