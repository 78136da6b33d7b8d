"""docs/reference is made from the code, and must not drift from it."""

import subprocess
import sys

from doc_pages import ROOT


def test_the_reference_is_what_the_code_gives(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/reference", tmp_path], check=True)
    made, kept = (
        {page.name: page.read_text(encoding="utf-8") for page in folder.glob("*.md")}
        for folder in (tmp_path, ROOT / "docs/reference")
    )
    assert [name for name in made | kept if made.get(name) != kept.get(name)] == [], "run `make reference`"
