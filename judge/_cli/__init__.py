"""The `judge` command. Each command calls one public function, which is imported only then, so `--help` is quick."""

from __future__ import annotations

import gc
import os
import sys

import click

from judge._cli import (
    agree,
    audit,
    cache,
    cascade,
    collect,
    compare,
    diff,
    rank,
    replay,
    report,
    rubrics,
    run,
    tone,
)
from judge._cli.headings import InOrder
from judge._cli.shared import BAD_INPUT, INTERRUPTED, STOPPED, say, show_notes
from judge._cli.streams import forgiving
from judge._core import InputError, Stopped
from judge._core.arguments import spelt_as_flags
from judge._version import __version__

_ASKING = (["run"], ["collect"], ["audit"], ["tone", "run"], ["tone", "validate"])


@click.group(cls=InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="judge %(version)s")
def cli() -> None:
    """Measure hallucination in a file of model outputs.

    \b
      judge run outputs.csv -r h-score --by level --model MODEL --base-url URL -o runs/first

    \b
    Exit codes: 0 done; 1 done, but some judgment failed; 2 bad usage or input, nothing sent;
    3 stopped early, the same command resumes; 4 a gate was missed or a replay differs; 130 interrupted.
    """


for _module in (
    run,
    rubrics,
    report,
    replay,
    compare,
    diff,
    rank,
    agree,
    cascade,
    audit,
    collect,
    tone,
    cache,
):
    cli.add_command(_module.command)


def main() -> None:
    # Our matrices are small, and starting a BLAS thread pool costs more than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000, 20, 20)  # a run makes many short-lived objects and few cycles
    sys.stdout, sys.stderr = forgiving(sys.stdout), forgiving(sys.stderr)
    if _asks(sys.argv[1:]):
        from judge._commands.waiting import end_gently_on_signals

        end_gently_on_signals()
    code = invoke(sys.argv[1:])
    gc.freeze()  # spares the interpreter a last walk over every imported module
    sys.exit(code)


def _asks(arguments: list[str]) -> bool:
    return any(arguments[: len(words)] == words for words in _ASKING)


def invoke(arguments: list[str]) -> int:
    """Runs a command, and turns its errors into messages and an exit code."""
    show_notes()
    resume = "\nReplies so far are cached, and the same command resumes." if _asks(arguments) else ""
    try:
        with spelt_as_flags():
            return int(cli.main(arguments, prog_name="judge", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except InputError as error:
        say(f"error: {error}")
        return BAD_INPUT
    except Stopped as error:
        say(f"stopped: {error}{resume if error.all_cached else ''}")
        return STOPPED
    except (KeyboardInterrupt, click.Abort):
        say(f"Interrupted.{resume}")
        return INTERRUPTED
    except OSError as error:
        say(f"stopped: {error}")
        return STOPPED
