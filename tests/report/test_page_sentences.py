"""The page's marked sentences, their evidence, and conversations."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judge
from judge._render.page.cutting import fitted
from judge._render.page.entries import entry_of


@judge.scorer(flag=">0.5")
def marker(record):
    return judge.Score("ok", 1, spans=record["spans"])


def span(text, part, label="unsupported", **more):
    return {"start": text.index(part), "end": text.index(part) + len(part), "label": label, **more}


def evidence(chunk, text, part):
    return {"chunk": chunk, "start": text.index(part), "end": text.index(part) + len(part)}


@given(
    st.lists(st.tuples(st.integers(-50, 60_000), st.integers(1, 250)), min_size=1, max_size=6),
    st.integers(6_000, 90_000),
)
def test_marks_keep_their_words_however_the_texts_are_cut(places, room):
    text = "".join(f"{n}😀" for n in range(10_000))
    parts = [{"start": start, "end": start + length} for start, length in places]
    spans = [part | {"label": "unsupported", "evidence": [part | {"chunk": 70}]} for part in parts]
    score = {"status": "ok", "value": 1, "flag": True, "reason": None, "spans": spans}
    result = {"id": "1", "record": {"response": text, "context": ["x"] * 70 + [text]}, "scores": {"r": score}}
    once = json.loads(fitted(entry_of(result), 2 * room))
    entry = json.loads(fitted(once, room + 6_000))
    marks, wanted = entry["marks"]["r"], [text[max(0, p["start"]) : max(0, p["end"])] for p in parts]
    said = [entry["record"]["response"][each["start"] : each["end"]] for each in marks["spans"]]
    assert sorted(said) == sorted(filter(None, wanted)) and marks["stray"] == wanted.count("")
    for words, each in zip(said, marks["spans"], strict=True):
        assert len(each["evidence"]) + each.get("left_out", 0) == 1
        assert all(dict(entry["chunks"])[70][e["start"] : e["end"]] == words for e in each["evidence"])


@pytest.mark.browser
def test_a_chosen_sentence_shows_its_label_and_evidence(visit):
    said = "😀 It opens at 9. 😀 It costs <b>5</b>. Dogs are welcome."
    context = ["😀😀 The museum opens at 9.", "", {"name": "Café 😀", "price": 7.0}]
    as_json = '{"name":"Café 😀","price":7.0}'
    spans = [
        span(said, "It opens at 9.", "supported", evidence=[evidence(0, context[0], "opens at 9")]),
        span(said, "It costs <b>5</b>.", "contradicted", probability=0.9, reasoning="It costs 7.",
             evidence=[evidence(1, as_json, '"price":7.0'), {"chunk": 9, "start": 0, "end": 4}]),
        span(said, "Dogs are welcome.", probability=0.6) | {"end": 999},
        span(said, "Dogs", "vague", probability=0.1),
        {"start": 500, "end": 600, "label": "unsupported"},
    ]  # fmt: skip
    page = visit(judge.run([{"response": said, "context": context, "spans": spans}], [marker], output="run"))
    assert page.inner_text(".response") == said and "✗ It costs <b>5</b>." in page.inner_text("#list")
    shown = page.inner_text(".sentence")
    assert all(
        text in shown for text in ("✗ contradicted", "90%", "It costs 7.", "Outside the context: 1 piece")
    )
    assert page.inner_text(".evidence.chosen") == '"price":7.0'
    assert "not marked: 1 span" in page.inner_text("#detail")
    page.get_by_role("button", name="It opens at 9.").press("Enter")
    assert page.inner_text(".evidence.chosen") == "opens at 9"
    for expected in ("Dogs are welcome.", "Dogs"):
        page.get_by_role("button", name="Dogs").click()
        assert page.inner_text(".said") == expected
    page.keyboard.press("s")
    assert page.inner_text(".said") == "It opens at 9."
    lines = page.locator(".key").evaluate_all(
        "all => all.map(one => getComputedStyle(one).textDecorationStyle)"
    )
    assert len(set(lines)) == 4


@pytest.mark.browser
def test_a_cut_record_keeps_its_marks_and_its_last_turns(visit):
    said, source = "😀 Filler. " * 30_000 + "It was 1931.", "Other. " * 50_000 + "Built in 1929. More."
    call = {"function": {"name": "search", "arguments": '{"q": "year"}'}}
    record = {
        "response": said,
        "context": source,
        "spans": [span(said, "It was 1931.", evidence=[evidence(0, source, "Built in 1929.")])],
        "history": [{"role": "user", "content": f"Turn {n}"} for n in range(300)],
        "messages": [
            {"role": "user", "content": "When?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
        ],
    }
    page = visit(judge.run([record], [marker], output="run"))
    assert "more characters" in page.inner_text(".response")
    assert page.locator("#detail .chosen").all_inner_texts() == ["It was 1931.", "Built in 1929."]
    assert page.locator(".response").evaluate("box => box.scrollTop") > 0
    turns = page.locator(".turn .text").all_text_contents()
    assert turns[-3:] == ["Turn 299", "When?", 'Calls search({"q":"year"})'] and "left out" in turns[0]
    assert '"role"' not in page.text_content("#detail")


@pytest.mark.browser
def test_a_cascade_says_who_decided_and_shows_that_judges_sentences(visit, cli, serve):
    listed = [{"sentence": 1, "reasoning": "It says 7.", "evidence": [1], "verdict": "contradicted"}]
    server = serve(json.dumps({"sentences": listed}))
    rows = [{"response": "It costs 5.", "context": "It costs 7.", "cheap": p} for p in (0.5, 0.01)]
    rubrics = ["-r", "column,name=cheap,threshold=0.5", "-r", "faithfulness,cascade=column,band=0.2:0.8"]
    page = visit(cli.run(rows, *rubrics, *server.flags))
    assert "Decided by faithfulness" in page.inner_text("#detail") and "It says 7." in page.inner_text(
        ".sentence"
    )
    assert page.inner_text(".evidence.chosen") == "It costs 7."
    page.locator("#list").press("ArrowDown")
    assert "Decided by column" in page.inner_text("#detail")


@pytest.mark.browser
def test_documents_in_the_system_prompt_are_marked_there(visit, cli, serve):
    verdicts = [
        {"sentence": n, "reasoning": "So.", "evidence": [], "verdict": "contradicted"} for n in (1, 2, 3)
    ]
    turns = [
        ("system", "Use these 😀 notes. The ferry takes 40 minutes. Tickets cost 7 pounds."),
        ("user", "Do tickets cost 5 pounds?"),
        ("assistant", "Tickets cost 5 pounds. The ferry takes an hour. Bring sandwiches."),
    ]
    record = {"messages": [{"role": role, "content": text} for role, text in turns]}
    run = cli.run([record], "-r", "faithfulness", *serve(json.dumps({"sentences": verdicts})).flags)
    page = visit(run, link="#records?row=1")
    for expected in (["Tickets cost 7 pounds."], ["The ferry takes 40 minutes."], []):
        assert page.locator(".evidence.chosen").all_inner_texts() == expected
        page.keyboard.press("s")
    assert "no context" not in page.inner_text("#detail")
