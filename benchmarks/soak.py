"""Runs a large job on a faulty endpoint, stops it again and again, and checks what was lost or paid twice.

    python benchmarks/soak.py [--records 100000] [--faults 0.2] [--kills 3] [--terms 3] [--seed 0]

Besides passing faults, the endpoint has four outages, a time of queueing, and records that always fail. The run
is started again only after a signal. The seed fixes the records, each record's faults, and how far the job has
come at each signal. It prints a markdown table, and exits with 1 if a check fails.

The results are in docs/validation.md#soak.
"""

import argparse
import json
import random
import re
import signal
import sys
import time
from collections import Counter
from urllib.error import URLError

from endpoint import SPELLS, poison_of
from harness import Child, Endpoint, conclude, judge_run, note, outcomes, read_lines, scratch, write_job

PRICE = 10, 100
COST = re.compile(r"Cost: \$([\d,.]+) for [\d,]+ new replies \(([\d,]+) tokens in, ([\d,]+) out\)")


def stats_when(endpoint, holds):
    """Waits for the endpoint's counters to meet a condition. In one of the outages it gives none."""
    while True:
        try:
            if holds(stats := endpoint.stats()):
                return stats
        except (URLError, ConnectionError):
            pass
        time.sleep(0.05)


def is_calm(stats):
    return not (stats["spell"] or stats["queued"])


def stop(child, endpoint, number, answered):
    """Signals the run once so many records have a verdict, and gives the requests that a kill may have lost."""
    in_flight = 0
    try:
        stats_when(endpoint, lambda stats: not child.is_running() or stats["answered"] >= answered)
        if number == signal.SIGKILL:
            child.signal(signal.SIGSTOP)  # holds it as it is while its connections are counted
            time.sleep(0.2)
            # A reply that the endpoint has sent may not have been read yet, so its own count would be too low.
            # A connection carries one request at a time.
            in_flight = stats_when(endpoint, bool)["connections"]
    finally:
        child.signal(number)
    child.wait(allowed=(-number if number == signal.SIGKILL else 130,))
    note(f"{number.name} after {answered:,} records.")
    return in_flight


def printed_and_billed(child, before, after):
    """Dollars and tokens, as the run's last line gave them and as the endpoint counted them."""
    said = COST.search(child.log.read_text())
    tokens = [after[name] - before[name] for name in ("prompt_tokens", "completion_tokens")]
    dollars = (tokens[0] * PRICE[0] + tokens[1] * PRICE[1]) / 1e6
    return [float(figure.replace(",", "")) for figure in said.groups()] if said else [0, 0, 0], [
        dollars,
        *tokens,
    ]


def signals(options, spell_every):
    """When each comes, and which. One SIGTERM comes just as the queue has formed."""
    total, dice = options.records, random.Random(options.seed)
    numbers = [signal.SIGKILL] * options.kills + [signal.SIGTERM] * options.terms
    points = dice.sample(range(total // 20, total * 9 // 10), len(numbers))
    if options.terms:
        points[-1] = spell_every * (1 + SPELLS.index("queue")) + options.concurrency // 2
    return sorted(zip(points, numbers, strict=True))


def soak(options, folder, endpoint, server):
    total, started = options.records, time.monotonic()
    write_job(folder, total, options.seed)
    flags = (
        "--concurrency",
        options.concurrency,
        "--timeout",
        options.timeout,
        "--price",
        "{},{}".format(*PRICE),
    )
    command = judge_run("--base-url", endpoint.url, *flags)
    in_flight, bills, stats = 0, [], endpoint.stats()
    for answered, number in [*signals(options, server["spell-every"]), (total, None)]:
        child = Child(command, folder)
        if number:
            in_flight += min(options.concurrency, stop(child, endpoint, number, answered))
        else:
            child.wait(allowed=(0, 1))
        before, stats = stats, stats_when(endpoint, is_calm)
        if number != signal.SIGKILL:
            bills.append(printed_and_billed(child, before, stats))
            note("Printed {}, and billed {}.".format(*bills[-1]))

    run, code = folder / "run", child.process.returncode
    if not (run / "results.jsonl").exists():  # a crash also exits with 1
        sys.exit(f"{child.log.read_text()[-3000:]}\nExit code {code} from the last part, with no results.")
    counts = outcomes(run)
    scored, failed, missing = counts["right"], counts["failed"], total - counts.total()
    poisoned = {number for number in range(total) if poison_of(number, server["poison-every"])}
    results = read_lines(run / "results.jsonl")
    unscored = {int(result["id"]) for result in results if result["scores"]["grade"]["status"] != "ok"}
    summary = json.loads((run / "summary.json").read_text())["rows"][0]
    agrees = (summary["n"], summary["failed"]) == (scored, failed)
    lost = stats["paid"] - len({reply["id"] for reply in read_lines(run / "replies.jsonl") if "id" in reply})
    faults, bound = stats["faults"], f"at most {in_flight:,}"
    printed, billed = (sum(bill[side][0] for bill in bills) for side in (0, 1))
    same = all(said[1:] == due[1:] and abs(said[0] - due[0]) < 0.00501 for said, due in bills)
    spells = Counter(stats["spells"])
    return [
        ["records; poisoned", f"{total:,}; {len(poisoned):,}", "", None],
        ["requests", f"{stats['requests']:,}", "", None],
        ["passing faults", f"{sum(faults.values()):,}, of {len(faults)} kinds", "", None],
        [f"spells of {options.spell:g} s", ", ".join(spells), "each kind", len(spells) == len(SPELLS)],
        [
            "SIGTERMs; kills; requests in flight at the kills",
            f"{options.terms}; {options.kills}; {bound}",
            "",
            None,
        ],
        ["scored; failed", f"{scored:,}; {failed:,}", "only the poisoned fail", unscored == poisoned],
        [
            "missing; with a wrong score",
            f"{missing}; {counts['wrong']}",
            "none",
            not (missing or counts["wrong"]),
        ],
        ["the summary's counts", f"{summary['n']:,}; {summary['failed']:,}", "the same", agrees],
        ["exit code", str(code), "1 only if some failed", code == bool(failed)],
        [
            "cost printed; billed, where not killed",
            f"${printed:,.2f}; ${billed:,.2f}",
            "the same tokens",
            same,
        ],
        ["verdicts paid for twice", f"{stats['repeated']:,}", bound, stats["repeated"] <= in_flight],
        ["paid replies, valid or not, that the run lacks", f"{lost:,}", bound, lost <= in_flight],
        ["seconds", f"{time.monotonic() - started:.0f}", "", None],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--faults", type=float, default=0.2, help="share of requests")
    parser.add_argument("--kills", type=int, default=3)
    parser.add_argument("--terms", type=int, default=3, help="how often the run gets SIGTERM")
    parser.add_argument("--spell", type=float, default=30, help="seconds of each outage, and of queueing")
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--timeout", type=float, default=10, help="the run's; less than a full queue takes")
    parser.add_argument("--latency", type=float, default=0.02, help="seconds that a reply takes")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.records < 5000:
        sys.exit("With fewer than 5,000 records, the run may end before it can be stopped.")
    server = {name: getattr(options, name) for name in ("faults", "latency", "seed", "spell")}
    server |= {"spell-every": options.records // (len(SPELLS) + 1), "poison-every": options.records // 2}
    with scratch() as folder, Endpoint(**server) as endpoint:
        rows = soak(options, folder, endpoint, server)
    conclude(["", "measured", "target"], rows)


if __name__ == "__main__":
    main()
