from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

import judge
from judge._cli import headings, shared, stored

_HEADINGS = {
    "Pairing records": "--pair --unpaired",
    "Figures": "--cluster --bootstrap --macro --best-of",
    "The release gate": "--fail-if-worse --margin",
}


@click.command("compare", cls=headings.Headed, headings=_HEADINGS, no_args_is_help=True)
@stored.runs_argument
@stored.system_flag("system")
@click.option(
    "--baseline", metavar="NAME", required=True, help="The system that the others are compared with."
)
@stored.pair_flag
@click.option(
    "--unpaired", is_flag=True, help="Compare all of each side's records, where they are not the same."
)
@stored.where_flag
@stored.only_flag
@stored.grouping_flags
@shared.macro_flag
@click.option(
    "--best-of",
    metavar="RUBRIC",
    help="Also score whichever of two outputs this rubric prefers. [default: one marked best_of, if any]",
)
@click.option(
    "--fail-if-worse", is_flag=True, help="Exit 4 if a system is worse than the baseline by more than noise."
)
@click.option(
    "--margin",
    metavar="[NAME=]X",
    multiple=True,
    help="How much worse a figure may be, as in 0.02, 2% or rate=2%. [default: 0]",
)
@stored.gated_format_flag
def command(runs: tuple[Path, ...], form: Any, **options: Any) -> int:
    """Compare systems with a baseline, record by record.

    \b
      judge compare runs/old runs/new --system run --baseline runs/old --fail-if-worse
    """
    result, misses = stored.gated(judge.compare, runs, **options)
    click.echo(result.format(form))
    if form == "table" and any(row["flipped"] for row in result.details["flips"]):
        shared.say(f"To list the flips: {_diff_command(runs, options, result.rows[0]['system'])}")
    return shared.gates_missed(misses) if misses else shared.DONE


def _diff_command(runs: tuple[Path, ...], options: dict[str, Any], compared: str) -> str:
    """`compared` names a system. If that is a run, the runs are the systems, as they are for `diff`."""
    words = ["judge", "diff", *map(str, runs)]
    system = "run" if options["system"] == "system" and Path(compared) in runs else options["system"]
    if (system, Path(options["baseline"])) != ("run", runs[0]):
        words += ["--system", system, "--baseline", options["baseline"]]
    words += [word for name in ("pair", "where") for value in options[name] for word in (f"--{name}", value)]
    return shlex.join(words)
