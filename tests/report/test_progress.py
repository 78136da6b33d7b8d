"""Progress shows nothing at first, then a bar on a terminal and plain lines elsewhere."""

import io
import subprocess
import sys
import time

from judge._engine.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def comes_true(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def test_a_short_run_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with Progress("Judging", 1, quiet=60) as progress:
        progress.advance()
    assert terminal.getvalue() == ""


def test_a_terminal_gets_a_bar_and_its_cursor_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with Progress("Judging", 3, quiet=0) as progress:
        progress.advance()
        assert comes_true(lambda: "1/3" in terminal.getvalue())
        progress.advance(failed=True)
        assert comes_true(lambda: "2/3" in terminal.getvalue() and "1 failed" in terminal.getvalue())
    assert sys.stderr is terminal and "\x1b[?25h" in terminal.getvalue()


def test_elsewhere_lines_come_even_while_nothing_finishes(caplog):
    caplog.set_level("INFO", "judge")
    with Progress("Judging", 2000, between_lines=0.01) as progress:
        progress.advance(failed=True)
        assert comes_true(lambda: caplog.text.count("Judging: 1 of 2,000 in") > 1)
    assert caplog.messages[-1].endswith("1 failed")


def test_rich_is_not_imported_without_a_terminal():
    program = """
import sys, time
from judge._engine.progress import Progress
with Progress("Judging", 1, quiet=0):
    time.sleep(0.2)
print("rich.progress" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"
