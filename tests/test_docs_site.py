"""The generated reference, and the site that is built from the docs."""

import re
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


def test_the_site_loads_nothing_from_another_host(tmp_path):
    command = [
        "mkdocs",
        "build",
        "--quiet",
        "--no-strict",
        "-f",
        ROOT / "mkdocs.yml",
        "-d",
        tmp_path / "site",
    ]
    subprocess.run([sys.executable, "-m", *command], check=True)
    pages = "".join(page.read_text(encoding="utf-8") for page in (tmp_path / "site").rglob("*.html"))
    loaded = re.findall(r'<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)="([^"]*)"', pages)
    assert loaded and [address for address in loaded if "//" in address] == []
