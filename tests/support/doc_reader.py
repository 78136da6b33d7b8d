"""Does what a page says, block by block, in one folder. docs/contributing.md gives the rules for each kind of block."""

import contextlib
import inspect
import io
import itertools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import click
from doc_files import fill_in_sheet

from judge._cli import invoke
from judge._cli.commands import cli

_DOWNLOADS = re.compile(
    r"""(?:--model|--judge|-r|--rubric)[ =]['"]?(?:local|grounded|nli|hhem)\b|['"](?:local|grounded|nli|hhem)['",:]"""
)
_LIGHTER = {
    "tone make": ["--per-category", "1"],
    "tone run": ["--limit", "8"],
    "tone validate": ["--embedder", "none"],
}
_RECORD = {"id": "art1", "question": "Well?", "reference": "Yes.", "response": "Thanks!", "baseline": "No."}
_RECORD["context"] = "All is well."


def needing_a_model(steps):
    """The steps that download a model, and those that read what such a step wrote."""
    found, written = [], set()
    for step in steps:
        if step.language in ("console", "python") and not re.search("--dry-run|--offline", step.code):
            after = (
                step.code == "echo $?" and found and found[-1].span[1] + len("$ echo $?\n") == step.span[0]
            )
            named = any(re.search(rf"{re.escape(path)}(?![\w-])", step.code) for path in written)
            if after or named or _DOWNLOADS.search(step.code):
                found.append(step)
                written.update(
                    re.findall(r"""(?:-o |output=['"])([\w./-]+)""", step.code), filter(None, [step.file])
                )
    return found


def _commands(block):
    """The arguments of each `judge` command in a block."""
    for line in block.replace("\\\n", " ").splitlines():
        line = re.sub(r"^(\w+=\S+ )*(\.venv/bin/)?", "", line.strip()).partition(" > ")[0]
        if line.startswith("judge "):
            yield shlex.split(line, comments=True)[1:]


def parse(arguments):
    """Reads a command's arguments, and runs nothing. Raises click's UsageError."""
    command, context = cli, click.Context(cli, info_name="judge")
    while isinstance(command, click.Group):
        name, command, arguments = command.resolve_command(context, arguments)
    command.make_context(name, arguments, context)


class Reader:
    """Each of `console`, `sh`, `bash`, `python` and `jinja` takes a block of that language."""

    def __init__(self, fixture, url):
        """`fixture` gives pytest's fixture of a name."""
        self._fixture, self._url = fixture, url
        self._cli, self._capsys = fixture("cli"), fixture("capsys")
        self._names = {}
        self.code = 0

    def console(self, line):
        """Returns what the command printed, and keeps its exit code."""
        if line == "echo $?":
            printed, self.code = f"{self.code}\n", 0
            return printed
        line = re.sub(r"(?<=[ =])URL\b", self._url, line.removeprefix(".venv/bin/"))
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", line)
        if line.startswith("judge ") and not re.search(r"[|<>;&*$]", unquoted):
            self._capsys.readouterr()
            self.code = invoke(shlex.split(line, comments=True)[1:])
            printed = "".join(self._capsys.readouterr())
        else:
            path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
            done = subprocess.run(
                ["bash", "-c", line], capture_output=True, text=True, env=os.environ | {"PATH": path}
            )
            self.code, printed = done.returncode, done.stdout + done.stderr
        return printed.replace(self._url, "URL").replace(f"{Path.cwd()}{os.sep}", "")

    def sh(self, block):
        for words in map(self._for_the_fake, _commands(block)):
            with self._with_a_judge():
                self._cli(*words)
            if "--sample" in words and words[0] == "agree" and words[words.index("-o") + 1].endswith(".xlsx"):
                fill_in_sheet(words[words.index("-o") + 1])

    def bash(self, block):
        """Its commands need a real service or download, so only their flags and their measures' names are checked."""
        for arguments in _commands(block):
            parse(arguments)
            for flag, value in itertools.pairwise(arguments):
                if flag in ("-r", "--rubric") and re.fullmatch(r"[\w-]+", name := value.partition(",")[0]):
                    self._cli("rubrics", name)

    def python(self, program):
        """Returns what the program printed. It sees the names of the page's earlier programs."""
        with self._with_a_judge():
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(program.replace('"URL"', repr(self._url)), self._names)
            for name in [name for name in self._names if name.startswith("test_")]:
                test = self._names.pop(name)
                test(*map(self._fixture, inspect.signature(test).parameters))
        return printed.getvalue()

    def jinja(self, text):
        Path("_shown.jinja").write_text(text, encoding="utf-8")
        records = self._cli.write([_RECORD], "_shown.jsonl")
        self._cli("run", records, "-r", "_shown.jinja", "--model", "stub", "--dry-run")

    def _with_a_judge(self):
        return mock.patch.dict(os.environ, OPENAI_BASE_URL=self._url, JUDGE_MODEL="MODEL", OTHER_KEY="unused")

    def _for_the_fake(self, arguments):
        typed = [word.replace("base_url=URL", f"base_url={self._url}") for word in arguments]
        words = []
        for before, word in itertools.pairwise(["judge", *typed]):
            embedded = before in ("--model", "--judge") and word.split(":")[0] == "local"
            words.append(self._url if before.endswith("base-url") else "stub" if embedded else word)
        if any(word.split(",")[0] in ("nli", "hhem", "grounded", "--ray") for word in words):
            return [*words, "--dry-run"]
        return words + _LIGHTER.get(" ".join(words[:2]), [])
