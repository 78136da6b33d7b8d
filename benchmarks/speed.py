"""Measures `judge run` beside the SDK floor, a hand-written script and peers, on one job and in one run.

    python benchmarks/speed.py --peers DIR --install-peers     once, with the network
    python benchmarks/speed.py [--peers DIR] [--rows cpu,replay,limit,rate,start]

It prints a markdown table, and exits with 1 if a target was missed. Use an idle machine with two cores or
more. clients/ holds the job and the other clients. Everything runs in a network namespace with only loopback.

The results are in docs/validation.md#speed.
"""

import argparse
import json
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import peers
from clients.task import require_isolation
from endpoint import score_of
from harness import (
    HERE,
    JUDGE,
    Child,
    Endpoint,
    Usage,
    conclude,
    judge_run,
    note,
    outcomes,
    scratch,
    write_job,
)
from isolation import isolate

ROWS = ("cpu", "replay", "limit", "rate", "start")
BASE = 100
"""The CPU time of a run of this size counts as start-up. One record would leave some imports unpaid."""
REPLAYS = {
    "`judge run --offline`": judge_run("--offline", output="again"),
    "`judge replay`": [*JUDGE, "replay", "run", "-o", "replayed"],
}


@dataclass
class Trial:
    usage: Usage
    stats: dict
    lost: int
    replays: dict


class Bench:
    def __init__(self, options):
        self.options = options
        self.others = {
            name: [sys.executable, HERE / "clients" / f"{name}.py"] for name in ("floor", "script")
        }
        for name, (file, _) in peers.PEERS.items() if options.peers else ():
            self.others[name] = [peers.python_of(name, options.peers), HERE / "clients" / file]
        self.names = ["judge", *self.others]

    def trial(self, name, count, concurrency=64, replays=(), **server):
        """One client does the job once, with an empty cache and an endpoint of its own."""
        with scratch() as folder, Endpoint(**server) as endpoint:
            write_job(folder, count)
            if name == "judge":
                command = judge_run("--base-url", endpoint.url, "--concurrency", concurrency)
                usage = Child(command, folder).wait(allowed=(0, 1))
                right = outcomes(folder / "run")["right"]
            else:
                usage = Child([*self.others[name], "records.jsonl", endpoint.url, concurrency], folder).wait()
                scores = json.loads((folder / "scores.json").read_text())
                right = sum(scores.get(str(number)) == score_of(number) for number in range(count))
            note(f"{name}: {right:,} of {count:,} records, {usage.wall:.2f} s, {usage.cpu:.2f} s of CPU")
            if right < count and not server.get("rps"):
                sys.exit(f"{name} lost records on a healthy endpoint, so its times mean nothing.")
            again = {label: Child(REPLAYS[label], folder).wait() for label in replays}
            return Trial(usage, endpoint.stats(), count - right, again)

    def turns(self, names):
        """Each repeat starts with another client, so that a drift in the machine favours none."""
        for repeat in range(self.options.repeats):
            first = repeat % len(names)
            yield from names[first:] + names[:first]

    def size(self, name, full):
        return full if name in ("judge", "floor") else max(1, round(full * self.options.others_share))

    def row(self, label, cells, target="", met=None):
        return [label, *(cells.get(name, "") for name in self.names), target, met]

    def cpu(self, live, replayed):
        samples = defaultdict(list)
        for name in self.turns(self.names if live else ["judge", "floor"]):
            count, replays = (
                self.size(name, self.options.records),
                REPLAYS if replayed and name == "judge" else (),
            )
            small, large = (self.trial(name, n, replays=replays) for n in (BASE, BASE + count))
            samples[name].append(1000 * (large.usage.cpu - small.usage.cpu) / count)
            for label in replays:
                samples[label].append(1000 * (large.replays[label].cpu - small.replays[label].cpu) / count)
        for name, values in samples.items():
            note(f"{name}, ms a record in each repeat: {', '.join(f'{value:.3f}' for value in values)}")
        ratios, cells = beside_floor(samples, "ms")
        if live:
            yield self.row("CPU a record", cells, "at most 1.0x", ratios["judge"] <= 1.0)
        for label in REPLAYS if replayed else ():
            shown = {"judge": cells[label], "floor": cells["floor"]}
            yield self.row(f"CPU a replayed record, {label}", shown, "at most 0.25x", ratios[label] <= 0.25)

    def limit(self, concurrency=256, latency=0.5):
        shares, cells = {}, {}
        for name in self.names:
            count = self.size(name, self.options.limit_records)
            seconds = self.trial(name, count, concurrency, latency=latency).stats["seconds"]
            shares[name] = count / seconds / (concurrency / latency)
            cells[name] = f"{shares[name]:.1%} ({count:,} records)"
        label = f"share of the limit, {concurrency} in flight at {latency * 1000:.0f} ms"
        yield self.row(label, cells, "at least 90%", shares["judge"] >= 0.9)

    def rate(self, rps=50):
        count = self.options.rate_records

        def paced(name):
            return self.trial(name, count, 128, rps=rps, latency=0.2)

        trials = {"judge": (ours := paced("judge"))}
        with ThreadPoolExecutor() as pool:  # these mostly wait, and some for long
            trials |= zip(self.others, pool.map(paced, self.others), strict=True)

        def row(label, figure, form, most, target):
            cells = {name: form.format(figure(trial)) for name, trial in trials.items()}
            if count != 500:  # refusals come early, so the targets do not scale
                return self.row(label, cells)
            return self.row(label, cells, target, figure(ours) <= most)

        label = f"{count:,} records at an unstated {rps} a second: first request to last reply"
        yield row(label, lambda trial: trial.stats["seconds"], "{:.1f} s", 13, "at most 13 s")
        yield self.row("the same: whole command", {"judge": f"{ours.usage.wall:.1f} s"})
        yield row("the same: refusals", lambda trial: trial.stats["refused"], "{:,}", 150, "at most 150")
        yield row("the same: records lost", lambda trial: trial.lost, "{:,}", 0, "none")

    def start(self):
        samples = defaultdict(list)
        for name in self.turns([*self.names, "help"]):
            if name in peers.PEERS and samples[name]:  # once is enough: they take seconds, and set no target
                continue
            with scratch() as folder:
                usage = (
                    Child([*JUDGE, "--help"], folder).wait() if name == "help" else self.trial(name, 1).usage
                )
            samples[name].append(usage.wall)
        ratios, cells = beside_floor(samples, "s")
        yield self.row("a one-record run", cells, "at most 2.0x", ratios["judge"] <= 2)
        shown = {"judge": cells["help"], "floor": cells["floor"]}
        yield self.row("`judge --help`", shown, "at most 0.5x", ratios["help"] <= 0.5)

    def rows(self):
        chosen = self.options.rows
        for name in ("judge", "floor"):  # compiles their modules, and reads them from the disk
            self.trial(name, 2)
        if "cpu" in chosen or "replay" in chosen:
            yield from self.cpu("cpu" in chosen, "replay" in chosen)
        for name in ("limit", "rate", "start"):
            if name in chosen:
                yield from getattr(self, name)()


def beside_floor(samples, unit):
    """Each median as a multiple of the floor's, and as a cell."""
    medians = {name: median(values) for name, values in samples.items()}
    if min(medians.values()) <= 0:
        note("A larger run took no more CPU than a small one, so these figures are noise. Raise --records.")
    ratios = {name: value / medians["floor"] for name, value in medians.items()}
    return ratios, {name: f"{medians[name]:.2f} {unit} ({ratios[name]:.2f}x)" for name in medians}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--rows", type=lambda text: text.split(","), default=ROWS, help=f"some of {','.join(ROWS)}")
    add("--repeats", type=int, default=3, help="for cpu, replay and start, which give the median (3)")
    add("--records", type=int, default=5000, help="for cpu and replay (5000)")
    add("--limit-records", type=int, default=15000, help="for limit (15000)")
    add("--rate-records", type=int, default=500, help="for rate (500), whose targets hold only at that size")
    add(
        "--others-share",
        type=float,
        default=0.2,
        help="of cpu's and limit's records, for script and peers (0.2)",
    )
    add("--peers", type=Path, metavar="DIR", help="the folder with the peers' environments")
    add("--install-peers", action="store_true", help="create those environments, and stop")
    options = parser.parse_args()
    if not set(options.rows) <= set(ROWS):
        parser.error(f"--rows takes some of {','.join(ROWS)}")
    if options.install_peers:
        return peers.install(options.peers or parser.error("--install-peers needs --peers DIR"))
    if options.peers and not all(peers.python_of(name, options.peers).exists() for name in peers.PEERS):
        parser.error(f"{options.peers} lacks a peer. Run once with --install-peers.")
    if not isolate():
        note("There is no network namespace with only loopback here.")
    if options.peers:
        require_isolation()
    bench = Bench(options)
    return conclude(["", *bench.names, "target"], list(bench.rows()))


if __name__ == "__main__":
    main()
