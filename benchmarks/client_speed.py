"""Measures the CPU of one `judge.Client` call beside a bare `chat.completions.create`, in one run.

    python benchmarks/client_speed.py [--calls 2000] [--repeats 3]

Both send the same messages and schema to endpoint.py, with the SDK's client as it comes for the bare call.
`score` is called in turn, and `ascore` by 16 tasks. Every record is new, so the cache is written and never hit.
It prints a markdown table, and exits with 1 if a target was missed. Use an idle machine.

The results are in docs/validation.md#speed.
"""

import argparse
import json
import sys
from collections import defaultdict
from statistics import median

from endpoint import score_of
from harness import HERE, Child, Endpoint, conclude, note, scratch, write_job
from isolation import isolate

TARGET = 1.5
WARM_UP = 100
WAYS = {
    "bare": ("`OpenAI().chat.completions.create`", None),
    "uncached": ("`Client.score`, cache off", "bare"),
    "cached": ("`Client.score`, cache on", "bare"),
    "async-bare": ("`AsyncOpenAI().chat.completions.create`", None),
    "async-uncached": ("`Client.ascore`, cache off", "async-bare"),
    "async-cached": ("`Client.ascore`, cache on", "async-bare"),
}
"""Each way's label, and the way that it is held against."""


def trial(way, calls):
    """Milliseconds of CPU a call, in a process and with an endpoint of its own."""
    with scratch() as folder, Endpoint() as endpoint:
        write_job(folder, WARM_UP + calls)
        Child([sys.executable, HERE / "clients" / "single.py", way, endpoint.url, WARM_UP], folder).wait()
        measured = json.loads((folder / "measured.json").read_text())
    if measured["scores"] != [score_of(number) for number in range(WARM_UP + calls)]:
        sys.exit(f"{way} got wrong scores on a healthy endpoint, so its times mean nothing.")
    cost = 1000 * measured["cpu"] / calls
    note(f"{way}: {cost:.3f} ms a call")
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=2000, help=f"after {WARM_UP} to warm up (2000)")
    parser.add_argument("--repeats", type=int, default=3, help="of which the median is given (3)")
    options = parser.parse_args()
    if not isolate():
        note("There is no network namespace with only loopback here.")
    samples, ways = defaultdict(list), list(WAYS)
    for repeat in range(options.repeats):
        first = repeat % len(ways)  # so that a drift in the machine favours none
        for way in ways[first:] + ways[:first]:
            samples[way].append(trial(way, options.calls))
    rows = []
    for way, (label, bare) in WAYS.items():
        cost = median(samples[way])
        if bare is None:
            rows.append([label, f"{cost:.2f} ms", "", "", None])
        else:
            ratio = cost / median(samples[bare])
            rows.append([label, f"{cost:.2f} ms", f"{ratio:.2f}x", f"at most {TARGET}x", ratio <= TARGET])
    conclude(["", "CPU a call", "of the bare call", "target"], rows)


if __name__ == "__main__":
    main()
