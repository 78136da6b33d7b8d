"""Each command's own help."""

from collections.abc import Iterator

import click

from judge._cli.commands import cli


def page() -> Iterator[str]:
    yield "# Commands"
    yield (
        "This is what each command prints for `--help`. Every command is also a [Python function](python.md), "
        "whose keyword arguments are the names of the flags."
    )
    yield from _sections(click.Context(cli, info_name="judge", terminal_width=100, **cli.context_settings))


def _sections(context: click.Context) -> Iterator[str]:
    yield f"## {context.command_path}"
    yield f"```text\n{context.get_help()}\n```"
    for name, command in getattr(context.command, "commands", {}).items():
        if not command.hidden:
            yield from _sections(click.Context(command, context, name, **command.context_settings))
