"""What `scorer = "claims"` adds to a poll: a record needs a source, and one without claims is skipped."""

from __future__ import annotations

from judge._core import Record, Score
from judge._json import Json
from judge._rubric import Rubric
from judge._rubric.parsers.claims import SOURCES
from judge._scorers.base import required
from judge._scorers.context import Context
from judge._scorers.judged.polls import Poll


def of_claims(inner: Poll, rubric: Rubric, name: str) -> Poll:
    """`name` is the property that lists the claims."""

    async def poll(record: Record, values: Json, context: Context) -> list[Score]:
        if not rubric.judges_empty_context(record):
            required(record, *SOURCES)
        [score] = await inner(record, values, context)
        lists = [vote["verdict"][name] for vote in score.votes if "verdict" in vote]
        if score.status == "ok" and 2 * lists.count([]) > len(lists):
            return [Score("skipped", reason="the response makes no claim", votes=score.votes)]
        return [score]

    return poll
