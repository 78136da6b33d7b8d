"""Runs a large job on a faulty endpoint, kills it again and again, and checks what was lost or paid twice.

    python benchmarks/soak.py [--records 100000] [--faults 0.2] [--kills 5] [--seed 0]

The seed fixes the records, each record's faults, and how far the job has come at each kill. It prints a
markdown table, and exits with 1 if a check fails.
"""

import argparse
import json
import random
import signal
import sys
import time

from harness import Child, Endpoint, conclude, judge_run, note, outcomes, read_lines, scratch, write_job


def kill_at(answered, child, endpoint):
    """Kills the run once so many records have a verdict, and gives the connections that it had open."""
    try:
        while child.is_running() and endpoint.stats()["answered"] < answered:
            time.sleep(0.02)
        child.signal(signal.SIGSTOP)  # holds it as it is while its connections are counted
        time.sleep(0.2)
        connections = endpoint.stats()["connections"]
    finally:
        child.signal(signal.SIGKILL)
    child.wait(allowed=(-signal.SIGKILL,))
    return connections


def soak(options, folder, endpoint):
    total, started = options.records, time.monotonic()
    write_job(folder, total, options.seed)
    command = judge_run("--base-url", endpoint.url, "--concurrency", options.concurrency)
    in_flight = 0
    for answered in sorted(
        random.Random(options.seed).sample(range(total // 20, total * 9 // 10), options.kills)
    ):
        # A reply that the endpoint has sent may not have been read yet, so its own count would be too low.
        # A connection carries one request at a time.
        connections = min(options.concurrency, kill_at(answered, Child(command, folder), endpoint))
        note(f"Killed after {answered:,} records, with at most {connections} requests in flight.")
        in_flight += connections
    last = Child(command, folder)
    last.wait(allowed=(0, 1))

    run, stats, code = folder / "run", endpoint.stats(), last.process.returncode
    counts = outcomes(run)
    scored, failed, missing = counts["right"], counts["failed"], total - counts.total()
    summary = json.loads((run / "summary.json").read_text())["rows"][0]
    agrees = (summary["n"], summary["failed"]) == (scored, failed)
    lost = stats["paid"] - len({reply["id"] for reply in read_lines(run / "replies.jsonl") if "id" in reply})
    faults, bound = stats["faults"], f"at most {in_flight:,}"
    return [
        ["records", f"{total:,}", "", None],
        ["requests", f"{stats['requests']:,}", "", None],
        ["faults", f"{sum(faults.values()):,}, of {len(faults)} kinds", "", None],
        ["kills", f"{options.kills}, with at most {in_flight:,} requests in flight in all", "", None],
        ["scored; failed", f"{scored:,}; {failed:,}", f"{total:,} together", scored + failed == total],
        [
            "missing; with a wrong score",
            f"{missing}; {counts['wrong']}",
            "none",
            not (missing or counts["wrong"]),
        ],
        ["the summary's counts", f"{summary['n']:,}; {summary['failed']:,}", "the same", agrees],
        ["exit code", str(code), "1 only if some failed", code == bool(failed)],
        ["verdicts paid for twice", f"{stats['repeated']:,}", bound, stats["repeated"] <= in_flight],
        ["paid replies, valid or not, that the run lacks", f"{lost:,}", bound, lost <= in_flight],
        ["seconds", f"{time.monotonic() - started:.0f}", "", None],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--faults", type=float, default=0.2, help="share of requests")
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--latency", type=float, default=0.02, help="seconds that a reply takes")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.records < 1000:
        sys.exit("With fewer than 1,000 records, the run may end before it can be killed.")
    server = {"faults": options.faults, "latency": options.latency, "seed": options.seed}
    with scratch() as folder, Endpoint(**server) as endpoint:
        rows = soak(options, folder, endpoint)
    conclude(["", "measured", "target"], rows)


if __name__ == "__main__":
    main()
