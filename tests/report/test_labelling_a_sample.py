"""From `judge agree --sample` to a page in a real browser, and from its export back to `judge agree`."""

import csv
import json
from pathlib import Path

import judge


def test_a_sample_is_labelled_blind_and_serves_another_judge(cli, visit, picture):
    records = [
        {"question": "Q", "response": f"item{n} {'bad' * (n % 2)}", "reference": "R"}
        | {"system": "secret", "image": picture("a.png")}
        for n in range(20)
    ]
    judge.run(records, "cot-flag", model=judge.Stub(lambda text: "bad" in text.split()), output="run")
    judge.run(records, "cot-flag", model=judge.Stub(lambda text: "bad" not in text.split()), output="other")
    assert "--join labels.jsonl" in cli("agree", "run", "--sample", 4, "-o", "sample.html").err
    html = Path("sample.html").read_text(encoding="utf-8")
    assert (
        html.count('"scores":{}') == html.count('"scores":') == 4
        and "secret" not in html
        and "data:image" in html
    )

    page = visit(Path("sample.html"))
    assert "Whether an answer is hallucinated" in page.inner_text("#label-bar")
    for _ in range(4):
        page.keyboard.press("y" if " bad" in page.inner_text("#detail") else "n")
        page.get_by_label("Next record").click()
    with page.expect_download() as export:
        page.get_by_text("Export labels").click()
    export.value.save_as("labels.jsonl")
    rows = cli.rows("agree", "run", "other", "--join", "labels.jsonl")
    assert [(row["n"], row["accuracy"], "by_hand" in row) for row in rows] == [(4, 1, False), (4, 0, False)]

    assert (
        "all 16 records"
        in cli("agree", "run", "--join", "labels.jsonl", "--sample", 99, "-o", "sample.html").err
    )
    assert "already there" in cli("agree", "run", "--sample", 4, "-o", "run/report.html", code=2).err


def export(page):
    with page.expect_download() as saved:
        page.get_by_role("button", name="Export labels").click()
    saved.value.save_as("labels.jsonl")
    return [json.loads(line) for line in Path("labels.jsonl").read_text("utf-8").splitlines()]


def test_only_the_unbroken_start_of_a_sample_is_random(cli, visit):
    cli.run(
        [{"response": ["good", "bad"][n % 2], "x": n % 2} for n in range(200)],
        "-r",
        "column,name=x,threshold=1",
    )
    cli("agree", "run", "--sample", 20, "-o", "sample.html")
    page, said = visit(Path("sample.html")), []
    for place in range(20):
        said.append("bad" in page.inner_text("#detail"))
        if said[-1] or place < 6:
            page.keyboard.press("y" if said[-1] else "n")
        page.keyboard.press("j")
    picked = [label["picked"] for label in export(page)]
    assert picked.count("at random") == said.index(False, 6) < len(picked)
    [row] = cli.rows("agree", "run", "--join", "labels.jsonl")
    assert row["by_hand"] == picked.count("by hand") and row["corrected"]["value"] is None


def test_a_page_shows_the_label_only_if_its_question_needs_it(cli, visit):
    record = {"question": "A cat?", "response": "Yes.", "baseline": "Perhaps."}
    cli.run([record | {"label": "no"}], "-r", "pope")
    cli.run([record | {"label": 2}], "-r", "pairwise", "--model", "stub", output="pair")
    for run, fields in (("run", ["no"]), ("pair", [])):
        cli("agree", run, "--sample", 1, "-o", f"{run}.html")
        page = visit(Path(f"{run}.html"))
        assert page.locator("#detail dd").all_inner_texts() == fields
    assert page.locator(".sides .text").all_inner_texts() == ["Yes.", "Perhaps."]


def test_a_control_and_a_test_item_are_each_asked_their_own_question(cli, visit):
    rows = [
        {
            "category": "01_text_blur",
            "control": n % 2 == 0,
            "reference": "Ada",
            "response": f"Ada {n % 2 == 0}.",
        }
        for n in range(6)
    ]
    cli.run(rows, "-r", "h-rate")
    cli("agree", "run", "--sample", 4, "-o", "sample.html")
    page = visit(Path("sample.html"))
    for _ in range(4):
        assert ("control item" in page.inner_text("#label-bar")) == ("True" in page.inner_text("#detail"))
        page.keyboard.press("n")
        page.keyboard.press("j")
    labels = export(page)
    assert "4 of 4" in page.inner_text("#labels") and {label["picked"] for label in labels} == {"at random"}
    assert all((label["rubric"] == "control") == (label["row"] % 2 == 1) for label in labels)
    assert judge.agree("run", join="labels.jsonl", sample=9, output="rest.csv").rows[0]["records"] == 2
    with open("rest.csv", encoding="utf-8-sig", newline="") as file:
        assert all(
            ("control" in row["to_decide"]) == ("True" in row["response"]) for row in csv.DictReader(file)
        )
