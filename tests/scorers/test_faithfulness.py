"""`faithfulness`: a verdict for each numbered sentence."""

import json
from pathlib import Path

import pytest

import judge

RECORD = {
    "context": ["The ferry leaves at noon. It is blue.", {"price": 30}],
    "response": "Sure! The ferry leaves at noon 🚢.\n- Tickets cost 45 euros [S1].",
}
SOUND, FAULTY = ("no claim", "supported", "supported"), ("no claim", "supported", "contradicted")


def reply(verdicts, numbers=(1, 2, 3), evidence=([], [1], [3])):
    listed = zip(numbers, evidence, verdicts, strict=False)
    items = [{"sentence": n, "reasoning": f"Why {n}.", "evidence": e, "verdict": v} for n, e, v in listed]
    return json.dumps({"sentences": items})


def test_each_verdict_becomes_a_span_with_its_evidence(cli, serve):
    server = serve(reply(FAULTY))
    run = cli.run([RECORD], "-r", "faithfulness", *server.flags)
    assert "[C1] The ferry leaves at noon. [C2] It is blue." in server.calls[0].text
    assert "- [S3] Tickets cost 45 euros (S1)." in server.calls[0].text
    [score] = run.scores()
    assert (score["value"], score["flag"]) == (0.5, True)
    rows = judge.load(run.folder).sentences().to_pandas()
    assert rows[["sentence", "label", "evidence"]].values.tolist() == [
        ["The ferry leaves at noon 🚢.", "supported", "The ferry leaves at noon."],
        ["Tickets cost 45 euros [S1].", "contradicted", '"price":30'],
    ]
    assert '1 (contradicted): "Tickets cost 45 euros [S1]."\n    because: Why 3.' in run.out
    cli("replay", "run")


@pytest.mark.parametrize(
    ("invalid", "problem"),
    [
        (reply(SOUND[:2]), "leaves out sentence 3"),
        (reply(SOUND * 2, (1, 2, 3, 3), [[]] * 4), "judges sentence 3 twice"),
        (reply(SOUND * 2, (0, 1, 2, 3), [[]] * 4), "names a sentence 0"),
        (reply(SOUND, evidence=([], [4], [])), "no passage 4"),
    ],
    ids=["missing", "twice", "unknown sentence", "unknown passage"],
)
def test_a_reply_that_does_not_fit_the_numbers_is_asked_again(cli, serve, invalid, problem):
    server = serve(lambda call: reply(FAULTY) if call.nth else invalid)
    assert cli.run([RECORD], "-r", "faithfulness", *server.flags).values() == [0.5]
    assert problem in server.calls[1].text


@pytest.mark.parametrize("form", ["S{}", "[s{}]", "{}"])
def test_numbers_may_be_written_as_the_prompt_writes_them(cli, form):
    numbers, evidence = [form.format(n) for n in (1, 2, 3)], ([], ["C1"], ["[C3]"])
    records = [RECORD | {"said": said} for said in (reply(FAULTY), reply(FAULTY, numbers, evidence))]
    plain, labelled = cli.run(records, "-r", "faithfulness,replies=said").scores()
    marks = [[span | {"reasoning": ""} for span in score["spans"]] for score in (plain, labelled)]
    assert marks[0] == marks[1] != []


def test_a_table_is_numbered_by_its_rows_and_a_heading_not_at_all(cli, serve):
    response = "## Fares\n\n| Route | Fare |\n|---|---|\n| North | 45 euros |\n\n```sh\nferry book\n```"
    server = serve(reply(["contradicted"]))
    [score] = cli.run([RECORD | {"response": response}], "-r", "faithfulness", *server.flags).scores()
    assert [response[span["start"] : span["end"]] for span in score["spans"]] == ["| North | 45 euros |"]
    assert (
        "[S1] | North" in server.calls[0].text and "[S2]" not in server.calls[0].text.split("<response>")[-1]
    )


def test_votes_that_flag_a_record_always_mark_a_sentence(cli):
    second = ("no claim", "unsupported", "supported")
    cells = [[FAULTY, FAULTY, second], [FAULTY, second, SOUND], [FAULTY, SOUND, SOUND]]
    run = cli.run(
        [RECORD | {"said": list(map(reply, cell))} for cell in cells], "-r", "faithfulness,replies=said"
    )
    assert [[span["label"] for span in score["spans"]] for score in run.scores()] == [
        ["supported", "contradicted"],
        ["unsupported", "contradicted"],
        ["supported", "supported"],
    ]
    assert [score["flag"] for score in run.scores()] == [True, True, False]
    assert run.scores()[0]["spans"][1]["probability"] == pytest.approx(2 / 3)


def test_common_knowledge_is_an_option():
    stub = judge.Stub("supported")
    strict, lenient = (
        judge.run([RECORD], name, model=stub, dry_run=True).prompt
        for name in ("faithfulness", "faithfulness,common_knowledge=true")
    )
    assert "true in the world but absent" in strict and "true in the world but absent" not in lenient


def test_empty_retrieval_and_a_conversation_without_tools_are_judged(cli):
    chat = [{"role": "user", "content": "It is blue. Is it?"}, {"role": "assistant", "content": "It is red."}]
    for record in ({"context": [], "response": "It is red."}, {"messages": chat}):
        assert (
            judge.run([record], "faithfulness", model=judge.Stub(True)).figure("faithfulness", "rate")[
                "value"
            ]
            == 1
        )
    assert (
        "context"
        in cli.run([{"response": "It is red."}], "-r", "faithfulness", "--model", "stub", code=2).err
    )


def test_a_missed_gate_and_a_failed_assertion_quote_the_sentence(serve, cli):
    options = {"model": "fake", "base_url": serve(reply(FAULTY)).url}
    with pytest.raises(judge.GateMissed, match="Tickets cost 45 euros") as missed:
        judge.run([RECORD], "faithfulness", gate="rate<0.5", output="run", **options)
    assert len(missed.value.misses) == 1
    assert "Tickets cost 45 euros" in cli("report", "run", "--gate", "rate<0.5", code=4).err
    with judge.Client(**options) as client, pytest.raises(AssertionError, match="Tickets cost 45 euros"):
        assert not client.score(RECORD, ["faithfulness"])["faithfulness"].flag


def test_a_sentence_cannot_control_the_terminal(cli):
    record = {"context": "Hello.", "response": "Go \x1b[2Jaway.", "said": reply(["unsupported"])}
    assert "\x1b" not in cli.run([record], "-r", "faithfulness,replies=said").out


def test_a_rubric_of_your_own_may_judge_sentences(cli):
    Path("own.jinja").write_text(
        '+++\nextends = "faithfulness"\n+++\n{% block system %}Be strict.{% endblock %}'
    )
    assert (
        judge.run([RECORD], "own.jinja", model=judge.Stub(True)).sentences().rows[2]["label"] == "unsupported"
    )


def with_own_schema(**properties):
    """A rubric that extends `faithfulness`, with these properties for each sentence."""
    properties = {"sentence": {"type": "integer"}, **properties}
    item = {"type": "object", "properties": properties, "required": list(properties)}
    schema = {"type": "object", "properties": {"sentences": {"type": "array", "items": item}}}
    Path("own.json").write_text(json.dumps(schema))
    Path("own.jinja").write_text('+++\nextends = "faithfulness"\nschema = "own.json"\n+++\n')
    return "own.jinja"


@pytest.mark.parametrize("verdict", [{"type": "boolean"}, {"type": "string"}, {"enum": ["supported", "no"]}])
def test_verdicts_that_might_never_mark_a_sentence_are_refused(verdict):
    with pytest.raises(judge.InputError, match="`unsupported`"):
        judge.run([RECORD], with_own_schema(verdict=verdict), model="stub")


def test_a_schema_of_your_own_may_allow_one_passage_or_none(cli, serve):
    rubric = with_own_schema(
        evidence={"type": ["integer", "null"]}, verdict={"enum": ["supported", "contradicted", "no claim"]}
    )
    run = cli.run([RECORD], "-r", rubric, *serve(reply(FAULTY, evidence=(None, 1, None))).flags)
    assert [len(span["evidence"]) for span in run.scores()[0]["spans"]] == [1, 0]
