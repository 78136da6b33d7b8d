"""Checks that time grows in step with a job, and that memory hardly grows at all.

    python benchmarks/growth.py [--parts ratio,million,cache,images]

It prints a markdown table, and exits with 1 if a target was missed. At the default sizes it needs about 10 GB
under $TMPDIR, which it frees again.

The results are in docs/validation.md#memory.
"""

import argparse
import contextlib
import random
import shutil
import sys

import PIL.Image
from harness import JUDGE, Child, Endpoint, conclude, digest, judge_run, note, outcomes, scratch, write_job

MOST_MEGABYTES = 500
THINKING = 50_000
"""Bytes in each reply of the cache part: a reasoning model's long deliberation."""


def judged(folder, count, *flags, **server):
    """Runs the job that is in the folder, and gives what it used and what the endpoint counted."""
    with Endpoint(**server) as endpoint:
        usage = Child(judge_run("--base-url", endpoint.url, *flags), folder).wait()
        stats = endpoint.stats()
    note(f"{count:,} records: {usage.wall:.1f} s, {usage.cpu:.1f} s of CPU, {usage.megabytes:.0f} MB")
    if (counts := outcomes(folder / "run")) != {"right": count}:
        sys.exit(f"Of {count:,} records, the run has {dict(counts)}.")
    return usage, stats


@contextlib.contextmanager
def job(count):
    with scratch() as folder:
        write_job(folder, count)
        yield folder


def memory_row(label, usage):
    measured = f"{usage.megabytes:.0f} MB ({usage.wall:.0f} s)"
    return [f"peak memory, {label}", measured, f"under {MOST_MEGABYTES} MB", usage.megabytes < MOST_MEGABYTES]


def ratio_row(label, small, large, unit, most):
    measured = f"{small:.1f} to {large:.1f} {unit} ({large / small:.2f}x)"
    return [label, measured, f"at most {most}x", large / small <= most]


def ratio(options):
    def used(count):
        with job(count) as folder:
            return judged(folder, count, "--by", "level")[0]

    small, large = used(options.small), used(10 * options.small)
    span = f"{options.small:,} to {10 * options.small:,} records"
    yield ratio_row(f"CPU, {span}", small.cpu, large.cpu, "s", 11)
    yield ratio_row(f"peak memory, {span}", small.megabytes, large.megabytes, "MB", 1.5)


def million(options):
    count = options.million
    with job(count) as folder:
        yield memory_row(f"run of {count:,} records", judged(folder, count, "--by", "level")[0])
        yield memory_row("its replay", Child([*JUDGE, "replay", "run", "-o", "replayed"], folder).wait())
        for form in ("table", "html"):
            report = Child([*JUDGE, "report", "run", "--by", "level", "--format", form], folder)
            yield memory_row(f"its report as {form}", report.wait())


def cache(options):
    """A second online run pays again for whatever the cache has lost."""
    count = round(options.cache_gb * 1e9 / THINKING)
    with job(count) as folder:

        def stored():
            return [digest(folder / "run" / name) for name in ("results.jsonl", "replies.jsonl")]

        judged(folder, count, thinking=THINKING)
        first = stored()
        size = sum(file.stat().st_size for file in (folder / "cache").rglob("*"))
        shutil.rmtree(folder / "run")
        usage, stats = judged(folder, count)
        label = f"replies asked for again, from a cache of {count:,} in {size / 1e9:.2f} GB"
        yield [label, f"{stats['requests']:,}", "none", stats["requests"] == 0]
        same = stored() == first
        yield [
            "results and replies from that cache",
            "the same" if same else "differ",
            "the same bytes",
            same,
        ]
        yield memory_row("that run", usage)


def with_images(count, pixels, latency):
    """Every record has its own file."""
    with scratch() as folder:
        noise = PIL.Image.frombytes("L", (pixels, pixels), random.Random(0).randbytes(pixels * pixels))
        noise.save(folder / "noise.jpg", quality=90)
        picture = (folder / "noise.jpg").read_bytes()

        def image(number):
            (folder / f"{number}.jpg").write_bytes(picture + b"%d" % number)  # a decoder ignores the tail
            return f"{number}.jpg"

        write_job(folder, count, image=image)
        usage, stats = judged(folder, count, latency=latency)
    if stats["bytes_received"] < count * len(picture):
        sys.exit("The images did not all reach the endpoint.")
    return usage, len(picture)


def images(options):
    few, many = max(1, options.images // 4), options.images
    for latency in (0.5, 4):  # the first keeps the CPU busy, and the second leaves it idle
        (small, _), (large, size) = (with_images(count, options.pixels, latency) for count in (few, many))
        label = f"peak memory, {few:,} to {many:,} images of {size / 1e6:.1f} MB, replies after {latency} s"
        yield ratio_row(label, small.megabytes, large.megabytes, "MB", 1.2)


PARTS = {"ratio": ratio, "million": million, "cache": cache, "images": images}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--parts", type=lambda text: text.split(","), default=list(PARTS), help=f"some of {','.join(PARTS)}")
    add("--small", type=int, default=20_000, help="ratio: records, against ten times as many (20000)")
    add("--million", type=int, default=1_000_000, help="million: records (1000000)")
    add("--cache-gb", type=float, default=3, help="cache: gigabytes of replies (3)")
    add("--images", type=int, default=2000, help="images: how many, against a quarter as many (2000)")
    add("--pixels", type=int, default=1600, help="images: width and height (1600, about 2 MB)")
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"--parts takes some of {','.join(PARTS)}")
    conclude(["", "measured", "target"], [row for name in options.parts for row in PARTS[name](options)])


if __name__ == "__main__":
    main()
