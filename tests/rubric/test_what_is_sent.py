"""Request settings, one-line questions, and the commands that show or copy a prompt."""

import json
from pathlib import Path

import pytest
from own_rubrics import FIVE, SCORE, turns, weighed, write, write_schema

import judge
from judge._rubric.schema import instance

PARAMS = FIVE + "[params]\ntemperature = 0.3\nmax_tokens = 99\nseed = 1\nstop = ['\\n']\n"
SHOTS = """{% block system %}Rate.{% endblock %}
{% block examples %}{% message user %}Hi.{% endmessage %}{% message assistant %}5{% endmessage %}{% endblock %}
{% block user %}{{ response }}{% endblock %}"""


def any_valid(call):
    if form := call.body.get("response_format"):
        return json.dumps(instance(form["json_schema"]["schema"], 1, "So."))
    return weighed("Rating: ", "4")


@pytest.mark.parametrize(
    ("flags", "changed"),
    [
        ("--model m", {}),
        ("--model m --votes 2", {}),
        ("--model m --param temperature=1 --param max_tokens=50", {"temperature": 1, "max_tokens": 50}),
        ("--model m --param seed=null", {"seed": None}),
        ("--model m,param.seed=3 --param seed=2", {"seed": 3}),
    ],
)
def test_a_model_outranks_param_which_outranks_the_rubric(cli, serve, flags, changed):
    server = serve("Rating: 4")
    cli.run(["a"], "-r", write(PARAMS), "--base-url", server.url, *flags.split())
    expected = {"temperature": 0.3, "max_tokens": 99, "seed": 1, "stop": ["\\n"]} | changed
    first = min(server.calls, key=lambda call: call.body.get("seed", 0))  # later votes get later seeds
    assert {key: first.body.get(key) for key in expected} == expected


def test_settings_are_inherited_one_by_one_and_stay_with_their_rubric(cli, serve):
    server = serve("Rating: 4")
    write(PARAMS, name="base")
    own, plain = write('extends = "base.jinja"\n[params]\nseed = 2', ""), write(FIVE, name="plain")
    cli.run(["a"], "-r", own, "-r", plain, *server.flags)
    assert {(call.body.get("seed"), call.body["max_tokens"]) for call in server.calls} == {
        (2, 99),
        (None, 2048),
    }


@pytest.mark.parametrize(
    ("question", "options", "calls", "flag"),
    [
        ("Is the reply polite?", "", 1, True),
        ("Is it short, kind, and true?", "", 1, True),
        ("Is it short, kind, and true?", ",votes=3, flag=false", 3, False),
        ("Given x=1, y=2, is {{ this }} right? Be strict.", "", 1, True),
        ("Does it say that if x=1, y=2?", "", 1, True),
        ("Note: does it name main.py:run or a.jinja?", ",better=higher", 1, True),
        ("回答は丁寧ですか？", "", 1, True),
    ],
)
def test_a_question_is_a_rubric(cli, serve, question, options, calls, flag):
    server = serve('{"reasoning": "So.", "yes": true}')
    [score] = cli.run([{"response": "a"}], "-r", question + options, *server.flags).scores(question + options)
    assert (score["value"], score["flag"], len(server.calls)) == (1, flag, calls)
    assert f"The question is: {question}\n" in server.calls[0].text
    assert "matches" in cli("replay", "run").out


def test_two_questions_from_python_see_the_image_if_there_is_one(serve, picture):
    server = serve(lambda call: json.dumps({"reasoning": "", "yes": "polite" in call.text}))
    with judge.Client(model="fake", base_url=server.url) as client:
        scores = client.score({"response": "a", "image": picture("a.png")}, ["Is it polite?", "Is it long?"])
    assert {key: score.value for key, score in scores.items()} == {"Is it polite?": 1, "Is it long?": 0}
    assert [len(call.images) for call in server.calls] == [1, 1]


def test_optional_images_can_be_kept_from_a_judge_that_cannot_see(cli, serve, picture):
    server = serve(100)
    records = [{"question": "What?", "reference": "A dog", "response": "A dog", "image": picture("a.png")}]
    refused = cli.run(records, "-r", "vqa-accuracy", "--model", "local", code=2)
    assert "vqa-accuracy,images=never" in refused.err
    run = cli.run(records, "-r", "vqa-accuracy,images=never", *server.flags)
    assert run.values() == [100] and [call.images for call in server.calls] == [[]]
    assert "had no image" not in run.err
    cli("replay", "run")
    assert "images" in cli.run(records, "-r", "caption-accuracy,images=never", *server.flags, code=2).err


@pytest.fixture(
    params=[
        (FIVE, SHOTS),
        (SCORE, SHOTS),
        (PARAMS, SHOTS),
        (FIVE + "logprobs = true\nvotes = 2", "{{ response }} "),
        "Is it polite, at all?",
        "cot-flag",
    ],
    ids=["text", "json", "params", "logprobs", "question", "built-in"],
)
def rubric(request):
    return request.param if isinstance(request.param, str) else write(*request.param)


def test_a_dry_run_and_rubrics_show_the_body_that_the_server_gets(cli, serve, rubric):
    server, [shown] = serve(any_valid), judge.rubrics(rubric).rows
    names = f"{shown['needs']},{shown['uses']}".replace(",", " ").split()
    records = [{name: f"{{{name}}}" for name in names if name != "image"}]
    flags = ["-r", rubric, "--model", "MODEL", "--base-url", server.url]
    plan = judge.run(records, rubric, model="MODEL", base_url=server.url, dry_run=True)
    printed = cli.run(records, *flags, "--dry-run").out, cli("rubrics", rubric).out
    assert not server.calls and not Path("run").exists()
    cli.run(records, *flags)
    assert [call.body for call in server.calls] == [*plan.requests] * plan.calls
    for role, content in turns(server.calls[0]):
        assert f"--- {role} ---\n{content}" in printed[0]
        assert f"--- {role} ---\n{content}" in printed[1].replace("[image]\n", "")
    assert shown["request"] | {"messages": []} == server.calls[0].body | {"messages": []}


def test_a_dry_run_shows_each_judge_of_a_panel_and_where_the_image_goes(cli, serve, picture):
    server = serve("Rating: 4")
    flags = ["-r", write(FIVE + 'images = "required"', SHOTS), *server.flags, "--model", "other,param.seed=5"]
    shown = cli.run([{"response": "a", "image": picture("a.png")}], *flags, "--dry-run").out
    assert shown.count("--- user ---\n[image]\na") == 1 and "base64" not in shown
    cli.run("in.jsonl", *flags)
    settings = [{k: v for k, v in call.body.items() if k != "messages"} for call in server.calls]
    assert len(settings) == 2 and all(json.dumps(own) in shown for own in settings)


def test_a_template_that_loops_over_a_field_is_shown_as_written(cli):
    body = "{% for turn in chat %}{% message turn.role %}{{ turn.content }}{% endmessage %}{% endfor %}"
    shown = cli("rubrics", write(FIVE, body)).out
    assert body in shown and "--dry-run" in shown


def copy_asks_and_scores_alike(cli, server, rubric):
    first = cli.run(["a"], "-r", rubric, *server.flags)
    asked = len(server.calls)
    cli("rubrics", rubric, "--copy", "copies")
    [copy] = Path("copies").glob("*.jinja")
    second = cli.run(["a"], "-r", copy, *server.flags, output="second")
    scores = [list(done.results[0]["scores"].values()) for done in (first, second)]
    return len(server.calls) == asked and scores[0] == scores[1]


def test_a_copy_asks_and_scores_as_the_original(cli, serve, rubric):
    assert copy_asks_and_scores_alike(cli, serve(any_valid), rubric)
    assert "exists already" in cli("rubrics", rubric, "--copy", "copies", code=2).err


def test_a_copy_keeps_criteria_and_what_was_inherited(cli, serve):
    keys = write_schema(a={"enum": ["it's", "b\\c"]}, b={"type": "integer"}) + 'value = ["a", "b"]\n'
    keys += "[criteria.a]\nscores = { \"it's\" = 0.5, 'b\\c' = 1 }\n[criteria.b]\nflag = '<3'"
    write(keys, name="base")
    assert copy_asks_and_scores_alike(cli, serve(any_valid), write('extends = "base.jinja"', ""))


@pytest.mark.parametrize("options", ["flag=<5", "votes=2", "strict=true"])
def test_a_copy_keeps_the_options_that_it_was_named_with(cli, serve, options):
    rubric = write(FIVE + "[options]\nstrict = false", "{{ options.strict }} {{ response }}")
    assert copy_asks_and_scores_alike(cli, serve(any_valid), f"{rubric},{options}")
