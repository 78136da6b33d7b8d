from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import headings, shared, stored


@click.command("audit", cls=headings.Headed, headings=headings.SERVICE, no_args_is_help=True)
@click.argument("run", type=shared.PATH)
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", default=50, help="Records to test. [default: 50]"
)
@click.option("--seed", type=int, default=0, metavar="N", help="Draw another sample. [default: 0]")
@click.option(
    "--votes", type=click.IntRange(2, 50), metavar="N", default=5, help="Sampled votes a judge. [default: 5]"
)
@click.option("--model", metavar="M", multiple=True, help="Audit this judge instead. [default: the run's]")
@stored.cluster_flag
@shared.format_flag()
@shared.service_flags
@shared.asking_flags
def command(run: Path, form: Any, dry_run: bool, **options: Any) -> int:
    """Test how steady a run's judge is, and how easily it is swayed.

    Each sampled record is voted on again, and judged with neutral padding and with a demand for the lowest
    and the highest score. Rubrics, models, prices and limits are the run's own. So is the endpoint, if it is
    on this machine or is $OPENAI_BASE_URL; any other must be given with --base-url.
    """
    if dry_run:
        click.echo(judge.audit(run, dry_run=True, **options))
        return shared.DONE
    result = judge.audit(run, **options)
    click.echo(result.format(form))
    shared.say_cost(result.cost)
    return shared.done(result.failed)
