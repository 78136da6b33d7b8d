"""A `--help` whose flags stand under headings, with the few that matter first."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import click

INPUT = {
    "Reading the input": "--map --set --join --join-on --image-folder --sheet --no-header --encoding",
}
SERVICE = {
    "Requests and cost": "--param --max-cost --price --concurrency --rpm --tpm --timeout --outage-wait",
    "The cache": "--cache --cache-tag --offline",
}
SCALE = {"Large runs": "--batch --ray --ray-actors --ray-gpus"}
LABELS = {"Labels in another file": "--join --join-on --map --encoding"}


class Headed(click.Command):
    """A command with many flags.

    Attributes:
        headings: For each heading, its flags in order. Those that are under none come first, as `Options`.
    """

    def __init__(self, *arguments: Any, headings: Mapping[str, str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.headings = headings

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        lines = {option.opts[-1]: line for option in options if (line := option.get_help_record(ctx))}
        width = max(len(flag) for flag, _ in lines.values())
        later = {name: [lines.pop(flag) for flag in flags.split()] for name, flags in self.headings.items()}
        for heading, own in {"Options": list(lines.values()), **later}.items():
            with formatter.section(heading):
                formatter.write_dl([(flag.ljust(width), text) for flag, text in own])


class InOrder(click.Group):
    """Lists its commands in the order in which they were added, which is that of their use."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)
