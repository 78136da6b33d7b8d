"""Completes the `run.json` of an earlier release as it is read. No other code knows what those lack."""

from __future__ import annotations

from collections.abc import Iterable

from judge._core import Reply
from judge._json import Json
from judge._models.config import JudgeConfig
from judge._models.openai.address import Address
from judge._options import ERROR_MESSAGES
from judge._rubric import RubricFiles
from judge._runs.writer import ServedModels
from judge._scorers.base import Setup, infos_to_json
from judge._scorers.registry import build_all

_RULES_OF_0_1 = ("pope", "h-rate", "control", "degenerate")
"""The rules that were mended within version 0.1.0, while their signatures stayed the same."""


def upgrade(manifest: Json, replies: Iterable[Reply]) -> None:
    """Changes the manifest in place. `replies` are the run's, and are read only if they must be."""
    if manifest["versions"]["judge"] != "0.1.0":
        return
    settings = manifest["settings"]
    settings["grouping"].setdefault("by_question", False)
    settings.setdefault("inherits_blocks", False)
    settings["allowed"] = [ERROR_MESSAGES]
    for label, url in manifest.get("endpoints", {}).items():
        manifest["endpoints"][label] = Address(url).digest
    manifest.setdefault("method", manifest["signature"].rpartition(" | ")[2])
    if "served" not in manifest:
        served = ServedModels()
        for reply in replies:
            served.add(reply)
        manifest["served"] = served.notes()
    if "scorers" not in manifest:  # it names only built-in ones
        files = RubricFiles(manifest["sources"], settings["inherits_blocks"])
        scorers = build_all(settings["rubrics"], Setup(JudgeConfig.from_json(settings["judging"]), files))
        manifest["scorers"] = infos_to_json([scorer.info for scorer in scorers])
    has_last_rules = "whitelist-2" in manifest.pop("corrections", ())
    for scorer in manifest["scorers"]:
        stem = scorer["ref"].partition(",")[0]
        if stem in _RULES_OF_0_1 and not has_last_rules:
            scorer |= {"revision": 0, "version": f"{scorer['version']} rev=0"}
        if "votes=1" in scorer["version"].split():
            scorer["votes"] = 1
        for measure in scorer["measures"]:
            measure["skips_by_design"] = stem in ("control", "tuple-f1")
