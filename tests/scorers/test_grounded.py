"""`grounded`. Most tests run a tiny checkpoint with random weights, and so check all but the model's reading."""

import json
from pathlib import Path

import pytest
from jsonl import lines
from tiny_models import build_nli, words

import judge
from judge._models.local import arithmetic

FERRY = (
    "The ferry leaves the harbour at noon every day. Anna Berg is the captain and Tom Lind is the engineer."
)
LOG = Path(__file__).parents[2] / "fixtures/rag.jsonl"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return build_nli(tmp_path_factory.mktemp("nli"))


@pytest.fixture
def rubric(tiny):
    return f"grounded,model={tiny.folder}"


def asked(record):
    """The premise and the hypothesis of each request."""
    plan = judge.run([record], "grounded", dry_run=True)
    return [[message["content"] for message in request["messages"]] for request in plan.requests]


@pytest.mark.model
def test_the_default_model_finds_what_is_invented_and_passes_paraphrases(cli):
    run = cli.run(LOG, "-r", "grounded")
    readme = (LOG.parents[1] / "README.md").read_text(encoding="utf-8")
    faults = [row for row in judge.load(run.folder).sentences().rows if row["label"] != "supported"]
    assert [(row["id"], row["label"]) for row in faults] == [
        ("bikes", "unsupported"),
        ("refund", "contradicted"),
    ]
    assert all(row["sentence"] in run.out and row["sentence"] in readme for row in faults)
    assert faults[1]["evidence"].startswith("Tickets are refunded in full")


@pytest.mark.parametrize(
    ("response", "claim"),
    [
        (
            "Great question! Based on the given passages, the ferry is **blue** [1]. Hope this helps!",
            "The ferry is blue.",
        ),
        ("The documents do not mention a price, but it is 45 euros (Source 2).", "It is 45 euros."),
        ("Here is what I found:\n1. It leaves at noon\nAnything else?", "It leaves at noon"),
        ("Anna Berg", "Who is the captain? Anna Berg"),
    ],
)
def test_only_what_a_response_asserts_is_checked(response, claim):
    [[_, hypothesis]] = asked(
        {"context": FERRY, "question": "Hello! Who is the captain?", "response": response}
    )
    assert hypothesis == claim


def test_the_evidence_is_found_in_a_long_context_in_json_and_in_the_prompt():
    filler = " ".join(f"Rule {n} is about luggage." for n in range(5000))
    [[premise, _]] = asked({"context": [filler, FERRY, filler + "!"], "response": "Berg is the captain."})
    assert "Anna Berg is the captain" in premise and len(premise) < 1000
    [[premise, _]] = asked(
        {"context": {"ship": {"hasCafe": False, "wifi": None}}, "response": "It has a cafe."}
    )
    assert premise == "ship has Cafe: no. ship wifi: unknown."
    [[premise, _]] = asked({"context": [{"wifi": True}, {"wifi": False}], "response": "It has wifi."})
    assert premise == "wifi: yes. wifi: no."
    chat = [
        {"role": "user", "content": f"{FERRY} Is it red?"},
        {"role": "assistant", "content": "The ferry is red."},
    ]
    assert asked({"messages": chat})[0][0] == FERRY


def test_odd_records_are_scored_or_say_why_not(cli, rubric):
    records = [
        {"context": [], "response": "It leaves at noon."},
        {"context": FERRY, "response": "Sorry, I don't know."},
        {"context": FERRY, "response": "Yes."},
        {"context": FERRY, "response": " "},
        {"response": "It leaves at noon."},
        {"context": words(0, 100) * 20, "response": words(0, 100) * 3},
        {"context": FERRY, "response": "Паром уходит в полдень."},
    ]
    run = cli.run(records, "-r", rubric, code=1)
    assert [score["status"] for score in run.scores()] == [
        "ok",
        "ok",
        "skipped",
        "skipped",
        "failed",
        "ok",
        "ok",
    ]
    assert run.values()[:2] == [1, 0] and run.scores()[1]["spans"] == []
    assert "1 of 4 judged records had an empty context" in run.err and "do not look like English" in run.err
    cli("replay", "run", code=1)


def test_a_response_with_no_claim_keeps_its_empty_spans_in_a_cascade(cli, rubric):
    cascade = "faithfulness,cascade=grounded,band=0.4:0.6"
    run = cli.run([{"context": FERRY, "response": "Hello!"}], "-r", rubric, "-r", cascade, "--model", "stub")
    assert run.scores(cascade)[0]["spans"] == []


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
    assert cli.rows("cascade", "run", "--label", "human")[-1]["accuracy"] == 1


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
    responses = [f"0 w{n} w9" for n in range(10)]
    cli.run([{"context": "w1 w2 w3 .", "response": response} for response in responses], "-r", rubric)
    found = [json.loads(reply["text"])["contradiction"] for reply in lines(Path("run/replies.jsonl"))]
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
