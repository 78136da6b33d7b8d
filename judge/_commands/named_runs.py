"""The `runs` argument of the commands that read several."""

import itertools
import os
from collections.abc import Mapping, Sequence

from judge._analysis.systems import Runs
from judge._analysis.where import Conditions, Where
from judge._commands.checking import listed
from judge._commands.finished_run import Run, RunLike, stored_run
from judge._core import InputError, arg, as_text

RunsLike = RunLike | Sequence[RunLike] | Mapping[str, RunLike]
Baseline = str | int | float | os.PathLike[str] | Run


def named_runs(
    runs: RunsLike, verb: str, where: Conditions | None = None, baseline: Baseline | None = None
) -> Runs:
    """Opens each run, under the name that the user gave it or else under its folder's.

    Args:
        runs: A `Run` or a folder, or several, or a dict of them.
        verb: What is to be done with them, for the message if there are none.
        where: Which records count. Each of its values must be in some run.
        baseline: If it is a `Run`, then the runs in temporary folders are called `run 1` and so on.
    """
    if isinstance(runs, Mapping):
        named = {name: stored_run(run) for name, run in runs.items()}
    else:
        named = {}
        for place, run in enumerate(listed(runs), 1):
            stored, is_unnamed = stored_run(run), isinstance(run, Run) and run._is_temporary
            named[f"run {place}" if is_unnamed and isinstance(baseline, Run) else str(stored.folder)] = stored
    if not named:
        raise InputError(f"Give a run to {verb}, or several.")
    found = Runs(named, Where.parse(where))
    if found.where:
        found.where.check(itertools.chain.from_iterable(map(found.all_results, found)))
    return found


def baseline_in(runs: Runs, system: str, baseline: Baseline) -> tuple[str, str]:
    """The field that tells systems apart, and the baseline's value in it. A `Run` or a path means one of the runs."""
    if not isinstance(baseline, Run | os.PathLike):
        return system, as_text(baseline)
    folder = stored_run(baseline).folder.resolve()
    name = next((name for name, run in runs.items() if run.folder.resolve() == folder), None)
    if name is None:
        raise InputError(f"The {arg('baseline')} is not among the runs. Give it there too.")
    return runs.field if system in ("system", "run") else system, name


def last_run(runs: RunsLike) -> Run:
    """The newest, for a `GateMissed`."""
    last = listed(list(runs.values()) if isinstance(runs, Mapping) else runs)[-1]
    return last if isinstance(last, Run) else Run(last)
