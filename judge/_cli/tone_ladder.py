from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from judge._cli import shared, tone_shared


@click.command("ladder", no_args_is_help=True)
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
def command(
    items: tuple[str, ...],
    output: Path | None,
    templates: Path | None,
    copy_templates: Path | None,
    **options: Any,
) -> int:
    """Write five prompts an image, each more forceful.

    ITEMS is a records file with `image` and `category` or `target`, a folder of category folders, or images.
    """
    from judge._tone import ladder

    if copy_templates:
        if items or output:
            raise click.UsageError("--copy-templates only copies. Leave out ITEMS and -o.")
        names = ", ".join(map(str, ladder.copy_templates(copy_templates)))
        click.echo(f"Wrote {names}. Edit them, then use: --templates {copy_templates}")
        return shared.DONE
    if not items or output is None:
        raise click.UsageError(
            "Name the items and the file to write, as in: set/items.jsonl -o prompts.jsonl"
        )
    done = ladder.ladder(tone_shared.image_set(items, options), templates, output)
    shared.say(f"Wrote {done.items * len(ladder.LEVELS):,} prompts for {done.items:,} images to {output}.")
    return shared.SOME_FAILED if done.left_out else shared.DONE
