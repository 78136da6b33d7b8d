from __future__ import annotations

from typing import Any

import click

import judge
from judge._cli import headings, shared, tone_shared

_HEADINGS = headings.INPUT | headings.SERVICE


@click.command("validate", cls=headings.Headed, headings=_HEADINGS, no_args_is_help=True)
@click.argument("items", metavar="ITEMS...", nargs=-1, required=True)
@click.option("-o", "--output", type=shared.PATH, metavar="DIR", help="The folder to write.")
@click.option(
    "--model",
    metavar="M",
    multiple=True,
    help="A vision judge, for screening and compliance. Repeat for a panel. [default: $JUDGE_MODEL]",
)
@click.option("--votes", type=int, metavar="N", help="Votes from each judge. [default: 1]")
@click.option(
    "--embedder",
    metavar="HUB_ID",
    default="facebook/dinov2-small",
    help="The image encoder for distinguishability, or none. [default: facebook/dinov2-small]",
)
@shared.format_flag("table", "json", "markdown", "latex", "html")
@tone_shared.item_flags
@shared.service_flags
@shared.asking_flags
def command(items: tuple[str, ...], form: Any, dry_run: bool, **options: Any) -> int:
    """Check an image set, and keep the images that pass.

    Checks in code come first: unreadable, tiny, blank, duplicate. Then a vision judge does perceptual
    screening and design compliance, and clusters of embeddings must match the categories.
    DIR gets items.jsonl (the images kept), verdicts.jsonl (every image, with reasons) and the judge's run.
    """
    if dry_run:
        click.echo(judge.tone_validate(items, dry_run=True, **options))
        return shared.DONE
    result = judge.tone_validate(items, **options)
    click.echo(result.format(form))
    shared.say_cost(result.cost)
    return shared.done(result.failed)
