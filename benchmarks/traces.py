"""Reads an export of spans in random order, beside a plain file of the same records.

    python benchmarks/traces.py [--spans 1000000]

The results are in docs/validation.md#traces.
"""

import argparse
import json
import math
import random
import sys
from dataclasses import astuple

from harness import Child, scratch

EACH, A_LINE = 5, 100


def texts(trace):
    return (
        f"When does ferry {trace} leave?",
        f"Ferry {trace} leaves at noon, from the north pier.",
        "At noon.",
    )


def span(number):
    trace, step = divmod(number, EACH)
    question, document, answer = texts(trace)
    attributes = [
        {"openinference.span.kind": "CHAIN", "input.value": question, "output.value": answer},
        {"openinference.span.kind": "EMBEDDING", "embedding.model_name": "small"},
        {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": document},
        {"openinference.span.kind": "CHAIN", "input.value": question, "output.value": document},
        {
            "openinference.span.kind": "LLM",
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": f"{document}\n\n{question}",
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.content": answer,
        },
    ][step]
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number + 1:016x}",
        "parentSpanId": f"{trace * EACH + 1:016x}" if step else "",
        "name": "step",
        "startTimeUnixNano": str((1_790_000_000 + number) * 10**9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--spans", type=int, default=1_000_000)
    count = parser.parse_args().spans
    with scratch() as folder:
        step = next(
            n for n in random.Random(0).sample(range(count // 3, count), 99) if math.gcd(n, count) == 1
        )
        with (folder / "spans.jsonl").open("w") as file:
            for start in range(0, count, A_LINE):
                spans = [span(number * step % count) for number in range(start, min(start + A_LINE, count))]
                print(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}), file=file)
        with (folder / "plain.jsonl").open("w") as file:
            for trace in range(count // EACH):
                fields = zip(("id", "question", "context", "response"), (trace, *texts(trace)), strict=True)
                print(json.dumps(dict(fields)), file=file)
        print("| Input | MB of input | CPU s | Peak MB |\n|---|---|---|---|")
        for name in ("plain.jsonl", "spans.jsonl"):
            command = [sys.executable, "-m", "judge", "run", name, "-r", "degenerate", "-o", "run"]
            cpu, _, peak = astuple(Child(command, folder).wait())
            assert json.loads((folder / "run/run.json").read_text())["records"] == count // EACH
            print(f"| {name} | {(folder / name).stat().st_size / 1e6:.0f} | {cpu:.0f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
