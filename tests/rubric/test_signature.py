"""The signature changes with all that decides a figure, and with nothing else."""

import re

import pytest
from own_rubrics import BODY, FIVE, weighed, write, write_schema

RECORDS = [{"id": n, "response": f"text {n}", "other": "x"} for n in range(3)]
FLAGGED = FIVE + "threshold = 3\n"


@pytest.fixture
def sign(cli, serve):
    server = serve(weighed('{"score": ', "4", "} Rating: ", "4"))

    def signature(keys=FLAGGED, body=BODY, options="", flags="", records=RECORDS, output="run"):
        rubric = write(keys, body) + options
        return cli.run(records, "-r", rubric, *server.flags, *flags.split(), output=output).info["signature"]

    return signature


def hashes(signature):
    return re.search(r"#(\w{8})\.(\w{6}) ", signature).groups()


@pytest.mark.parametrize(
    "keys",
    [
        FIVE,
        FIVE + "threshold = 4",
        FIVE + 'flag = ">3"',
        FLAGGED.replace("[1, 5]", "[0, 5]"),
        FLAGGED.replace("Rating", "ating"),
        FLAGGED + 'pick = "last"',
        FLAGGED + "scores = { none = 1 }",
        FLAGGED + "logprobs = true",
        FLAGGED + "empty = 1",
        FLAGGED + "attempts = 1",
        FLAGGED + 'controls = "skip"',
        FLAGGED + 'images = "auto"',
    ],
)
def test_a_reading_rule_changes_the_second_hash_alone(sign, keys):
    (prompt, rules), (new_prompt, new_rules) = hashes(sign()), hashes(sign(keys))
    assert prompt == new_prompt and rules != new_rules


@pytest.mark.parametrize("body", [BODY + "!", " " + BODY], ids=["a mark", "a leading space"])
def test_the_wording_changes_the_first_hash_alone(sign, body):
    (prompt, rules), (new_prompt, new_rules) = hashes(sign()), hashes(sign(body=body))
    assert prompt != new_prompt and rules == new_rules


def test_the_schema_and_an_inherited_block_count_as_wording(sign):
    found = set()
    for system, most in (("Rate.", 5), ("Judge.", 5), ("Rate.", 6)):
        keys = write_schema(score={"type": "integer", "maximum": most}) + 'value = "score"'
        write(keys, f"{{% block system %}}{system}{{% endblock %}}", "base")
        found.add(hashes(sign('extends = "base.jinja"', f"{{% block user %}}{BODY}{{% endblock %}}"))[0])
    assert len(found) == 3


def test_every_setting_signs_differently(sign):
    settings = ["", "--votes 2", "--votes 3", "--votes 3 --early-stop", "--param seed=1", "--cache-tag new"]
    settings += ["--param max_tokens=9", "--model other", "--fallback-model other", "--bootstrap"]
    found = [sign(flags=flags) for flags in settings]
    found += [sign(options=options) for options in (",threshold=4", ",flag=<3", ",share=0.1")]
    tables = ("[params]\nseed = 2", "[params]\nmax_tokens = 8", "votes = 2\ntemperature = 1")
    found += [sign(FLAGGED + keys) for keys in tables]
    assert len(set(found)) == len(found)


@pytest.mark.parametrize(
    "change",
    [
        {"keys": FLAGGED + 'description = "Mine"  # a note'},
        {"keys": "threshold = 3.0\n\n" + FIVE},
        {"keys": FLAGGED + 'attempts = 5\nempty = "skip"\ntemperature = 0.2'},
        {"body": f"\n{BODY}\n\n"},
        {"flags": "--concurrency 1 --timeout 9 --cache other --price 1,2 --by other"},
        {"flags": "--map response=other", "records": RECORDS[:2]},
    ],
)
def test_nothing_else_changes_it(sign, change):
    assert sign(**change) == sign()


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({}, None),
        ({"keys": FIVE + "threshold = 4"}, "rubrics differ"),
        ({"flags": "--cache-tag b"}, "judges differ"),
    ],
)
def test_compare_refuses_when_the_runs_sign_differently(cli, sign, change, warning):
    sign(output="old", flags="--cache-tag a")
    sign(output="new", **change)
    said = cli("compare", "old", "new", "--system", "run", "--baseline", "old", code=2 if warning else 0).err
    assert warning in said if warning else "differ" not in said
