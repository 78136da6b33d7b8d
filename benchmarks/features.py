"""Times the features that ask no endpoint, each at two sizes, through the shell or Python.

    python benchmarks/features.py [--records 2000] [--only WORD] [--peer]

The larger size is ten times the smaller. It exits with 1 if a feature then takes over 12 times the CPU. With
--peer, pycocoevalcap's scorers get the same captions, with a one-line tokenizer and no intervals or run folder.

The results are in docs/validation.md#features.
"""

import argparse
import itertools
import json
import random
import sys

from harness import JUDGE, Child, scratch

MOST_GROWTH = 12
_VOCABULARY = [
    "".join(parts) for parts in itertools.product(*[["ka", "lo", "mi", "nu", "pe", "ra", "so", "ti"]] * 4)
]
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(_VOCABULARY) + 1)))
PEER = """
import importlib, json, re, sys
rows = [json.loads(line) for line in open("in.jsonl")]
split = lambda text: " ".join(re.findall(r"\\w+", text.lower()))
scorer = getattr(importlib.import_module("pycocoevalcap.{0}.{0}".format(sys.argv[1].lower())), sys.argv[1])()
references = {row["id"]: list(map(split, row["reference"])) for row in rows}
scorer.compute_score(references, {row["id"]: [split(row["response"])] for row in rows})
"""


def sentence(dice, words=10):
    return " ".join(dice.choices(_VOCABULARY, cum_weights=_WEIGHTS, k=words)).capitalize() + "."


def caption(dice, number):
    return {"id": number, "response": sentence(dice), "reference": [sentence(dice) for _ in range(5)]}


def answer(dice, number):
    said = {
        "response": dice.choice(["Yes. ", "No. "]) + sentence(dice, 30),
        "label": dice.choice(["yes", "no"]),
    }
    return said | {
        "id": number // 4,
        "system": f"s{number % 4}",
        "part": f"p{number // 40}",
        "target": "the time",
    }


def pair(dice, number):
    first, second = (f"[[{dice.choice(['A>>B', 'A>B', 'A=B', 'B>A'])}]]" for _ in range(2))
    return {
        "id": number,
        "response": sentence(dice),
        "baseline": sentence(dice),
        "first": first,
        "second": second,
    }


def checked(dice, number):
    replies = [json.dumps({"reasoning": "So.", "met": dice.random() < 0.5}) for _ in range(5)]
    return {"response": sentence(dice, 40), "criteria": [sentence(dice) for _ in replies], "replies": replies}


def agent(dice, number):
    call = {
        "id": "c",
        "type": "function",
        "function": {"name": "look", "arguments": json.dumps({"for": number})},
    }
    turns = [{"role": "user", "content": sentence(dice)}, {"role": "assistant", "tool_calls": [call]}]
    turns.append({"role": "tool", "tool_call_id": "c", "content": sentence(dice, 60)})
    return {"messages": [*turns, {"role": "assistant", "content": sentence(dice, 30)}]}


def run(*flags):
    return [*JUDGE, "run", "in.jsonl", *flags, "-o", "run"]


def python(code):
    return [
        sys.executable,
        "-c",
        f"import json, judge; rows = list(map(json.loads, open('in.jsonl'))); {code}",
    ]


POPE = run("-r", "pope")
FEATURES = {
    "`bleu`": (caption, None, run("-r", "bleu")),
    "`cider`": (caption, None, run("-r", "cider")),
    "`pope`": (answer, None, POPE),
    "`h-rate`": (answer, None, run("-r", "h-rate")),
    "`arena-hard`, from replies": (pair, None, run("-r", "arena-hard,replies=first+second")),
    "`checklist`, from five replies each": (checked, None, run("-r", "checklist,replies=replies")),
    "Conversations with a tool call": (agent, None, run("-r", "degenerate")),
    "`report --macro`, 40 records a part": (answer, POPE, [*JUDGE, "report", "run", "--macro", "part"]),
    "`compare`, four systems": (answer, POPE, [*JUDGE, "compare", "run", "--baseline", "s0"]),
    "`judge.run` on dicts": (answer, None, python("judge.run(rows, 'degenerate')")),
    "`Client.score_many`": (answer, None, python("judge.Client().score_many(rows, 'degenerate')")),
}
"""Each has its records, a command that must come first, and the command that is timed."""
PEERS = {
    f"pycocoevalcap's `{name}`": (caption, None, [sys.executable, "-c", PEER, name])
    for name in ("Bleu", "Cider")
}


def measure(record, first, command, count):
    dice = random.Random(count)
    with scratch() as folder:
        with (folder / "in.jsonl").open("w") as file:
            file.writelines(json.dumps(record(dice, number)) + "\n" for number in range(count))
        if first:
            Child(first, folder).wait()
        return Child(command, folder).wait()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--records", type=int, default=2000, help="the smaller size")
    parser.add_argument("--only", default="", help="only the features whose name has this text")
    parser.add_argument("--peer", action="store_true")
    options, is_met = parser.parse_args(), True
    sizes = options.records, 10 * options.records
    print(f"| | {sizes[0]:,} records | {sizes[1]:,} records | Growth | Peak memory |\n|---|--:|--:|--:|--:|")
    for name, job in (FEATURES | (PEERS if options.peer else {})).items():
        if options.only.lower() in name.lower():
            small, large = (measure(*job, count) for count in sizes)
            growth = large.cpu / small.cpu
            is_met &= growth <= MOST_GROWTH or name in PEERS
            print(
                f"| {name} | {small.cpu:.1f} s | {large.cpu:.1f} s | {growth:.1f} | {large.megabytes:.0f} MB |",
                flush=True,
            )
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
