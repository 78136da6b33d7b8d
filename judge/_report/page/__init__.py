"""`report.html`: the run for people, in one file that works offline."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from judge._json import Json
from judge._report.figures import Figures
from judge._stats.table import Table


def page(figures: Figures, table: Table, lines: Iterable[bytes], manifest: Json, folder: Path) -> str:
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>judge report</title>'
    return f"{head}<h1>judge report</h1>{figures.format('html')}</html>\n"
