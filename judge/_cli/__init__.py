"""The `judge` command. It imports little until a command runs, so that `--help` is quick."""

from __future__ import annotations

import gc
import os
import sys

import click

from judge._cli.commands import cli
from judge._cli.terminal import BAD_INPUT, INTERRUPTED, STOPPED, forgiving, say, show_notes
from judge._core import InputError, Stopped
from judge._core.errors import spelt_as_flags

_ASKING = (["run"], ["collect"], ["audit"], ["tone", "run"], ["tone", "validate"])


def main() -> None:
    """Runs the command that the shell gave, and exits with its code."""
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
