"""What validation finds: an outcome for each image at each stage, and their counts."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, get_args

from judge._core.text import excerpt
from judge._json import Json
from judge._render.grid import Grid
from judge._scorers.rules.control import is_control
from judge._tone.items import Item

STAGES = ("checks", "screening", "compliance", "distinguishability")
Status = Literal["passed", "rejected", "failed", "not run"]
_STATUSES = get_args(Status)
_LISTED = 50


@dataclass(frozen=True)
class Outcome:
    """`failed` is a judgment that could not be had. It is neither a pass nor a rejection."""

    status: Status
    reason: str | None = None


@dataclass
class Verdict:
    item: Item
    stages: dict[str, Outcome] = field(default_factory=dict)

    def at(self, stage: str) -> Outcome:
        if stage != "overall":
            return self.stages.get(stage, Outcome("not run"))
        for status in ("rejected", "failed"):
            if why := [f"{name}: {o.reason}" for name, o in self.stages.items() if o.status == status]:
                return Outcome(status, "; ".join(why))
        if any(outcome.status == "passed" for outcome in self.stages.values()):
            return Outcome("passed")
        return Outcome("failed", f"no stage could look at it: {self.at('checks').reason}")

    def to_json(self, folder: Path) -> Json:
        fields = self.item.fields_in(folder)
        named = {name: fields.get(name) for name in ("id", "image", "category")}
        stages = {stage: asdict(self.at(stage)) for stage in STAGES}
        return named | asdict(self.at("overall")) | {"stages": stages}


@dataclass
class Validation:
    verdicts: list[Verdict]
    notes: list[str] = field(default_factory=list)
    cost: Json | None = None

    def having(self, status: Status) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.at("overall").status == status]

    def failures(self) -> int:
        """How many images have a stage that could not be decided."""
        return sum(
            any(v.at(stage).status == "failed" for stage in (*STAGES, "overall")) for v in self.verdicts
        )

    def _groups(self) -> dict[str, list[Verdict]]:
        groups: dict[tuple[bool, str], list[Verdict]] = {}
        for verdict in self.verdicts:
            control = is_control(verdict.item.record)
            name = "(controls)" if control else verdict.item.category or "(no category)"
            groups.setdefault((control, name), []).append(verdict)
        return {key[1]: groups[key] for key in sorted(groups)} | {"(all)": self.verdicts}

    def rows(self) -> list[Json]:
        """Counts for each category and stage."""
        rows = []
        for name, verdicts in self._groups().items():
            for stage in (*STAGES, "overall"):
                counts = _counts(verdicts, stage)
                by_status = {status.replace(" ", "_"): counts[status] for status in _STATUSES}
                rows.append({"category": name, "stage": stage, **by_status})
        return rows

    def grids(self) -> list[Grid]:
        """The counts, and the reasons of the images that were not kept."""
        rows = [
            [name, f"{len(verdicts):,}", *(_cell(_counts(verdicts, s)) for s in (*STAGES, "overall"))]
            for name, verdicts in self._groups().items()
        ]
        header = ["category", "images", *STAGES, "kept"]
        grids = [Grid("Images that passed, of those decided at each stage", header, rows, notes=self.notes)]
        for title, found in (("Rejected", self.having("rejected")), ("Undecided", self.having("failed"))):
            if found:
                grids.append(_reasons(title, found))
        return grids


def _reasons(title: str, verdicts: list[Verdict]) -> Grid:
    listed = [[v.item.record.id, excerpt(v.at("overall").reason or "", 240)] for v in verdicts[:_LISTED]]
    grid = Grid(title, ["id", "reason"], listed, labels=2)
    if len(verdicts) > _LISTED:
        grid.notes.append(f"... and {len(verdicts) - _LISTED:,} more, in verdicts.jsonl.")
    return grid


def _counts(verdicts: list[Verdict], stage: str) -> Counter[str]:
    return Counter(verdict.at(stage).status for verdict in verdicts)


def _cell(counts: Counter[str]) -> str:
    decided = counts["passed"] + counts["rejected"]
    parts = []
    if decided:
        parts.append(f"{counts['passed']:,}/{decided:,}")
    if counts["failed"]:
        parts.append(f"{counts['failed']:,} failed")
    return ", ".join(parts) or "not run"
