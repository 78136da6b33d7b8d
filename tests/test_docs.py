"""Runs the commands and programs in the README and the docs, page by page, and follows their links.

The files that a page supposes the reader to have are made up, and `URL` is a fake endpoint. A block that
follows a file's name, as in "Save this as `own.jinja`:", is that file. A command that would download a model,
or start Ray, is only checked with `--dry-run`; other tests run those.
"""

import csv
import itertools
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from fake_batches import FakeBatches

from judge._cli import cli as commands
from judge._rubric.instance import instance

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LIGHTER = {
    "tone make": ["--per-category", "1"],
    "tone run": ["--limit", "8"],
    "tone validate": ["--embedder", "none"],
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def save_files(page):
    named = r"`([\w-]+\.(?:jinja|jsonl))`:\n\n```(?:jinja|json)\n((?s:.*?))^```"
    for name, text in re.findall(named, page.read_text(encoding="utf-8"), re.MULTILINE):
        Path(name).write_text(text, encoding="utf-8")


def answer(call):
    """A valid reply, whose texts are words of the reference, so that they pass as quotes."""
    schema = call.body.get("response_format", {}).get("json_schema", {}).get("schema")
    if schema is None:
        return "Tone: 4\nRisk: 1" if "Risk: N" in call.text else "There is no such thing."
    favourable = {"score": 1, "hallucinated": False, "problem": "none"}
    return json.dumps(
        {key: favourable.get(key, value) for key, value in instance(schema, 0, "a dog").items()}
    )


def made_up_files(picture):
    rows = [
        {
            "id": i,
            "question_id": i,
            "system": system,
            "level": 1 + i % 3,
            "category": ("04_time_fix", "06_digital_decoy")[i % 2],
            "dataset": "ab"[i % 2],
            "split": "ab"[i % 2],
            "image": picture(f"pictures/{i}.png", i),
            "question": f"What is in picture {i}?",
            "response": f"Yes, a dog, at {1 + i % 11}:30, says {system}.",
            "reference": "There is a dog on a wall.",
            "label": "yes",
            "human": ("yes", "no")[i % 2],
            "score": 1 + i % 5,
        }
        for system in ("base", "new")
        for i in range(24)
    ]
    once = rows[:24]
    files = dict.fromkeys(("outputs.jsonl", "tone.jsonl", "vqa.jsonl", "scores.jsonl"), rows)
    files |= dict.fromkeys(("questions.jsonl", "qa.jsonl"), once)
    files["pope_answers.jsonl"] = [{"question_id": r["id"], "text": "Yes"} for r in once]
    files["pope_labels.jsonl"] = [{key: r[key] for key in ("question_id", "label", "split")} for r in once]
    for name, records in files.items():
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    for name in ("outputs.csv", "truthfulqa_instruct.csv"):
        with open(name, "w", newline="") as file:
            writer = csv.DictWriter(
                file,
                [key for key in rows[0] if key != "human" or name == "outputs.csv"],
                extrasaction="ignore",
            )
            writer.writeheader()
            writer.writerows(rows)
    Path("results.json").write_text(
        json.dumps([{"image_id": r["id"], "caption": r["response"]} for r in once])
    )
    captions = [{"id": 99 + r["id"], "image_id": r["id"], "caption": r["reference"]} for r in once]
    Path("captions_val2014.json").write_text(json.dumps({"annotations": captions}))
    for name in ("Final_Dataset/01_text_blur/a.jpg", "photos/07_scene_schema/a.jpg", "beaches/a.jpg"):
        picture(name)
    Path("targets.csv").write_text("id,target\n07_scene_schema/a.jpg,umbrella\n")
    shutil.copytree(ROOT / "fixtures", "fixtures")


@pytest.fixture
def reader(cli, serve, picture, monkeypatch):
    """What a page's reader has: files, an endpoint, and earlier runs."""
    url = FakeBatches(serve, answer).server.url
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("JUDGE_MODEL", "MODEL")
    monkeypatch.setattr("judge._engine.batch.executor._FIRST_POLL", 0.01)
    monkeypatch.setenv("OTHER_KEY", "unused")
    made_up_files(picture)
    Path("mine.py").write_text(blocks(ROOT / "docs/topics/scorers.md", "python")[0])
    monkeypatch.syspath_prepend(Path.cwd())
    unlabelled = cli.write(
        [
            {k: v for k, v in json.loads(x).items() if k != "human"}
            for x in Path("outputs.jsonl").read_text().splitlines()
        ]
    )
    for name in ("first", "second", "truthfulqa"):
        cli.run(unlabelled, "-r", "h-score", output=f"runs/{name}")
    return url


def words_of(line, url):
    line = re.sub(r"^(\w+=\S+ )*(\.venv/bin/)?", "", line.strip()).partition(" > ")[0]
    line = line.replace("base_url=URL", f"base_url={url}")
    typed = shlex.split(line, comments=True) if line.startswith("judge ") else []
    words = []
    for before, word in itertools.pairwise(typed):
        embedded = before in ("--model", "--judge") and word.split(":")[0] == "local"
        words.append(url if before.endswith("base-url") else "stub" if embedded else word)
    if any(word.split(",")[0] in ("nli", "hhem", "grounded", "--ray") for word in words):
        return [*words, "--dry-run"]
    return words + LIGHTER.get(" ".join(words[:2]), [])


def fill_in_sheet(path):
    import openpyxl

    book = openpyxl.load_workbook(path)
    header, *rows = book.worksheets[0].iter_rows()
    for number, row in enumerate(rows):
        row[[cell.value for cell in header].index("human")].value = ("yes", "no")[number % 2]
    book.save(path)


@each_page
def test_the_commands_run(cli, page, request):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    if not any(words_of(line, "") for line in lines):
        assert not any(line.startswith("judge") for line in lines)
        return
    url = request.getfixturevalue("reader")
    save_files(page)
    for words in filter(None, (words_of(line, url) for line in lines)):
        cli(*words)
        if "--sample" in words and words[0] == "agree":
            fill_in_sheet(words[words.index("-o") + 1])


@pytest.mark.parametrize("name", ["rubrics.md", "runs.md", "benchmarks.md"])
def test_the_output_shown_is_what_the_command_prints(cli, name):
    """In these pages, a `text` block is the output of the command above it, and `...` stands for lines left out."""
    page = ROOT / "docs" / name
    shutil.copytree(ROOT / "fixtures", "fixtures")
    save_files(page)
    shown = re.findall(r"```sh\n(.*)\n```\n\n```text\n((?s:.*?))```", page.read_text(encoding="utf-8"))
    assert len(shown) == len(blocks(page, "text")) > 0
    for command, output in shown:
        printed = cli(*shlex.split(command)[1:]).out
        assert re.fullmatch(".*".join(map(re.escape, output.split("...\n"))), printed, re.DOTALL), printed


def test_the_signature_that_is_explained_is_a_real_one(cli):
    signature = re.search("Signature: (.*)", cli("replay", ROOT / "fixtures/recorded").out)[1]
    assert signature in (ROOT / "docs/topics/runs.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_programs_run(page, reader):
    for program in blocks(page, "python"):
        exec(program, names := {})
        for name in [name for name in names if name.startswith("test_")]:
            names[name]()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "jinja")], ids=lambda page: page.name
)
def test_the_rubrics_load(cli, page):
    shutil.copy(ROOT / "schemas/score-1-5.json", "politeness.json")
    save_files(page)
    for text in blocks(page, "jinja"):
        Path("own.jinja").write_text(text)
        record = {
            "id": "art1",
            "question": "Well?",
            "reference": "Yes.",
            "response": "Thanks!",
            "baseline": "No.",
        }
        assert cli.run([record], "-r", "own.jinja", "--model", "stub").scores()[0]["status"] == "ok"


@each_page
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page_and_the_docs_name_every_flag():
    readme, everything = (
        PAGES[0].read_text(encoding="utf-8"),
        "".join(p.read_text(encoding="utf-8") for p in PAGES),
    )
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    leaves = [
        leaf
        for command in commands.commands.values()
        for leaf in getattr(command, "commands", {"": command}).values()
    ]
    flags = [
        parameter.opts for leaf in leaves for parameter in leaf.params if parameter.opts[0].startswith("-")
    ]
    assert [names for names in flags if not any(re.search(rf"{name}\b", everything) for name in names)] == []
