"""`report.html`: the run for people, in one file that works offline.

Figures and tables are written by the Jinja templates in `templates/`. Charts and records travel as JSON, and
the scripts beside this file draw them. Users' text reaches the page only escaped, or through `textContent`.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from judge._core.rows import InputRow, Manifest
from judge._core.text import cost_line, counted
from judge._render.charts.data import short
from judge._render.page.entries import origin
from judge._render.page.labelling import ToLabel, labelling_page
from judge._render.page.overview import overview
from judge._render.page.records import choose
from judge._render.page.rendering import document
from judge._render.page.size import embedded, listed
from judge._render.page.thumbnails import Thumbnails
from judge._render.summary import SummaryTables
from judge._scores.scores import Scores
from judge._scores.summary import Summary

__all__ = ["ToLabel", "labelling_page", "manifest_of", "origin", "page"]

_SCRIPTS = (
    "dom",
    "link",
    "list",
    "labels",
    "marks",
    "record",
    "charts",
    "scores",
    "detail",
    "filters",
    "records",
    "main",
)
_MOST_BYTES = 9_000_000
_IMAGE_BYTES = 2_500_000
_NAMED_INPUTS = 3


def page(
    tables: SummaryTables,
    scores: Scores,
    lines: Iterable[bytes],
    manifest: Manifest,
    folder: Path,
) -> str:
    """The whole of `report.html`.

    Args:
        tables: The figures to show.
        scores: Those that they were computed from.
        lines: Those of `results.jsonl` that `scores` holds. Unless they are the whole of one run, each has
            the keys of its `origin` too.
        manifest: The content of `run.json`.
        folder: The run's, which image paths start from. It need not exist yet.
    """
    summary = tables.summary
    upper = overview(tables, scores, manifest.get("warnings", ()))
    images = Thumbnails(manifest["inputs"], folder, _IMAGE_BYTES)
    chosen = choose(
        scores, lines, manifest, summary.grouping.by, _MOST_BYTES - _IMAGE_BYTES - upper.size, images
    )
    data = {
        "labelling": embedded({"picked": "by hand"}),
        "run": upper.run,
        "record": listed(chosen.records),
        "left-out": chosen.left_out,
        "image": embedded(images.found),
    }
    return document(
        "page.html",
        _SCRIPTS,
        data,
        title=_title(manifest["inputs"]),
        facts=_facts(summary, scores, manifest),
        overview=upper.html,
        chosen=chosen,
        held=len(chosen.records),
        total=scores.size,
        images_left_out=images.left_out,
        signature=summary.signature,
        cost=cost_line(manifest["cost"]) if manifest.get("cost") else None,
    )


def manifest_of(scores: Scores) -> tuple[Manifest, Path]:
    """For loaded scores: the first run's `run.json` with the inputs of just their rows, and that run's folder."""
    first, *others = runs = list(scores.runs.values())
    if not others and scores.size == first.manifest["records"]:
        return first.manifest, first.folder
    inputs: list[InputRow] = []
    places, lines = scores.places(scores.everything)
    for place, run in enumerate(runs):
        ends = np.cumsum([0, *(source["records"] for source in run.manifest["inputs"])])
        counts = np.diff(np.searchsorted(lines[places == place], ends, "right")).tolist()
        for source, count in zip(run.manifest["inputs"], counts, strict=True):
            folder = str(run.folder.resolve() / source.get("folder", "."))
            inputs += [{**source, "records": count, "folder": folder}] if count else []
    warnings = list(dict.fromkeys(text for run in runs for text in run.manifest.get("warnings", ())))
    return {**first.manifest, "inputs": inputs, "warnings": warnings, "cost": {}}, first.folder


def _title(inputs: list[InputRow]) -> str:
    names = [source["name"].replace("\\", "/").rpartition("/")[2] for source in inputs]
    title = ", ".join(names[:_NAMED_INPUTS])
    if len(names) > _NAMED_INPUTS:
        title += f" and {len(names) - _NAMED_INPUTS:,} more"
    return short(title, 200)


def _facts(summary: Summary, scores: Scores, manifest: Manifest) -> list[str]:
    facts = [counted(scores.size, "record")]
    if summary.grouping.by:
        facts.append("by " + " and ".join(map(short, summary.grouping.by)))
    if summary.grouping.macro:
        facts.append(f"macro means over {summary.grouping.macro}")
    if started := manifest.get("started"):
        facts.append(f"{started[:16].replace('T', ' ')} UTC")
    return [short(fact, 200) for fact in facts]
