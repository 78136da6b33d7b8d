"""A cache that is damaged, read-only or full: what can be read is read, and nothing is dropped unsaid."""

import contextlib
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from judge._core import Reply
from judge._models.layers import cache_database
from judge._models.layers.cache import Cache

H = ["-r", "h-score"]
PAGE = 4096
REPLIES = [Reply(f"{n:040}/0/0", "m", "word " * (2000 if n % 10 == 0 else 150)) for n in range(60)]
RECORDS = [f"r{n}" for n in range(40)]


def filled(folder="cache"):
    cache = Cache(folder)
    for reply in REPLIES:
        cache.put(reply)
    return cache


def spoil(page, data=bytes(PAGE), folder="cache"):
    with Path(folder, "cache.db").open("r+b") as file:
        file.seek(page * PAGE)
        file.write(data)


def found_in(cache):
    return sum(cache.get(reply.key) == reply for reply in REPLIES)


def test_whichever_page_is_damaged_the_cache_works_again():
    filled("sound").close()
    dice, kept = random.Random(0), []
    for page in range(1, Path("sound/cache.db").stat().st_size // PAGE):
        shutil.copytree("sound", folder := f"page{page}")
        spoil(page, dice.choice([bytes(PAGE), dice.randbytes(PAGE)]), folder)
        with contextlib.closing(Cache(folder)) as cache:
            kept.append(found_in(cache))
            for reply in REPLIES:
                cache.put(reply)
            assert found_in(cache) == len(list(cache)) == 60
    assert statistics.median(kept) >= 55


def test_a_file_that_lost_its_end_keeps_its_start():
    filled().close()
    os.truncate("cache/cache.db", Path("cache/cache.db").stat().st_size * 3 // 4)
    with contextlib.closing(Cache()) as cache:
        assert 35 < found_in(cache) < 60


def test_a_rebuild_reads_the_log_and_is_noticed_by_other_users_of_the_cache():
    with contextlib.closing(filled()) as other:
        cache_database.mend(Path("cache"), cache_database.identity(Path("cache")))
        other.put(Reply("later", "m", "text"))
    with contextlib.closing(Cache()) as cache:
        assert (found_in(cache), cache.get("later").text) == (60, "text")


def test_a_rebuild_that_was_killed_is_finished():
    filled().close()
    Path("cache/cache.db").rename("cache/cache.mending.db")
    with contextlib.closing(Cache()) as cache:
        assert found_in(cache) == 60


def test_a_run_says_that_the_cache_was_rebuilt_and_pays_for_nothing_readable(cli, serve):
    server = serve(4)
    first = cli.run(RECORDS, *H, *server.flags)
    spoil(Path("cache/cache.db").read_bytes().index(b"Because.") // PAGE)
    run = cli.run(RECORDS, *H, *server.flags, output="again")
    assert "rebuilt from" in run.err
    assert run.stable() == first.stable() and 40 < len(server.calls) < 60
    assert "rebuilt" not in cli.run(RECORDS, *H, *server.flags).err


def without_privileges(*arguments):
    """Root writes whatever the permissions say, unless it is in a user namespace."""
    prefix = ["unshare", "--user"] * (os.geteuid() == 0)
    if prefix and (not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root cannot drop its privileges here")
    command = [*prefix, sys.executable, "-m", "judge", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("damaged", [False, True])
def test_a_read_only_cache_gives_its_hits_and_a_miss_is_not_paid_for(cli, serve, damaged):
    server = serve(4)
    first = cli.run(RECORDS, *H, *server.flags)
    if damaged:
        with contextlib.closing(sqlite3.connect("cache/cache.db")) as database:
            [[index]] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'Cache_key_raw'")
        spoil(index - 1)
    Path("cache/cache.db").chmod(0o444)
    Path("cache").chmod(0o555)
    hits = without_privileges("run", "in.jsonl", *H, *server.flags, "-o", "again", *["--batch"] * damaged)
    assert hits.returncode == 0, hits.stderr
    assert Path("again/results.jsonl").read_bytes() == first.stable()[0]
    miss = without_privileges("run", cli.write(["new"]), *H, *server.flags, "-o", "new")
    assert (miss.returncode, "read-only" in miss.stderr, len(server.calls)) == (3, True, 40)


@pytest.fixture
def full_disk(monkeypatch):
    """SQLite's own limit on a file's size. `undo` lifts it."""
    opened, patch = cache_database.Writable.__init__, pytest.MonkeyPatch()

    def limited(self, folder):
        opened(self, folder)
        self._entries._sql("PRAGMA max_page_count = 7")

    Path("spare").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("spare").absolute()))
    patch.setattr(cache_database.Writable, "__init__", limited)
    yield patch
    patch.undo()


@pytest.mark.parametrize("room", ["spare", None])
def test_replies_that_a_full_cache_cannot_take_are_set_aside_or_counted(cli, serve, full_disk, room):
    make = tempfile.mkstemp
    full_disk.setattr(
        tempfile,
        "mkstemp",
        lambda suffix, prefix, dir: make(suffix, prefix, dir if dir.name == room else "no"),
    )
    server = serve(4)
    said = cli.run(RECORDS, *H, *server.flags, code=3).err
    assert "disk is full" in said
    assert "Replies so far are cached" not in said
    full_disk.undo()
    assert cli.run(RECORDS, *H, *server.flags).values() == [4] * 40
    again = len(server.calls) - 40
    if room:
        assert (again, "wait in" in said, list(Path(room).glob("judge-reply-*"))) == (0, True, [])
    else:
        assert again
        assert f"could not take ({again}) could be written nowhere" in said
