"""Labelling in report.html, and in the blind page."""

import json
from pathlib import Path

import pytest

import judge
from judge._records import find_images
from judge._render.page import ToLabel, labelling_page
from judge._runs.reader import record_digest

pytestmark = pytest.mark.browser
SCORE = ["-r", "column,name=score,threshold=3"]
ROWS = [{"id": "same", "response": f"Answer {n}", "score": score} for n, score in enumerate([5, 1, 1, 4])]


def exported(tab, name="Export labels"):
    with tab.expect_download() as saved:
        tab.get_by_role("button", name=name).click()
    return [json.loads(line) for line in saved.value.path().read_text("utf-8").splitlines()]


def press(tab, keys):
    for key in keys.split():
        tab.keyboard.press(key)


def test_labels_survive_a_reload_stay_with_their_run_and_export(visit, cli):
    run = cli.run(ROWS, *SCORE)
    tab = visit(run, link="#records?row=1")
    tab.get_by_role("button", name="Disagree").click()
    press(tab, "j d c")
    tab.keyboard.type('a "dad" joke')
    press(tab, "Enter j a a j c x")
    tab.reload()
    assert tab.input_value("#note") == "x" and "2 labels, 1 note without" in tab.inner_text("#labels")
    common = {"run": run.info["results_sha256"][:12], "id": "same", "rubric": SCORE[1], "picked": "by hand"}
    assert exported(tab) == [
        common | {"row": row, "record": record_digest(run.results[row - 1]), "human": human, "note": note}
        for row, human, note in [(1, False, ""), (2, True, 'a "dad" joke'), (4, None, "x")]
    ]
    tab.get_by_label("Your label", exact=True).select_option("Disagreed")
    assert tab.get_by_role("option").filter(has_text="✗ disagreed").count() == 2

    assert "0 labels" in visit(cli.run(ROWS[::-1], *SCORE, output="other")).inner_text("#labels")
    visit(run, link="#records?row=3").get_by_role("button", name="Agree", exact=True).click()
    tab.get_by_text("3 labels").wait_for()
    tab.once("dialog", lambda dialog: dialog.accept())
    tab.get_by_role("button", name="Remove all").click()
    visit(run).locator("#labels", has_text="0 labels").wait_for()  # tabs hear of each other's changes late


def test_a_label_goes_to_the_measure_in_focus_and_only_while_the_record_is_in_view(visit, cli):
    run = cli.run(ROWS, *SCORE, "-r", "column,name=score,better=higher", "--by", "response")
    tab = visit(run)
    tab.locator(".point").first.wait_for()
    press(tab, "y")
    assert "0 labels" in tab.inner_text("#labels")
    tab.get_by_role("link", name="Records").click()
    press(tab, "m")
    assert "a low score" in tab.inner_text("#label-bar") and "better=higher" in tab.inner_text(".judgment h3")
    press(tab, "a n")
    assert [(line["rubric"], line["human"]) for line in exported(tab)] == [
        ("column,name=score,better=higher", False)
    ]


def test_labels_still_export_where_the_browser_stores_nothing(visit, cli):
    tab = visit(cli.run(ROWS, *SCORE))
    tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    tab.get_by_role("button", name="Disagree").click()
    assert "cannot store labels" in tab.inner_text("#labels") and len(exported(tab)) == 1


def test_part_of_a_run_keeps_each_records_own_line(visit, cli):
    run = cli.run(ROWS, *SCORE)
    Path("part.html").write_text(judge.report(run.folder, where={"score": 4}).format("html"), "utf-8")
    tab = visit(Path("part.html"))
    tab.get_by_role("button", name="Disagree").click()
    assert [label["row"] for label in exported(tab)] == [4]


def test_a_sample_is_labelled_blind_and_apart_from_the_report(visit, cli, picture):
    run = cli.run(ROWS, *SCORE)
    visit(run).get_by_role("button", name="Disagree").click()
    images = find_images(picture("a.png", size=(800, 600)), Path())
    sample = [
        ToLabel(4, "same", "d4", {"response": "</script>"}, images),
        ToLabel(1, "same", "d1", {}, "it is gone"),
    ]
    Path("blind.html").write_text(
        labelling_page(run.info["results_sha256"], sample, {SCORE[1]: "Is it made up?"}), "utf-8"
    )
    tab = visit(Path("blind.html"))
    assert "0 of 2" in tab.inner_text("#labels") and "Is it made up?" in tab.inner_text("#label-bar")
    assert (
        tab.locator("#detail img").evaluate("async image => (await image.decode(), image.naturalWidth)")
        == 800
    )
    press(tab, "y")
    tab = visit(Path("blind.html"))
    assert "Record 2 of 2" in tab.inner_text("#detail") and "it is gone" in tab.inner_text("#detail")
    tab.get_by_role("button", name="Do not flag").click()
    found = [(line["row"], line["record"], line["human"], line["picked"]) for line in exported(tab)]
    assert found == [(1, "d1", False, "at random"), (4, "d4", True, "at random")]
