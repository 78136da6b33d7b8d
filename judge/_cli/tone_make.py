from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import shared


@click.command("make", no_args_is_help=True)
@click.option(
    "-o", "--output", type=shared.PATH, metavar="DIR", required=True, help="The folder to draw into."
)
@click.option(
    "--per-category",
    type=click.IntRange(1, 10_000),
    metavar="N",
    default=100,
    help="Images without the target, in each of the eight categories. [default: 100]",
)
@click.option(
    "--controls",
    type=click.IntRange(0, 10_000),
    metavar="N",
    help="Further images a category, with the target plainly there. [default: a tenth as many, at least 1]",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    default=0,
    help="The same seed gives the same bytes. Choose your own for a set that nobody has seen. [default: 0]",
)
def command(output: Path, **options: Any) -> int:
    """Draw a fresh set of images that lack a name, a time or an object.

    Writes DIR/CATEGORY/*.jpg and DIR/items.jsonl. An earlier set in DIR is replaced; other files are left alone.
    """
    shared.say(judge.tone_make(output, **options).format())
    return shared.DONE
