"""The Python interface."""

import asyncio
import gc
import inspect
import json
import os
import re
import subprocess
import sys
from collections import OrderedDict
from pathlib import Path

import numpy
import pandas
import pytest

import judge

RECORDS = [{"id": "a", "response": "Ada.", "level": 1}, {"id": "b", "response": "Unreadable.", "level": 2}]


def test_a_dataframe_goes_in_and_comes_out(serve):
    server = serve(4)
    frame = pandas.DataFrame([*RECORDS, {"id": "c", "response": "", "level": 2}])
    run = judge.run(frame, ["h-score"], model="fake", base_url=server.url, votes=3, by=["level"])
    out = run.to_pandas()
    assert out["h-score"].tolist()[:2] == [4, 4]
    assert out["h-score"].isna().tolist() == [False, False, True]
    assert out["h-score.status"].tolist() == ["ok", "ok", "skipped"]
    assert out["h-score.reasoning"][0] == "Because."
    assert run.figure("h-score", "mean", level=2)["skipped"] == 1
    assert "<table>" in run._repr_html_()
    assert run.signature in repr(run)


def test_it_works_inside_a_running_loop_and_patches_nothing(serve):
    options = {"model": "fake", "base_url": serve(2).url}

    async def notebook():
        loop = asyncio.get_running_loop()
        runs = [judge.run(RECORDS, "h-score", **options) for _ in range(2)]
        runs.append(await judge.arun(RECORDS, "h-score", **options))
        assert "run_until_complete" not in vars(loop)
        return runs

    assert [run.figure("h-score", "mean")["value"] for run in asyncio.run(notebook())] == [2, 2, 2]


def test_a_run_without_a_folder_can_be_saved_and_leaves_nothing_behind():
    run = judge.run(iter(RECORDS), "h-score", model="stub")
    scratch, results = run.folder, run.results
    run.save("kept")
    del run
    gc.collect()
    assert not scratch.exists()
    assert judge.load("kept").results == results


@pytest.mark.parametrize(
    ("script", "values"),
    [
        (4, [4, 4]),
        ([1, 2, 5], [8 / 3, 8 / 3]),
        ({"Ada": 5, "Unreadable": 1}, [5, 1]),
        (lambda prompt: 3 if "Ada" in prompt else b"garbage", [3, None]),
        ({"Ada": RuntimeError("down"), "Unreadable": 9}, [None, None]),
    ],
)
def test_a_scripted_stub_is_obeyed_and_never_cached(script, values):
    judge.run(RECORDS, "h-score", model=judge.Stub(2), votes=3)
    run = judge.run(RECORDS, "h-score", model=judge.Stub(script), votes=3)
    assert [result["scores"]["h-score"]["value"] for result in run.results] == values
    assert "STUB" in run.signature


def test_mistakes_raise_errors_that_say_what_to_do():
    with pytest.raises(judge.InputError, match="Did you mean `votes`"):
        judge.run(RECORDS, "h-score", model="stub", vote=3)
    with pytest.raises(judge.InputError, match="`cluster` should be a valid string, not a list"):
        judge.run(RECORDS, "h-score", model="stub", cluster=["a", "b"])
    with pytest.raises(judge.InputError, match="not a run"):
        judge.load("nowhere")


def test_a_dry_run_gives_a_plan():
    plan = judge.run(
        RECORDS, "h-score", model="fake", votes=pandas.Series([3])[0], price=(1, 0), dry_run=True
    )
    assert (plan.records, plan.calls, plan.cost) == (2, 6, plan.prompt_tokens / 1e6)


SYSTEMS = [
    {"id": n, "system": system, "level": n % 2, "response": f"{system} says {n}.", "human": n % 3 == 0}
    for system in ("base", "new")
    for n in range(12)
]


@pytest.fixture
def stored(serve):
    server = serve(lambda call: 1 + sum(call.text.encode()) % 5)
    return judge.run(SYSTEMS, "h-score", model="fake", base_url=server.url, output="run")


@pytest.mark.parametrize(
    ("command", "options", "flags"),
    [
        ("report", {"by": ["system"], "at_least": 3}, "--by system --at-least 3"),
        ("report", {"macro": "level", "only": "rate"}, "--macro level --only rate"),
        ("compare", {"baseline": "base", "by": "level"}, "--baseline base --by level"),
        ("agree", {"label": "human", "by": "system"}, "--label human --by system"),
        ("audit", {"sample": 4, "votes": 2, "model": "stub"}, "--sample 4 --votes 2 --model stub"),
    ],
)
def test_a_function_gives_what_its_command_prints(cli, stored, command, options, flags):
    result = getattr(judge, command)(stored, **options)
    assert result.rows == cli.rows(command, "run", *flags.split()) != []
    assert repr(result) + "\n" == cli(command, "run", *flags.split()).out
    assert "<table" in result._repr_html_()
    assert result.to_pandas()["rubric"].tolist() == [row["rubric"] for row in result.rows]


def test_every_other_result_has_rows_a_frame_and_html(stored):
    for result in (
        judge.rubrics(),
        judge.rubrics("h-score"),
        judge.rubrics("h-score", copy="own"),
        judge.cache_info(),
        judge.cache_import(stored, cache="other"),
        judge.agree(stored, sample=3, output="sheet.csv"),
        judge.tone_make("images", per_category=1),
        judge.tone_ladder("images", output="prompts.jsonl"),
        judge.tone_validate("images", output="checked", embedder="none"),
    ):
        assert len(result.to_pandas()) == len(result.rows) > 0
        assert result.rows == json.loads(result.format("json"))["rows"]
        assert result._repr_html_().startswith("<")
        assert all(result.format(form) for form in ("table", "csv", "markdown", "latex"))


def test_runs_without_folders_are_compared_under_names():
    runs = {name: judge.run(RECORDS, "h-score", model=judge.Stub(n)) for name, n in (("old", 1), ("new", 3))}
    result = judge.compare(runs, system="run", baseline="old")
    page = judge.report(runs.pop("new"))
    runs.clear()
    gc.collect()
    assert (result.rows[0]["system"], result.rows[0]["difference"]) == ("new", 2)
    assert "Unreadable." in page.format("html")


def test_a_frame_is_joined_and_an_encoding_is_named(serve):
    Path("in.csv").write_bytes("id,response\na,Привет\nb,Мир\n".encode("koi8-r"))
    more = pandas.DataFrame({"id": ["b", "a"], "question": ["B?", "A?"]})
    run = judge.run(
        "in.csv", "h-score", model=judge.Stub({"Привет": 5, "Мир": 1}), join=more, encoding="koi8-r"
    )
    assert run.to_pandas()[["question", "h-score"]].values.tolist() == [["A?", 5], ["B?", 1]]
    labels = pandas.DataFrame({"id": ["b", "a"], "human": [False, True]})
    assert judge.agree(run, label="human", join=labels).rows[0]["accuracy"] == 1
    options = {"model": "fake", "base_url": serve("Yes.").url, "output": "out.jsonl"}
    assert judge.collect("in.csv", join=more, encoding="koi8-r", **options).records == 2


@pytest.mark.parametrize(
    ("command", "options", "flags", "keyword", "flag"),
    [
        ("run", {}, "", "model='NAME'", "--model NAME"),
        ("run", {"votes": 0}, "--votes 0", "`votes`", "--votes"),
        ("run", {"model": "stub", "by": "no"}, "--model stub --by no", "`by`", "--by"),
        ("run", {"model": "m", "max_cost": 1}, "--model m --max-cost 1", "`max_cost`", "--max-cost"),
        ("run", {"model": "m", "base_url": "x"}, "--model m --base-url x", "`base_url`", "--base-url"),
        ("run", {"param": "n=2"}, "--param n=2", "`param`", "--param"),
        ("run", {"map": "x"}, "--map x", "map='x'", "--map x"),
        ("run", {"model": "stub", "gate": "x"}, "--model stub --gate x", "gate='x'", "--gate x"),
        ("run", {"model": "stub", "encoding": "x"}, "--model stub --encoding x", "encoding", "--encoding"),
        ("run", {"ray_actors": 1}, "--ray-actors 1", "`ray_actors`", "--ray-actors"),
        ("report", {"only": "no"}, "--only no", "only", "--only"),
        ("compare", {"baseline": "no"}, "--baseline no", "baseline", "--baseline"),
        ("agree", {}, "", "label='COLUMN'", "--label COLUMN"),
        ("audit", {"price": "1"}, "--price 1", "price='1'", "--price 1"),
        ("replay", {"output": "run"}, "-o run", "output='run'", "-o run"),
    ],
)
def test_an_error_names_a_keyword_in_python_and_a_flag_in_the_shell(
    cli, command, options, flags, keyword, flag
):
    cli.run(SYSTEMS, "-r", "h-score", "--model", "stub")
    arguments, words = ["run"], ["run"]
    if command == "run":
        arguments, words = ["in.jsonl", "h-score"], ["in.jsonl", "-r", "h-score", "-o", "other"]
    with pytest.raises(judge.InputError, match=keyword) as refusal:
        getattr(judge, command)(*arguments, **options)
    assert not re.search(r"(?<![\w-])--?[a-z]", str(refusal.value))
    assert flag in cli(command, *words, *flags.split(), code=2).err


def public_callables():
    for name in judge.__all__:
        found = getattr(judge, name)
        if inspect.isfunction(found):
            yield pytest.param(found, found.__doc__, id=name)
        for member, value in vars(found).items() if inspect.isclass(found) else ():
            value = getattr(value, "__func__", value)
            if member == "__init__" and name in ("Client", "Model", "Run", "Score", "Stub"):
                yield pytest.param(value, value.__doc__ if name == "Client" else found.__doc__, id=name)
            elif inspect.isfunction(value) and not member.startswith("_"):
                yield pytest.param(value, value.__doc__, id=f"{name}.{member}")


@pytest.mark.parametrize(("function", "text"), list(public_callables()))
def test_a_public_function_documents_its_arguments(function, text):
    assert text
    documented = set(re.findall(r"^\s+(\w+): ", text.partition("Args:")[2], re.MULTILINE))
    wanted = set(inspect.signature(function).parameters)
    assert wanted - documented - {"self", "cls"} == set()


@pytest.mark.parametrize(
    "options",
    [
        {"offline": "", "batch": [], "dry_run": 0, "bootstrap": "yes, please"},
        {"votes": 1.0, "limit": numpy.int64(2), "timeout": 5},
        {"cache": "", "output": "", "cluster": "", "base_url": "", "fallback_model": "", "ray": ""},
        {"by": {"level"}, "gate": (), "price": numpy.array([1, 2])},
        {"param": OrderedDict(temperature=numpy.float32(0.5))},
    ],
)
def test_odd_arguments_that_the_first_release_took_still_work(options):
    assert (
        judge.run(RECORDS, ("h-score",), model=("stub", " stub"), **options).figure("h-score", "mean")["n"]
        == 2
    )


TYPED = """
from typing import assert_type
import judge

@judge.scorer(better="lower")
def words(record: dict[str, str]) -> int:
    return len(record["response"].split())

@judge.scorer
async def rated(record: dict[str, str], ask: judge.AsyncAsk) -> int:
    return await ask("Rate it.", int, max_tokens=5)

assert_type(words({"response": "a"}), int)
run = judge.run("in.csv", ["h-score", words, rated], model=["a", judge.Model("b", price=(1, 2))], by=["level"])
assert_type(run, judge.Run)
assert_type(judge.run([], "h-score", dry_run=True), judge.Plan)
assert_type(judge.compare([run, "runs/old"], baseline="base"), judge.Result)
assert_type(judge.audit(run, votes=3), judge.Result)
assert_type(judge.replay(run).matches, bool)
assert_type(judge.collect("in.csv", output="out.jsonl"), judge.Collected)

async def handler() -> float | None:
    async with judge.Client(model="a", cache=False) as client:
        return (await client.ascore({"response": "a"}, ["h-score", words]))["h-score"].value

judge.run("in.csv", "h-score", vote=3)  # type: ignore[call-overload]
judge.Client(votes="3")  # type: ignore[arg-type]
judge.reprot(run)  # type: ignore[attr-defined]
"""
TYPED_FOR_THE_FIRST_RELEASE = """
import judge

run = judge.load("runs/first")
assert run.figure("h-score", "mean")["value"] < 2
widths = [row["high"] - row["low"] for row in run.summary["rows"] if not row["stub"]]
total = sum(result["scores"]["h-score"]["value"] for result in run.results)
score = run.results[0]["scores"]["h-rate"]
print(score["evidence"], score["answer"], score["kind"], score["flagged_by"], score["unmatched"], score["pieces"])
print(score["votes"][0]["reasoning"].lower(), score["reason"].lower(), run.info["cost"]["paid"]["usd"])
"""


@pytest.fixture(scope="module")
def type_errors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    (folder / "today.py").write_text(TYPED)
    (folder / "first.py").write_text(TYPED_FOR_THE_FIRST_RELEASE)
    skipped = "numpy.*,openai.*,ray.*,spacy.*,torch.*,transformers.*,matplotlib.*,safetensors.*"
    (folder / "mypy.ini").write_text(
        f"[mypy]\n[mypy-{skipped}]\nfollow_imports=skip\nfollow_imports_for_stubs=True\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "today.py", "first.py"],
        cwd=folder,
        env=os.environ | {"MYPYPATH": str(Path(judge.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert "2 source files" in done.stdout, done.stdout + done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("program", ["today.py", "first.py"])
def test_a_users_program_passes_mypy(type_errors, program):
    assert "\n".join(line for line in type_errors if line.startswith(program)) == ""
