"""`judge agree` against labels that are spans."""

import csv
import json

import pytest
from pytest import approx

import judge

RESPONSE = "The sky is blue. Cats can fly. Tea is wet."
SKY, CATS, TEA = (0, 16), (17, 30), (31, 42)


def marking(everything):
    """Marks the record's `found` as unsupported, and with `everything` the other sentences as supported."""

    @judge.scorer(name="marks", flag=">0", better="lower")
    def marks(record):
        found = [tuple(span) for span in record["found"]]
        spans = [
            {"start": start, "end": end, "label": "unsupported" if (start, end) in found else "supported"}
            for start, end in ((SKY, CATS, TEA) if everything else found)
        ]
        return judge.Score("ok", len(found), spans=spans)

    return marks


def run(*cases, times=1, everything=True):
    records = [{"response": RESPONSE, "found": found, "spans": spans} for found, spans in cases * times]
    return judge.run(
        [r | {"id": n, "doc": n // 8} for n, r in enumerate(records)], marking(everything), output="run"
    )


@pytest.mark.parametrize("everything", [True, False])
@pytest.mark.parametrize(
    "fly",
    [[[22, 29]], [{"start": 22, "end": 29, "text": "can fly"}], ["can fly"], "[[22, 29]]", "['can fly']"],
)
def test_spans_give_figures_for_records_sentences_and_characters(fly, everything):
    cases = ([CATS], fly), ([CATS, TEA], []), ([], fly), ([], []), ([SKY], None)
    [row] = judge.agree(run(*cases, times=12, everything=everything), label="spans").rows
    assert (row["confusion"], row["unlabelled"]) == ({"tp": 12, "fn": 12, "fp": 12, "tn": 12}, 12)
    expected = {"sentence_precision": 1 / 3, "sentence_recall": 1 / 2, "sentence_f1": 2 / 5}
    for name, value in (expected | {"character_f1": 2 * 7 / (14 + 13 + 13 + 11)}).items():
        assert row[f"{name}_low"] < row[name] == approx(value) and row[name] < row[f"{name}_high"]


def test_the_sentences_of_one_record_are_not_independent():
    everywhere = [SKY, CATS, TEA]
    done = run((everywhere, [[0, 42]]), ([], [[0, 42]]), times=20)
    [row] = judge.agree(done, label="spans").rows
    assert row["sentence_recall_high"] - row["sentence_recall_low"] > 0.29  # 120 independent ones give 0.18
    [row] = judge.agree(done, label="spans", cluster="doc").rows
    assert row["sentence_f1_low"] is None and "clusters" in row["notes"]["sentence_f1"]


def test_spans_in_a_joined_csv_and_a_measure_that_marks_none(cli):
    records = [{"id": n, "response": RESPONSE, "found": [CATS], "x": 1} for n in range(3)]
    judge.run(records, [marking(True), "column,name=x,threshold=1"], output="run")
    with open("labels.csv", "w", newline="") as file:
        csv.writer(file).writerows([("id", "spans"), (0, json.dumps([{"text": "Cats"}])), (1, "[]"), (2, "")])
    arguments = ["agree", "run", "--join", "labels.csv", "--label", "spans"]
    marks, column = cli.rows(*arguments)
    assert (marks["n"], marks["sentence_precision"], column["accuracy"], column["sentence_f1"]) == (
        2,
        0.5,
        0.5,
        None,
    )
    assert "marks no spans" in cli(*arguments).out


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([[40, 43]], r"record 2 \(id `1`\): the span \[40, 43\] is outside the response, of 42 characters"),
        ([[-1, 3]], "outside the response"),
        ([[5, 5]], "holds nothing"),
        ([[0.5, 3]], "no offset"),
        ([3, 9], "is no span"),
        (["Dogs"], "does not hold 'Dogs'"),
        ([{"start": 0, "end": 3, "text": "Cats"}], "holds 'The'"),
        ("yes", "`yes` is not"),
    ],
)
def test_a_span_that_does_not_fit_is_refused(spans, message):
    with pytest.raises(judge.InputError, match=message):
        judge.agree(run(([CATS], []), ([CATS], spans)), label="spans")


def test_a_quote_that_repeats_draws_a_warning(cli):
    run(([SKY], [" is "]))
    assert "more than once" in cli("agree", "run", "--label", "spans").err
