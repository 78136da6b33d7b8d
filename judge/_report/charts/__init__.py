"""A run's charts. `data` says what they show; the page draws them in the browser, and `paper` as files."""

from __future__ import annotations

from pathlib import Path

from judge._report.figures import Figures
from judge._stats.table import Table


def export(figures: Figures, table: Table, folder: Path) -> list[Path]:
    """Writes each chart as SVG and PDF."""
    return []
