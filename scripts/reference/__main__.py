"""Writes the reference from the code: `python scripts/reference [FOLDER]`. The default is docs/reference."""

import sys
from pathlib import Path

import api
import commands
import keys
import measures

PAGES = {
    "commands.md": commands.page,
    "rubric-keys.md": keys.rubric_page,
    "measures.md": measures.page,
    "python.md": api.page,
    "formats.md": keys.formats_page,
}
NOTICE = "<!-- `make reference` writes this page from the code. Edit the code, not the page. -->"

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "docs/reference"
for name, page in PAGES.items():
    (folder / name).write_text("\n\n".join([*filter(None, page()), NOTICE]) + "\n", encoding="utf-8")
