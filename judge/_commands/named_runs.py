"""The `runs` argument of the commands that read several."""

import itertools
from collections.abc import Mapping, Sequence

from judge._analysis.systems import Runs
from judge._analysis.where import Conditions, Where
from judge._commands.checking import listed
from judge._commands.finished_run import Run, RunLike, stored_run
from judge._core import InputError

RunsLike = RunLike | Sequence[RunLike] | Mapping[str, RunLike]


def named_runs(runs: RunsLike, verb: str, where: Conditions | None = None) -> Runs:
    """Opens each run, under the name that the user gave it or else under its folder's.

    Args:
        runs: A `Run` or a folder, or several, or a dict of them.
        verb: What is to be done with them, for the message if there are none.
        where: Which records count. Each of its values must be in some run.
    """
    if isinstance(runs, Mapping):
        named = {name: stored_run(run) for name, run in runs.items()}
    else:
        named = {str(stored.folder): stored for stored in map(stored_run, listed(runs))}
    if not named:
        raise InputError(f"Give a run to {verb}, or several.")
    found = Runs(named, Where.parse(where))
    if found.where:
        found.where.check(itertools.chain.from_iterable(map(found.all_results, found)))
    return found


def last_run(runs: RunsLike) -> Run:
    """The newest, for a `GateMissed`."""
    last = listed(list(runs.values()) if isinstance(runs, Mapping) else runs)[-1]
    return last if isinstance(last, Run) else Run(last)
