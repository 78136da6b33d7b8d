"""How scores are summed up and shown. A run folder stores this, so that it is read without its scorers."""

from __future__ import annotations

import operator
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from judge._core.rows import Marks, ScoreRow

Direction = Literal["lower", "higher"]

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RULE = re.compile(r"\s*([<>]=?)\s*(-?[0-9]{0,15}\.?[0-9]{1,15})\s*")
_HOW_IT_IS_ASKED = re.compile(r",\s*(?:votes|share|replies|better)\s*=[^,.]*(?:\.[0-9]+)?")


@dataclass(frozen=True, slots=True)
class FlagRule:
    """Which values are flagged, such as those `<3`."""

    sign: Literal["<", "<=", ">", ">="]
    limit: float

    @classmethod
    def parse(cls, text: str) -> FlagRule:
        """Raises ValueError unless the text is a sign and a number."""
        found = _RULE.fullmatch(text)
        if not found:
            raise ValueError('a sign and a number, such as "<3" or ">=0.5"')
        return cls(found[1], float(found[2]))  # type: ignore[arg-type]

    def flags(self, value: float) -> bool:
        return bool(SIGNS[self.sign](value, self.limit))

    @property
    def flags_low(self) -> bool:
        return self.sign.startswith("<")

    @property
    def in_words(self) -> str:
        """As in "a score of 3 or more"."""
        forms = {"<": "below {}", "<=": "of {} or less", ">": "above {}", ">=": "of {} or more"}
        return "a score " + forms[self.sign].format(f"{self.limit:.12g}")

    def __str__(self) -> str:
        return f"{self.sign}{self.limit:.12g}"


FLAG_TRUE, FLAG_FALSE = FlagRule(">", 0.5), FlagRule("<", 0.5)
"""For values that are 1 for true and 0 for false."""


@dataclass(frozen=True, slots=True)
class Metric:
    """A figure over many records: a function of the sums of their named numbers."""

    name: str
    kind: Literal["mean", "rate", "corpus"]
    numbers: tuple[str, ...]
    """`value`, `flag`, `flagged_value`, `from:X`, or keys of a score's `stats`. Records without are left out."""
    formula: str | None = None
    """For `corpus`: arithmetic on the sums of the numbers, such as `tp / (tp + fp)`."""
    scale: tuple[float, float] | None = None
    """Where it can lie, if that is not the measure's own scale."""
    neutral: bool = False
    """True if neither way is better."""
    better: Direction | None = None
    """Which way is better, if that is not the measure's own direction."""
    digits: int | None = None
    """Set for a figure that is not on the measure's own scale."""
    official: bool = False
    """True if it counts an unreadable reply as a paper does. It has no value if a judgment got no reply."""
    within: tuple[str, ...] = ()
    """Fields that join records into sets. The formula may then use `sets`, their number, and `all_X`, the number
    of those in which the number X is 1 for every record."""
    sum_over: str | None = None
    """A field. The figure is the sum of the formula's figures for each of its values."""
    about: str = ""
    """What it is, where its kind and its numbers do not say so."""
    part_scale: tuple[float, float] | None = None
    """With `sum_over`: where each of the figures that are added up can lie."""
    controls: tuple[str, ...] = ()
    """For a `mean` in percent that a fit controls: the further numbers, as `_stats.control` takes them."""


UNREADABLE = "unreadable"
"""The key of a score's `stats` that counts the replies which a paper's script cannot read. A score has it only
if every reply came."""
SETS, ALL = "sets", "all_"
FROM = "from:"
"""The number `from:80` is 1 for a value of 80 or more, and else 0."""

MEAN = Metric("mean", "mean", ("value",))
RATE = Metric("rate", "rate", ("flag",))
SEVERITY = Metric("severity", "mean", ("flagged_value",))


@dataclass(frozen=True, slots=True)
class Measure:
    """One number for each record, with its metrics. Nothing else knows which way is better."""

    rubric: str
    """The key of its scores in the results."""
    metrics: tuple[Metric, ...]
    better: Direction | None = None
    scale: tuple[float, float] | None = None
    digits: int = 2
    flag_rule: FlagRule | None = None
    """None if it flags nothing."""
    judge: str | None = None
    """Set when this is one judge's part of a panel."""
    title: str | None = None
    """A shorter name, for tables and charts. `RunSpec` gives one to a measure that has none."""
    role: Literal["frequency", "best_of", "preference"] | None = None
    """`frequency`: its rate is set against another measure's severity. `best_of`: it chooses between outputs.
    `preference`: its value is 1 where `response` beats `baseline`, 0 where it loses, and between for a tie."""
    notes: tuple[str, ...] = ()
    """What stands under its table, such as why a figure is not comparable with a paper's."""
    unreadable: str = ""
    """What its official metrics do with an unreadable reply, as in "counted as 0"."""
    about: str = ""
    """What it asks of a record. A run's measures take their scorer's, if they have none of their own."""
    words: tuple[str, str] | None = None
    """What the values 0 and 1 are called, if they stand for no and yes."""
    outcomes: tuple[tuple[str, str], ...] = ()
    """Keys of a score's `stats`, of which one is 1 for each record, and what that record is then called."""
    wrong: FlagRule | None = None
    """For scores that have no flag: the values that the page marks as if they had one."""
    skips_by_design: bool = False
    """True if it skips only records that it is not meant for, whatever their answer."""
    by_paper: bool = False
    """True if it scores an error message as its paper does. A gate counts such a score as missing."""
    is_comparable: bool = True
    """False for a benchmark that was not run as its paper ran it. The notes say how."""
    lacking: tuple[tuple[str, int], ...] = ()
    """For a benchmark: each system that lacks some of the paper's questions, and how many."""
    has_one_vote: bool = field(default=False, compare=False)
    """True if each score is known to be a single vote. `RunSpec` sets it, and it is not stored."""
    is_stub: bool = field(default=False, compare=False)
    """True if the test judge made its scores up. `RunSpec` sets this too."""

    @property
    def name(self) -> str:
        return self.rubric if self.judge is None else f"{self.rubric}@{self.judge}"

    @property
    def brief(self) -> str:
        """What tables call it."""
        return (self.title or self.rubric) + ("" if self.judge is None else f"@{self.judge}")

    @property
    def names(self) -> tuple[str, str]:
        """What the user may call it."""
        return self.name, self.brief

    @property
    def marks(self) -> Marks:
        """What every row of its figures says, so that no figure travels without it."""
        marks: Marks = {"stub": True} if self.is_stub else {}
        return marks if self.is_comparable else marks | {"comparable": False}

    def mark(self, row: Marks) -> None:
        """Adds its `marks` to a row."""
        row.update(self.marks)

    @property
    def flags_high(self) -> bool:
        """Whether high values are the flagged ones. Without a flag, the worse end is taken for it."""
        return not self.flag_rule.flags_low if self.flag_rule else self.better != "higher"

    @property
    def flag_means(self) -> str:
        """What is flagged, in words. Without a flag, it is the worse end of the scale."""
        if self.role == "preference":
            return "a response that is worse than its baseline"
        rule = self.flag_rule or self.wrong
        if self.words and rule in (FLAG_TRUE, FLAG_FALSE):
            return f"“{self.words[rule == FLAG_TRUE]}”"
        if rule is None:
            return f"a {'high' if self.flags_high else 'low'} score"
        return rule.in_words

    @property
    def question(self) -> str:
        """For whoever labels records: what is asked, and which answer counts as flagged."""
        about = self.about.strip() or f"Scored by {self.rubric}"
        return f"{about}{'' if about.endswith(('.', '?')) else '.'} Flagged means {self.flag_means}."

    def scale_of(self, metric: Metric) -> tuple[float, float] | None:
        if metric.kind == "rate":
            return (0, 1)
        return metric.scale if metric.digits is not None else metric.scale or self.scale

    def reach_of(self, metric: Metric) -> tuple[float, float] | None:
        """Where a figure can lie. Split votes can flag a mean that is short of the threshold."""
        may_fall_short = metric.numbers == SEVERITY.numbers and not self.has_one_vote
        return self.scale if may_fall_short else self.scale_of(metric)

    def better_of(self, metric: Metric) -> Direction | None:
        """The rate of flags runs against the values where the low ones are flagged."""
        if metric.better:
            return metric.better
        if metric.neutral or self.better is None:
            return None
        if metric.numbers == ("flag",) and not self.flags_high:
            return "lower" if self.better == "higher" else "higher"
        return self.better

    def digits_of(self, metric: Metric) -> int:
        if metric.digits is not None:
            return metric.digits
        return max(3, self.digits) if metric.kind == "rate" else self.digits

    def metric(self, name: str) -> Metric:
        return next(metric for metric in self.metrics if metric.name == name)

    def pick(self, scores: dict[str, ScoreRow]) -> ScoreRow:
        """This measure's score, from the `scores` of a line of `results.jsonl`."""
        score = scores[self.rubric]
        return score if self.judge is None else score.get("judges", {}).get(self.judge, score)


def question_key(rubric: str) -> str:
    """The key of a score, without the options that leave its question the same."""
    return _HOW_IT_IS_ASKED.sub("", rubric)


def told_apart(measures: Sequence[Measure]) -> list[Measure]:
    """The same measures, with their full names where two would have one title."""
    titles = Counter({measure.rubric: measure.title for measure in measures}.values())
    return [measure if titles[measure.title] == 1 else replace(measure, title=None) for measure in measures]


def digits_for(scale: tuple[float, float] | None) -> int:
    """How many decimals a figure on this scale is shown with."""
    if scale is None:
        return 2
    span = scale[1] - scale[0]
    if span <= 1:
        return 3
    return 2 if span < 50 else 1


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its 95% interval. `note` says why either is missing."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None
