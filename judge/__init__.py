"""Hallucination scores from any OpenAI-compatible judge: validated, cached, replayable, with intervals.

    run = judge.run("outputs.csv", ["h-score"], model="...", votes=3, by=["level"])

The names in `__all__` are the whole public interface. They load on first use, to keep start-up quick.
"""

import importlib as _importlib
import typing as _typing

from judge._version import __version__

if _typing.TYPE_CHECKING:
    from judge._commands.agree import agree
    from judge._commands.audit import audit
    from judge._commands.cache import cache_import, cache_info
    from judge._commands.cascade import cascade
    from judge._commands.client import Client
    from judge._commands.collect import Collected, collect
    from judge._commands.compare import compare
    from judge._commands.diff import diff
    from judge._commands.finished_run import GateMissed, Run, load
    from judge._commands.model import Model
    from judge._commands.rank import rank
    from judge._commands.replay import Replay, replay
    from judge._commands.report import report
    from judge._commands.rubrics import rubrics
    from judge._commands.run import arun, run
    from judge._core import InputError, JudgeError, Score, Stopped
    from judge._engine.dry_run import Plan
    from judge._models.function import Stub
    from judge._render.result import Result
    from judge._scorers.own.declared import Ask, AsyncAsk, scorer
    from judge._tone.commands import ToneRun, tone_ladder, tone_make, tone_run, tone_validate

__all__ = [
    "Ask",
    "AsyncAsk",
    "Client",
    "Collected",
    "GateMissed",
    "InputError",
    "JudgeError",
    "Model",
    "Plan",
    "Replay",
    "Result",
    "Run",
    "Score",
    "Stopped",
    "Stub",
    "ToneRun",
    "__version__",
    "agree",
    "arun",
    "audit",
    "cache_import",
    "cache_info",
    "cascade",
    "collect",
    "compare",
    "diff",
    "load",
    "rank",
    "replay",
    "report",
    "rubrics",
    "run",
    "scorer",
    "tone_ladder",
    "tone_make",
    "tone_run",
    "tone_validate",
]

_HOMES = {
    "_commands.agree": ("agree",),
    "_commands.audit": ("audit",),
    "_commands.cache": ("cache_import", "cache_info"),
    "_commands.cascade": ("cascade",),
    "_commands.client": ("Client",),
    "_commands.collect": ("Collected", "collect"),
    "_commands.compare": ("compare",),
    "_commands.diff": ("diff",),
    "_commands.model": ("Model",),
    "_commands.rank": ("rank",),
    "_commands.replay": ("Replay", "replay"),
    "_commands.report": ("report",),
    "_commands.finished_run": ("GateMissed", "Run", "load"),
    "_render.result": ("Result",),
    "_commands.rubrics": ("rubrics",),
    "_commands.run": ("arun", "run"),
    "_core": ("InputError", "JudgeError", "Score", "Stopped"),
    "_engine.dry_run": ("Plan",),
    "_models.function": ("Stub",),
    "_scorers.own.declared": ("Ask", "AsyncAsk", "scorer"),
    "_tone.commands": ("ToneRun", "tone_ladder", "tone_make", "tone_run", "tone_validate"),
}

if not _typing.TYPE_CHECKING:  # so that a type checker still finds a misspelt name

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                found = globals()[name] = getattr(_importlib.import_module(f"judge.{home}"), name)
                return found
        raise AttributeError(f"module 'judge' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
