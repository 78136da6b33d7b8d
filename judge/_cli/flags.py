"""Makes a command's flags and its `--help` from the options that `judge._options` declares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from judge._options import HEADINGS, declared

PATH = click.Path(path_type=Path)
FORMS = ("table", "json", "csv", "markdown", "latex", "html")
_TYPES: dict[str, Any] = {"text": str, "integer": int, "number": float, "path": PATH}


class _Flag(click.Option):
    """An option under a heading."""

    def __init__(self, name: str, annotation: Any) -> None:
        _, takes, option = declared(annotation)
        assert takes and option and option.flags is not None
        self.heading = option.heading
        said, default = option.said(_spelt)
        settings: dict[str, Any] = {"is_flag": True}
        if takes.word != "switch":
            # Where one field is taken, a user may well expect several to be, so a second is noticed.
            is_one_field = option.metavar == "FIELD" and not takes.many
            settings = {
                "type": _TYPES[takes.word],
                "metavar": option.metavar,
                "multiple": takes.many or is_one_field,
                "callback": _only_one if is_one_field else None,
            }
        help = said + (f" [default: {default}]" if default else "")
        super().__init__(
            [*(option.flags or [_spelt(name)]), name], help=help, required=option.is_required, **settings
        )


def _spelt(name: str) -> str:
    return "--" + name.replace("_", "-")


def _only_one(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        raise click.UsageError(f"{flag.opts[-1]} takes one field, and was given {len(values)}. Keep one.")
    return values[0] if values else None


class _Command(click.Command):
    """Lists its flags under their headings, and hands its function only those that were given."""

    def invoke(self, ctx: click.Context) -> Any:
        flags = {each.name for each in self.params if isinstance(each, _Flag)}
        ctx.params = {
            name: value for name, value in ctx.params.items() if name not in flags or value not in (None, ())
        }
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        given = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        options = sorted(given, key=lambda each: len(each.opts) < 2 or each.name == "help")
        lines = [
            (getattr(each, "heading", ""), line) for each in options if (line := each.get_help_record(ctx))
        ]
        width = max(len(flag) for _, (flag, _) in lines)
        for heading in ("", *HEADINGS):
            if own := [(flag.ljust(width), text) for under, (flag, text) in lines if under == heading]:
                with formatter.section(heading or "Options"):
                    formatter.write_dl(own)


class Group(click.Group):
    """Lists its commands in the order in which they were added, which is that of their use."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def offers(
        self,
        name: str,
        options: type,
        argument: click.Argument | None = None,
        forms: Sequence[str] = (),
        **more: Any,
    ) -> Callable[[Callable[..., int | None]], click.Command]:
        """Adds a command, whose help is its function's docstring.

        Args:
            name: The command's.
            options: The class that declares its options.
            argument: What it takes besides.
            forms: Those of `--format`, if it has that flag.
            more: Further options, each with its declaration.
        """
        declarations = {**more, **options.__annotations__}.items()
        params: list[click.Parameter] = [argument] if argument else []
        params += [
            _Flag(key, each)
            for key, each in declarations
            if (found := declared(each)[2]) and found.flags is not None
        ]
        if forms:
            said = f"One of {', '.join(forms)}. [default: table]"
            params.append(
                click.Option(
                    ["--format", "form"], type=click.Choice(forms), default="table", metavar="FORM", help=said
                )
            )
        needs_words = name != "rubrics" and (argument is not None or any(each.required for each in params))
        return self.command(name, cls=_Command, params=params, no_args_is_help=needs_words)
