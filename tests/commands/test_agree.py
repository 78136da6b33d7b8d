"""`judge agree`, from labels in the records, in a joined file, and in a sheet."""

import base64
import csv
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from pytest import approx
from scipy import stats

import judge

FLAG, SCORE = "column,name=judged,flag=yes", "column,name=score,threshold=3"
CELLS = {("yes", "yes"): 24, ("no", "yes"): 6, ("yes", "no"): 7, ("no", "no"): 63}


def counted(cells):
    return [{"judged": j, "human": h} for (j, h), n in cells.items() for _ in range(n)]


def agree(cli, *arguments):
    return cli.rows("agree", "run", *arguments)[0]


def ends(figure):
    return [figure[key] for key in ("value", "low", "high")]


def test_published_vectors(cli):
    cli.run(counted(CELLS | {("yes", ""): 350, ("no", None): 650}), "-r", FLAG)
    row = agree(cli, "--label", "human")
    assert row["confusion"] == {"tp": 24, "fn": 6, "fp": 7, "tn": 63}
    assert (row["n"], row["unlabelled"], row["accuracy"], row["recall"]) == (100, 1000, 0.87, 0.8)
    assert row["kappa_low"] < row["kappa"] < row["kappa_high"]
    assert ends(row["corrected"]) == approx([0.323590, 0.256000, 0.391179], abs=1e-6)
    row = agree(cli, "--label", "Human = YES", "--correction", "rogan-gladen")
    assert ends(row["corrected"]) == approx([0.357143, 0.252886, 0.477558], abs=1e-6)


def test_a_failed_judgment_is_counted_and_is_no_prediction(cli):
    cli.run(counted(CELLS | {(None, "yes"): 9, (None, ""): 2}), "-r", FLAG, code=1)
    row = agree(cli, "--label", "human=yes")
    assert (row["n"], row["failed"], row["unlabelled_failed"], row["recall"]) == (100, 9, 2, 0.8)
    assert ends(row["corrected"]) == ends(row["labels_alone"]) and "every" in row["corrected"]["note"]


@pytest.mark.parametrize(
    ("cells", "figure", "reason"),
    [
        ({("yes", "no"): 5, ("no", "no"): 20}, "kappa", "all alike"),
        ({("no", "yes"): 2, ("no", "no"): 2}, "precision", "flagged no"),
    ],
)
def test_what_cannot_be_computed_is_null_with_a_reason(cli, cells, figure, reason):
    cli.run(counted(cells | {("yes", ""): 30}), "-r", FLAG)
    row = agree(cli, "--label", "human=yes")
    assert row[figure] is None and reason in row["notes"][figure]
    assert ends(row["corrected"]) == [None] * 3 and row["corrected"]["note"]
    assert reason in cli("agree", "run", "--label", "human=yes").out


@pytest.mark.parametrize("sheet", ["labels.csv", "labels.xlsx"])
def test_a_sheet_that_nobody_has_filled_in_is_refused(cli, sheet):
    cli.run([{"response": f"Answer {i}", "judged": "yes"} for i in range(5)], "-r", FLAG)
    cli("agree", "run", "--sample", 3, "-o", sheet)
    for command in ("agree", "cascade"):
        refused = cli(command, "run", "--join", sheet, code=2)
        assert f"a label in {sheet}. In the column `human`, put yes" in refused.err and not refused.out


def test_an_empty_sheet_is_refused_beside_earlier_labels_too(cli):
    rows = [{"id": i, "response": f"Answer {i}", "judged": "yes", "human": "no" * (i < 2)} for i in range(5)]
    cli.run(rows, "-r", FLAG)
    cli("agree", "run", "--label", "human", "--sample", 3, "-o", "more.csv")
    assert "a label in more.csv" in cli("agree", "run", "--join", "more.csv", code=2).err


def test_labels_must_be_on_some_scored_record(cli):
    rows = [("a", "yes", "yes"), ("a", "no", "no"), ("b", "yes", ""), ("c", None, "yes")]
    cli.run([{"set": s, "judged": j, "human": h, "other": ""} for s, j, h in rows], "-r", FLAG, code=1)
    assert "has a label in `other`. Fill in" in cli("agree", "run", "--label", "other", code=2).err
    labelled = ["agree", "run", "--label", "human"]
    assert "with set=b has a label" in cli(*labelled, "--where", "set=b", code=2).err
    assert "failed or was skipped" in cli(*labelled, "--where", "set=c", code=2).err
    empty = cli.rows(*labelled, "--by", "set")[2]
    assert (empty["accuracy"], empty["notes"]["accuracy"]) == (None, "no scored record has a label")


def test_one_cluster_and_perfect_agreement_give_no_made_up_interval(cli):
    cli.run([r | {"scene": "a"} for r in counted({("yes", "yes"): 20, ("no", "no"): 20})], "-r", FLAG)
    row = agree(cli, "--label", "human")
    assert (row["kappa"], row["kappa_low"], row["auroc_low"]) == (1, None, None) and row[
        "accuracy_low"
    ] < 0.95
    row = agree(cli, "--label", "human", "--cluster", "scene")
    assert row["accuracy_low"] is None and "one cluster" in row["notes"]["accuracy"]


def test_odd_labels_are_named(cli):
    cli.run(counted(CELLS | {("no", "unsure"): 1}), "-r", FLAG)
    assert "Values seen: yes, no, unsure" in cli("agree", "run", "--label", "human=y", code=2).err
    assert "not flagged: no, unsure" in cli("agree", "run", "--label", "human=yes").err
    assert "`unsure`" in cli("agree", "run", "--label", "human", code=2).err
    assert "Did you mean `human`" in cli("agree", "run", "--label", "humans", code=2).err


def test_labels_that_were_picked_give_no_corrected_figure(cli):
    cli.run(counted({("yes", "yes"): 30, ("yes", "no"): 10, ("no", ""): 200, ("yes", ""): 20}), "-r", FLAG)
    assert "no random sample" in cli("agree", "run", "--label", "human").out
    assert cli.rows("agree", "run", "--label", "human")[0]["corrected"]["value"] is None


@pytest.mark.parametrize(
    ("rubric", "area", "flags"),
    [
        ("column,name=score,better=higher", 1, "below"),
        ("column,name=score,better=lower", 0, "at or above"),
        ("column,name=score,better=higher,threshold=5", 0, "at or above"),
    ],
)
def test_the_direction_of_a_measure(cli, rubric, area, flags):
    cli.run([{"score": i % 10, "human": i % 10 < 4} for i in range(100)], "-r", rubric)
    row = agree(cli, "--label", "human")
    assert (row["auroc"], row["threshold"]["flags"]) == (area, flags)
    if area:
        assert (row["threshold"]["value"], row["threshold"]["balanced_accuracy"]) == (4, 1)


def test_consistency_flags_low_scores(cli):
    records = [
        {"question": "Q", "response": "R", "samples": [w], "human": w == "odd"} for w in ("odd", "alike")
    ]
    stub = judge.Stub(lambda text: "odd" not in text.split())
    judge.run(records * 5, "consistency", model=stub, output="run")
    row = agree(cli, "--label", "human")
    assert (row["auroc"], row["accuracy"], row["stub"], row["threshold"]["flags"]) == (1, 1, True, "below")


def test_a_scale_of_labels(cli):
    records = [{"id": i, "score": 1 + i % 5, "people": {"mark": 1 + i % 5}, "part": i % 2} for i in range(50)]
    records[10]["people"]["mark"], records[11]["people"]["mark"] = 5, 3
    cli.run([r | {"percent": 20 * r["people"]["mark"]} for r in records], "-r", SCORE)
    whole, *parts = cli.rows("agree", "run", "--label", "human", "--map", "human=people.mark", "--by", "part")
    assert (whole["accuracy"], whole["within_one"], whole["auroc"]) == (0.96, 0.98, None)
    assert whole["confusion"]["counts"][4] == [1, 0, 0, 0, 10]
    assert [example["id"] for example in whole["worst"]] == ["10", "11"]
    assert [(part["group"], part["n"]) for part in parts] == [({"part": "0"}, 25), ({"part": "1"}, 25)]
    other = agree(cli, "--label", "percent")
    assert (other["weighted_kappa"], other["spearman"]) == (None, whole["spearman"])
    assert agree(cli, "--label", "percent>=60")["confusion"] == {"tp": 30, "fn": 2, "fp": 0, "tn": 18}


def rated(raters):
    """Twelve dialogues of six responses, each with the mean of some raters' 0 or 1. All agree on the first."""
    random = np.random.RandomState(0)
    human = random.randint(2, size=(12, 6, raters)).mean(axis=2)
    human[:, :2], human[0] = (0, 1), 1
    scores = human + random.normal(size=human.shape)
    records = [
        {"dialogue": d, "part": d % 2, "human": human[d, i], "score": scores[d, i]}
        for d, i in np.ndindex(12, 6)
    ]
    return records, human, scores


@pytest.mark.parametrize("raters", [1, 3])
def test_numeric_labels_are_correlated_pooled_by_group_and_within_groups(cli, raters):
    records, human, scores = rated(raters)
    cli.run(records, "-r", SCORE)
    whole, _, odd = cli.rows("agree", "run", "--label", "human", "--by", "part")
    within, even, _ = cli.rows("agree", "run", "--label", "human", "--by", "part", "--macro", "dialogue")
    for name, theirs in (
        ("pearson", stats.pearsonr),
        ("spearman", stats.spearmanr),
        ("kendall", stats.kendalltau),
    ):
        assert whole[name] == approx(theirs(human.ravel(), scores.ravel())[0])
        assert whole[f"{name}_low"] < whole[name] < whole[f"{name}_high"]
        assert odd[name] == approx(theirs(human[1::2].ravel(), scores[1::2].ravel())[0])
        each = [theirs(human[d], scores[d])[0] for d in range(1, 12)]
        assert -1 < within[f"{name}_low"] < within[name] == approx(np.mean(each))
        assert within[name] < within[f"{name}_high"] < 1
        assert even[name] == approx(np.mean(each[1::2]))
    assert within["macro"] == {"field": "dialogue", "groups": 11, "constant": 1}
    shown = cli("agree", "run", "--label", "human", "--macro", "dialogue").out
    assert "Kendall (tau-b) within dialogue" in shown and "means over 11 values" in shown


def test_macro_needs_numbers_and_groups_that_vary(cli):
    cli.run(rated(3)[0], "-r", SCORE)
    assert (
        "need labels that are numbers"
        in cli("agree", "run", "--label", "human=1", "--macro", "part", code=2).err
    )
    assert "Did you mean `part`" in cli("agree", "run", "--label", "human", "--macro", "prt", code=2).err
    row = agree(cli, "--label", "human", "--macro", "id")
    assert (row["kendall"], row["macro"]["constant"]) == (None, 72) and "constant" in row["notes"]["kendall"]
    assert "pearson" not in agree(cli, "--label", "human=1")


def test_a_joined_file(cli):
    cli.run([{"id": i, "judged": "yes" if i % 2 else "no", "human": "no"} for i in range(20)], "-r", FLAG)
    cli.write([{"key": i, "human": i % 2} for i in reversed(range(10))], "labels.jsonl")
    joined = ["--join", "labels.jsonl", "--map", "id=key"]
    assert "different values" in cli("agree", "run", *joined, "--label", "human", code=2).err
    row = agree(cli, *joined, "--map", "mine=joined.human", "--label", "mine")
    assert (row["n"], row["accuracy"]) == (10, 1)


def test_users_text_stays_text(cli):
    text = "=<b>&\x1b[2J"
    cli.run([r | {"response": text, "system": text} for r in counted(CELLS)], "-r", FLAG)
    for form, banned in {
        "table": "\x1b",
        "csv": ",=<",
        "html": "<b>",
        "latex": "<b>",
        "markdown": "<b>",
    }.items():
        assert banned not in cli("agree", "run", "--label", "human", "--by", "system", "--format", form).out


def read_sheet(name="sheet.csv"):
    return list(csv.DictReader(io.StringIO(Path(name).read_text(encoding="utf-8-sig"))))


def save_sheet(rows, name="sheet.csv", encoding="utf-8", **dialect):
    with open(name, "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def filled(cli):
    """The rows of a sheet, labelled just as the judge flagged them."""
    ids = ["007", "12345678901234567890", "1-2", None]
    records = [
        {"id": ids[i % 4], "response": f"=café; {'bad' if i % 3 else 'good'}", "score": 5 if i % 3 else 1}
        | {"system": "secret", "earlier_verdict": bool(i % 3), "question": "Why?\nSay."}
        for i in range(60)
    ]
    cli.run(records, "-r", SCORE)
    cli("agree", "run", "--sample", 25, "-o", "sheet.csv")
    return [row | {"human": "yes" if "bad" in row["response"] else "no"} for row in read_sheet()]


def test_a_sheet_is_blind_safe_and_seeded(cli, filled):
    assert list(filled[0]) == ["sheet_key", "id", "question", "response", "human"]
    assert all(row["response"].startswith("'=") for row in filled)
    cli("agree", "run", "--sample", 40, "-o", "more.csv")
    cli("agree", "run", "--sample", 25, "-o", "other.csv", "--seed", 1)
    assert read_sheet("more.csv")[:25] == read_sheet() != read_sheet("other.csv")
    cli("agree", "run", "--sample", 25, "-o", "other.csv")
    save_sheet(filled)
    assert "may hold labels" in cli("agree", "run", "--sample", 5, "-o", "sheet.csv", code=2).err
    assert "blind" in cli("agree", "run", "--sample", 5, "-o", "s.csv", "--show", "score", code=2).err


@pytest.mark.parametrize("saved", [{}, {"delimiter": ";"}, {"delimiter": "\t", "encoding": "utf-16"}])
def test_a_sheet_is_read_back_after_a_spreadsheet(cli, filled, saved):
    rows = [row | {"id": "1.23E+19", "response": row["response"][1:], "remark": "ok"} for row in filled]
    save_sheet(sorted(rows, key=lambda row: row["human"]), **saved)
    row = agree(cli, "--join", "sheet.csv", "--label", "human")
    assert (row["n"], row["unlabelled"], row["accuracy"]) == (25, 35, 1)


def test_a_spoiled_sheet_is_refused(cli, filled):
    first, other = filled[0], next(row for row in filled if row["human"] != filled[0]["human"])
    for rows, message in (
        ([first, first], "an earlier row"),
        ([first | {"sheet_key": ""}], "missing or was changed"),
        ([first | {"sheet_key": first["sheet_key"][:-6] + "000000"}], "names no record"),
        ([first | {"sheet_key": other["sheet_key"]}, other | {"sheet_key": first["sheet_key"]}], "sorted"),
    ):
        save_sheet(rows)
        assert message in cli("agree", "run", "--join", "sheet.csv", "--label", "human", code=2).err


def test_a_sheet_belongs_to_its_records(cli, filled):
    save_sheet(filled)
    cli.run("in.jsonl", "-r", "column,name=score,threshold=4")
    assert agree(cli, "--join", "sheet.csv", "--label", "human")["n"] == 25
    cli.run("in.jsonl", "-r", SCORE, "--limit", 20)
    assert "another run" in cli("agree", "run", "--join", "sheet.csv", "--label", "human", code=2).err


def test_an_xlsx_sheet_with_images(cli, picture):
    inline = base64.b64encode(Path(picture("b.png", 9)).read_bytes()).decode()
    picture("data/pictures/a.png")
    records = [
        {"id": "007", "response": "=1+1\x07", "score": 5, "image": "pictures/a.png"},
        {"id": "008", "response": "long " * 9000, "score": 1, "image": inline},
    ]
    cli.run(cli.write(records, "data/in.jsonl"), "-r", SCORE)
    assert "all 2 records" in cli("agree", "run", "--sample", 9, "-o", "out/sheet.xlsx").err
    book = openpyxl.load_workbook("out/sheet.xlsx")
    for _, name, image, response, label in book.active.iter_rows(min_row=2):
        assert response.data_type == "s" and len(response.value) < 32767
        source = "data/pictures/a.png" if name.value == "007" else "b.png"
        assert Path("out", image.value).read_bytes() == Path(source).read_bytes()
        label.value = name.value == "007"
    book.save("out/sheet.xlsx")
    shown = cli("agree", "run", "--join", "out/sheet.xlsx", "--label", "human", "--format", "json")
    assert json.loads(shown.out)["rows"][0]["confusion"] == {"tp": 1, "fn": 0, "fp": 0, "tn": 1}


def test_a_sheet_shows_the_earlier_turns_once_and_as_text(cli):
    said = [("user", "When?"), ("assistant", "At noon."), ("user", "Sure?"), ("assistant", "Yes.")]
    record = {"context": "Noon.", "messages": [{"role": role, "content": text} for role, text in said]}
    cli.run([record], "-r", "faithfulness", "--model", "stub")
    cli("agree", "run", "--sample", 1, "-o", "sheet.csv")
    [row] = csv.DictReader(Path("sheet.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True))
    assert (row["history"], row["question"]) == ("user: When?\nassistant: At noon.", "Sure?")
    assert "messages" not in row
