from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import headings, shared, stored


@click.command("diff", cls=headings.Headed, headings=headings.LABELS, no_args_is_help=True)
@click.argument("runs", metavar="OLD NEW", type=shared.PATH, nargs=-1, required=True)
@click.option(
    "-r",
    "--rubric",
    "rubrics",
    metavar="RUBRIC",
    multiple=True,
    help="One rubric, or the old one and then the new one. [default: those that the runs share]",
)
@stored.system_flag("run")
@click.option("--baseline", metavar="NAME", help="That field's value on the old side. [default: OLD]")
@stored.pair_flag
@stored.where_flag
@shared.single_flag(
    "--label",
    metavar="COLUMN[=VALUE]",
    help="People's labels, as for `judge agree`. They mark flips as fixed or broken. [default: human, with --join]",
)
@stored.label_file_flags
@shared.format_flag("table", "json", "csv", "markdown", "html")
def command(runs: tuple[Path, ...], form: Any, **options: Any) -> int:
    """List every verdict that changed, with both reasonings.

    \b
      judge diff runs/old runs/new --label human --format html > flips.html
    """
    click.echo(judge.diff(runs, **options).format(form))
    return shared.DONE
