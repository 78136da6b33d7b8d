"""The flags of the commands that read stored runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

import judge
from judge._cli import shared
from judge._cli.shared import PATH, F, Flags, format_flag, say

runs_argument = click.argument("runs", metavar="RUN...", type=PATH, nargs=-1, required=True)
where_flag = click.option(
    "--where",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Keep only these records. Repeat it for more values or more fields.",
)
pair_flag = click.option(
    "--pair", metavar="FIELD", multiple=True, help="What identifies a record. [default: id and level]"
)
only_flag = click.option(
    "--only", metavar="NAME", multiple=True, help="Keep only this RUBRIC, METRIC or RUBRIC:METRIC."
)
cluster_flag = shared.single_flag(
    "--cluster",
    metavar="FIELD",
    help="Records that share this field are not independent. [default: the run's]",
)
grouping_flags = Flags(shared.by_flag, cluster_flag, shared.bootstrap_flag)
label_file_flags = Flags(
    click.option(
        "--join",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="A filled-in sheet, a page's export, or any file of labels by id. Repeat for several.",
    ),
    shared.join_on_flag,
    shared.map_flag,
    shared.encoding_flag,
)
gated_format_flag = format_flag("table", "json", "csv", "markdown", "latex", "html", "junit")


def system_flag(default: str) -> Callable[[F], F]:
    shown = default if default == "run" else f"{default}, or run if the records name none"
    return click.option(
        "--system",
        metavar="FIELD",
        default=default,
        help=f"The field that tells systems apart; `run` makes each run a system. [default: {shown}]",
    )


def gated(command: Callable[..., judge.Result], *runs: Any, **options: Any) -> tuple[judge.Result, list[str]]:
    """A command's result whether or not it kept to its gates, and a line for each miss."""
    try:
        return command(*runs, **options), []
    except judge.GateMissed as missed:
        if missed._quotes:
            say(missed._quotes)
        return missed.result, missed.misses
