"""CHAIR. The synonym list, the annotations and NLTK's packages are imitations; `model` tests use the real tagger."""

import hashlib
import io
import json
import re
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from judge._core import InputError
from judge._rubric.official import Downloads
from judge._scorers.captions.chair import scorer, tagger, vocabulary
from judge._scorers.captions.chair.tagger import PartOfSpeech

LIST = """\
person, toddler, baby, passenger, man
dog, mutt,  lapdog, Akita
hot dog, frankfurter
chair, seat
toilet, loo
train
tie, cravat
parking meter
"""
OWN = "chair,synonyms=list.txt"
COCO = f"{OWN},annotations=coco"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def caption(text, *objects, **more):
    return {"response": text, "objects": list(objects), **more}


@pytest.fixture(autouse=True)
def site(sandbox, monkeypatch):
    """A folder that is served in GitHub's place. It also writes the list."""
    Path("list.txt").write_text(LIST)
    folder = Path("site").absolute()
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("JUDGE_SOURCE_URL", f"http://127.0.0.1:{server.server_port}")
    yield folder
    server.shutdown()
    server.server_close()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


class PlainTagger:
    name = tagger.EXACT[-1]

    def __init__(self, downloads):
        pass

    def lemmas(self, text):
        return [word.removesuffix("s") for word in re.findall(r"\w+", text.lower())]


@pytest.fixture
def plain(monkeypatch):
    monkeypatch.setattr(scorer, "Tagger", PlainTagger)


@pytest.mark.parametrize(
    ("lemmas", "expected"),
    [
        ("a mutt and a dog by a toddler", "dog,dog,person"),
        ("a hot dog on a parking meter", "hot dog,parking meter"),
        ("baby dog baby", "dog,person"),
        ("a passenger on a passenger train", "person,train"),
        ("train track", ""),
        ("passenger train track", "train"),
        ("bow tie", "tie"),
        ("a seat near a toilet seat", "toilet"),
        ("a seat near a loo", "chair,toilet"),
        ("lapdog akita", ""),
    ],
)
def test_mentions(lemmas, expected):
    assert ",".join(vocabulary.Vocabulary(LIST).mentions(lemmas.split())) == expected


def test_a_later_line_wins_a_shared_word():
    assert vocabulary.Vocabulary("bat, club\nsandwich, club").mentions(["club"]) == ["sandwich"]


def test_the_figures_are_pooled_and_count_repeats(cli, plain):
    records = [
        caption("A man, a dog, and two more dogs.", "person", "tie"),
        caption("A train, the train.", "train"),
        caption("", "chair"),
        caption("Nothing."),
    ]
    run = cli.run(records, "-r", OWN)
    figures = [run.figure(OWN, name)["value"] for name in ("official", "chair_s", "chair_i", "recall")]
    assert figures == [25, 0.25, 0.4, 0.5]
    first = run.scores()[0]
    assert (first["mentioned"], first["hallucinated"]) == (["person", "dog", "dog"], ["dog", "dog"])
    assert [score["flag"] for score in run.scores()] == [True, False, False, False]


def test_with_no_mention_there_is_no_share_of_mentions(cli, plain):
    run = cli.run([caption("Fog."), caption("Mist.")], "-r", OWN)
    assert [run.figure(OWN, name)["value"] for name in ("chair_s", "chair_i", "recall")] == [0, None, None]


def test_systems_are_grouped_and_images_clustered(cli, plain):
    records = [
        {"image_id": image, "model": model, "caption": text, "objects": ["dog"]}
        for model, text in (("good", "a dog"), ("bad", "a man"))
        for image in (1, 2)
    ]
    run = cli.run(records, "-r", OWN)
    assert [run.figure(OWN, "official", system=name)["value"] for name in ("good", "bad")] == [0, 100]
    assert "cluster=image_id" in run.out


def test_objects_in_a_csv(cli, plain):
    cells = ['"[""dog"", ""person""]"', "\"['dog', 'man']\"", '"Dog, person"', "dog;hot_dog", "[]", ""]
    Path("in.csv").write_text("response,objects\n" + "".join(f"a man with a dog,{c}\n" for c in cells))
    scores = cli.run("in.csv", "-r", OWN, code=1).scores()
    assert [score.get("hallucinated") for score in scores] == [
        [],
        [],
        [],
        ["person"],
        ["person", "dog"],
        None,
    ]
    assert "write []" in scores[-1]["reason"]


def test_names_outside_the_list_are_said(cli, plain):
    run = cli.run([caption("a dog", "dog", "cloud")], "-r", OWN)
    assert "'cloud'" in run.err
    assert run.figure(OWN, "recall")["value"] == 1
    assert "no name in `objects`" in cli.run([caption("a dog", 18)], "-r", OWN, output="b", code=2).err


def test_bad_options_and_input(cli, plain):
    def error(rubric):
        return cli.run([{"response": "a dog"}], "-r", rubric, code=2).err

    Path("empty.txt").write_text("\n")
    assert "annotations=FOLDER" in error(OWN)
    assert "Keep one" in error(f"{OWN},source=x")
    assert "empty.txt is empty" in error("chair,synonyms=empty.txt")
    assert "instances_val2014.json" in error(COCO)
    assert "source=DIR" in error("chair")


def test_the_official_list_is_downloaded_once_or_read_from_a_checkout(cli, plain, site, monkeypatch):
    records = [caption("a mutt", "dog")]
    served = site / vocabulary._REPOSITORY / vocabulary._COMMIT / "data/synonyms.txt"
    put(served, LIST.encode())
    assert "differs from the official file" in cli.run(records, "-r", "chair", code=2).err
    monkeypatch.setattr(vocabulary, "_SHA256", sha256(LIST.encode()))
    first = cli.run(records, "-r", "chair")
    assert "BSD-2-Clause" in first.err
    served.unlink()
    put(Path("clone/data/synonyms.txt"), LIST.encode())
    for number, rubric in enumerate(("chair", "chair,source=clone", OWN)):
        run = cli.run(records, "-r", rubric, output=f"run{number}")
        assert f"chair (synonyms {sha256(LIST.encode())[:8]}, NLTK" in run.out
        assert notes(run) == []


def notes(run):
    return re.findall(r"[^\"]*(?:not comparable|may split)[^\"]*", (run.folder / "run.json").read_text())


def test_another_list_and_another_nltk_are_noted(cli, plain, monkeypatch):
    monkeypatch.setattr(PlainTagger, "name", "NLTK 9.0")
    list_note, nltk_note = notes(cli.run([caption("a dog", "dog")], "-r", OWN))
    assert list_note.startswith("The synonym list is not the official one")
    assert nltk_note.startswith("NLTK 9.0 may split")


@pytest.fixture
def coco(plain):
    """Images 1 and 2 are in val, and 3 in train. Image 2 has no instance."""
    categories = [{"id": 7, "name": "dog"}, {"id": 9, "name": "train"}]
    for split, images, labels, captions in (
        ("val", [1, 2], [(1, 7), (1, 7)], [(1, "A man walks."), (2, "An empty seat.")]),
        ("train", [3], [(3, 9)], [(3, "Rails.")]),
    ):
        listed = {"images": [{"id": image} for image in images]}
        instances = [{"image_id": i, "category_id": c, "segmentation": [[0.5]]} for i, c in labels]
        documents = {
            "instances": listed | {"annotations": instances, "categories": categories},
            "captions": listed | {"annotations": [{"image_id": i, "caption": c} for i, c in captions]},
        }
        for kind, document in documents.items():
            put(Path(f"coco/annotations/{kind}_{split}2014.json"), json.dumps(document).encode())
    return Path("coco/annotations")


ANSWERS = [{"image_id": image, "caption": "A man and a dog."} for image in (1, 2, 3)]


@pytest.mark.parametrize(
    "document",
    [
        ANSWERS,
        {"overall": {"CIDEr": 1.0}, "imgToEval": {str(row["image_id"]): row for row in ANSWERS}},
        [row | {"image_id": f"{row['image_id']:012}"} for row in ANSWERS],
        [{"image": f"val/COCO_val2014_{i:012}.jpg", "response": "A man and a dog."} for i in (1, 2, 3)],
    ],
    ids=["array", "imgToEval", "padded", "file names"],
)
def test_the_truth_comes_from_instances_and_captions(cli, coco, document):
    Path("answers.json").write_text(json.dumps(document))
    run = cli.run("answers.json", "-r", COCO)
    assert [result["record"]["objects"] for result in run.results] == [
        ["dog", "person"],
        ["chair"],
        ["train"],
    ]
    assert run.values() == [0, 1, 1]


def test_train_is_not_opened_for_images_of_val(cli, coco):
    (coco / "instances_train2014.json").write_text("{")
    assert cli.run(ANSWERS[:2], "-r", COCO).values() == [0, 1]
    assert "instances_train2014.json is damaged" in cli.run(ANSWERS, "-r", COCO, output="b", code=2).err


def test_an_unknown_image_stops_the_run_before_it_starts(cli, coco):
    run = cli.run([*ANSWERS, {"image_id": 404, "caption": "A dog."}], "-r", COCO, code=2)
    assert "lack 1 of the 4 images, such as 404" in run.err
    assert not run.folder.exists()
    assert "--map image_id=COLUMN" in cli.run([{"response": "A dog."}], "-r", COCO, code=2).err


def test_a_replay_needs_no_tagger_list_or_annotations(cli, coco, monkeypatch):
    (coco / "captions_train2014.json").unlink()
    run = cli.run(ANSWERS, "-r", COCO)
    assert "lack the instances or the captions of 1 of the 3 images" in "".join(notes(run))
    Path("list.txt").unlink()
    coco.rename("gone")
    monkeypatch.setattr(scorer, "Tagger", None)
    assert "replay matches" in cli("replay", "run", "-o", "again").out


def test_without_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "nltk", None)
    assert 'pip install ".[chair]"' in cli.run([caption("a dog", "dog")], "-r", OWN, code=2).err


def test_lemmas():
    index = b"  1 a line of the licence\nglass n\nglasses n\ndog n\nmouse n\nman n\nmen n\n"
    nouns = PartOfSpeech("noun", {"index.noun": index, "noun.exc": b"mice mouse\nmen man\n"})
    words = ["glasses", "dogs", "dogss", "mice", "men", "cats", "s"]
    assert [nouns.lemma(word) for word in words] == ["glass", "dog", "dog", "mouse", "men", "cats", "s"]


def test_data_comes_from_nltks_path_or_else_is_downloaded(site):
    files, archive = {"words.txt": b"dog\n"}, io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("toy/words.txt", b"dog\n")
    package = tagger.Package(
        "corpora/toy", "MIT", sha256(archive.getvalue()), {"words.txt": sha256(b"dog\n")}
    )
    online, offline = Downloads(Path("kept"), allowed=True), Downloads(Path("kept"))
    put(Path("unpacked/corpora/toy/words.txt"), b"dog\r\n")
    put(Path("packed/corpora/toy.zip"), archive.getvalue())
    put(Path("changed/corpora/toy/words.txt"), b"cat\n")
    for folder in ("unpacked", "packed"):
        assert tagger.read(package, [Path("changed"), Path(folder)], offline) == files
    with pytest.raises(InputError, match=r"could not be downloaded.*nltk\.downloader.*NLTK_DATA"):
        tagger.read(package, [Path("changed")], online)
    served = site / "nltk/nltk_data" / tagger._COMMIT / "packages/corpora/toy.zip"
    put(served, archive.getvalue() + b"!")
    with pytest.raises(InputError, match="checksum"):
        tagger.read(package, [], online)
    put(served, archive.getvalue())
    assert tagger.read(package, [], online) == files
    assert tagger.read(package, [], offline) == files


@pytest.mark.model
def test_the_real_tagger(cli):
    expected = {
        "Two babies are seated near the trains.": ["person", "chair", "train"],
        "Mr. Lee's dog eats hot dogs. A tie!": ["dog", "hot dog", "tie"],
        "Three men.": [],
        "A dog's\nbone and a man's hat.": ["person"],
        "A dog—asleep.": [],
    }
    run = cli.run([caption(text, "dog") for text in expected], "-r", OWN)
    assert [score["mentioned"] for score in run.scores()] == list(expected.values())
    assert "replay matches" in cli("replay", "run", "-o", "again").out


def test_it_completes_its_input_in_a_cascade_too(cli, plain):
    rubrics = ["-r", "column,name=p,threshold=0.5", "-r", f"{OWN},cascade=column,band=0:1"]
    assert "what is in each image" in cli.run([{"response": "A dog.", "p": 0.5}], *rubrics, code=2).err


def test_the_official_figure_reads_as_a_percentage_beside_the_fractions(cli):
    run = cli.run([caption("a dog", "dog"), caption("a dog", "cat")], "-r", OWN)
    assert " 50.0 [" in run.out and " 0.500 [" in run.out
    assert "chair_s in percent, from 0 to 100" in (run.folder / "report.html").read_text(encoding="utf-8")
