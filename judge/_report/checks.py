"""What a gate found, for people and as JUnit XML."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from judge._core import InputError, arg
from judge._report.text import group_label, printable

_TAGS = {"passed": "system-out", "missed": "failure", "skipped": "skipped"}


@dataclass(frozen=True)
class Check:
    """One figure, held against its limit."""

    suite: str
    name: str
    """It holds no result, so that a CI server can follow it from one build to the next."""
    outcome: Literal["passed", "missed", "skipped"]
    message: str


def place(group: Mapping[str, str]) -> str:
    """A group as a gate names it: `[level=5]`."""
    return f"[{','.join(f'{name}={group_label(label)}' for name, label in group.items())}]" if group else ""


def _xml(text: str) -> str:
    """XML 1.0 cannot hold control characters, nor these two, even escaped."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def junit(checks: Sequence[Check]) -> str:
    """Raises InputError if there are no checks, since a report without tests would read as a pass."""
    if not checks:
        raise InputError(
            f"JUnit output lists what a gate found. Add {arg('gate')} to `report` or `agree`, or "
            f"{arg('fail_if_worse')} to `compare`."
        )

    def totals(own: Sequence[Check]) -> dict[str, str]:
        counts = Counter(check.outcome for check in own)
        return {"tests": str(len(own)), "failures": str(counts["missed"]), "errors": "0"}

    root = ElementTree.Element("testsuites", totals(checks), name="judge")
    for name in dict.fromkeys(check.suite for check in checks):
        own = [check for check in checks if check.suite == name]
        skipped = str(sum(check.outcome == "skipped" for check in own))
        suite = ElementTree.SubElement(root, "testsuite", totals(own), name=_xml(name), skipped=skipped)
        for check in own:
            case = ElementTree.SubElement(suite, "testcase", classname=_xml(name), name=_xml(check.name))
            outcome = ElementTree.SubElement(case, _TAGS[check.outcome])
            outcome.text = _xml(check.message)
            if check.outcome != "passed":
                outcome.set("message", outcome.text)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}'
