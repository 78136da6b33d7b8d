"""Follows each page of the docs as its reader would. docs/contributing.md gives the rules.

`pytest tests/test_docs.py -k guides/release` tests one page. With `REWRITE_DOCS=1`, the outputs that a page
shows are rewritten from the real ones.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import click
import pytest
from doc_files import answer, made_up_files
from doc_pages import PAGES, ROOT, matches, refreshed, steps_of
from doc_reader import Reader, needing_a_model
from fake_batches import FakeBatches

REWRITE = bool(os.environ.get("REWRITE_DOCS"))
SIGNS_OF_EXIT = {1: "fail", 2: "error", 3: "stopped", 4: "fail|differ|gate|missed|worse"}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def cases():
    for page in PAGES:
        yield pytest.param(page, False, id=name_of(page))
        if needing_a_model(steps_of(page)):
            yield pytest.param(page, True, id=f"{name_of(page)}-downloads", marks=pytest.mark.model)


@pytest.fixture
def reader(page, cli, request, serve, picture, monkeypatch):
    """The reader of `page`, with fixtures/. For `sh` and `python` blocks, there are also made-up files and runs."""
    shutil.copytree(ROOT / "fixtures", "fixtures")
    monkeypatch.setattr("judge._engine.batch.executor._FIRST_POLL", 0.01)
    monkeypatch.syspath_prepend(Path.cwd())
    url = FakeBatches(serve, answer).server.url
    steps = steps_of(page)
    supposed = "".join(step.code for step in steps if step.language in ("sh", "python"))
    if supposed:
        made_up_files(picture)
    for run in ("runs/first", "runs/second", "runs/truthfulqa"):
        first_use = re.search(rf"(-o |output=.)?{run}", "".join(step.code for step in steps))
        if run in supposed and not first_use[1]:
            cli.run("unlabelled.jsonl", "-r", "h-score", "--model", "MODEL", "--base-url", url, output=run)
    yield Reader(request.getfixturevalue, url)
    for step in steps:
        if step.file and step.language == "python":
            sys.modules.pop(Path(step.file).stem, None)


def follow(reader, step, steps):
    """Takes one step, and returns what it printed."""
    if step.file:
        Path(step.file).parent.mkdir(parents=True, exist_ok=True)
        Path(step.file).write_text(step.code, encoding="utf-8")
        run_by = "judge" if step.language == "jinja" else "python|pytest"
        if any(re.search(rf"(?m)^({run_by}) .*{step.file}", other.code) for other in steps):
            return None
    if step.language in ("console", "sh", "bash", "python", "jinja"):
        return getattr(reader, step.language)(step.code)
    return None


@pytest.mark.parametrize(("page", "downloads"), list(cases()))
def test_the_page_is_true(page, downloads, reader, monkeypatch):
    if downloads and (kept := os.environ.get("DOCS_CACHE")):
        monkeypatch.setenv("JUDGE_CACHE", kept)
    steps, stale = steps_of(page), []
    heavy = needing_a_model(steps)
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        if step in heavy and not downloads:
            continue
        where = f"{name_of(page)}:{step.line}"
        try:
            printed = follow(reader, step, steps)
        except Exception as error:
            error.add_note(f"in the block at {where}")
            raise
        if step.shown is None:
            continue
        compared = step in heavy or not downloads
        if compared and not matches(step.shown, printed, loosely=downloads and not REWRITE):
            stale.append((step, printed))
        if step.language == "console" and reader.code and not (following and following.code == "echo $?"):
            sign = SIGNS_OF_EXIT.get(reader.code)
            expected = sign and re.search(sign, step.shown, re.IGNORECASE)
            assert expected or (REWRITE and not step.shown), f"{where} exits with {reader.code}:\n{printed}"
    if REWRITE and stale:
        text = page.read_text(encoding="utf-8")
        for step, printed in reversed(stale):
            text = text[: step.span[0]] + refreshed(step.shown, printed) + text[step.span[1] :]
        page.write_text(text, encoding="utf-8")
    elif stale:
        told = [f"{name_of(page)}:{step.line}: {step.code}\nprints:\n{printed}" for step, printed in stale]
        pytest.fail("\n".join(told), pytrace=False)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_a_shown_output_must_be_the_real_one_but_for_its_gaps():
    printed = "title\nrate 0.25\nmean 2.50\nnote\nend\n"
    assert matches("title\n...\nmean ...\n...\n", printed)
    assert not matches("title\n", printed) and not matches("...\nrate 0.26\n...\n", printed)
    assert refreshed("...\nrate 0.26\n...\nend\n", printed) == "...\nrate 0.25\n...\nend\n"


def test_a_real_models_figures_must_be_near_the_shown_ones():
    printed = "Loading.\nall   6   0.421 [0.000, 0.881]\nSignature: grounded (model@b35) | ci=95%\n"
    for shown in ("all 6 0.45 [0.01, 0.95]", "all 6 0.45 ...", "Signature: grounded (model@b35+int8) ..."):
        assert matches(shown, printed, loosely=True), shown
    for shown in ("all 6 0.70 ...", "all 6 0.42 [0.00, 0.50]", "all 7 0.42 ...", "any 6 ...", "all 6 0.42"):
        assert not matches(shown, printed, loosely=True), shown


def test_a_command_that_cannot_be_run_must_still_parse(request):
    reader = Reader(request.getfixturevalue, "unused")
    reader.bash(
        "pip install x\nKEY=1 judge run absent.csv \\\n  -r mmhal,source=DIR -r mine.jinja -o run  # note"
    )
    for wrong in ("judge rnu a.csv", "judge run a.csv --rubrik x", "judge tone make --seed many"):
        with pytest.raises(click.UsageError):
            reader.bash(wrong)
    with pytest.raises(AssertionError, match="mmhall"):
        reader.bash("judge run a.csv -r mmhall")
