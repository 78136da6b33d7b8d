"""`report.html`: the run for people, in one file that works offline.

Figures and tables are written by the Jinja templates in `templates/`. Charts and records travel as JSON, and
the scripts beside this file draw them. Users' text reaches the page only escaped, or through `textContent`.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from judge._core.rows import InputRow, Manifest
from judge._report.charts.data import short
from judge._report.figures import Figures
from judge._report.page.entries import origin
from judge._report.page.labelling import ToLabel, labelling_page
from judge._report.page.overview import overview
from judge._report.page.records import choose
from judge._report.page.rendering import document
from judge._report.page.size import embedded, listed
from judge._report.page.thumbnails import Thumbnails
from judge._report.text import cost_line, counted
from judge._stats.table import Table

__all__ = ["ToLabel", "labelling_page", "origin", "page"]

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
    figures: Figures,
    table: Table,
    lines: Iterable[bytes],
    manifest: Manifest,
    folder: Path,
) -> str:
    """The whole of `report.html`.

    Args:
        figures: The figures to show.
        table: The scores that they were computed from.
        lines: Those of `results.jsonl` that the table holds. Unless they are the whole of one run, each has
            the keys of its `origin` too.
        manifest: The content of `run.json`.
        folder: The run's, which image paths start from. It need not exist yet.
    """
    upper = overview(figures, table, manifest.get("warnings", ()))
    images = Thumbnails(manifest["inputs"], folder, _IMAGE_BYTES)
    chosen = choose(
        table, lines, manifest, figures.grouping.by, _MOST_BYTES - _IMAGE_BYTES - upper.size, images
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
        facts=_facts(figures, table, manifest),
        overview=upper.html,
        chosen=chosen,
        held=len(chosen.records),
        total=table.size,
        images_left_out=images.left_out,
        signature=figures.signature,
        cost=cost_line(manifest["cost"]) if manifest.get("cost") else None,
    )


def _title(inputs: list[InputRow]) -> str:
    names = [source["name"].replace("\\", "/").rpartition("/")[2] for source in inputs]
    title = ", ".join(names[:_NAMED_INPUTS])
    if len(names) > _NAMED_INPUTS:
        title += f" and {len(names) - _NAMED_INPUTS:,} more"
    return short(title, 200)


def _facts(figures: Figures, table: Table, manifest: Manifest) -> list[str]:
    facts = [counted(table.size, "record")]
    if figures.grouping.by:
        facts.append("by " + " and ".join(map(short, figures.grouping.by)))
    if figures.grouping.macro:
        facts.append(f"macro means over {figures.grouping.macro}")
    if started := manifest.get("started"):
        facts.append(f"{started[:16].replace('T', ' ')} UTC")
    return [short(fact, 200) for fact in facts]
