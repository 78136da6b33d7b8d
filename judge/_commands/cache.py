"""`judge cache`: what the cache holds, and filling it from a run folder."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Unpack

from judge._commands.checking import checked, listed
from judge._commands.finished_run import RunLike, stored_run
from judge._core import arg
from judge._core.text import counted
from judge._json import Json
from judge._models.layers.cache import ANYWHERE, FORMAT, Cache
from judge._models.spec import is_cached
from judge._options import CacheOptions
from judge._render.grid import Grid
from judge._render.result import Result
from judge._runs import StoredRun


@checked
def cache_info(**options: Unpack[CacheOptions]) -> Result:
    """Gives the replies and errors that the cache holds, for each model and host."""
    with closing(Cache(options.get("cache"))) as opened:
        counts = Counter((reply.model, reply.host or "", reply.error is not None) for reply in opened)
        entries = counted(counts.total(), "entry", "entries")
        title = f"{opened.folder}: format {FORMAT}, {entries}, {opened.size() / 1e6:,.1f} MB"
    rows = [
        {
            "model": model,
            "host": host,
            "replies": counts[model, host, False],
            "errors": counts[model, host, True],
        }
        for model, host in sorted({(model, host) for model, host, _ in counts})
    ]
    if not rows:
        return Result(rows, text=title)
    lines = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row.values()] for row in rows]
    return Result(rows, lambda: [Grid(title, list(rows[0]), lines, labels=2)])


@checked
def cache_import(runs: RunLike | Sequence[RunLike], **options: Unpack[CacheOptions]) -> Result:
    """Adds runs' replies to the cache, where they serve their models' names at any URL. It gives a row a run.

    Args:
        runs: A `Run` or a folder, or several.
    """
    stored = [stored_run(run) for run in listed(runs)]
    with closing(Cache(options.get("cache"))) as opened:
        rows = [_imported(run, opened) for run in stored]
    lines = []
    for row in rows:
        added, same = counted(row["added"], "reply", "replies"), counted(row["same"], "was", "were")
        line = f"Imported {added} from {row['run']} into {opened.folder}; {same} there already."
        if row["other"]:
            line += (
                f" For {row['other']:,}, the cache keeps its own reply, where that serves. To use the run's, name "
                f"a new {arg('cache')}."
            )
        lines.append(line)
    return Result(rows, text="\n".join(lines))


def _imported(run: StoredRun, cache: Cache) -> Json:
    counts = dict.fromkeys(("added", "same", "other"), 0)
    seen: set[int] = set()
    for reply in run.all_replies():
        if is_cached(reply.model):
            if hash(reply.key) in seen:  # identical requests share one reply
                continue
            seen.add(hash(reply.key))
            standing = cache.get(reply.key)
            cache.put(replace(reply, source=ANYWHERE))
            if standing is None:
                counts["added"] += 1
            elif (standing.text, standing.error) == (reply.text, reply.error):
                counts["same"] += 1
            else:
                counts["other"] += 1
    return {"run": str(run.folder), **counts}
