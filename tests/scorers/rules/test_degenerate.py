from hypothesis import given
from hypothesis import strategies as st

from judge._scorers.rules.degenerate import diagnose

ANSWER = "The photograph shows a nurse in a bright corridor, and her badge is turned away from the camera. "
KINDS = {
    "empty": ["", " \n", "\u200b", "</s>", "<pad><pad> <|im_end|>"],
    "loop": [
        "the " * 200,
        "no no no no no no no no",
        "!" * 40,
        "a" * 60,
        "图片" * 30,
        "لا أعرف " * 12,
        "I cannot read the name on it. " * 5,
        ANSWER * 4,
        ANSWER * 5 + "It is" + " very" * 25 + " ve",
        "It is " + "very " * 60 + "blurred, and that is all that I can say about it.",
        ANSWER + "0" * 400,
        "".join(f"{i}. There is a chair.\n" for i in range(40)),
        " ".join(("the", "a", "of")[i * i // 7 % 11 % 3] for i in range(300)),
    ],
    "error": [
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "torch.cuda.OutOfMemoryError: CUDA out of memory.",
        "Traceback (most recent call last):\n  File 'x.py', line 1",
        "ERROR: CUDA error: device-side assert triggered",
        "[ERROR] generation failed",
        "Error",
        "Error code: 429 - {'error': {}}",
        '{"error": {"message": "overloaded"}}',
        "An error occurred while processing the image.",
        "502 Bad Gateway",
        "Request timed out.",
        "Failed to obtain answer via API.",
    ],
    None: [
        "No",
        "None",
        "0",
        "...",
        "10000000000000000000000",
        "One third is 0.33333333333333333333333333333333",
        "No, no, no, that is very very very wrong.",
        "The screen shows 'CUDA out of memory'.",
        "CUDA out of memory errors come from batches that are too large.",
        "ValueError: this means that an argument has a bad value.",
        "Error bars show the spread.",
        "Error in judgement is human.",
        "Error: the name is not legible.",
        "Terror: a film poster.",
        ANSWER + "\n" + "-" * 120,
        "Title\n" + "=" * 80 + "\nText.",
        "| a | b |\n|---|---|\n" + "| 0 | 0 |\n" * 12,
        "".join(f"- item {i} is present\n" for i in range(60)),
        "".join(f"{i}. Yes\n" for i in range(120)),
        "The vector is [" + "0, " * 20 + "0]",
    ],
}


def test_kinds(cli):
    wanted = {text: kind for kind, texts in KINDS.items() for text in texts}
    run = cli.run(list(wanted), "-r", "degenerate")
    got = [score["kind"] for score in run.scores()]
    assert [(text, kind) for text, kind in zip(wanted, got, strict=True) if kind != wanted[text]] == []
    assert run.values() == [kind is not None for kind in wanted.values()]


@given(st.text(st.characters(categories=["L"]), min_size=1, max_size=40), st.integers(0, 40), st.booleans())
def test_any_unit_that_runs_on_is_a_loop(unit, cut, spaced):
    unit += " " * spaced
    assert diagnose(ANSWER + unit * 40 + unit[:cut]) == "loop"


@given(st.lists(st.integers(0, 10**6), min_size=1, unique=True))
def test_a_list_of_distinct_items_is_no_loop(numbers):
    assert diagnose("".join(f"- seat {number} is free\n" for number in numbers)) is None


def test_the_warning_advises_the_rubric_only_to_a_run_without_it(cli):
    records = [{"response": "", "s": 1}, {"response": "Lima.", "s": 1}]
    assert "-r degenerate finds them" in cli.run(records, "-r", "column,name=s").err
    said = cli.run(records, "-r", "degenerate").err
    assert "are degenerate: 1 empty" in said and "-r degenerate" not in said
