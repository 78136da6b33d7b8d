from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import headings, shared, stored


@click.command("cascade", cls=headings.Headed, headings=headings.LABELS, no_args_is_help=True)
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
@stored.label_file_flags
@stored.where_flag
@stored.cluster_flag
@shared.format_flag()
def command(run: Path, rubrics: tuple[str, ...], form: Any, **options: Any) -> int:
    """Propose which records a cheap scorer should pass on to a judge.

    \b
      judge run log.jsonl --sample 300 -r grounded -r faithfulness --model M -o runs/both
      judge cascade runs/both
    """
    click.echo(judge.cascade(run, rubrics, **options).format(form))
    return shared.DONE
