"""The commands take the same things, and say the same of them, in the shell and in Python."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import judge
from judge._core.text import cost_line

SCORE = "column,name=score,flag=1,better=lower"
BENCHMARKS = Path(__file__).parents[2] / "fixtures" / "benchmarks"


def scored(ids, every=3, **fields):
    return [{"id": f"q{n}", "response": f"Answer {n}.", "score": int(n % every == 0), **fields} for n in ids]


@pytest.fixture
def two_runs(cli):
    cli.run(scored(range(40)), "-r", SCORE, output="old")
    cli.run(scored(range(40), 2), "-r", SCORE, output="new")


def labelled_sheet(cli, run):
    cli("agree", run, "--sample", 15, "-o", "sheet.csv")
    with open("sheet.csv", encoding="utf-8-sig", newline="") as file:
        rows = [row | {"human": int(int(row["id"][1:]) % 3 == 0)} for row in csv.DictReader(file)]
    save(rows)
    return rows


def save(rows):
    with open("sheet.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.parametrize(
    ("ours", "note"),
    [
        (range(10), "ours has 10 of the 20 questions."),
        (range(5, 25), "ours has 20 of the 25 questions."),
        (range(100, 110), "ours has 10 of the 20 questions."),
        (range(100, 120), None),
        (range(20), None),
    ],
)
def test_the_table_of_systems_names_one_that_lacks_questions(cli, ours, note):
    cli.run([*scored(range(20), system="base"), *scored(ours, system="ours")], "-r", SCORE)
    for form in ("table", "markdown", "latex", "html"):
        said = cli("report", "run", "--system", "system", "--format", form).out
        assert note in said if note else "questions" not in said
    assert bool(cli.rows("report", "run", "--system", "system")[-1]["missing_questions"]) == bool(note)


def test_percentages_mean_the_same_in_margins_and_plans_as_in_gates(cli, serve):
    for name, score in (("old", 90), ("new", 40)):
        records = [
            {"id": n, "question": "Q?", "reference": "A", "response": f"{name} {n}"} for n in range(20)
        ]
        cli.run(records, "-r", "vqa-accuracy", "--model", "m", "--base-url", serve(score).url, output=name)
    gate = ["compare", "old", "new", "--baseline", "old", "--fail-if-worse", "--only", "mean", "--margin"]
    cli(*gate, "60%")
    cli(*gate, "10%", code=4)
    cli.run(scored(range(40)), "-r", SCORE)
    plan = cli.rows("agree", "run", "--difference", 0.05, "--width", 0.1)
    assert cli.rows("agree", "run", "--difference", "5%", "--width", "10%") == plan
    assert "0.05 or 5%" in cli("agree", "run", "--width", "wide", code=2).err


def test_a_percentage_of_a_figure_that_is_none_is_refused(cli):
    cli.run(["Lima."], "-r", "h-score", "--model", "stub")
    assert "no percentage" in cli("report", "run", "--gate", "mean<=500%", code=2).err


def test_a_sheet_drawn_from_a_sample_serves_the_whole_file(cli):
    cli.run(scored(range(90)), "-r", SCORE, "--sample", 30, output="part")
    rows = labelled_sheet(cli, "part")
    cli.run("in.jsonl", "-r", SCORE, output="whole")
    [row] = cli.rows("agree", "whole", "--join", "sheet.csv")
    assert (row["n"], row["accuracy"]) == (15, 1)

    cli.run(scored(range(90), question="Another?"), "-r", SCORE, output="other")
    assert "another run" in cli("agree", "other", "--join", "sheet.csv", code=2).err
    save([row | {"sheet_key": row["sheet_key"].rpartition("x")[0]} for row in rows])
    assert cli.rows("agree", "part", "--join", "sheet.csv")[0]["n"] == 15
    assert "another run" in cli("agree", "whole", "--join", "sheet.csv", code=2).err


@pytest.mark.parametrize("by", [[], ["--by", "none"], ["--by", "question_type"], ["--by", "system"]])
def test_a_benchmark_gives_each_systems_figure_and_marks_the_pooled_one(cli, by):
    files = [BENCHMARKS / "base.jsonl", BENCHMARKS / "tuned.jsonl"]
    live = cli(
        "run", *files, "--set", "system={stem}", "-r", "mmhal,replies=reply", *by, "-o", "run", code=1
    ).out
    for said in (live, cli("report", "run").out):
        assert said.count("1.88 [") == 1 and said.count("4.00 [") >= 2
        assert ("2.94" in said) == ("pool 2 systems" in said)
    assert "pool 2 systems" in live
    assert "pool several systems" in Path("run/report.html").read_text(encoding="utf-8")
    assert "pool" not in cli("report", "run", "--where", "system=base").out


def test_a_run_is_a_baseline_and_one_without_a_folder_has_a_plain_name():
    old, new = (judge.run(scored(range(40), every, system="same"), SCORE) for every in (20, 1))
    with pytest.raises(judge.GateMissed, match=r"^run 2 against run 1"):
        judge.compare([old, new], baseline=old, fail_if_worse=True)
    assert judge.report([old, new], baseline=new).rows[0]["difference"]["baseline"] == "run 2"
    assert {row["change"] for row in judge.diff(old, new, baseline=new).rows} == {"cleared"}
    by_folder = judge.compare([old, new], system="run", baseline=str(old.folder))
    assert by_folder.rows[0]["system"] == str(new.folder)
    assert judge.rank([old, new], system="run").rows[0]["system"] == str(old.folder)
    with pytest.raises(judge.InputError, match="not among the runs"):
        judge.compare(new, baseline=old)


def test_a_folder_that_holds_a_run_names_it(cli):
    cli.run(scored(range(3)), "-r", SCORE, output="tone/run")
    for given in ("tone", "tone/run/report.html"):
        assert f"Did you mean {Path('tone/run')}?" in cli("report", given, code=2).err


def test_runs_are_the_systems_where_records_name_none(cli, two_runs):
    assert [row["system"] for row in cli.rows("rank", "old", "new")] == ["old", "new"]
    assert len(cli.rows("report", "old", "new", "--system", "system")) == 2


def test_diff_and_agree_find_the_same_labels(cli, two_runs):
    labelled_sheet(cli, "old")
    cli.write([{"id": f"q{n}", "human": n % 3 == 0} for n in range(40)], "plain.jsonl")
    for file in ("sheet.csv", "plain.jsonl"):
        assert {row["outcome"] for row in cli.rows("diff", "old", "new", "--join", file)} - {None} == {
            "broken"
        }
        assert cli.rows("agree", "old", "--join", file)[0]["accuracy"] == 1


@pytest.mark.parametrize("command", [["agree", "old"], ["diff", "old", "new"]])
def test_a_label_file_that_is_empty_or_missing_is_named(cli, two_runs, command):
    Path("empty.csv").write_text("id,human\n")
    assert "empty.csv holds no records" in cli(*command, "--join", "empty.csv", code=2).err
    assert "absent.csv" in cli(*command, "--join", "absent.csv", code=2).err


def test_compare_leaves_out_a_mean_that_is_the_rate(cli, two_runs):
    arguments = "compare", "old", "new", "--baseline", "old"
    assert {row["metric"] for row in cli.rows(*arguments)} >= {"mean", "rate"}
    assert " mean " not in cli(*arguments).out
    assert " mean " in cli(*arguments, "--only", "mean").out


def test_python_says_what_became_of_a_flag(two_runs):
    with pytest.raises(judge.InputError, match=r"\.format\('latex'\)"):
        judge.report("old", format="latex")
    with pytest.raises(judge.InputError, match="Did you mean `rubrics`"):
        judge.run("in.jsonl", rubric=SCORE)


def test_records_may_be_none_by_name_as_by_position():
    errors = []
    for call in (lambda: judge.run(None, SCORE), lambda: judge.run(records=None, rubrics=SCORE)):
        with pytest.raises(judge.InputError) as refused:
            call()
        errors.append(str(refused.value))
    assert errors[0] == errors[1]


def test_every_missing_field_is_named_at_once(cli):
    records = [{"query": "Q?", "chunks": "C.", "answer": "A."}]
    said = cli.run(records, "-r", "faithfulness", "--model", "stub", "--by", "topic", code=2).err
    assert all(hint in said for hint in ("context=chunks", "response=answer", "topic=COLUMN"))


def test_an_audit_takes_the_runs_price_unless_the_judge_is_another(cli, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", serve().url)
    cli.run(["Lima."], "-r", "h-score", "--model", "m", "--price", "2,8")
    assert judge.audit("run").cost["prices"]["m"]["output"] == 8
    assert judge.audit("run", price="1,3").cost["prices"]["m"]["output"] == 3
    assert judge.audit("run", model="other").cost["prices"]["other"] is None

    manifest = json.loads(Path("run/run.json").read_text())
    whole = manifest["cost"]["prices"]["m"]
    half = {key: f"half {value}" if key == "source" else value / 2 for key, value in whole.items()}
    manifest["cost"]["prices"] = {"m (batch)": half}
    Path("run/run.json").write_text(json.dumps(manifest))
    assert judge.audit("run").cost["prices"]["m"] == whole
    mixed = manifest["cost"] | {"prices": {"m": whole, "m (batch)": half}}
    assert cost_line(mixed).endswith("At the given price, halved for replies from batches.")


def test_a_shared_reply_is_imported_once(cli, serve):
    cli.run(["Lima."] * 3, "-r", "h-score", "--model", "m", "--base-url", serve().url)
    said = cli("cache", "import", "run", "--cache", "empty").out
    assert "Imported 1 reply " in said
    assert "0 were there already" in said


@pytest.mark.skipif(os.name == "nt", reason="Windows has no EPIPE")
@pytest.mark.parametrize(("gate", "code"), [("rate<1", 0), ("rate>0.99", 4)])
def test_a_reader_that_leaves_does_not_change_the_exit_code(two_runs, gate, code):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "judge", "report", "old", "--gate", gate]
    with open(writing, "wb") as pipe:
        assert subprocess.run(command, stdout=pipe, stderr=pipe, check=False).returncode == code
