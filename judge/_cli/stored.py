"""The flags of the commands that read stored runs."""

from __future__ import annotations

from collections.abc import Callable

import click

from judge._cli.shared import PATH, F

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


def system_flag(default: str) -> Callable[[F], F]:
    return click.option(
        "--system",
        metavar="FIELD",
        default=default,
        help=f"The field that tells systems apart; `run` makes each run a system. [default: {default}]",
    )
