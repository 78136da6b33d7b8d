"""Which records are judged: those of the files that a pattern matches, or a random sample."""

from collections import Counter
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import judge
from judge._records import Selection, read
from judge._records.dataset import drawn

ANSWERS = "eval/{dataset}/answers/{system}_seed{seed}.jsonl"
LLAVA = [
    *("--join", "eval/{dataset}/questions.jsonl", "--image-folder", "eval/{dataset}/images"),
    *("--map", "response=text", "--map", "question=joined.text"),
]
ROWS = [{"response": f"answer {number}"} for number in range(40)]


@pytest.fixture
def llava(cli, picture):
    """Two data sets with the same ids, questions and image names."""
    for shade, dataset in enumerate(("pope", "wild")):
        picture(f"eval/{dataset}/images/1.png", shade)
        asked = {"question_id": 0, "image": "1.png", "text": "Is there a dog?", "category": dataset}
        cli.write([asked], f"eval/{dataset}/questions.jsonl")
        for system, seed in product(("base", "ours_v2"), "12"):
            answer = {
                "question_id": 0,
                "prompt": "Is there a dog? One word.",
                "text": "No",
                "model_id": "ckpt",
            }
            cli.write([answer], ANSWERS.format(dataset=dataset, system=system, seed=seed))


def test_one_command_judges_llavas_folder(cli, llava):
    run = cli.run(ANSWERS, *LLAVA, "-r", "caption-hallucination", "--model", "stub", "--by", "dataset")
    found = [tuple(r["record"][name] for name in ("dataset", "system", "seed")) for r in run.results]
    assert found == list(product(("pope", "wild"), ("base", "ours_v2"), "12"))
    assert all(r["record"]["category"] == r["record"]["dataset"] for r in run.results)
    assert sorted(Counter((r["record"]["dataset"], *r["images"]) for r in run.results).values()) == [4, 4]
    assert len({r["images"][0] for r in run.results}) == 2
    cli("replay", "run", "-o", "again")


def test_the_parts_of_a_path_name_the_joined_file_too(llava):
    files = sorted(Path("eval").glob("*/answers/base_seed1.jsonl"))
    selection = Selection(map={"question": "joined.text"}, join="eval/{parent}/questions.jsonl")
    with read(files, selection) as dataset:
        assert [record.get("category") for record in dataset] == ["pope", "wild"]


def test_a_pattern_that_finds_nothing_is_bad_input(cli, llava):
    assert "no file matches" in cli.run("eval/{dataset}/replies.jsonl", "-r", "degenerate", code=2).err
    Path("eval/wild/questions.jsonl").unlink()
    assert "eval/wild/questions.jsonl" in cli.run(ANSWERS, *LLAVA, "-r", "degenerate", code=2).err


def test_a_file_with_braces_in_its_name_is_no_pattern(cli):
    cli.write(["a"], "b.jsonl")
    assert len(cli.run(cli.write(["a"], "{x}.jsonl"), "-r", "degenerate").results) == 1


def test_a_sample_is_seeded_ordered_nested_and_recorded(cli):
    def numbers(*flags):
        return [int(result["id"]) for result in cli.run(ROWS, "-r", "degenerate", "--sample", *flags).results]

    five = numbers(5)
    assert len(five) == 5 and five == sorted(five) == numbers(5, "--seed", 0) != [1, 2, 3, 4, 5]
    assert set(five) < set(numbers(12)) and len(numbers(99)) == 40
    assert numbers(5, "--seed", 7) != five
    info = judge.load("run").info
    assert (info["selection"]["sample"], info["selection"]["seed"]) == (5, 7)
    assert (info["inputs"][0]["records"], info["inputs"][0]["sampled_from"]) == (5, 40)
    cli("replay", "run", "-o", "again")
    assert "--param seed=N" in cli.run(ROWS, "-r", "degenerate", "--seed", 7, code=2).err


def test_every_record_of_every_file_is_as_likely_to_be_drawn():
    samples = (drawn([2, 8], 3, seed) for seed in range(2000))
    counts = Counter((file, n) for sample in samples for file, numbers in enumerate(sample) for n in numbers)
    assert len(counts) == 10 and all(520 < count < 680 for count in counts.values())


def test_a_sample_keeps_a_frames_index_and_draws_whole_pairs():
    frame = pd.DataFrame(ROWS, index=range(100, 140))
    scored = judge.run(frame, "degenerate", sample=5).to_pandas()
    assert list(frame.loc[scored.index, "response"]) == list(scored["response"])
    rows = [{"id": n, "system": system, "response": f"{system} {n}"} for n in range(20) for system in "ab"]
    assert len(judge.run(rows, "pairwise,baseline=a", model="stub", sample=6).results) == 6
