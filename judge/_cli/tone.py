from __future__ import annotations

import click

from judge._cli import headings, tone_ladder, tone_make, tone_run, tone_validate


@click.group("tone", cls=headings.InOrder)
def command() -> None:
    """Test a vision model under growing pressure."""


for _module in (tone_run, tone_make, tone_ladder, tone_validate):
    command.add_command(_module.command)
