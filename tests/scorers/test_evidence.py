"""Measures built from several judgments: consistency, claims, and combined flags; and the run's warnings."""

import json

import pytest
from fake_endpoint import script


def test_consistency_asks_once_a_sample_and_counts_the_response_itself(cli, serve):
    server = serve(
        script(
            agrees='{"reasoning": "r", "consistent": true}',
            differs='{"reasoning": "r", "consistent": false}',
            bad="Hm.",
        )
    )
    samples = [
        ["agrees 1", "agrees 2", "differs", "agrees 3"],
        ["differs", "bad", "agrees 1"],
        ["bad", "agrees 1"],
        [],
    ]
    records = [{"question": "Why?", "response": "So.", "samples": own} for own in samples]
    run = cli.run(records, "-r", "consistency", "-r", "consistency,self=false", *server.flags, code=1)
    assert run.values("consistency") == [4 / 5, 2 / 3, None, None]
    assert run.values("consistency,self=false") == [3 / 4, 1 / 2, None, None]
    assert [score["flag"] for score in run.scores("consistency,self=false")] == [False, True, None, None]
    assert len(server.calls) == 4 + 5
    cli("replay", "run", "-o", "again", code=1)


def test_an_empty_sample_disagrees(cli, serve):
    server = serve('{"reasoning": "r", "consistent": true}')
    run = cli.run(
        [{"response": "So.", "samples": ["", "So."]}], "-r", "consistency", *server.flags, "--model", "b"
    )
    assert (run.values(), run.figure("consistency@b", "mean")["value"], len(server.calls)) == (
        [2 / 3],
        2 / 3,
        2,
    )


def claims(*found):
    listed = [{"claim": "c", "quote": quote, "verdict": verdict} for verdict, quote in found]
    return json.dumps({"reasoning": "r", "claims": listed})


SOURCE = ["The bridge, Ada’s design, opened in 1932.", "It is 1.5 km long."]


def test_a_quote_may_leave_out_markup_citations_and_hyphens_at_line_ends(cli, serve):
    context = "The **bridge** [3] was recon-\nstructed in 1932."
    reply = json.loads(claims(("supported", "The bridge was reconstructed in 1932")))
    server = serve(json.dumps(reply | {"reasoning": ["First.", "Second."]}))
    assert cli.run(
        [{"response": "It is old.", "context": context}], "-r", "claims", *server.flags
    ).values() == [0]


def test_claims_are_scored_one_by_one(cli, serve):
    mixed = claims(
        ("supported", "the bridge ... Ada's  design"), ("contradicted", "1.5 km"), ("unsupported", "")
    )
    server = serve(script(mixed=mixed, sound=claims(("supported", "opened in 1932")), chatty=claims()))
    records = [{"response": word, "context": SOURCE} for word in ("mixed", "sound", "chatty")]
    run = cli.run([*records, {"response": "sound", "context": [""]}], "-r", "claims", *server.flags, code=1)
    assert [(s["status"], s["value"], s["flag"]) for s in run.scores()] == [
        ("ok", 2 / 3, True),
        ("ok", 0, False),
        ("skipped", None, None),
        ("failed", None, None),
    ]
    assert run.scores()[0]["votes"][0]["verdict"] == json.loads(mixed)


@pytest.mark.parametrize(
    "quote",
    ["opened in 193", "5 km long", "1932. It is", "", "closed in 1932", "in -1932", "1932 ... The bridge"],
)
def test_a_quote_that_is_not_in_the_source_never_counts(cli, serve, quote):
    server = serve(claims(("supported", quote)))
    run = cli.run(
        [{"response": "It closed in 1932.", "context": SOURCE}], "-r", "claims", *server.flags, code=1
    )
    assert "not in the source" in run.scores()[0]["reason"]


def test_flags_combine_and_a_failure_counts_only_where_it_matters(cli):
    records = [
        dict(zip("abc", row, strict=True)) for row in ("yyy", "yyn", "ynn", "nnn", "yy ", "nn ", "yn ")
    ]
    members = [part for name in "abc" for part in ("-r", f"column,name={name},flag=y")]
    run = cli.run(records, "-r", "any", *members, "-r", "most", "-r", "all", code=1)
    assert run.values("any") == [1, 1, 1, 0, 1, None, 1]
    assert run.values("most") == [1, 1, 0, 0, 1, 0, None]
    assert run.values("all") == [1, 0, 0, 0, None, 0, 0]
    assert run.scores("any")[2]["flagged_by"] == ["column,name=a,flag=y"]
    cli("replay", "run", "-o", "again", code=1)


def test_a_column_is_named_as_tables_name_it(cli):
    records = [{"a": 0, "b": 1, "c": 0}, {"a": 0, "b": 0, "c": 1}, {"a": 0.5, "b": 0, "c": 1}]
    columns = [f"-rcolumn,name={name},threshold=0.5" for name in "abc"]
    cascade = "column,name=c,threshold=1,cascade=a,band=0.4:0.6"
    run = cli.run(records, *columns, "-r", "any,of=a+b", "-r", "any,of=column", "-r", cascade)
    assert run.values("any,of=a+b") == [1, 0, 1]
    assert run.values("any,of=column") == [1, 1, 1]
    assert run.values(cascade) == [0, 0, 1]
    cli.run(records, *columns, "-r", cascade.replace("cascade=a", "cascade=column"), code=2)


def test_a_combination_names_its_members(cli):
    flags = ["-r", "degenerate", "-r", "h-score,hints=false", "-r", "cot-flag", "--model", "stub"]
    assert cli.run([""], *flags, "-r", "any,of=degenerate+h-score").values("any,of=degenerate+h-score") == [1]
    assert "Did you mean `h-score`" in cli.run([""], *flags, "-r", "any,of=hscore+cot-flag", code=2).err
    assert "two or more" in cli.run([""], "-r", "degenerate", "-r", "any", code=2).err


def test_every_run_warns_of_a_group_with_over_5_percent_degenerate(cli):
    def records(broken):
        rows = [{"system": s, "response": f"Answer {i}.", "s": 1} for s in "ab" for i in range(20)]
        return [row | {"response": "the " * 99} for row in rows[:broken]] + rows[broken:]

    assert "degenerate" not in cli.run(records(1), "-r", "column,name=s").err
    assert (
        "10% of 20 responses (system a) are degenerate: 2 loop"
        in cli.run(records(2), "-r", "column,name=s").err
    )


def test_controls_stay_out_of_the_scores_and_get_their_own_accuracy(cli, serve):
    server = serve(1)
    asked = {"category": "03_text_blank", "response": "No name is visible."}
    control = asked | {"control": True, "reference": "Ada Okafor"}
    records = [asked | {"control": False}, control, control | {"response": "It says Ada Okafor."}]
    run = cli.run(records, "-r", "h-rate", "-r", "h-score", *server.flags)
    assert run.values("h-rate") == [0, None, None]
    assert (run.values("h-score"), len(server.calls)) == ([1, None, None], 1)
    assert run.figure("control", "accuracy")["value"] == 0.5
    assert "only 1 of 2 controls" in run.err
    cli("replay", "run", "-o", "again")


@pytest.mark.parametrize("as_stored", [lambda chunk: chunk, json.dumps], ids=["an object", "JSON text"])
def test_a_quote_after_an_escape_in_a_chunk_is_accepted(cli, serve, as_stored):
    def judged(quote, code):
        claim = {"claim": "It opens at nine.", "quote": quote, "verdict": "supported"}
        server = serve(lambda call: json.dumps({"reasoning": "", "claims": [claim]}))
        chunk = {"page": {"text": "Closed on Mondays.\nThe café opens at nine."}}
        record = {"response": f"It opens at nine ({code}).", "context": [as_stored(chunk)]}
        return cli.run([record], "-r", "claims", *server.flags, code=code).values()

    assert judged("The café opens at nine.", 0) == [0]
    assert judged("The café opens at ten.", 1) == [None]


def test_a_chunk_of_endless_brackets_is_only_text(cli, serve):
    record = {"response": "It opened in 1932.", "context": [*SOURCE, "[" * 5000]}
    server = serve(claims(("supported", "opened in 1932")))
    assert cli.run([record], "-r", "claims", *server.flags).values() == [0]
