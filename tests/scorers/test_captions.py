"""The caption measures. Expected scores are pycocoevalcap 1.2's, with each caption tokenized alone."""

import gzip
import importlib.metadata
import json
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from pytest import approx

from judge._scorers.captions import tuple_f1

CAPTIONS = [
    (
        "A cyclist rides a red bicycle down the street.",
        [
            "A man is riding a red bike along the road.",
            "Someone cycles down a street.",
            "A cyclist on a city street",
        ],
    ),
    (
        "Two children are playing with a large dog.",
        ["A couple of kids play with a big dog.", "Two kids and their dog in a yard."],
    ),
    ("A bowl of soup on a table.", ["a bowl of soup on a table", "Hot soup next to a spoon."]),
    ("", ["A boat in a harbour.", "Boats are moored at a pier."]),
    (
        "**Scene:** the U.S. flag (small) isn't flying; it's 2 1/2 ft. wide.",
        ["A small US flag that is not flying, 2 1/2 feet wide."],
    ),
    ("the the the the cat the the", ["The cat sleeps on the sofa in the sun.", "..."]),
    ("An F1 car in front of a lot of people.", ["What do many people see before a racing car?", ""]),
]
OFFICIAL = {
    "bleu": (
        {"bleu1": 0.533257587, "bleu2": 0.32987277, "bleu3": 0.224940705, "bleu4": 0.181773196},
        [7e-09, 7e-09, 1.0, 0.0, 3e-09, 6e-09, 0.0],
    ),
    "rouge-l": (
        {"score": 0.409896076},
        [0.553287982, 0.349236641, 1.0, 0.0, 0.371498173, 0.488977956, 0.106271777],
    ),
    "cider": (
        {"score": 1.271897819},
        [0.989585299, 0.914729411, 5.291027644, 0.0, 0.805255183, 0.590787475, 0.31189972],
    ),
    "meteor": (
        {"score": 0.303711455},
        [0.286996228, 0.379782431, 1.0, 0.0, 0.344010949, 0.164638289, 0.216139582],
    ),
}
RECORDS = [{"id": i, "response": ours, "references": theirs} for i, (ours, theirs) in enumerate(CAPTIONS)]
CIDER = OFFICIAL["cider"][1]

needs_meteor = pytest.mark.skipif(not find_spec("pycocoevalcap"), reason="needs the `meteor` extra")
needs_parser = pytest.mark.skipif(not find_spec(tuple_f1.MODEL), reason="needs spaCy's English model")


def pair(response, *references):
    return {"response": response, "references": references}


@pytest.mark.parametrize("rubric", ["bleu", "rouge-l", "cider", pytest.param("meteor", marks=needs_meteor)])
def test_scores_equal_the_official_ones_and_replay(cli, rubric):
    unusable = [{"id": "x", **pair("A cat.")}, {"id": "y", **pair("A cat.", {"raw": "A cat."})}]
    run = cli.run([*RECORDS, *unusable], "-r", rubric, code=1)
    figures, values = OFFICIAL[rubric]
    assert run.values() == approx([*values, None, None], abs=1e-8)
    assert "no `reference`" in run.scores()[-2]["reason"]
    assert {metric: run.figure(rubric, metric)["value"] for metric in figures} == approx(figures, abs=1e-8)
    cli("replay", "run", "-o", "again", code=1)  # a difference would be 4


@pytest.mark.parametrize("with_ids", [True, False])
def test_cider_is_the_same_beside_another_system(cli, with_ids):
    ours = [(record if with_ids else record | {"id": None}) | {"system": "a"} for record in RECORDS]
    others = [record | {"system": "b", "response": "A dog."} for record in ours[:3]]
    assert cli.run(ours + others, "-r", "cider").values()[: len(ours)] == approx(CIDER, abs=1e-8)


def test_cider_fits_each_corpus_apart(cli):
    records = [record | {"set": "one"} for record in RECORDS] + [RECORDS[0] | {"set": "two"}, RECORDS[1]]
    assert "`two` has the references of one image" in cli.run(records, "-r", "cider,corpus=set", code=2).err
    run = cli.run([*records, RECORDS[1] | {"set": "two"}], "-r", "cider,corpus=set", code=1)
    assert run.values()[: len(CIDER)] == approx(CIDER, abs=1e-8)
    assert "2 images of `two`" in run.err
    assert "has no `set`" in cli.run(RECORDS, "-r", "cider,corpus=set", code=2).err


def test_cider_warns_only_where_it_misleads(cli):
    many = [{"id": i, **pair(f"Bus {i}.", f"Bus number {i}.")} for i in range(200)]
    assert "warning" not in cli.run(many, "-r", "cider").err
    assert "only 5 images" in cli.run(many[:5], "-r", "cider").err
    long = [record | {"response": " ".join(map(str, range(50)))} for record in many]
    assert "long captions" in cli.run(long, "-r", "cider").err
    twice = many + [record | {"id": f"again-{record['id']}"} for record in many]
    assert "200 records repeat" in cli.run(twice, "-r", "cider").err


def test_unigram(cli):
    records = [
        pair("Dog runs fast", "dog runs park"),
        pair("**A (red) red** hat", "a cap", "red cap"),
        pair("", "a"),
    ]
    assert [score["stats"] for score in cli.run(records, "-r", "unigram").scores()] == [
        approx({"precision": share, "recall": share}) for share in (2 / 3, 2 / 3, 0)
    ]


def write_coco(**extra):
    results = [{"image_id": i, "caption": ours, **extra} for i, (ours, _) in enumerate(CAPTIONS)]
    entries = [{"image_id": i, "caption": text} for i, (_, theirs) in enumerate(CAPTIONS) for text in theirs]
    entries = [{"image_id": 99, "caption": "A dog that no result describes."}, *reversed(entries)]
    annotations = [{"id": number, **entry} for number, entry in enumerate(entries)]
    images = [{"id": i, "file_name": f"{i}.jpg"} for i in range(len(CAPTIONS))]
    Path("results.json").write_text(json.dumps(results))
    Path("captions.json").write_text(json.dumps({"info": {}, "images": images, "annotations": annotations}))


@pytest.mark.parametrize("extra", [{}, {"id": 3}])
def test_coco_files(cli, extra):
    write_coco(**extra)
    run = cli.run("results.json", "--join", "captions.json", "-r", "cider")
    assert run.values() == approx(CIDER, abs=1e-8)


def test_a_broken_coco_annotation_is_named(cli):
    write_coco()
    Path("captions.json").write_text(
        '{"annotations": [{"image_id": 0, "caption": "A bus."}, {"image_id": 1}]}'
    )
    error = cli.run("results.json", "--join", "captions.json", "-r", "bleu", code=2).err
    assert "captions.json, annotation 2" in error


def test_caption_is_not_the_response_beside_a_prediction(cli):
    records = [{"image_id": 5, "caption": "a bus", "prediction": "a car"}]
    assert cli.run(records, "-r", "rouge-l", "--map", "reference=caption").values() == approx([0.5])


@pytest.fixture
def tables():
    """A folder laid out like METEOR's, whose only paraphrase is a made-up one."""
    pytest.importorskip("snowballstemmer")
    Path("tables/data").mkdir(parents=True)
    with zipfile.ZipFile("tables/meteor-1.5.jar", "w") as jar:
        for name in ("function/english.words", "nonbreaking/english.prefixes"):
            jar.writestr(name, "the\n")
        for name in ("synsets", "exceptions"):
            jar.writestr(f"synonym/english.{name}", "")
    table = Path("tables/data/paraphrase-en.gz")
    table.write_bytes(gzip.compress(b"0.5\nblue moon\ngreen cheese"))
    return table


def test_meteor_from_a_folder_replays_without_it(cli, tables, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    run = cli.run([pair("Blue moon", "green cheese")], "-r", "meteor,data=tables")
    assert run.values() == approx([0.6])
    tables.unlink()
    cli("replay", "run", "-o", "again")
    replies = Path("run/replies.jsonl")
    replies.write_text(replies.read_text().replace("[2,", "["))
    cli("replay", "run", "-o", "third", code=4)


def test_meteor_says_what_is_missing(cli, tables, monkeypatch):
    def error(rubric):
        return cli.run(RECORDS, "-r", rubric, code=2).err

    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    assert 'pip install ".[meteor]"' in error("meteor")
    assert "meteor-1.5.jar is missing" in error("meteor,data=elsewhere")
    tables.write_bytes(tables.read_bytes()[:-12])
    assert "paraphrase-en.gz is damaged" in error("meteor,data=tables")
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "3.0.1")
    assert "snowballstemmer 3.0.1" in error("meteor,data=tables")


@needs_parser
def test_tuple_f1_and_its_replay_without_spacy(cli, monkeypatch):
    reference = "A brown dog is chasing a ball."
    responses = ["A photo of brown dogs chasing balls.", "A black dog is chasing a ball.", ""]
    run = cli.run([*(pair(text, reference) for text in responses), pair("A dog.", "...")], "-r", "tuple-f1")
    assert run.values() == [1, 0.75, 0, None]
    assert run.scores()[1]["unmatched"] == [["dog", "black"]]
    assert tuple_f1.MODEL in run.info["signature"]
    tuple_f1.parser.cache_clear()
    tuple_f1.facts_of.cache_clear()
    monkeypatch.setitem(sys.modules, "spacy", None)
    cli("replay", "run", "-o", "again")


def test_tuple_f1_says_what_is_missing(cli, monkeypatch):
    tuple_f1.parser.cache_clear()
    if find_spec("spacy"):
        monkeypatch.setattr(tuple_f1, "MODEL", "no_such_model")
        assert "python -m spacy download" in cli.run(RECORDS, "-r", "tuple-f1", code=2).err
    monkeypatch.setitem(sys.modules, "spacy", None)
    assert 'pip install ".[tuples]"' in cli.run(RECORDS, "-r", "tuple-f1", code=2).err
