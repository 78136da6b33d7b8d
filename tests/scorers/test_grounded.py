"""`grounded`. These tests run a tiny checkpoint with random weights, and so check all but the model's reading."""

import json
import random
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from jsonl import lines
from tiny_models import build_nli, words

import judge
from judge._models.local import arithmetic
from judge._models.local.grounding import model

FERRY = (
    "The ferry leaves the harbour at noon every day. Anna Berg is the captain and Tom Lind is the engineer."
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return build_nli(tmp_path_factory.mktemp("nli"))


@pytest.fixture
def rubric(tiny, monkeypatch):
    """Random weights would drop clauses at random, so all of them are claims."""
    monkeypatch.setattr(model, "fit_claims", lambda layer, states, _: model.Head(layer, states[0] * 0, 9))
    return f"grounded,model={tiny.folder}"


def premise_of(record):
    """That of the response's first sentence."""
    plan = judge.run([record], "grounded", dry_run=True)
    [premise] = (m["content"] for r in plan.requests for m in r["messages"] if m["role"] == "premise")
    return premise


def test_the_evidence_is_found_in_a_long_context_in_json_and_in_the_prompt():
    filler = " ".join(f"Rule {n} is about luggage." for n in range(5000))
    premise = premise_of({"context": [filler, FERRY, filler + "!"], "response": "Berg is the captain."})
    assert "Anna Berg is the captain" in premise and len(premise) < 1000
    ship = {"ship": {"hasCafe": False, "wifi": None}}
    assert premise_of({"context": ship, "response": "It has a cafe."}) == "ship: has Cafe: no. wifi: unknown."
    chat = [
        {"role": "user", "content": f"{FERRY} Is it red?"},
        {"role": "assistant", "content": "The ferry is red."},
    ]
    assert premise_of({"messages": chat}) == FERRY


def test_a_row_of_the_context_is_read_with_its_header():
    table = "| Route | Fare |\n|---|---|\n| North | 9 euros |"
    assert (
        premise_of({"context": table, "response": "The fare is 9 euros."}) == "Route: North; Fare: 9 euros."
    )


def test_the_model_is_told_the_time_on_the_claims_own_clock():
    record = {"context": "The last ferry leaves at 19:30."}
    assert "7:30 pm" in premise_of(record | {"response": "It leaves at 7:30 pm."})
    assert premise_of(record | {"response": "It leaves at 19:30."}) == record["context"]


@settings(max_examples=40)
@given(st.integers(11, 99), st.integers(3, 9), st.integers(11, 49), st.booleans())
def test_a_sum_is_shown_to_the_model_exactly_if_it_is_right(price, count, fee, has_fee):
    context = f"A ticket costs ${price}." + f" Booking costs ${fee}." * has_fee
    total = price * count + fee * has_fee
    assume(not has_fee or (total > 150 and fee != price))  # a smaller one could be reached by chance
    record = {"context": context, "question": f"What do {count} tickets cost?"}
    assert f"${total} (" in premise_of(record | {"response": f"They cost ${total}."})
    assert premise_of(record | {"response": f"They cost ${total * 100 + 1}.37."}) == context


@pytest.mark.parametrize(
    ("response", "context"),
    [
        ("Паром уходит в полдень каждый день.", FERRY),
        ("フェリーは毎日正午に港を出発します。", FERRY),
        ("It leaves at noon.", "Lautta lähtee satamasta joka päivä keskipäivällä, ja matka kestää tunnin."),
        ("Le bateau quitte le port tous les jours à midi, et le voyage dure une heure.", FERRY),
    ],
)
def test_a_language_that_was_not_measured_fails_unless_it_is_named(cli, rubric, response, context):
    record = {"context": context, "response": response}
    [score] = cli.run([record], "-r", rubric, code=1).scores()
    assert score["status"] == "failed" and "`faithfulness`" in score["reason"]
    assert cli.run([record], "-r", f"{rubric},languages=en+ru+ja+fi+fr").scores()[0]["status"] == "ok"
    assert "two-letter" in cli.run([record], "-r", f"{rubric},languages=finnish", code=2).err


@pytest.mark.parametrize("response", ["Sale a mediodía, todos los días de la semana.", "A las 12."])
def test_a_measured_language_is_scored(cli, rubric, response):
    context = "El barco sale del puerto todos los días a mediodía, y el viaje dura una hora."
    assert cli.run([{"context": context, "response": response}], "-r", rubric).scores()[0]["status"] == "ok"


def test_a_copied_sentence_is_supported_unless_its_source_qualifies_it(cli, rubric):
    copied = f"{words(3, 9)}."
    contexts = f"W1 w2. {copied.capitalize()}", f"Myths:\n- {copied}", {"myth": copied}
    scores = cli.run(
        [{"context": context, "response": copied} for context in contexts], "-r", rubric
    ).scores()
    assert [score["value"] == 0 for score in scores] == [True, False, False]
    assert scores[0]["spans"][0]["evidence"] == [{"chunk": 0, "start": 7, "end": 7 + len(copied)}]


def test_odd_records_are_scored_or_say_why_not(cli, rubric):
    records = {
        "ok": [
            {"context": [], "response": "w1 w2 w3 w4."},
            {"context": words(0, 100) * 20, "response": words(0, 100) * 3},
        ],
        "skipped": [{"context": FERRY, "response": "Yes."}, {"context": FERRY, "response": " "}],
        "failed": [{"response": "It leaves at noon."}],
    }
    run = cli.run([record for own in records.values() for record in own], "-r", rubric, code=1)
    assert [score["status"] for score in run.scores()] == [
        status for status, own in records.items() for _ in own
    ]
    assert run.values()[0] == 1 and "1 of 2 judged records had an empty context" in run.err
    cli("replay", "run", code=1)


def test_a_response_with_no_claim_keeps_its_empty_spans_in_a_cascade(cli, rubric):
    cascade = "faithfulness,cascade=grounded,band=0.4:0.6"
    run = cli.run([{"context": FERRY, "response": ":-)"}], "-r", rubric, "-r", cascade, "--model", "stub")
    assert run.scores(cascade)[0]["spans"] == []


def test_a_sentence_is_scored_alike_wherever_it_stands_and_however_it_is_marked_up(cli, rubric):
    rng, records = random.Random(0), []
    texts = [f"W0 {words(n, n + 5)}." for n in range(0, 40, 4)]
    for _ in range(30):
        own = [
            rng.choice(["{}", "**{}**", "{} [2]", "- {}", "> {}"]).format(text)
            for text in rng.sample(texts, 3)
        ]
        records.append(
            {"context": words(0, 30), "response": "## W1\n\n" * rng.randrange(2) + "\n\n".join(own)}
        )
    found = defaultdict(list)
    for record, score in zip(records, cli.run(records, "-r", rubric).scores(), strict=True):
        for span in score["spans"]:
            [text] = (text for text in texts if text in record["response"][span["start"] : span["end"]])
            found[text].append(span["probability"])
        assert score["value"] == max((span["probability"] for span in score["spans"]), default=0)
    assert sum(map(len, found.values())) == 90 and {len(set(own)) for own in found.values()} == {1}


def test_a_record_is_flagged_exactly_if_a_sentence_is_marked_and_a_threshold_costs_nothing(cli, rubric):
    records = [
        {"context": words(0, 30), "response": f"{words(n, n + 5)}. {words(2 * n, 2 * n + 3)}."}
        for n in range(30)
    ]
    values = sorted(cli.run(records, "-r", rubric).values())
    scores = cli.run(records, "-r", f"{rubric},threshold={values[15]}", "--offline").scores()
    marked = [any(span["label"] != "supported" for span in score["spans"]) for score in scores]
    assert [score["flag"] for score in scores] == marked and 0 < sum(marked) < 30


def test_a_band_is_proposed_for_it(cli, rubric):
    records = [{"context": words(0, 30), "response": words(n, n + 5), "human": n > 25} for n in range(40)]
    cli.run(records, "-r", rubric)
    assert cli.rows("cascade", "run", "--label", "human", "--cluster", "none")[-1]["accuracy"] == 1


def test_a_score_does_not_depend_on_the_other_records(cli, rubric):
    if not arithmetic.has_int8():
        pytest.skip("without int8, batches are padded, which may change a probability's last digits")
    records = [{"context": words(0, 10 + n % 3), "response": words(n, n + 5)} for n in range(12)]
    together = cli.run(records, "-r", rubric).scores()
    assert cli.run(records, "-r", rubric, "--concurrency", 1, "--cache-tag", "alone").scores() == together


@pytest.mark.parametrize("int8", [False, True])
def test_the_model_is_read_as_transformers_reads_it(cli, tiny, rubric, monkeypatch, int8):
    if int8 and not arithmetic.has_int8():
        pytest.skip("this processor has no int8 instructions")
    monkeypatch.setattr(arithmetic, "has_int8", lambda: int8)
    responses = [f"0 w{n} w9" for n in (0, 1, 2, 3, *range(7, 13))]  # no sum leads to these
    cli.run([{"context": "w1 w2 w3 .", "response": response} for response in responses], "-r", rubric)
    replies = [json.loads(reply["text"]) for reply in lines(Path("run/replies.jsonl"))]
    found = [reply["contradiction"] for reply in replies if "claims" not in reply]
    expected = [tiny("w1 w2 w3 .", response) for response in responses]
    assert found == pytest.approx(expected, abs=0.08 if int8 else 1e-4)
    assert max(expected) - min(expected) > 0.2


def test_a_model_needs_a_label_for_entailment_and_no_other(cli):
    record = {"context": "w1 w2", "response": "w3"}
    build_nli(Path("two"), "bert", ("not_entailment", "entailment"))
    assert cli.run([record], "-r", "grounded,model=./two").scores()[0]["status"] == "ok"
    build_nli(Path("moods"), "bert", ("sad", "glad"))
    assert "`entailment`" in cli.run([record], "-r", "grounded,model=./moods", code=3).err


def test_odd_json_and_half_an_emoji_are_scored_and_replay(cli, rubric):
    contexts = ['{"w1": NaN}', '{"w1\\ud83d": "w2 \\ud83d"}', "[" * 5000 + "w1", "[" * 500 + "1" + "]" * 500]
    run = cli.run([{"context": context, "response": "w1 w2 w3 w4"} for context in contexts], "-r", rubric)
    assert [score["status"] for score in run.scores()] == ["ok"] * 4
    cli("replay", "run")
