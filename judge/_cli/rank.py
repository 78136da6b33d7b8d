from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import shared, stored


@click.command("rank", no_args_is_help=True)
@stored.runs_argument
@stored.system_flag("system")
@stored.pair_flag
@stored.where_flag
@shared.by_flag
@shared.single_flag(
    "--cluster",
    metavar="FIELD",
    help="Questions that share this field are resampled together. [default: the run's]",
)
@click.option(
    "--only",
    metavar="NAME",
    multiple=True,
    help="Rank by this RUBRIC, METRIC or RUBRIC:METRIC. [default: each rubric's first metric]",
)
@shared.format_flag()
def command(runs: tuple[Path, ...], form: Any, **options: Any) -> int:
    """Order systems by their scores, or by pairs, with rank intervals."""
    click.echo(judge.rank(runs, **options).format(form))
    return shared.DONE
