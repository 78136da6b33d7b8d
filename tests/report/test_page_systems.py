"""Several systems on one page: their figures, their difference, and their answers side by side."""

import json
from pathlib import Path

import pytest

from judge._render.page import report

pytestmark = pytest.mark.browser
FLAG = "column,name=bad,threshold=1,better=lower"


def answers(size=60, systems=(("old", 2), ("new", 6)), **more):
    """Each system gets every so-manieth answer wrong."""
    return [
        {"id": f"q{n}", "question": f"Why {n}?", "system": name, "response": f"{name} says {n}."}
        | {"bad": int(n % every == 0), **more}
        for name, every in systems
        for n in range(size)
    ]


def sides(page):
    return page.locator(".side > .line h3").all_inner_texts()


@pytest.mark.parametrize("by", [[], ["--by", "system"], ["--macro", "system"]])
def test_each_system_has_its_figure_and_the_difference_is_that_of_compare(visit, cli, by):
    run = cli.run(answers(), "-r", FLAG)
    Path("again.html").write_text(cli("report", "run", *by, "--format", "html").out, "utf-8")
    [row] = cli.rows("compare", "run", "--baseline", "old", "--only", "rate")
    for page in (visit(run), visit(Path("again.html"))):
        assert page.locator(".figure span, .figure b").all_inner_texts() == ["old", "0.500", "new", "0.167"]
        verdict = page.inner_text(".verdict")
        assert verdict.startswith("new is better than old")
        assert "{difference:+.3f} [{low:+.3f}, {high:+.3f}]".format(**row) in verdict


def test_a_small_difference_names_no_winner(visit, cli):
    page = visit(cli.run(answers(8), "-r", FLAG))
    assert "better than" not in page.inner_text(".verdict")


@pytest.mark.parametrize(("limit", "most"), [("_MOST_RECORDS", 61), ("_MOST_BYTES", 2_530_000)])
def test_partners_stay_together_in_a_run_too_large_for_the_page(visit, cli, monkeypatch, limit, most):
    monkeypatch.setattr(report, limit, most)
    page = visit(cli.run(answers(300), "-r", FLAG))
    held = json.loads(page.text_content("#record-data"))
    ids = [entry["id"] for entry in held]
    assert 20 < len(ids) < 100 and all(ids.count(each) == 2 for each in ids)
    page.get_by_role("button", name="200 where systems differ").click()
    differing = [each for each in ids if int(each[1:]) % 6 in (2, 4)]
    assert page.locator("#list [role=option]").count() == len(differing) > len(ids) / 3
    number = differing[0][1:]
    assert page.locator(".side .text.box").all_inner_texts() == [f"old says {number}.", f"new says {number}."]
    left, right = (side.bounding_box() for side in page.locator(".side").all()[:2])
    assert left["y"] == right["y"] and left["x"] < right["x"]


def test_any_other_system_can_stand_beside_and_be_labelled(visit, cli):
    page = visit(cli.run(answers(9, [("a", 1), ("b", 1), ("c", 9)]), "-r", FLAG), link="#records?row=2")
    assert sides(page) == ["a", "c"] and page.locator(".verdict").count() == 2
    page.locator("#detail .tabs").get_by_role("button", name="b").click()
    assert sides(page) == ["a", "b"]
    page.get_by_role("button", name="Label the answer of b").click()
    page.keyboard.press("d")
    assert "q1 · b" in page.locator("#list [role=option]", has_text="disagreed").inner_text()


@pytest.mark.parametrize(
    "rows",
    [
        [{name: value for name, value in row.items() if name != "id"} for row in answers()],
        answers(seed=0) + answers(seed=1),
        [*answers(), {"id": "q0", "bad": 0}],
    ],
    ids=["no ids", "seeds", "no system"],
)
def test_systems_are_paired_without_ids_over_seeds_and_beside_strays(visit, cli, rows):
    run = cli.run(rows, "-r", FLAG)
    page = visit(run)
    assert "-0.333" in page.inner_text(".verdict") and len(sides(page)) == 2 and "left out" not in run.err


@pytest.mark.parametrize(
    "rows",
    [
        answers() * 2,
        [row | {"id": f"{row['id']}{row['system']}"} for row in answers()],
        [row | {"question": row["response"]} for row in answers()],
        [{"system": row["system"], "bad": row["bad"]} for row in answers()],
    ],
    ids=["repeats", "no shared id", "other questions", "row numbers"],
)
def test_systems_that_cannot_be_paired_keep_their_figures(visit, cli, rows):
    run = cli.run(rows, "-r", FLAG)
    page = visit(run)
    assert page.locator(".figure b").all_inner_texts() == ["0.500", "0.167"]
    assert "cannot be paired" in page.inner_text("#systems") and not page.locator(".verdict, .side").count()
    assert str(Path.cwd()) not in page.content()


def test_a_pair_names_both_answers_and_the_order_of_each_vote(visit, cli, serve):
    def prefers_new(call):
        side = "first" if call.text.index("new says") < call.text.index("old says") else "second"
        return json.dumps({"reasoning": "So.", "more_faithful": side})

    page = visit(cli.run(answers(2), "-r", "pairwise,baseline=old", *serve(prefers_new).flags))
    assert "new against old" in page.inner_text(".card h3")
    assert page.locator(".exchange .sides :is(b, .text)").all_inner_texts() == [
        "new",
        "new says 0.",
        "old",
        "old says 0.",
    ]
    assert page.inner_text("#detail").count("old says 0.") == 1
    assert page.locator(".judgment .pill").all_inner_texts() == ["new wins"] * 3
    assert [text.split()[1] for text in page.locator(".vote .line small").all_inner_texts()] == ["new", "old"]
