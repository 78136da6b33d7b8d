"""`report.html`: the run for people, in one file that works offline.

Figures and tables are written here as HTML. Charts and records travel as JSON, and the scripts beside
this file draw them. Users' text reaches the page only escaped, or through `textContent`.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from judge._json import Json
from judge._report.figures import Figures
from judge._report.page import overview
from judge._report.page.records import choose
from judge._report.page.size import embedded
from judge._report.page.thumbnails import Thumbnails
from judge._stats.table import Table

_HERE = Path(__file__).parent
_SCRIPTS = ("dom.js", "charts.js", "detail.js", "records.js", "main.js")
_MOST_BYTES = 9_000_000
_IMAGE_BYTES = 2_500_000


def page(figures: Figures, table: Table, lines: Iterable[bytes], manifest: Json, folder: Path) -> str:
    """`lines` are those of `results.jsonl`. `folder` is the run's, and need not exist yet."""
    parts = overview.parts(figures, table, manifest)
    room = _MOST_BYTES - _IMAGE_BYTES - overview.size(parts)
    images = Thumbnails(manifest["inputs"], folder, _IMAGE_BYTES)
    chosen = choose(table, lines, figures.grouping.by, room, images)
    script = '"use strict";\n' + "".join(_read(name) for name in _SCRIPTS)
    parts |= {
        "style": _read("page.css"),
        "script": script,
        "hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "records": (b"[%b]" % b",\n".join(chosen.records)).decode(),
        "images": embedded(images.found).decode(),
        "shortcuts": overview.shortcuts(chosen),
        "left_out": overview.left_out(chosen, table.size, images.left_out),
    }
    # One pass, so that `{{...}}` in a user's text is never filled in.
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], _read("page.html"))


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")
