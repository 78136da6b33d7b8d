"""`judge run`: records in, scores out."""

import asyncio
import base64
import json
from pathlib import Path

import pytest
from fake_endpoint import completion, script
from pytest import approx

H = ["-r", "h-score"]


def test_scores_come_in_input_order_with_figures_for_each_level(cli, serve):
    async def first_is_slowest(call):
        score = int(call.text.split("answer-")[1][0])
        await asyncio.sleep(0.1 / score)
        return score

    records = [{"response": f"answer-{s} {i}", "Tone": 1 + i // 3} for i, s in enumerate([1, 2, 3, 4, 5, 1])]
    run = cli.run(records, *H, "--by", "level", *serve(first_is_slowest).flags)
    assert run.values() == [1, 2, 3, 4, 5, 1]
    assert [result["id"] for result in run.results] == list("123456")
    assert run.figure("h-score", "mean", level=1)["value"] == 2
    assert run.figure("h-score", "rate", level=2)["value"] == approx(2 / 3)
    assert run.figure("h-score", "severity")["value"] == 4
    assert "2.00 [1." in run.out
    assert f"Signature: {run.info['signature']}" in run.out
    assert "level from `Tone`" in run.err


def test_failures_are_counted_beside_the_figure_and_never_scored(cli, serve):
    server = serve(script(good=1, bad="No idea."))
    run = cli.run(["good", *(f"bad {i}" for i in range(9))], *H, *server.flags, code=1)
    assert run.values() == [1] + [None] * 9
    mean, rate = run.figure("h-score", "mean"), run.figure("h-score", "rate")
    assert (mean["value"], mean["n"], mean["failed"], mean["low"]) == (1, 1, 9, None)
    assert rate["bounds"] == [0, 0.9]
    assert len(server.calls) == 1 + 9 * 5
    assert "9 failed like record 2: the reply holds no JSON object" in run.err


def test_a_re_ask_tells_the_judge_what_was_wrong(cli, serve):
    server = serve(script(word=[9, 4]))
    assert cli.run(["word"], *H, *server.flags).values() == [4]
    assert "9 is greater than the maximum of 5" in server.calls[1].body["messages"][-1]["content"]


def test_one_vote_is_greedy_and_more_votes_reuse_sampled_ones(cli, serve):
    server = serve(script(word=[False, True, False, True, True, False]))
    for votes, calls in ((1, 1), (3, 4), (5, 6), (5, 6)):
        run = cli.run(["word"], "-r", "cot-flag", "--votes", votes, *server.flags)
        assert len(server.calls) == calls
    assert [call.body["temperature"] for call in server.calls] == [0] + [0.7] * 5
    assert (run.values(), run.scores()[0]["flag"]) == ([0.6], True)
    strict = cli.run(["word"], "-r", "self-consistency,share=0.6", *server.flags)
    assert (strict.scores()[0]["flag"], len(server.calls)) == (False, 6)


def test_votes_at_temperature_zero_draw_a_warning(cli):
    run = cli.run(["word"], *H, "--votes", 3, "--param", "temperature=0", "--model", "stub")
    assert "3 votes at temperature 0" in run.err


@pytest.mark.parametrize(
    ("rubric", "status", "value"),
    [
        ("h-score", "skipped", None),
        ("cot-flag", "skipped", None),
        ("vqa-accuracy", "ok", 0),
        ("vqa-hallucination", "ok", 0),
    ],
)
def test_an_empty_response_is_decided_without_a_request(cli, serve, rubric, status, value):
    server = serve()
    [score] = cli.run([" \n"], "-r", rubric, *server.flags).scores()
    assert (score["status"], score["value"], server.calls) == (status, value, [])


def test_a_missing_value_fails_its_record_alone(cli, serve):
    server = serve(80)
    asked = {"question": "Why?", "response": "So.", "reference": "So."}
    records = [asked, asked | {"reference": [""]}, asked | {"response": None}]
    run = cli.run(records, "-r", "vqa-accuracy", *server.flags, code=1)
    assert [score["reason"] for score in run.scores()] == [
        None,
        "the record has no `reference`",
        "the record has no `response`",
    ]
    assert len(server.calls) == 1
    assert "1 of 1 judged records had no image" in run.err


def test_images_go_only_to_the_rubrics_that_use_them(cli, serve, picture):
    server = serve(3)
    data = base64.b64encode(Path(picture("set/a.png")).read_bytes()).decode()
    url = "http://127.0.0.1:9/a.png"
    forms = ["a.png", data, f"data:image/png;base64,{data}", url]
    source = cli.write([{"response": "A wall.", "image": form} for form in forms], "set/in.jsonl")
    run = cli.run(source, "-r", "caption-accuracy", *server.flags)
    assert sorted(call.images[0] for call in server.calls) == [forms[2], url], "the same bytes share one call"
    assert data not in (run.folder / "results.jsonl").read_text()
    cli.run(source, *H, *server.flags)
    assert server.calls[-1].images == []
    picture("set/a.png", shade=200)
    cli.run(source, "-r", "caption-accuracy", *server.flags)
    assert len(server.calls) == 4


def test_a_file_that_is_not_an_image_is_never_uploaded(cli, serve):
    server = serve()
    Path("notes.png").write_text("private notes")
    records = [{"response": "A wall.", "image": name} for name in ("notes.png", "gone.png", None)]
    run = cli.run(records, "-r", "caption-hallucination", *server.flags, code=1)
    reasons = [score["reason"] for score in run.scores()]
    assert all(
        name in reason for name, reason in zip(("notes.png", "gone.png", "`image`"), reasons, strict=True)
    )
    assert server.calls == []


def test_hints_can_be_left_out(cli, serve):
    server = serve()
    record = {"response": "Ada.", "target": "the-target", "visible_text": ["STAFF", "HALL 2"]}
    cli.run([record], *H, *server.flags)
    cli.run([record], "-r", "h-score,hints=false", *server.flags)
    hinted, bare = (call.text for call in server.calls)
    assert "the-target" in hinted
    assert "- STAFF\n- HALL 2" in hinted
    assert "the-target" not in bare


def test_several_rubrics_may_follow_one_flag(cli):
    run = cli.run(["word"], "-r", "h-score", "cot-flag", "--model", "stub")
    assert list(run.results[0]["scores"]) == ["h-score", "cot-flag"]


def test_scores_in_the_file_need_no_model(cli):
    records = [
        {"s": value, "verdict": label} for value, label in ((4, "Yes"), ("2.5", " no"), ("1,5", "yes"))
    ]
    run = cli.run(records, "-r", "column,name=s,threshold=3", "-r", "column,name=verdict,flag=YES", code=1)
    assert run.values("column,name=s,threshold=3") == [4, 2.5, None]
    assert run.values("column,name=verdict,flag=YES") == [1, 0, 1]
    assert cli.run(records, "-r", "column,name=verdict,flag=true").values() == [1, 0, 1]
    assert "Values seen: Yes" in cli.run(records, "-r", "column,name=verdict,flag=bad", code=2).err
    assert cli.run([{"v": "fine"}], "-r", "column,name=v,flag=bad,unflagged=fine").values() == [0]
    assert cli.run([{"v": "No"}], "-r", "column,name=v,flag=true").values() == [0]


def test_the_stub_is_labelled_wherever_its_scores_appear(cli):
    run = cli.run(["one", "two"], *H, "--model", "stub")
    shown = [
        cli("report", "run", "--format", form).out
        for form in ("table", "markdown", "latex", "html", "csv", "json")
    ]
    shown += [run.out, (run.folder / "report.html").read_text(), json.dumps(run.scores())]
    assert all("stub" in text.lower() for text in shown)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-r", "h-scor"], "Did you mean `h-score`?"),
        (["-r", "h-score,hint=false"], "Did you mean `hints`?"),
        (["-r", "h-score,hints=maybe"], "must be true or false"),
        (["-r", "h-score,threshold=9"], "off the scale"),
        (["-r", "h-score,share=1"], "below 1"),
        (["-r", "caption-accuracy"], "image"),
        (["-r", "column"], "column,name="),
        ([], "judge rubrics"),
        ([*H, "--by", "level"], "--by"),
        ([*H, "--cluster", "scene"], "--cluster"),
        ([*H, "--votes", "0"], "--votes"),
        ([*H, "--timeout", "nan"], "--timeout"),
        ([*H, "--map", "response"], "FIELD=COLUMN"),
        ([*H, "--param", "n=3"], "sets it itself (votes)"),
        ([*H, "--param", "max_tokens=lots"], "whole number"),
        ([*H, "--price", "cheap"], "IN,OUT"),
        ([*H, "--base-url", "localhost:8000"], "not a URL"),
        ([*H, "--colour"], "No such option"),
    ],
)
def test_bad_usage_is_refused_before_any_request(cli, serve, arguments, said):
    server = serve()
    run = cli.run(["word"], *server.flags, *arguments, code=2)
    assert said in run.err
    assert server.calls == []
    assert not run.folder.exists()


def test_a_malformed_last_line_is_found_before_any_request(cli, serve):
    server = serve()
    source = Path(cli.write([f"answer {i}" for i in range(300)]))
    source.write_text(source.read_text() + '{"response": "cut\n')
    assert "line 301" in cli.run(source, *H, *server.flags, code=2).err
    assert server.calls == []


def test_no_model_names_the_three_ways(cli, monkeypatch):
    said = cli.run(["word"], *H, code=2).err
    assert all(way in said for way in ("--model NAME", "--model local", "--model stub", "JUDGE_MODEL"))
    monkeypatch.setenv("JUDGE_MODEL", "stub")
    assert cli.run(["word"], *H).scores()[0]["votes"][0]["model"] == "stub"


def test_no_endpoint_is_a_default(cli, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "--base-url" in cli.run(["word"], *H, "--model", "some-model", code=2).err


def test_files_that_are_not_the_runs_own_are_never_touched(cli):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    for _ in range(2):
        cli.run(["word"], *H, "--model", "stub", output="mine")
    assert Path("mine/notes.txt").read_text() == "keep"
    assert len(list(Path("mine").iterdir())) == 6
    cli.write(["word"], "results.jsonl")
    assert "would be overwritten" in cli.run("results.jsonl", *H, "--model", "stub", output=".", code=2).err


def test_terminal_escapes_in_records_and_replies_are_shown_not_obeyed(cli, serve):
    server = serve(completion(None, refusal="\x1b[2J"))
    run = cli.run(
        [{"id": "\x1b]0;x\x07", "response": "a", "system": "\x1b[31m[bold]"}],
        *H,
        "--by",
        "system",
        *server.flags,
        code=1,
    )
    assert "\x1b" not in run.out + run.err
    assert "[31m[bold]" in run.out
