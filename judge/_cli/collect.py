from __future__ import annotations

from typing import Any

import click

import judge
from judge._cli import headings, shared
from judge._report.text import counted

_HEADINGS = headings.INPUT | headings.SERVICE | headings.SCALE


@click.command("collect", cls=headings.Headed, headings=_HEADINGS, no_args_is_help=True)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", type=shared.PATH, metavar="FILE", help="The JSONL file to write.")
@click.option(
    "--model", metavar="M", multiple=True, required=True, help="The model under test. Repeat for several."
)
@click.option(
    "--samples",
    type=click.IntRange(1, 1000),
    metavar="N",
    default=1,
    help="Sample N answers: the first is `response`, and the others go in `samples`.",
)
@click.option("--system-prompt", metavar="TEXT", default="", help="A system message for every question.")
@shared.input_flags
@shared.service_flags
@shared.asking_flags
@shared.scale_flags
def command(inputs: tuple[str, ...], dry_run: bool, **options: Any) -> int:
    """Ask the model under test, and write records for `judge run`.

    Each record's `question` is sent, with its `image`, `context` and `choices` if it has them. A failed
    request gives `"response": null` and an `error`; the same command asks again for those alone.
    """
    if dry_run:
        click.echo(judge.collect(list(inputs), dry_run=True, **options))
        return shared.DONE
    done = judge.collect(list(inputs), **options)
    cached = done.cost["saved"]["replies"]
    records = counted(done.records, "record")
    shared.say(
        f"Wrote {records} to {done.output}: {done.failed:,} failed, {counted(cached, 'answer')} from the cache."
    )
    shared.say_cost(done.cost)
    return shared.done(done.failed)
