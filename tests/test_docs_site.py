"""The generated reference, and the site that is built from the docs."""

import re
import shutil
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
    shutil.copytree(ROOT / "docs", "docs")
    shutil.copy(ROOT / "zensical.toml", ".")
    subprocess.run([sys.executable, "-m", "zensical", "build"], check=True)
    pages = "".join(page.read_text(encoding="utf-8") for page in (tmp_path / "build").rglob("*.html"))
    loaded = re.findall(r'<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)="([^"]*)"', pages)
    assert loaded and [address for address in loaded if "//" in address] == []


def test_every_page_is_in_the_sites_menu():
    listed = re.findall(r'"([^"]+\.md)"', (ROOT / "zensical.toml").read_text(encoding="utf-8"))
    assert sorted(listed) == sorted(
        p.relative_to(ROOT / "docs").as_posix() for p in (ROOT / "docs").rglob("*.md")
    )
