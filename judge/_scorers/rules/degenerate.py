"""Finds output that is no answer at all: empty, a loop, or a runtime's error message."""

from __future__ import annotations

import re
from collections.abc import Sequence

from judge._core import FLAG_TRUE, MEAN, RATE, Measure, Record, Score, arg, as_list, as_text
from judge._json import Json
from judge._rubric import ScorerRef
from judge._scorers.base import ScorerInfo, Setup, response_of
from judge._scorers.context import Context

_NOTHING = re.compile(
    r"(?:[\s\x00\u200b-\u200f\u2060\ufeff\ufffd]|</?(?:s|pad|unk|eos|bos|think)>|<\|\w+\|>)*+"
)
_ERROR = re.compile(
    r"""[\W_]{0,6}(?:
      traceback\ \(most\ recent
    | (?-i:[\w.]{1,80}?(?:Error|Exception))(?:\ ?[:(]|\W*$)
    | (?:(?:an?|unexpected|unknown|api|cuda|http|runtime|inference|generation|model|server|fatal)\ ){0,3}
      (?:error|exception)(?:["']?\ ?[:\]>]|\W*$|\ code\b|\ [45]\d\d\b|\ (?:has\ )?occurred\b|\ -\ |_\w
        |\ (?:during|while|in|processing|generating|loading|calling)\ (?:infer|generat|process|load|call|image|
          response|model|request|the\ (?:image|model|request)))
    | (?:(?:cuda|hip|mps\ backend|gpu)\ )?(?:out\ of\ memory|oom)(?:\ error)?(?:\ ?[.:(\]]|$|\ on\ device)
    | (?:http(?:/[\d.]+)?\ )?(?:[45]\d\d\W{1,3})?
      (?:internal\ server\ error|bad\ gateway|service\ unavailable|gateway\ time-?out|too\ many\ requests
        |(?:request|read|connection)\ timed\ out|connection\ (?:error|refused|reset(?:\ by\ peer)?)
        |segmentation\ fault|(?:generation|inference|request|api\ call)\ failed)(?:\ ?[.:(\]\n]|$)
    | [45]\d\d\ (?:(?:client|server)\ error:|(?:bad\ request|unauthorized|forbidden)\W*$)
    | (?-i:(?:[A-Z]{2,20}_){1,6}(?:FAILED|FAILURE|ERROR)(?:\ after\b|\ ?[:\]>]|\W*$))
    | rate\ limit\ (?:reached|exceeded)|you\ exceeded\ your\ current\ quota|errno\ \d
    | failed\ to\ (?:obtain\ answer|generate|load\ (?:the\ )?(?:model|image)|allocate|connect)
    | this\ model's\ maximum\ context\ length|expected\ all\ tensors\ to\ be
    | (?<=[\[<])(?:\w+[ _]){0,3}(?:failed|failure|error|timeout|timed[ _]out)(?:\ after\ \d[^\]>]{0,30})?[\]>:]
    )""",
    re.I | re.X,
)
_EXPLAINS = re.compile(
    r"\b(?:means|indicates|(?:occurs|happens|raised|thrown|appears) (?:when|if|because)|to (?:fix|solve) (?:this|it)"
    r"|is (?:what|shown|displayed|the (?:text|message))|(?:il)?legible|blurr\w+|not visible|should (?:be|read))\b",
    re.I,
)
_WRAPPED = re.compile(
    r"""RuntimeError:|(?:Error:? )?[45]\d\d [A-Z]{2,20}_[A-Z]|Error: [45]\d\d\b"""
    r"""|\{\s*["'](?:error|detail)["']:\s*["'{]"""
    r"|(?:Error|Failed|Exception) [^:.\n]{1,60}: (?P<rest>.{1,300})"
)
"""Openings that no explanation follows, and a program's own words before an error that it passes on."""
_OF_A_PROGRAM = re.compile(
    r"[:{\[<_`]|\b(?:request|response|server|api|model|memory|token|quota|image|tensor|host|again|retry)",
    re.I,
)
"""A whole sentence without any of these is prose that happens to begin like an error."""
_NUMBERING = re.compile(r"(?<!\S)\d{1,4}[.)] ")
_RULE = frozenset("-=_*~#+|:─━═—– \n")
_LONG = 600
"""From this many characters on, the slower searches run too."""


def diagnose(text: str) -> str | None:
    """`empty`, `error` or `loop`; None for an ordinary response. It runs on every record, so it is quick."""
    text = text.strip()
    if not text or (not text[0].isalnum() and _NOTHING.fullmatch(text)):
        return "empty"
    if _is_error(text):
        return "error"
    if _repeats(text) or (len(text) >= _LONG and _drifts(text)):
        return "loop"
    return None


def _is_error(text: str) -> bool:
    return bool(_ERROR.match(text, 0, 300)) and not _EXPLAINS.search(text, 0, 300)


def is_error_message(fields: Json | Record, name: str = "response") -> bool:
    """Whether one stands in place of the answer. One that the reference or the context holds is an answer."""
    answer = fields.get(name)
    said = answer.strip() if isinstance(answer, str) else as_text(answer) if isinstance(answer, dict) else ""
    wrapped = _WRAPPED.match(said)
    is_wrapped = wrapped and (not (rest := wrapped["rest"]) or len(rest.split()) < 3 or _is_error(rest))
    if not (
        is_wrapped or (_is_error(said) and (len(said.split()) < 8 or _OF_A_PROGRAM.search(said, 0, 300)))
    ):
        return False
    sources = [as_text(text) for field in ("reference", "context") for text in as_list(fields.get(field))]
    words = said.rstrip(".").casefold()
    return not any(words in text.casefold() or (_is_error(text) and text in said) for text in sources)


def _repeats(text: str) -> bool:
    """Whether one unit repeats at the end, or over half of the text. A few probes find the unit's length."""
    size = len(text)
    if size < 16:
        return False
    width = 24 if size > 96 else size // 4
    for end in (size, size - width, size // 2):
        start = end - width
        probe, limit = text[start:end], end - 1
        for _ in range(8):  # a probe may also recur inside the unit
            earlier = text.rfind(probe, 0, limit)
            if earlier < 0:
                break
            if _is_loop(text, earlier, text[earlier:start]):
                return True
            limit = earlier + width - 1
    return False


def _is_loop(text: str, at: int, unit: str) -> bool:
    period = len(unit)
    if (unit * 2).find(unit, 1) < period:  # copies of a shorter unit, which had its own turn
        return False
    start, stop = at - _reach(text, at, unit, back=True), at + _reach(text, at, unit, back=False)
    stop += next((i for i, char in enumerate(text[stop : stop + period]) if char != unit[i]), 0)
    length, outside = stop - start, len(text) - (stop - start)
    if stop < len(text) - period - 24 and length < outside:
        return False
    whole = outside < 2 * period + 2
    times = (len(text) + 1 if whole else length) // period
    if not any(map(str.isalnum, unit)):  # a rule or a row of dots may close a real answer
        enough = 1000 if _RULE.issuperset(unit) else 100
        return times >= 8 and (whole or length >= enough)
    if "|" in unit or not any(map(str.isalpha, unit)):  # tables and numbers repeat by nature
        return (times >= 30 and length >= 200) or (whole and times >= 10 and " " in unit and "|" not in unit)
    if re.search(r"\n *[-*•] ", unit * 2):
        return times >= 12
    if period >= 20:
        return times >= 4
    return times >= (6 if whole else 10) and (whole or length >= 30)


def _reach(text: str, at: int, unit: str, back: bool) -> int:
    """How many characters from `at` are whole copies of the unit. Growing steps keep this quick."""
    covered, block = 0, unit
    while True:
        if text.endswith(block, 0, at - covered) if back else text.startswith(block, at + covered):
            covered += len(block)
            block *= 2 if len(block) < 4096 else 1
        elif len(block) > len(unit):
            block = unit
        else:
            return covered


def _drifts(text: str) -> bool:
    """Whether the end is a loop that is not exact: a handful of words in any order, or one line numbered anew."""
    tail = text[-4000:]
    words = tail.lower().rsplit(None, 150)[-150:]
    distinct = set(words)
    if len(words) == 150 and len(distinct) <= 6 and all(word[0].isalpha() for word in distinct):
        return True
    items = _NUMBERING.split(tail)[-16:-1]
    return len(items) == 15 and len(set(items)) == 1 and len(items[0]) >= 12


def how_to_find(scorers: Sequence[ScorerInfo]) -> str:
    """For a warning about degenerate responses, in a run of these scorers."""
    if any(info.ref.partition(",")[0] == "degenerate" for info in scorers):
        return "the measure `degenerate` has flagged them"
    return f"{arg('rubrics', 'degenerate')} finds them"


class Degenerate:
    info = ScorerInfo(
        "Empty output, a loop, or an error message in place of an answer. No model.", reads_errors=True
    )

    def __init__(self, ref: ScorerRef, setup: Setup) -> None:
        about, words = "Whether the response is empty, a loop or an error message", ("intact", "broken")
        measure = Measure(ref.name, (MEAN, RATE), "lower", (0, 1), 3, FLAG_TRUE, about=about, words=words)
        self.info = self.info.of(ref, measure)

    async def score(self, record: Record, context: Context) -> Score:
        kind = diagnose(response_of(record))
        return Score("ok", float(kind is not None), kind is not None, details={"kind": kind})
