"""The labelled records that sentence-level detectors are fitted to and measured on.

docs/validation.md#sentences describes the public files. A hash of `doc` puts each of their documents in one of two
parts. The chat replies in `chat/` are model-written and model-labelled, and each part was written apart.
"""

import hashlib
import random
import re
from pathlib import Path

from harness import read_lines

from judge._core.sentences import sentences

FIVE = ("ragtruth_qa", "ragtruth_summary", "ragtruth_data2txt", "begin_wow", "wice")
OTHER_DOMAINS = ("summedits", "quintd")
CHAT = Path(__file__).parent / "chat"
AMONG = 7
SWAPS = {
    "number": re.compile(r"(?<= )[0-9]{1,3}(?= )"),
    "name": re.compile(r"(?<=[a-z] )[A-Z][a-z]{3,}(?= [a-z])"),
}


def records_of(folder, part, each=None):
    """The English records of one part. With `each`, the first so many of each source and label, by id."""
    sources = {
        name: [row for row in read_lines(file) if is_tuning(row) == (part == "tuning")]
        for name in (*FIVE, *OTHER_DOMAINS)
        if (file := folder / f"{name}.jsonl").exists()
    }
    articles = {row["doc"]: row["context"] for row in sources.get("ragtruth_summary", ())}
    edited = [row for doc, article in articles.items() for row in edits_of(doc, article)]
    sources["edits alone"] = [row for row in edited if row["is_alone"]]
    if part != "tuning":  # a sentence is read alike wherever it stands, so these add nothing to a fit
        sources["edits among"] = [row for row in edited if not row["is_alone"]]
    sources["chat"] = list(
        map(with_spans, read_lines(CHAT / ("fit.jsonl" if part == "tuning" else "held_out.jsonl")))
    )
    return [
        row | {"source": name}
        for name, rows in sources.items()
        for label in (0, 1)
        for row in sorted((row for row in rows if row["human"] == label), key=lambda row: row["id"])[:each]
    ]


def is_tuning(row):
    return hashlib.sha256(str(row["doc"]).encode()).digest()[0] % 2 == 0


def with_spans(row):
    starts = (row["response"].index(text) for text in row["invented"])
    return row | {
        "spans": [[start, start + len(text)] for start, text in zip(starts, row["invented"], strict=True)]
    }


def is_marked(row, start, end):
    """Where no spans were marked, a record's label stands for each of its sentences."""
    if row.get("spans") is None:
        return bool(row["human"])
    return any(first < end and start < last for first, last in row["spans"])


def edits_of(doc, article):
    """Answers copied from an article: as they are, or with one sentence negated or given another of its names or
    numbers. Each comes alone, and among seven true sentences. An edit may happen to stay true."""
    rng = random.Random(doc)
    own = (article[sentence.start : sentence.end] for sentence in sentences(article))
    plain = [text for text in dict.fromkeys(own) if re.fullmatch(r'[A-Z][^"“”\n]{50,200}\.', text)]
    for kind in ("copy", "second copy", "negation", *SWAPS) if len(plain) > AMONG else ():
        options = [(text, new) for text in plain if (new := edited(kind, text, article, rng))]
        if options:
            original, new = rng.choice(options)
            others = rng.sample([text for text in plain if text != original], AMONG)
            among = " ".join(
                new if text == original else text for text in plain if text in (original, *others)
            )
            for is_alone, response in ((True, new), (False, among)):
                row = {"id": f"{doc}-{kind}-{is_alone}", "doc": doc, "context": article, "response": response}
                yield row | {"human": int("copy" not in kind), "is_alone": is_alone}


def edited(kind, text, article, rng):
    """None if the sentence has nothing of the kind to edit."""
    if "copy" in kind:
        return text
    if kind == "negation":
        new = re.sub(r" (is|are|was|were|will|could) ", r" \1 not ", text, count=1)
        return new if new != text and not re.search(r"\bn(o|ot|ever)\b|n't", text) else None
    others = sorted({found for found in SWAPS[kind].findall(article) if found not in text})
    return SWAPS[kind].sub(rng.choice(others), text, count=1) if others and SWAPS[kind].search(text) else None
