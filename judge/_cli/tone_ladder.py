from __future__ import annotations

from typing import Any

import click

import judge
from judge._cli import headings, shared, tone_shared


@click.command("ladder", cls=headings.Headed, headings=headings.INPUT, no_args_is_help=True)
@click.argument("items", metavar="ITEMS...", nargs=-1)
@click.option("-o", "--output", type=shared.PATH, metavar="FILE", help="The JSONL file to write.")
@tone_shared.templates_flag
@click.option(
    "--copy-templates",
    type=shared.PATH,
    metavar="DIR",
    help="Only copy the built-in templates here, to edit.",
)
@tone_shared.item_flags
def command(items: tuple[str, ...], **options: Any) -> int:
    """Write five prompts an image, each more forceful.

    ITEMS is a records file with `image` and `category` or `target`, a folder of category folders, or images.
    """
    result = judge.tone_ladder(items, **options)
    click.echo(result, err=not options["copy_templates"])
    return shared.done(result.failed)
