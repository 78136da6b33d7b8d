"""A run's charts. `data` says what they show; the page draws them in the browser, and `paper` as files."""

from __future__ import annotations

import re
from pathlib import Path

from judge._core import InputError, arg, log, missing_extra
from judge._render.charts.data import charts
from judge._scores.scores import Scores
from judge._scores.summary import Summary


def export(summary: Summary, scores: Scores, folder: Path) -> list[Path]:
    """Writes each chart as SVG and PDF, and gives the files."""
    try:
        from judge._render.charts import paper
    except ImportError:
        raise missing_extra("charts", "Exporting charts") from None
    written: list[Path] = []
    for chart in charts(summary, scores):
        name = "-".join(re.findall(r"[a-z0-9]+", f"{chart['name']} {chart['metric']}".lower()))
        stem, count = name, 1
        while folder / f"{stem}.svg" in written:
            count += 1
            stem = f"{name}-{count}"
        paths = [folder / f"{stem}.svg", folder / f"{stem}.pdf"]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            paper.save(chart, paths)
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
        written += paths
    if not written:
        log.info("There is nothing to chart. Group the records with %s.", arg("by"))
    return written
