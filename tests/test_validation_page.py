"""The validation page shows what the benchmarks printed, and scripts/results.py keeps it so."""

import importlib.util
import re

import pytest
from doc_pages import ROOT

TABLE = "| a | b |\n|---|---|\n| 1 | 2 |\n"
MACHINE = "A processor, 2 cores, load 0.5 at the end, Python 3.11.7\n"
NAMES = sorted(path.stem for path in (ROOT / "benchmarks/results").glob("*.md"))


@pytest.fixture
def results():
    spec = importlib.util.spec_from_file_location("results", ROOT / "scripts/results.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_page_has_the_stored_tables(results):
    page = results.PAGE.read_text(encoding="utf-8")
    assert results.OPENING.search(page)
    assert page == results.filled(page), "run `make results`"


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_result_is_whole_and_names_no_path(results, name):
    result = results.Result.read(name)
    assert result.shown(1)
    assert all((ROOT / word).exists() for word in result.command.split() if word.endswith(".py"))
    assert not re.search(r"(?<![\w/])/\w+/", result.command + result.output)


def test_a_table_that_was_edited_in_the_page_is_written_again(results, tmp_path):
    results.RESULTS = tmp_path
    results.Result("some", "python some.py", f"{TABLE.replace('1', '0')}\n{TABLE}\n{MACHINE}").store()
    page = "Before.\n<!-- results: some 2 -->\n{}<!-- end -->\nAfter.\n"
    shown = f"\n{TABLE}\n`python some.py` (A processor, 2 cores, Python 3.11.7)\n\n"
    assert results.filled(page.format(shown.replace("| 2", "| 3"))) == page.format(shown)
    for broken in (
        page.replace("end", "ned"),
        page.replace("some 2", "some 3"),
        page.replace("some", "none"),
    ):
        with pytest.raises(results.ResultError):
            results.filled(broken.format(shown))


def test_a_rerun_keeps_a_missed_target_but_no_crash_and_no_path(results, tmp_path):
    def rerun(ending, paths):
        script.write_text(f"import sys\nprint(sys.argv[1])\nprint({TABLE + MACHINE!r}, end='')\n{ending}")
        return results.Result("some", "python SCRIPT DATA/file", "").rerun(paths)

    script = tmp_path / "some.py"
    paths = {"SCRIPT": str(script), "DATA": str(tmp_path / "my data")}
    assert rerun("sys.exit(1)", paths).output == f"DATA/file\n{TABLE}{MACHINE}"
    with pytest.raises(results.ResultError, match="failed"):
        rerun("raise ValueError", paths)
    with pytest.raises(results.ResultError, match="DATA=PATH"):
        rerun("", {})
