"""The page of `judge diff`."""

import json
from pathlib import Path

import pytest

from judge._commands.diff import flips

pytestmark = pytest.mark.browser
FLAGS = "column,name=x,threshold=1"


def diff_page(cli, *arguments):
    Path("flips.html").write_text(cli("diff", *arguments, "--format", "html").out, "utf-8")
    return Path("flips.html")


def test_text_stays_text_and_flips_are_filtered(visit, cli, picture):
    text = "<script>document.title = 'run'</script><img src=x> {{ 1 + 1 }}"
    for name, flagged in (("old", {0}), ("new", {1, 2})):
        records = [
            {"id": i, "response": text, "image": picture("a.png"), "x": int(i in flagged)} for i in range(4)
        ]
        cli.run([record | {"human": record["id"] == 1} for record in records], "-r", FLAGS, output=name)
    page = visit(diff_page(cli, "old", "new", "--label", "human"), width=380)
    assert page.locator("#detail .text.box").all_inner_texts() == [text]
    assert page.locator("img").evaluate("async image => (await image.decode(), image.naturalWidth)") == 32
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.get_by_label("Change", exact=True).select_option("broken (1)")
    assert page.locator("#list small").all_inner_texts() == ["id 2"]
    assert not visit(diff_page(cli, "old", "old/../old")).locator("#list").is_visible()


def test_a_record_is_shown_as_the_report_shows_it(visit, cli):
    def reply(verdict):
        return json.dumps(
            {"sentences": [{"sentence": 1, "reasoning": "So.", "evidence": [2], "verdict": verdict}]}
        )

    record = {"response": "It costs 5.", "context": ["It opens at 9.", "It costs 7."], "label": "gold"}
    for name, verdict in (("old", "supported"), ("new", "contradicted")):
        run = cli.run([record | {"id": 1, "r": reply(verdict)}], "-r", "faithfulness,replies=r", output=name)
    page, report = visit(diff_page(cli, "old", "new")), visit(run)
    old, new = page.locator(".side").all()[:2]
    assert old.locator("mark.span.supported").count() == 1 and "gold" in page.inner_text(".exchange")
    assert new.locator(".evidence.chosen").inner_text() == "It costs 7."
    for part in (".response", ".sentence", ".judgment"):
        assert new.locator(part).inner_html() == report.inner_html(part)


def test_flips_beyond_the_page_are_counted(visit, cli, monkeypatch):
    monkeypatch.setattr(flips, "_MOST_FLIPS", 3)
    cli.run([{"x": 1, "y": 0}] * 8, "-r", FLAGS, "-r", "column,name=y,threshold=1")
    page = visit(diff_page(cli, "run", "-r", FLAGS, "-r", "column,name=y,threshold=1"))
    assert "3 of the 8" in page.inner_text("#left-out")
    assert page.locator(".side > .line .score").all_inner_texts() == ["1 ⚑", "0"]
