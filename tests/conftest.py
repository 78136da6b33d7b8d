"""Every test runs in a folder and with a cache of its own, with no key and only loopback to call."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import pytest
from fake_endpoint import FakeEndpoint
from hypothesis.internal.conjecture import providers

import judge
from judge._cli import invoke
from judge._core import log
from judge._engine.config import ClientConfig
from judge._models.layers import retry
from judge._models.openai.adapting import Adapting

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("quick")
# Hypothesis also draws constants from the modules imported so far, which depend on how xdist deals the tests.
providers._get_local_constants = providers.Constants


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "JUDGE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("JUDGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("JUDGE_SOURCE_URL", "http://127.0.0.1:9")
    monkeypatch.setattr(ClientConfig, "outage_wait", 30.0)  # so that no mistake holds a test for long
    monkeypatch.chdir(tmp_path)
    yield
    log.handlers, log.propagate = [], True


@pytest.fixture
def serve():
    """`serve(answer)` starts a FakeEndpoint."""
    started = []

    def start(answer=3, **options):
        started.append(FakeEndpoint(answer, **options))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@dataclass
class Outcome:
    """What a command printed, and the run folder that it wrote, if any."""

    out: str
    err: str
    folder: Path | None = None

    @property
    def results(self):
        return judge.load(self.folder).results

    @property
    def info(self):
        return judge.load(self.folder).info

    def scores(self, rubric=None):
        return [r["scores"][rubric or next(iter(r["scores"]))] for r in self.results]

    def values(self, rubric=None):
        return [score["value"] for score in self.scores(rubric)]

    def figure(self, rubric, metric, **group):
        return judge.load(self.folder).figure(rubric, metric, **group)

    def stable(self):
        return [(self.folder / name).read_bytes() for name in ("results.jsonl", "summary.json")]


class Cli:
    """The command, in this process for speed. `spawn` starts it as a process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, code=0):
        self._capsys.readouterr()
        found = invoke([str(argument) for argument in arguments])
        outcome = Outcome(*self._capsys.readouterr())
        assert found == code, outcome.err
        return outcome

    def run(self, records, *arguments, output="run", code=0):
        """`records` is a path, or a list of dicts or of responses."""
        source = self.write(records) if isinstance(records, list) else records
        outcome = self("run", source, *arguments, "-o", output, code=code)
        outcome.folder = Path(output).absolute()
        return outcome

    def rows(self, *arguments):
        return json.loads(self(*arguments, "--format", "json").out)["rows"]

    @staticmethod
    def write(records, name="in.jsonl"):
        asked = {"question": "What is the name on the badge?", "reference": "There is none."}
        rows = [asked | {"response": r} if isinstance(r, str) else r for r in records]
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return name

    @staticmethod
    def spawn(*arguments, **options):
        command = [sys.executable, "-m", "judge", *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.fixture
def cli(capsys):
    return Cli(capsys)


@pytest.fixture
def picture():
    """`picture("a.png", shade)` writes a small image."""
    from PIL import Image

    def draw(name, shade=0, size=(32, 32)):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size, shade).save(name)
        return name

    return draw


@pytest.fixture
def short_waits(monkeypatch):
    """For tests over real HTTP, which cannot skip time."""
    for kind in ("PAUSE", "PROBE"):
        monkeypatch.setattr(retry, f"_FIRST_{kind}", 0.002)
        monkeypatch.setattr(retry, f"_LONGEST_{kind}", 0.02)
    monkeypatch.setattr(retry, "_BRIEF", 0.2)


@pytest.fixture
def first_goes_alone(monkeypatch):
    """For tests that count refusals: the other requests wait for the first one's answer, however late it is."""
    monkeypatch.setattr(Adapting, "PATIENCE", 600)
