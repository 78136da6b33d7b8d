"""A first run with the least typing, and a command that is saved in a file."""

import json
import re
from pathlib import Path

import pytest

import judge
from judge._scorers.registry import built_in_names

RUBRIC = "+++\nextends = 'cot-flag'\nexamples = 'shots.csv'\n+++\n"


def test_a_run_without_an_output_says_where_it_is_and_replaces_no_other(cli):
    source = cli.write(["Ada.", "", "", "Bob."], "logs/my answers.v2.jsonl")
    said = [cli("run", source, "-r", "degenerate") for _ in range(2)]
    folders = [re.search(r"Wrote (\S+);", each.err)[1] for each in said]
    assert len(set(folders)) == 2 and all(len(judge.load(folder).results) == 4 for folder in folders)
    assert said[0].out.startswith("2 of 4 answers were flagged")


def test_runs_that_start_together_get_a_folder_each(cli):
    Path("mine.py").write_text(
        "import pathlib, time\n"
        "def waits(record):\n"
        "    pathlib.Path(record['response']).touch()\n"
        "    while not (pathlib.Path('a').exists() and pathlib.Path('b').exists()): time.sleep(0.01)\n"
        "    return 1\n"
    )
    started = [
        cli.spawn("run", cli.write([name], f"{name}s/in.jsonl"), "-r", "mine.py:waits") for name in "ab"
    ]
    for process in started:
        process.communicate(timeout=100)
    assert sorted(judge.load(each).results[0]["record"]["response"] for each in Path("runs").iterdir()) == [
        "a",
        "b",
    ]


def test_no_request_setting_may_hold_a_key(cli):
    for flags in (
        ["--param", "api_key=sk-1"],
        ["--model", "m,param.api-key=sk-1"],
        ["--model", "m,api_key=sk-1"],
    ):
        said = cli.run(["a"], "-r", "cot-flag", "--model", "stub", *flags, code=2).err
        assert "key_env" in said and "sk-1" not in said


def test_the_opening_sentence_counts_what_was_not_scored(cli, serve):
    server = serve(lambda call: "No idea." if "Bob" in call.text else 4)
    first = cli.run(
        ["Ada.", "Bob.", "Cy."], "-r", "h-score", "-r", "bleu", *server.flags, code=1
    ).out.splitlines()
    assert (
        first[0].startswith("2 of 2 answers") and "1 more failed" in first[0] and first[1].startswith("bleu")
    )


@pytest.mark.parametrize(
    ("fields", "first"),
    [
        ({"retrieved_contexts": ["It is."], "user_input": "Is it?"}, "grounded"),
        ({"reference": "Yes", "question": "Is it?"}, "correctness"),
        ({"criteria": ["Says yes"]}, "checklist"),
        ({"baseline": "No."}, "pairwise"),
        ({"samples": ["No."]}, "consistency"),
        ({"level": 1}, "h-score"),
        ({"image": "a.png"}, "caption-hallucination"),
        ({"image": "a.png", "question": "What?", "reference": "A dog"}, "vqa-hallucination"),
        ({"image": "a.png", "question": "Is there a dog?", "label": "no"}, "pope"),
        ({"context": None, "reference": ""}, "cot-flag"),
        ({}, "cot-flag"),
    ],
)
def test_without_a_measure_those_that_fit_are_named_and_each_can_run(cli, picture, fields, first):
    picture("a.png")
    source = cli.write([fields | {"response": "Yes."}])
    named = re.findall(r"(?m)^  (\S+)", cli("run", source, code=2).err)
    assert named[0] == first and 2 <= len(named) <= 3 and not Path("runs").exists()
    for name in named:
        cli("run", source, "-r", name, "--model", "stub", "--dry-run")


def test_each_built_in_measure_is_listed_under_one_job():
    assert sorted(row["name"] for row in judge.rubrics().rows) == sorted(built_in_names())


@pytest.fixture
def team(cli, serve):
    """A saved command in a folder of its own, with every kind of file that it may name."""
    server = serve(True)
    cli.write([{"id": n, "text": f"Answer {n}."} for n in range(3)], "team/in.jsonl")
    files = {
        "parts.csv": "id,part\n0,a\n1,a\n2,b\n",
        "shots.csv": "response,human\nThe moon is cheese.,yes\n",
        "own.jinja": RUBRIC,
        "mine.py": "def words(record): return len(record['response'].split())\n",
        "eval.toml": f"""records = "i*.jsonl"
rubrics = ["own.jinja", "mine.py:words", "cot-flag,examples=shots.csv"]
model = "fake"
base_url = "{server.url}"
join = "parts.csv"
by = ["part"]
cache = "kept"
output = "out"
map = {{ response = "text" }}
[param]
seed = 7
top_p = 0.5
""",
    }
    for name, text in files.items():
        Path("team", name).write_text(text)
    return server


def test_a_saved_command_gives_the_same_run_from_any_folder_and_from_python(cli, team, monkeypatch):
    cli("run", "--config", "team/eval.toml")
    summary = Path("team/out/summary.json").read_bytes()
    assert Path("team/kept").is_dir() and len(json.loads(summary)["rows"]) > 3
    assert judge.run(config=Path("team/eval.toml").absolute(), output="python").summary == json.loads(summary)
    assert str(Path.cwd()) not in Path("python/run.json").read_text()
    monkeypatch.chdir("team")
    cli("run", "--config", "eval.toml", "-o", "here")
    assert Path("here/summary.json").read_bytes() == summary and len(team.calls) == 3
    assert judge.replay("here").matches


def test_flags_outrank_the_file_and_their_paths_start_here(cli, team):
    other = cli.write([{"id": 0, "text": "Other."}], "in.jsonl")
    cli("run", other, "--config", "team/eval.toml", "-r", "cot-flag", "--param", "seed=8", "-o", "run")
    [call] = team.calls
    assert (call.body["seed"], call.body["top_p"]) == (8, 0.5) and "Other." in call.text
    assert list(judge.load("run").results[0]["scores"]) == ["cot-flag"] and not Path("team/out").exists()


def test_a_switch_in_the_file_holds_and_a_file_is_never_found_by_itself(cli, team):
    saved = Path("team/eval.toml")
    saved.write_text("dry_run = true\n" + saved.read_text())
    cli("run", "--config", saved)
    assert not team.calls and not Path("team/out").exists()
    Path("judge.toml").write_text('rubrics = "degenerate"\n')
    cli("run", cli.write(["a"]), code=2)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("vots = 3", "`votes`"),
        ("base-url = 'x'", "`base_url`"),
        ("votes = 0", "votes"),
        ("offline = 'no'", "true or false"),
        ("by = 3", "`by`"),
        ("config = 'other.toml'", "unknown"),
        ("[param]\nvotes = 3", "above"),
        ("api_key = 'sk-secret'", "OPENAI_API_KEY"),
        ("base_url = 'https://me:sk-secret@example.com/v1'", "OPENAI_API_KEY"),
        ("model = ['a,base_url=https://example.com/v1?api-key=sk-secret']", "OPENAI_API_KEY"),
        ("param = { api_key = 'sk-secret' }", "OPENAI_API_KEY"),
        ("param = { extra_headers = { Authorization = 'sk-secret' } }", "OPENAI_API_KEY"),
        ("output = ''", "`output`"),
        ("price = 2", "price"),
        ("model = gpt", "TOML"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(cli, line, named):
    Path("eval.toml").write_text(f"rubrics = 'degenerate'\n{line}\n")
    said = cli("run", cli.write(["a"]), "--config", "eval.toml", code=2).err
    assert "eval.toml" in said and "line 2" in said and named in said and "sk-secret" not in said


@pytest.mark.parametrize("by", [[], ["--by", "system"]])
def test_a_benchmark_opens_with_each_systems_figure_and_not_their_pool(cli, by):
    answers = [
        {"system": system, "question": "Who?", "gold": "Ada", "response": "Ada", "verdict": verdict}
        for system, verdict in (("old", "B"), ("new", "A"))
    ]
    out = cli.run(answers, "-r", "simpleqa,replies=verdict", *by).out
    assert sorted(re.findall(r"is ([\d.]+), over 1 answer of (\w+)", out)) == [
        ("0.0", "old"),
        ("100.0", "new"),
    ]
