from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import shared


@click.command("replay", no_args_is_help=True)
@click.argument("run", type=shared.PATH)
@click.option(
    "-o", "--output", type=shared.PATH, metavar="RUN2", help="The folder to write, to keep the replay."
)
@click.option(
    "-r",
    "--rubric",
    "rubrics",
    metavar="FILE.py:NAME",
    multiple=True,
    help="Your own scorer, to compute its scores again too.",
)
@click.option(
    "--anonymous",
    is_flag=True,
    help="Leave hosts and local folders out of -o, for blind review. It still replays.",
)
def command(run: Path, **options: Any) -> int:
    """Compute a run again from its folder, and check that it matches.

    This needs no key, network, cache, input file or image.
    """
    replay = judge.replay(run, **options)
    click.echo(replay)
    return shared.done(replay.run.failed) if replay.matches else shared.MISSED
