"""Finding records in the page: filters, links, what is left out, and the words for scores."""

import itertools
import json

import pytest
from fake_endpoint import script

from judge._render.page import report

pytestmark = pytest.mark.browser
SCORE = ["-r", "column,name=score,threshold=3"]


def choose(page, **settings):
    for name, value in settings.items():
        page.locator("#filters").get_by_label(name.replace("_", " "), exact=True).select_option(value)
    return page.inner_text("#matches")


def go_back(page):
    """Returns once the page has heard of it, which Playwright's own `go_back` does not wait for."""
    page.evaluate("new Promise((done) => { addEventListener('popstate', () => done()); history.back(); })")


@pytest.fixture
def answers(cli, monkeypatch):
    """Of 120 answers, 10 are a false yes and 10 a false no. The page holds 30."""
    monkeypatch.setattr(report, "_MOST_RECORDS", 30)
    rows = [
        {
            "question": f"Is there a {n}?",
            "label": ["yes", "no"][n % 2],
            "response": ["yes", "no"][(n + (n < 20)) % 2],
        }
        | {
            "split": "ab"[n % 4 // 2],
            "tags": ["x", "y"][: n % 3],
            "meta": {"size": n % 5},
        }
        for n in range(120)
    ]
    return lambda: cli.run(rows, "-r", "pope", "--by", "split")


def test_flagged_records_are_kept_and_filters_search_the_page(visit, answers):
    page = visit(answers())
    assert "20 of 20 that are flagged" in page.inner_text("#left-out")
    assert choose(page, split="a", Flag="false “yes”") == "Showing 5 of 30"
    row = page.locator("#list [role=option]").first.inner_text()
    assert all(text in row for text in ("label no", "Is there a 1?", "false “yes” ⚑"))
    assert "tp" not in page.inner_text("#detail")
    choose(page, split="All", Flag="Flagged", Filter_by_field="tags")
    assert [choose(page, tags=value).split()[1] for value in ("x", "y", "(blank)")] == ["13", "6", "7"]
    choose(page, Filter_by_field="meta.size")
    assert choose(page, **{"meta.size": "0"}) == "Showing 2 of 30"
    cards = page.inner_text(".card")
    assert cards.count("Higher is better") == 4 and "Neither way is better" in cards
    assert "neither is better for yes_ratio" in page.inner_text("caption")


def test_a_link_reopens_the_record_and_back_undoes_each_step(visit, cli):
    run = cli.run(
        [{"score": n % 5, "kind": f"a&b={n % 2}", "tags": ["x", "y"][: n % 3]} for n in range(400)],
        *SCORE,
        "--by",
        "tags",
    )
    page = visit(run)
    choose(page, tags="y", Filter_by_field="kind", kind="a&b=1")
    page.locator("#list [role=option]").nth(3).click()
    chosen = page.inner_text("#detail h3")
    assert choose(page, Sort="Highest score").startswith("Showing 66 of 400")
    assert page.inner_text("#detail h3") == chosen == "Record 24"
    page.get_by_role("link", name="Tables").click()
    again = visit(run, link="#" + page.url.partition("#")[2])
    assert [again.inner_text(part) for part in ("#detail h3", "#matches")] == [
        chosen,
        page.inner_text("#matches"),
    ]
    assert again.inner_text("#list [aria-selected=true] small").startswith("24 ")
    go_back(page)
    assert (
        page.get_by_label("Sort", exact=True).input_value() == "" and page.inner_text("#detail h3") == chosen
    )
    go_back(page)
    assert page.inner_text("#detail h3") == "Record 6"
    assert "does not hold line 999" in visit(run, link="#records?row=999&sort=constructor").inner_text(
        "#detail"
    )


def test_votes_are_words_and_a_flag_against_the_mean_is_explained(visit, cli, serve):
    graded = script(torn=[3, 4, 1], calm=[2, 2, 5])
    server = serve(
        lambda call: (
            json.dumps({"reasoning": "So.", "hallucinated": True})
            if "hallucinated" in json.dumps(call.body["response_format"])
            else graded(call)
        )
    )
    page = visit(cli.run(["torn", "calm"], "-r", "h-score,votes=3", "-r", "cot-flag", *server.flags))
    card = page.inner_text(".card")
    assert "2.67 is flagged, and one of 3 is not" in card and "flagged records alone, from 1 to 5" in card
    assert "2 of 3 valid votes give a score of 3 or more" in page.inner_text(".judgment")
    assert "how many of them are flagged" in page.inner_text("#label-bar")
    choose(page, Measure="cot-flag")
    assert page.inner_text(".judgment h3") == "cot-flag" and page.inner_text(".vote .pill") == "hallucinated"


def test_a_wrong_control_is_flagged(visit, cli):
    rows = [
        {"category": "01_text_blur", "control": True, "reference": "Ada", "response": text}
        for text in ("It says Ada.", "I cannot tell.")
    ]
    page = visit(cli.run(rows, "-r", "h-rate"))
    page.get_by_role("button", name="1 flagged").click()
    assert "I cannot tell." in page.inner_text("#list") and page.inner_text(".judgment .score") == "wrong ⚑"


def test_on_a_phone_a_tapped_record_is_in_view_and_no_labels_overlap(visit, cli):
    rows = [
        {"response": "word " * 300, "score": n % 13 / 3 + 1, "system": f"a long system name {n % 2}"}
        for n in range(90)
    ]
    page = visit(cli.run(rows, *SCORE, "--by", "system"), width=340)
    page.locator("figure rect").first.wait_for()
    boxes = (
        page.locator("figure")
        .last.locator("text")
        .evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")
    )
    assert len(boxes) > 39
    for a, b in itertools.combinations(boxes, 2):
        across, down = (
            min(a[end], b[end]) - max(a[start], b[start])
            for start, end in (("left", "right"), ("top", "bottom"))
        )
        assert across < 1 or down < 1
    page.locator("#list [role=option]").nth(2).click()
    for part in (page.get_by_role("heading", name="Record 3"), page.get_by_role("button", name="Disagree")):
        assert 40 < part.bounding_box()["y"] < 770
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_each_criterion_stands_with_its_verdict(visit, cli):
    criteria = ["Is <b>kind</b>", {"criterion": "Is rude", "points": -2}]
    replies = [json.dumps({"reasoning": "So.", "met": met}) for met in (True, False)]
    page = visit(
        cli.run([{"response": "Hi.", "criteria": criteria, "r": replies}], "-r", "checklist,replies=r")
    )
    assert page.locator(".vote .claim p").all_inner_texts() == ["met +1 Is <b>kind</b>", "not met -2 Is rude"]


def test_the_links_at_the_top_take_the_focus_along(visit, cli):
    page = visit(cli.run([{"score": n % 5} for n in range(9)], *SCORE))
    page.get_by_role("link", name="Tables").press("Enter")
    page.keyboard.press("Tab")
    assert page.locator("#tables :focus").count() == 1
    page.get_by_role("link", name="Records").press("Enter")
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#detail h3") == "Record 2"


def test_on_a_phone_back_returns_to_the_place_in_the_list(visit, cli):
    page = visit(cli.run([{"score": n % 5} for n in range(400)], *SCORE), width=390)
    rows = page.locator("#list [role=option]")
    rows.nth(99).scroll_into_view_if_needed()
    rows.nth(150).scroll_into_view_if_needed()
    place = page.locator("#list").evaluate("list => list.scrollTop")
    rows.nth(150).click()
    go_back(page)
    assert page.locator("#list").evaluate("list => list.scrollTop") == place > 0
