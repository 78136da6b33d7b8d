"""Checklists: each record's own weighted criteria."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imitations import figures, said
from pytest import approx

import judge


def by_its_words(call):
    return "Hm." if "BREAK" in call.text else json.dumps({"reasoning": "So.", "met": "HOLDS" in call.text})


def record(*criteria):
    return {"question": "Why?", "response": "Because.", "criteria": list(criteria)}


def item(text, points, *tags):
    return {"criterion": text, "points": points, "tags": list(tags)}


@settings(max_examples=15)
@given(st.lists(st.tuples(st.booleans(), st.integers(-5, 5)), max_size=6), st.booleans())
def test_the_value_is_the_points_met_over_the_positive_points(others, is_met):
    criteria = [(is_met, 2), *others]
    row = record(*(item(f"C{n}", points) for n, (_, points) in enumerate(criteria)))
    row["r"] = [json.dumps({"reasoning": "So.", "met": met}) for met, _ in criteria]
    [result] = judge.run([row], "checklist,replies=r").results
    earned, most = (
        sum(points for met, points in criteria if met),
        sum(max(0, points) for _, points in criteria),
    )
    assert result["scores"]["checklist,replies=r"]["value"] == approx(earned / most)


def test_each_criterion_is_asked_alone_counted_and_kept(cli, serve):
    server = serve(by_its_words)
    rows = [record(item("HOLDS 1", 3, "a"), "Other", item("HOLDS 2", -1, "a")), record("HOLDS 3", "BREAK")]
    assert judge.run(rows, "checklist", model="m", base_url=server.url, dry_run=True).calls == 5
    run = cli.run(rows, "-r", "checklist", *server.flags, code=1)
    first, second = run.scores()
    assert (first["value"], second["status"]) == (0.5, "failed")
    assert [each["met"] for each in first["votes"][0]["verdict"]["criteria"]] == [1, 0, 1]
    assert not any("HOLDS 1" in call.text and "Other" in call.text for call in server.calls)
    assert "match" in said(cli("replay", "run", code=1))

    asked = len(server.calls)
    tagged = cli.run(rows, "-r", "checklist,tag=a", *server.flags, output="tagged")
    assert figures(tagged, "mean") == approx([2 / 3]) and len(server.calls) == asked


@pytest.mark.parametrize(
    "criteria",
    [[], [item("Rude", -1)], [item("", 1)], [item("Kind", "much")], [{"criterion": "Kind", "weight": 2}]],
)
def test_a_list_that_gives_no_score_is_refused_before_any_request(cli, serve, criteria):
    server = serve(by_its_words)
    assert (
        "Record 2"
        in cli.run([record("Fine"), record(*criteria)], "-r", "checklist", *server.flags, code=2).err
    )
    assert not server.calls


def test_a_cell_has_a_criterion_on_each_line_and_a_broken_list_is_refused(cli, serve):
    flags = "-r", "checklist", *serve(by_its_words).flags
    assert cli.run([record() | {"criteria": "- HOLDS 1\n\n2. Other"}], *flags).values() == [0.5]
    assert "list" in cli.run([record() | {"criteria": '["HOLDS", "Other"'}], *flags, code=2).err
