"""Measures how much of its speed a run keeps when requests are refused at random, with `Retry-After: 1`.

    python benchmarks/refusals.py [--records 1500] [--share 0.3] [--seeds 7]

Replies take a second. Time runs from the endpoint's first request to its last reply.

The results are in docs/validation.md#speed.
"""

import argparse

from harness import Child, Endpoint, conclude, judge_run, outcomes, scratch, write_job


def seconds(records, share, seed):
    with scratch() as folder, Endpoint(latency=1, refusals=share, seed=seed) as endpoint:
        write_job(folder, records)
        Child(judge_run("--base-url", endpoint.url), folder).wait()
        assert outcomes(folder / "run") == {"right": records}
        return endpoint.stats()["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=1500)
    parser.add_argument("--share", type=float, default=0.3)
    parser.add_argument("--seeds", type=int, default=7)
    options = parser.parse_args()
    free = seconds(options.records, 0, 0)
    rows = [["no refusals", f"{free:.1f}", "", None]]
    for seed in range(options.seeds):
        took = seconds(options.records, options.share, seed)
        rows.append([f"seed {seed}", f"{took:.1f}", f"{free / took:.0%}", took <= 2 * free])
    conclude(["", "seconds", "of the speed (target 50%)"], rows)


if __name__ == "__main__":
    main()
