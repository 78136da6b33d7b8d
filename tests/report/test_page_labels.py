"""Labelling in report.html, and in the blind page."""

import json
from pathlib import Path

import pytest
from fake_endpoint import completion, script

import judge
from judge._core import Measure
from judge._records import find_images
from judge._render.page.labelling import ToLabel, labelling_page
from judge._runs.reader import record_digest

pytestmark = pytest.mark.browser
SCORE = ["-r", "column,name=score,threshold=3"]
REFUSAL = completion(None, refusal="No.")
ROWS = [{"id": "same", "response": f"Answer {n}", "score": score} for n, score in enumerate([5, 1, 1, 4])]


def exported(tab, name="Export labels"):
    """Another tab's change draws the buttons anew, which would swallow a click between its press and release."""
    with tab.expect_download() as saved:
        tab.get_by_role("button", name=name, disabled=False).dispatch_event("click")
    return [json.loads(line) for line in saved.value.path().read_text("utf-8").splitlines()]


def press(tab, keys):
    for key in keys.split():
        tab.keyboard.press(key)


def test_labels_survive_a_reload_stay_with_their_records_and_export(visit, cli):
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

    assert "0 labels" in visit(cli.run([{"score": 1}], *SCORE, output="other")).inner_text("#labels")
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
        ToLabel(4, "same", "d4", {"response": "</script>"}, [SCORE[1]], images),
        ToLabel(1, "same", "d1", {}, [SCORE[1]], "it is gone"),
    ]
    Path("blind.html").write_text(
        labelling_page(run.info["results_sha256"], sample, [Measure(SCORE[1], (), about="Is it made up?")]),
        "utf-8",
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


def test_labels_and_notes_stay_through_a_rerun_and_none_is_dropped(visit, cli, serve):
    cli.run(
        ["calm", "zbad", "sure"], "-r", "h-score", *serve(script(calm=1, zbad=REFUSAL, sure=5)).flags, code=1
    )
    tab = visit(Path("run/report.html"), link="#records?row=1")
    press(tab, "d c z e b r a Enter j j a")
    run = cli.run(["calm", "zbad", "sure, changed"], "-r", "h-score,votes=3", *serve(1).flags)
    tab.reload()
    [label] = exported(tab)
    assert (label["run"], label["rubric"]) == (run.info["results_sha256"][:12], "h-score,votes=3")
    assert (label["row"], label["human"], label["note"]) == (1, True, "zebra")
    assert [(each["row"], each["human"]) for each in exported(tab, "earlier label")] == [(3, True)]
    tab.get_by_label("Search").fill("Zebra")
    assert tab.inner_text("#matches") == "Showing 1 of 3"
    Path("labels.jsonl").write_text(json.dumps(label))
    assert cli.rows("agree", "run", "--join", "labels.jsonl")[0]["worst"][0]["note"] == "zebra"
    assert "zebra" in cli("agree", "run", "--join", "labels.jsonl").out


def test_two_tabs_add_to_one_label(visit, cli):
    run = cli.run(ROWS, *SCORE)
    one, other = (visit(run, link="#records?row=1") for _ in range(2))
    press(other, "c h")
    one.locator("#labels", has_text="1 note").wait_for()
    press(one, "d")
    other.locator("#labels", has_text="1 label").wait_for()
    press(other, "a y")
    assert [(label["human"], label["note"]) for label in exported(other)] == [(False, "hay")]


@pytest.mark.parametrize("picked", ["by hand", "at random"])
def test_labels_that_an_earlier_release_kept_are_found(visit, cli, picked):
    run = cli.run(ROWS, *SCORE)
    cli("agree", "run", "--sample", 4, "-o", "sample.html")
    tab = visit(run if picked == "by hand" else Path("sample.html"))
    labels = [
        {"run": run.info["results_sha256"][:12], "row": row, "id": "same", "record": record_digest(result)}
        | {"rubric": SCORE[1], "human": True, "note": "old", "picked": picked}
        for row, result in enumerate(run.results, 1)
    ]
    items = {f"judge/{each['run']}/{picked}/{each['row']}/{SCORE[1]}": json.dumps(each) for each in labels}
    tab.evaluate("items => Object.assign(localStorage, items)", items | {"judge/damaged": "{"})
    tab.reload()
    tab.evaluate("async () => { for (let n = 0; n < 10; n++) await new Promise(requestAnimationFrame); }")
    assert exported(tab) == labels
    tab.fill("#note", "")
    tab.locator(".answer[aria-pressed=true]").click()
    tab.reload()
    assert len(exported(tab)) == 3


def test_each_sample_page_keeps_its_own_labels_and_a_moved_one_can_take_them(visit, cli):
    cli.run(ROWS, *SCORE)
    for name in ("ann.html", "bob.html"):
        cli("agree", "run", "--sample", 4, "-o", name)
    ann = visit(Path("ann.html"))
    press(ann, "y j y")
    bob = visit(Path("bob.html"))
    assert "0 of 4" in bob.inner_text("#labels")
    press(bob, "n")
    assert [[label["human"] for label in exported(tab)] for tab in (ann, bob)] == [[True, True], [False]]
    bob.once("dialog", lambda dialog: dialog.accept())
    bob.get_by_role("button", name="Remove all").click()
    moved = visit(Path("ann.html").rename("moved.html"))
    moved.get_by_role("button", name="ann.html").click()
    assert exported(moved) == exported(ann) and len(exported(ann)) == 2


def test_keys_label_after_a_menu_and_keep_to_one_measure(visit, cli):
    rows = [{"a": n % 2, "b": int(n != 1)} for n in range(4)]
    tab = visit(cli.run(rows, "-r", "column,name=a,threshold=1", "-r", "column,name=b,threshold=1"))
    menu = tab.get_by_label("Flag", exact=True)
    menu.focus()
    menu.select_option("Flagged")
    press(tab, "j a j a")
    assert menu.input_value() == "true"
    assert [(label["row"], label["rubric"]) for label in exported(tab)] == [
        (row, "column,name=b,threshold=1") for row in (2, 3)
    ]


def test_a_double_click_labels_and_exports_are_named_by_their_runs(visit, cli):
    cli.run(ROWS[:2], *SCORE, output="monday"), cli.run(ROWS[2:], *SCORE, output="friday")
    Path("both.html").write_text(cli("report", "monday", "friday", "--format", "html").out, "utf-8")
    tab = visit(Path("both.html"))
    tab.get_by_role("button", name="Disagree").dblclick()
    assert len(exported(tab, "Export labels of monday")) == 1
