"""A made-up benchmark, and helpers to write protocols. No text here is from a real benchmark."""

import hashlib
import json
from pathlib import Path

import judge

SOURCE = f'[source]\nrepository = "lab/quiz"\ncommit = "{"a" * 40}"\nlicence = "Zlib"\n'
RATING = "pattern = 'Rating: (\\d+)'\nrange = [0, 10]\nbetter = 'higher'\n"
PROMPT = "Rate this.\nQ: {question}\nKey: {key}\nA: {answer}\n"
QUESTIONS = [
    {"qid": 1, "text": "Two and two?", "key": "four", "topic": "sums"},
    {"qid": 2, "text": "Three and three?", "key": "six", "topic": "sums"},
    {"qid": 3, "text": "Colour of snow?", "key": "white", "topic": "nature"},
]
ANSWERS = [{"qid": 1, "said": "SAY 8"}, {"qid": 2, "said": "SAY 6"}, {"qid": 3, "said": "SAY 1"}]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())
    return str(path)


def rubric(front, body="{{ response }}", name="own"):
    return put(f"{name}.jinja", f"+++\n{front.strip()}\n+++\n{body}")


def quiz(site, brought=False):
    """Publishes the benchmark, and writes its protocol. If `brought`, the questions are the user's to bring."""
    site.publish({"prompt.txt": PROMPT, "data/questions.jsonl": jsonl(QUESTIONS)})
    table = (
        'file = "questions.jsonl"\nget = "the lab"'
        if brought
        else f'file = "data/questions.jsonl"\nsha256 = "{sha256(jsonl(QUESTIONS))}"'
    )
    front = f"""{RATING}{SOURCE}
[texts.prompt]
file = "prompt.txt"
sha256 = "{sha256(PROMPT)}"
[tables.questions]
{table}
key = "qid"
[fields]
id = "qid"
response = "said"
question = "questions.text"
reference = "questions.key"
topic = "questions.topic"
[official]
unreadable = 0
[metrics.official]
mean = "10 * value"
"""
    return rubric(
        front, "{{ texts.prompt | fill(question=question, key=reference, answer=response) }}", "quiz"
    )


def obliging(call):
    """A judge that gives the rating which follows SAY, and else no rating."""
    said = call.text.partition("SAY ")[2].split()
    return f"Rating: {said[0]}" if said else "I cannot tell."


def rows_of(run, **group):
    """The summary's rows for one group, by metric."""
    rows = json.loads((run.folder / "summary.json").read_text())
    rows = rows["rows"] if isinstance(rows, dict) else rows
    return {row["metric"]: row for row in rows if row["group"] == group}


def figures(run, *metrics, **group):
    rows = rows_of(run, **group)
    return [rows[metric]["value"] for metric in metrics]


def compared(metric, runs="run", **options):
    rows = judge.compare(runs, **options).rows
    return next(row for row in rows if row["metric"] == metric and not row["group"])


def said(outcome):
    """All that was printed, on one line."""
    return " ".join(f"{outcome.out} {outcome.err}".split())


def imitating(name, site, **files):
    """A rubric that extends a built-in one. Each of `files` is its path, its text and the part that is used."""
    site.publish({path: text for path, text, _ in files.values()})
    tables = (f'[{key.replace("__", ".")}]\nsha256 = "{sha256(used)}"' for key, (_, _, used) in files.items())
    return rubric(f'extends = "{name}"\n' + "\n".join(tables), "")
