"""In these pages, a `console` block is a command with all that it prints, and `...` stands for lines left out."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("name", ["release.md", "tables.md"])
def test_the_output_shown_is_real(cli, name):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8").replace("\\\n", " ")
    shutil.copytree(ROOT / "fixtures/eval", "fixtures/eval")
    for line in re.findall("^judge (run '?fixtures.*)", page, re.MULTILINE):
        cli(*shlex.split(line))
    shown = re.findall(r"```console\n\$ judge (.*)\n((?s:.*?))```", page)
    assert shown
    for command, output in shown:
        done = cli(*shlex.split(command), code=4 if "--fail-if-worse" in command else 0)
        pattern = ".*".join(map(re.escape, output.split("...\n")))
        assert re.fullmatch(pattern, done.out + done.err, re.DOTALL), done.out + done.err
