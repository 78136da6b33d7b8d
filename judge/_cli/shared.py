"""Exit codes, messages and the flags that several commands share."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from judge._core import log
from judge._json import Json
from judge._report.text import cost_line, printable

DONE, SOME_FAILED, BAD_INPUT, STOPPED, MISSED, INTERRUPTED = 0, 1, 2, 3, 4, 130
PATH = click.Path(path_type=Path)
F = TypeVar("F", bound=Callable[..., Any])


def say(text: str) -> None:
    """To stderr: everything that is not a result."""
    print(printable(text, lines=True), file=sys.stderr, flush=True)


def say_cost(cost: Json | None, whose: str = "") -> None:
    if line := cost and cost_line(cost):
        say(f"{whose} {line}".lstrip())


def gates_missed(misses: list[str]) -> int:
    for miss in misses:
        say(f"gate missed: {miss}")
    return MISSED


def done(failed: int) -> int:
    return SOME_FAILED if failed else DONE


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_notes() -> None:
    log.setLevel(logging.INFO)
    log.propagate = False
    log.handlers = [_Notes()]


class Flags:
    """Several options as one decorator."""

    def __init__(self, *options: Callable[[Any], Any]) -> None:
        self._options = options

    def __call__(self, command: F) -> F:
        for option in reversed(self._options):
            command = option(command)
        return command


def single_flag(name: str, **attributes: Any) -> Callable[[F], F]:
    """An option with one value, which users may well expect to take several."""

    def last(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
        if len(set(values)) > 1:
            say(f"warning: {name} takes one value, and was given {len(values)}. Only `{values[-1]}` is used.")
        return values[-1] if values else None

    return click.option(name, multiple=True, callback=last, **attributes)


def format_flag(*forms: str) -> Callable[[F], F]:
    forms = forms or ("table", "json", "csv", "markdown", "latex", "html")
    return click.option(
        "--format",
        "form",
        type=click.Choice(forms),
        default="table",
        metavar="FORM",
        help=f"One of {', '.join(forms)}. [default: table]",
    )


by_flag = click.option(
    "--by", metavar="FIELD", multiple=True, help="Give figures for each value of this field."
)
grouping_flags = Flags(
    by_flag,
    single_flag(
        "--cluster",
        metavar="FIELD",
        help="Records that share this field are not independent. [default: image, where images repeat; or none]",
    ),
    click.option(
        "--bootstrap", is_flag=True, help="Percentile bootstrap intervals, not Student's t and Wilson."
    ),
)
levels_flag = click.option(
    "--levels", metavar="A,B,C", help="The order of the levels of --by level, where they are words."
)
macro_flag = click.option(
    "--macro", metavar="FIELD", help="Weigh this field's values equally, not the records."
)
gate_flag = click.option(
    "--gate",
    metavar="RULE",
    multiple=True,
    help="Exit 4 unless this holds, as in 'h-score:mean<=2' or 'h-score:rate.high[level=5]<0.2'.",
)
cache_flag = click.option(
    "--cache",
    type=PATH,
    metavar="DIR",
    help="The reply cache. [default: $JUDGE_CACHE, else your cache folder]",
)
encoding_flag = click.option(
    "--encoding",
    metavar="NAME",
    help="That of the text files, such as cp1252. [default: UTF-8, else a guess]",
)
join_on_flag = click.option(
    "--join-on", metavar="FIELD[=COLUMN]", multiple=True, help="Match the joined rows by this, not by id."
)
input_flags = Flags(
    click.option(
        "--map", metavar="FIELD=COLUMN", multiple=True, help="Take a field from this column or nested path."
    ),
    click.option(
        "--set",
        metavar="FIELD=VALUE",
        multiple=True,
        help="Give every record this value. It may hold the file's {stem}, {name}, {folder}, {parent} or {path}.",
    ),
    click.option(
        "--join",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="Add this file's columns, matched by id. Repeat for several.",
    ),
    join_on_flag,
    click.option(
        "--image-folder",
        type=PATH,
        metavar="DIR",
        help="Where image paths start. [default: the file's folder]",
    ),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet, or the JSON file's list, to read."),
    click.option(
        "--no-header", is_flag=True, help="The first row is a record; columns are column_1, column_2..."
    ),
    click.option("--limit", type=int, metavar="N", help="Only the first N records."),
    encoding_flag,
)
choosing_flags = Flags(
    click.option("--sample", type=int, metavar="N", help="Only N records, drawn at random."),
    click.option("--seed", type=int, metavar="N", help="The seed of --sample. [default: 0]"),
    click.option(
        "--each-turn", is_flag=True, help="Judge every assistant turn of a conversation, not the last."
    ),
)
service_flags = Flags(
    click.option(
        "--base-url",
        metavar="URL",
        help="The endpoint. [default: $OPENAI_BASE_URL] The key is $OPENAI_API_KEY.",
    ),
    cache_flag,
    click.option("--offline", is_flag=True, help="Use cached replies only; a miss is a counted failure."),
    click.option("--concurrency", type=int, metavar="N", help="Most requests in flight. [default: 64]"),
    click.option(
        "--rpm", type=float, metavar="N", help="Most requests a minute. Limits are also found unaided."
    ),
    click.option("--tpm", type=float, metavar="N", help="Most tokens a minute."),
    click.option("--timeout", type=float, metavar="S", help="Seconds for a whole request. [default: 180]"),
    click.option(
        "--outage-wait",
        type=float,
        metavar="S",
        help="Seconds to wait for an endpoint that stops answering. [default: 1800]",
    ),
    click.option("--max-cost", type=float, metavar="USD", help="Stop before this command could spend more."),
    click.option("--price", metavar="IN,OUT", help="Dollars per million tokens. [default: the list price]"),
)
scale_flags = Flags(
    click.option(
        "--batch", is_flag=True, help="Use the provider's Batch API: half the price, within 24 hours."
    ),
    click.option(
        "--ray", metavar="ADDRESS", help="Spread the work over this Ray cluster; `local` starts one."
    ),
    click.option("--ray-actors", type=int, metavar="N", help="Most Ray actors. [default: one a CPU]"),
    click.option(
        "--ray-gpus", type=float, metavar="G", help="GPUs for each Ray actor. [default: 1 for a local model]"
    ),
)
asking_flags = Flags(
    click.option(
        "--param", metavar="KEY=VALUE", multiple=True, help="A request setting, such as max_tokens=4000."
    ),
    click.option(
        "--cache-tag", metavar="TAG", help="Keep these replies apart from others of the same model name."
    ),
    click.option("--dry-run", is_flag=True, help="Print calls, tokens, cost and what is sent; send nothing."),
)
