"""Keeps the tables of docs/validation.md equal to what the benchmarks printed.

    python scripts/results.py                           write the stored tables into the page (`make results`)
    python scripts/results.py NAME [PLACEHOLDER=PATH]   first run that benchmark again, and store its output

benchmarks/results/NAME.md holds a command in an `sh` block, then its output, then a line that names the machine.
A word of capitals in the command, such as DATA, stands for a path. To add a result, write the file with the
command alone, and run it.

In the page, `<!-- results: NAME -->` and `<!-- end -->` enclose the output's first table, and
`<!-- results: NAME 2 -->` opens its second.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE, RESULTS = ROOT / "docs/validation.md", ROOT / "benchmarks/results"

STORED = re.compile(r"```sh\n(?P<command>.+)\n```\s*(?P<output>(?s:.*))")
PLACEHOLDER = re.compile(r"(?<![\w/=.-])[A-Z]{3,}(?![\w=.-])")
TABLE = re.compile(r"^\|.*\|\n\|[-:| ]+\|\n(?:\|.*\|\n)+", re.MULTILINE)
MACHINE = re.compile(r"^.+, \d+ cores, .*Python [\d.]+\n\Z", re.MULTILINE)
OPENING = re.compile(r"<!-- results: (?P<name>[\w-]+)(?: (?P<number>[1-9]))? -->\n")
BLOCK = re.compile(rf"(?P<opening>{OPENING.pattern})(?:(?!<!--).*\n)*<!-- end -->")


class ResultError(Exception):
    pass


@dataclass(frozen=True)
class Result:
    name: str
    command: str
    output: str

    @classmethod
    def read(cls, name):
        path = RESULTS / f"{name}.md"
        if not path.is_file():
            known = ", ".join(sorted(each.stem for each in RESULTS.glob("*.md")))
            raise ResultError(f"There is no result named {name}. There are: {known}.")
        if not (found := STORED.fullmatch(path.read_text(encoding="utf-8"))):
            raise ResultError(f"{path.name} must start with a one-line command in an `sh` block.")
        return cls(name, **found.groupdict())

    def store(self):
        text = f"```sh\n{self.command}\n```\n\n{self.output}"
        (RESULTS / f"{self.name}.md").write_text(text, encoding="utf-8")

    def shown(self, number):
        """A table as the page has it, above its command and its machine."""
        tables, machine = TABLE.findall(self.output), MACHINE.search(self.output)
        if len(tables) < number or not machine:
            raise ResultError(f"{self.name}.md lacks table {number} or its machine line. Run it again.")
        hardware = re.sub(r", load [^,]*", "", machine[0].strip())
        head, rule, body = tables[number - 1].split("\n", 2)
        return f"\n{head}\n{rule.replace(' ', '')}\n{body}\n`{self.command}` ({hardware})\n\n"

    def rerun(self, paths):
        """A missed target exits with 1 and is a result like any other. A crash is none."""
        wanted = set(PLACEHOLDER.findall(self.command))
        if wanted != set(paths):
            needs = " ".join(f"{name}=PATH" for name in sorted(wanted)) or "no path"
            raise ResultError(f"`{self.command}` takes {needs}.")
        words = [
            sys.executable if word == "python" else PLACEHOLDER.sub(lambda name: paths[name[0]], word)
            for word in shlex.split(self.command)
        ]
        code, output, notes = run(words)
        if code not in (0, 1) or "Traceback" in notes or not TABLE.search(output):
            raise ResultError(f"{output}`{self.command}` failed, so {self.name}.md is unchanged.")
        for name, path in sorted(paths.items(), key=lambda item: -len(item[1])):
            output = output.replace(path, name)
        if not MACHINE.search(output):
            output = f"{output.rstrip()}\n\n{this_machine()}\n"
        return Result(self.name, self.command, output)


def run(words):
    """A command's exit code, stdout and stderr. The last is also shown as it comes, since it holds the progress."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        with subprocess.Popen(
            words, cwd=ROOT, stdout=output, stderr=subprocess.PIPE, encoding="utf-8"
        ) as child:
            notes = []
            for line in child.stderr:
                sys.stderr.write(line)
                notes.append(line)
        output.seek(0)
        return child.returncode, output.read(), "".join(notes)


def this_machine():
    sys.path.insert(0, str(ROOT / "benchmarks"))
    from harness import machine

    return machine()


def filled(page):
    """The page's text, with the stored tables between its markers."""

    def block(found):
        table = Result.read(found["name"]).shown(int(found["number"] or 1))
        return f"{found['opening']}{table}<!-- end -->"

    text, count = BLOCK.subn(block, page)
    if not count == page.count("<!-- results") == page.count("<!-- end"):
        raise ResultError("A marker in the page is misspelt, or lacks its partner.")
    return text


def placeholder(text):
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"{text} is not of the form DATA=PATH")
    return name, str(Path(path).expanduser().resolve())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", nargs="?", metavar="NAME")
    parser.add_argument("paths", nargs="*", type=placeholder, metavar="PLACEHOLDER=PATH")
    given = parser.parse_args()
    try:
        if given.name:
            result = Result.read(given.name).rerun(dict(given.paths))
            result.store()
            print(result.output, end="")
        PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    except ResultError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
