"""Names a record by its content, so that a label finds it in any run of it."""

import hashlib
import json

from judge._core.rows import ResultRow

RUN_DIGITS = 12
"""So many of the digits of its `results_sha256` name a run, in a page and in exported labels."""


def record_digest(result: ResultRow) -> str:
    """Of the id and the fields, whatever their order, their file and their scores.

    Exported labels hold it, so it must not change.

    Args:
        result: A whole line of `results.jsonl`, as `loads_exact` reads it.
    """
    fields = {name: value for name, value in result["record"].items() if name != "file"}
    return hashlib.sha256(json.dumps([result["id"], fields], sort_keys=True).encode()).hexdigest()[:16]
