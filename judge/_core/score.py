"""What a scorer gives for one record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

from judge._core.rows import ScoreRow, Span, Status, VoteRow
from judge._json import Json


@dataclass(slots=True)
class Score:
    """One measure's outcome for one record. Only an `ok` score has a value.

    Args:
        status: `ok`, `failed` or `skipped`.
        value: The number that figures are made from.
        flag: Whether the record is flagged; None if the measure flags nothing.
        reason: Why there is no value. A scorer may also explain a value here, or quote the worst sentence.
        votes: Each vote behind the value, with its `value`, `reasoning` and `model`.
        spans: Marked parts of the response, each with its `start`, `end` and `label`.
        details: Further JSON values, which are stored with the score.
        warning: Words that follow "3 of 40 judged records", for a warning at the end of the run.
    """

    status: Status
    value: float | None = None
    flag: bool | None = None
    reason: str | None = None
    _: KW_ONLY
    votes: Sequence[VoteRow] = ()
    spans: Sequence[Span] = ()
    details: Json | None = None
    warning: str | None = None

    def __repr__(self) -> str:
        """With spans it is short, so that pytest shows the sentence in `reason` whole."""
        names = ("status", "value", "flag", "reason", *(() if self.spans else ("votes", "spans", "details")))
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"Score({shown}{', ...' if self.spans else ''})"

    @classmethod
    def failed(cls, reason: str) -> Score:
        """A record that should have a score, and could not be given one.

        Args:
            reason: What went wrong.
        """
        return cls("failed", reason=reason)

    @classmethod
    def skipped(cls, reason: str) -> Score:
        """A record that the measure does not apply to.

        Args:
            reason: Why it does not.
        """
        return cls("skipped", reason=reason)


def outcome_row(score: Score) -> ScoreRow:
    return {"status": score.status, "value": score.value, "flag": score.flag, "reason": score.reason}


def score_of(row: Any) -> Score | None:
    """The score that `score_row` wrote; None if the row is damaged."""
    match row:
        case {"status": "ok", "value": float()} | {"status": "failed" | "skipped", "value": None}:
            details = {
                key: value for key, value in row.items() if key not in ("status", "value", "flag", "reason")
            }
            return Score(row["status"], row["value"], row.get("flag"), row.get("reason"), details=details)
    return None


def score_row(score: Score) -> ScoreRow:
    """The score as `results.jsonl` holds it."""
    row = outcome_row(score)
    row["votes"] = list(score.votes)
    if score.spans:
        row["spans"] = list(score.spans)
    return cast(ScoreRow, {**row, **score.details}) if score.details else row
