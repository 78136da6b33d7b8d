"""`@judge.scorer`: the user's own functions as scorers."""

import asyncio
import functools
import json
import site
import subprocess
import sys
import venv
from pathlib import Path

import numpy
import pytest
from fake_batches import FakeBatches
from fake_endpoint import error

import judge

pytestmark = pytest.mark.timeout(200)

RECORDS = [{"id": 1, "response": "One."}, {"id": 2, "response": "Two words."}]
MINE = '''
import pathlib
import judge

pathlib.Path("imported").touch()
EXTRA = 0

def count(text):
    return len(text.split()) + EXTRA

@judge.scorer(better="lower", flag=">=2")
def words(record, times=1, loud=False, unit="word"):
    """Counts the words."""
    return count(record["response"]) * times + loud + (unit == "letter")

@judge.scorer(range=(1, 5))
def rated(record, ask):
    return ask("Rate: " + record["response"], int)
'''


@pytest.fixture(autouse=True)
def mine(sandbox, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MINE)


def scores(run):
    return [next(iter(result["scores"].values())) for result in run.results]


def values(run):
    return [score["value"] for score in scores(run)]


def version(rubric):
    return judge.run(RECORDS, rubric).signature.split(" | ")[1]


def length(record, plus=0):
    return len(record["response"]) + plus


async def length_async(record, plus=0):
    await asyncio.sleep(0)
    return length(record, plus)


class Length:
    def __call__(self, record):
        return length(record)

    @judge.scorer(better="lower")
    def method(self, record):
        return length(record)


class LengthAsync:
    async def __call__(self, record):
        return length(record)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (length, "length"),
        (length_async, "length_async"),
        (judge.scorer(length), "length"),
        (judge.scorer(name="size")(length_async), "size"),
        (functools.partial(length, plus=0), "length"),
        (functools.partial(judge.scorer(name="size")(length_async), plus=0), "size"),
        (Length(), "Length"),
        (LengthAsync(), "LengthAsync"),
        (Length().method, "method"),
        (lambda record: numpy.float32(length(record)), "lambda"),
    ],
)
def test_any_callable_is_a_scorer(function, name):
    run = judge.run(RECORDS, function)
    assert values(run) == [4, 10]
    assert run.figure(name, "mean")["value"] == 7


def test_a_scorer_can_still_be_called():
    assert judge.scorer(better="lower")(length)(RECORDS[0], plus=1) == Length().method(RECORDS[0]) + 1 == 5


def test_it_is_named_by_file_or_module_and_takes_options(cli, monkeypatch):
    Path("my_module_of_scorers.py").write_text(MINE)
    monkeypatch.syspath_prepend(".")
    assert cli.run(RECORDS, "-r", "my_module_of_scorers:words").values("words") == [1, 2]
    run = cli.run(RECORDS, "-r", "mine.py:words", "-r", "mine.py:words,times=3,loud=true,unit=letter,flag=<6")
    assert [score["flag"] for score in run.scores("words")] == [False, True]
    changed = run.scores("words,times=3,loud=true,unit=letter,flag=<6")
    assert [(score["value"], score["flag"]) for score in changed] == [(5, True), (8, False)]
    assert "Counts the words." in cli("rubrics", "mine.py:words").out


@pytest.mark.parametrize(
    ("text", "named", "said"),
    [
        (MINE, "gone.py:words", "there is no file gone.py. Check the path."),
        (MINE, "bad.py:word", "Did you mean `words`?"),
        (MINE, "bad.py", "as in bad.py:NAME"),
        (MINE, "bad.py:words,time=2", "Did you mean `times`?"),
        (MINE, "bad.py:words,times=x", "`times` must be a number"),
        (MINE, "bad.py:rated", "rated needs a model"),
        (MINE, "no_such_module:words", "No module named 'no_such_module'. Install it"),
        ("\ndef f(:", "bad.py:f", "bad.py, line 2 cannot be imported: SyntaxError"),
        ("\n\nimport no_such_module", "bad.py:f", "bad.py, line 3 cannot be imported: ModuleNotFoundError"),
        ("raise SystemExit(0)", "bad.py:f", "bad.py, line 1 cannot be imported: SystemExit"),
        ("def f(): ...", "bad.py:f", "a scorer takes `record`"),
        ("def f(question, response): ...", "bad.py:f", 'read record["response"]'),
        ("import judge\nf = judge.scorer(better='up')(len)", "bad.py:f", '`better` must be "lower" or'),
        ("import judge\nf = judge.scorer(needs='context')(len)", "bad.py:f", "has no `context`"),
    ],
)
def test_a_scorer_that_cannot_be_used_is_exit_2_with_the_place_and_the_fix(cli, text, named, said):
    Path("bad.py").write_text(text)
    assert said in cli.run(RECORDS, "-r", named, code=2).err
    assert not Path("run/results.jsonl").exists()


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        (ValueError("no good"), "ValueError: no good"),
        (KeyError("context"), "the record has id, response"),
        (SystemExit(1), "SystemExit"),
        (StopIteration(), "StopIteration"),
        (asyncio.CancelledError(), "CancelledError"),
        (float("nan"), "returned nan"),
        (float("inf"), "returned inf"),
        (10**400, "OverflowError"),
        ("4", "returned the text '4'"),
        (None, "returned None"),
        ([1], "returned a list"),
        (9, "outside its range"),
        (judge.Score.failed("my reason"), "my reason"),
        (judge.Score("fine", 1), "ok, failed or skipped"),
        (judge.Score("ok", 1, details={"value": 2}), "cannot have the key `value`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_outcome_fails_its_record_alone(outcome, reason, is_async):
    def plain(record):
        if record["id"] == "2":
            return 1
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    async def awaited(record):
        return plain(record)

    run = judge.run(RECORDS, judge.scorer(range=(0, 5))(awaited if is_async else plain))
    assert values(run) == [None, 1]
    assert reason in scores(run)[0]["reason"]
    assert run.failed == 1


def test_a_score_may_be_skipped_or_carry_spans_and_details():
    spans = [{"start": 0, "end": 3, "label": "unsupported"}]

    def marks(record):
        if record.pop("response") == "One.":
            return judge.Score.skipped("too short")
        return judge.Score("ok", 0.5, reason="why", spans=spans, details={"seen": numpy.arange(2)})

    run = judge.run(RECORDS, marks)
    skipped, marked = scores(run)
    assert (skipped["status"], skipped["reason"]) == ("skipped", "too short")
    assert (marked["spans"], marked["seen"], marked["reason"]) == (spans, [0, 1], "why")
    assert run.results[0]["record"]["response"] == "One."
    assert judge.replay(run).matches


def rated(record, ask):
    return ask("Rate: " + record["response"], int)


async def rated_async(record, ask, verb="Rate"):
    return await ask([{"role": "user", "content": f"{verb}: {record['response']}"}], int)


def rated_by_default(record, ask=None):
    return rated(record, ask)


@functools.wraps(rated_async)
def decorated(*args, **kwargs):
    return rated_async(*args, **kwargs)


@pytest.mark.parametrize(
    "function",
    [
        rated,
        rated_async,
        rated_by_default,
        decorated,
        functools.partial(judge.scorer(rated_async), verb="Rate"),
    ],
)
def test_ask_sends_the_prompt_as_it_is_asks_again_and_is_cached(serve, function):
    server = serve(lambda call: "<think>Hm.</think>4" if call.nth else "four")
    for _ in range(2):
        assert values(judge.run(RECORDS[:1], function, model="fake", base_url=server.url)) == [4]
    sent = [{"role": "user", "content": "Rate: One."}]
    assert [call.body["messages"] for call in server.calls] == [sent, sent]
    assert "response_format" not in server.calls[0].body


def test_ask_takes_settings_and_images(serve, picture):
    def sees(record, ask):
        return ask("Is it dark?", images=True, max_tokens=50, seed=7) == "yes"

    server = serve("yes")
    run = judge.run([{"image": picture("a.png")}, {"image": None}], sees, model="fake", base_url=server.url)
    [call] = server.calls
    assert (len(call.images), call.body["max_tokens"], call.body["seed"]) == (1, 50, 7)
    assert [score["reason"] for score in scores(run)] == [None, "the record has no `image`"]
    assert judge.replay(run, rubrics=sees).matches


def test_ask_has_votes_a_panel_and_a_fallback(serve):
    server = serve(lambda call: {"a": "1", "b": "4", "c": "no number"}[call.body["model"]])
    run = judge.run(RECORDS, rated, model=["a", "b"], votes=3, base_url=server.url)
    assert [run.figure(name, "mean")["value"] for name in ("rated", "rated@a", "rated@b")] == [2.5, 1, 4]
    assert {call.body["temperature"] for call in server.calls} == {0.7}
    assert len(server.calls) == 12
    assert judge.replay(run).matches
    assert judge.replay(run, rubrics=rated).matches
    run = judge.run(RECORDS, rated, model="c", base_url=server.url)
    assert "'no number' was not parsed" in scores(run)[0]["reason"]
    run = judge.run(RECORDS, rated, model="c", fallback_model="b", base_url=server.url)
    assert (values(run), run.figure("rated", "mean")["fallback"]) == ([4, 4], 2)


def twice(record, ask):
    try:
        return ask(f"Then: {record['response']} {ask('First: ' + record['response'])}", int)
    except Exception:
        return 0


def test_a_scorer_cannot_swallow_a_stop_a_dry_run_or_a_batch(serve, monkeypatch):
    monkeypatch.setattr("judge._engine.batch.executor._FIRST_POLL", 0.01)
    with pytest.raises(judge.Stopped):
        judge.run(RECORDS, twice, model="fake", base_url=serve(error(401)).url)
    batches = FakeBatches(serve, "3")
    options = {"model": "fake", "base_url": batches.server.url}
    plan = judge.run(RECORDS, twice, dry_run=True, **options)
    assert (plan.calls, batches.server.calls) == (2, [])
    assert "First: " in plan.prompt
    assert values(judge.run(RECORDS, twice, batch=True, **options)) == [3, 3]
    assert (len(batches.live), sum(batches.sizes)) == (1, 3)


def test_offline_a_miss_fails_its_record(serve):
    judge.run(RECORDS[:1], rated, model="fake", base_url=serve("3").url)
    run = judge.run(RECORDS, rated, model="fake", offline=True)
    assert values(run) == [3, None]
    assert "not in the cache" in scores(run)[1]["reason"]


def test_a_replay_runs_the_scorer_only_if_it_is_given(cli, serve):
    cli.run(RECORDS, "-r", "mine.py:words", "-r", "mine.py:rated", *serve("3").flags)
    assert "words, rated were taken as stored" in cli("replay", "run").out
    assert "as stored" not in cli("replay", "run", "-r", "mine.py:words", "-r", "mine.py:rated").out
    assert "words, rated" in cli("replay", "run", "-r", "mine.py:words,times=2", code=2).err
    Path("mine.py").write_text(MINE.replace("EXTRA = 0", "EXTRA = 10"))
    assert "differs" in cli("replay", "run", "-r", "mine.py:words", code=4).out


@pytest.mark.parametrize("edit", ["none", "not marked as code", "first release"])
def test_a_run_folder_never_has_code_imported(cli, edit):
    rows = [{"id": n, "system": s, "response": "a " * n, "human": n > 1} for s in "ab" for n in (1, 2, 3)]
    cli.run(rows, "-r", "mine.py:words", "-r", "mine.py:rated", "-r", "h-score", "--model", "stub", code=1)
    Path("mine.py").write_text(MINE + "# changed, so that it would be run again")
    Path("imported").unlink()
    manifest = json.loads(Path("run/run.json").read_text())
    if edit == "first release":
        del manifest["scorers"]
    for scorer in manifest["scorers"] if edit == "not marked as code" else ():
        scorer.pop("is_users_code", None)
    Path("run/run.json").write_text(json.dumps(manifest))
    refused = 0
    for command in (
        lambda: judge.report("run").format("html"),
        lambda: judge.compare("run", baseline="a").rows,
        lambda: judge.agree("run", label="human").rows,
        lambda: judge.audit("run").rows,
        lambda: judge.replay("run").matches,
        lambda: repr(judge.load("run")),
    ):
        try:
            assert command()
        except judge.InputError:
            refused += 1
    assert refused == {"none": 0, "not marked as code": 2, "first release": 6}[edit]
    assert not Path("imported").exists()


def test_the_signature_and_the_results_are_the_same_from_shell_and_python(cli, monkeypatch):
    shell = cli.run(RECORDS, "-r", "mine.py:words")
    Path("same_scorers.py").write_text(MINE)
    monkeypatch.syspath_prepend(".")
    run = judge.run(RECORDS, __import__("same_scorers").words)
    assert (run.signature, run.results) == (shell.info["signature"], shell.results)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("* times", "* times * 2", True),
        ("EXTRA = 0", "EXTRA = 1", True),
        ("text.split()", "text.split(',')", True),
        (">=2", ">=3", True),
        ("times=1", "times=2", True),
        ("Rate: ", "Grade: ", False),
        ("import pathlib", "import pathlib, os\n\n", False),
    ],
)
def test_the_signature_follows_what_the_scorer_uses(old, new, changes):
    before = version("mine.py:words")
    Path("mine.py").write_text(MINE.replace(old, new))
    assert (version("mine.py:words") != before) == changes


@pytest.mark.parametrize(
    "text",
    [
        "import numpy\nW = numpy.array([N])\ndef f(record): return W[0]",
        "class A:\n  def get(self): return N\nclass B(A):\n  def __call__(self, r): return self.get()\nf = B()",
        "class A:\n  @property\n  def n(self): return N\n  def __call__(self, r): return self.n\nf = A()",
        "class A:\n  __slots__ = ('n',)\n  def __call__(self, r): return self.n\nf = A()\nf.n = N",
        "import functools\ndef g(record, n): return n\nf = functools.partial(g, n=N)",
        "def make(n):\n  def g(r): return n or late\n  return g\n  late = 0\nf = make(N)",
        "both = [lambda r: 1, lambda r: 2]\nf = both[N - 1]",
    ],
)
def test_the_signature_follows_a_value_wherever_it_is_kept(text):
    found = []
    for number in "121":
        Path("kept.py").write_text(text.replace("N", number) + "\n" * len(found))
        assert values(judge.run(RECORDS, "kept.py:f")) == [int(number)] * 2
        found.append(version("kept.py:f"))
    assert found[0] == found[2] != found[1]


BACKEND = """
import zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name, info = "little-1.2-py3-none-any.whl", "little-1.2.dist-info"
    with zipfile.ZipFile(f"{wheel_directory}/{name}", "w") as wheel:
        wheel.write("little.py")
        wheel.write("entry_points.txt", f"{info}/entry_points.txt")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: little\\nVersion: 1.2\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"""
PACKAGE = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    "little.py": MINE,
    "entry_points.txt": "[judge.scorers]\nword-count = little:words\nbroken = gone:f\nh-score = little:words\n",
}


def test_an_installed_package_offers_its_scorers(cli):
    Path("package").mkdir()
    for name, text in PACKAGE.items():
        Path("package", name).write_text(text)
    venv.create("env", symlinks=True)
    [packages] = Path("env/lib").glob("python*/site-packages")
    (packages / "present.pth").write_text(
        "\n".join([str(Path(judge.__file__).parents[1]), *site.getsitepackages()])
    )

    def python(*words, code=0):
        done = subprocess.run(["env/bin/python", "-m", *words], capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    offline = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    python("pip", "--isolated", "install", *offline, "./package")
    assert (packages / "little.py").exists()
    assert "word-count" in python("judge", "rubrics").partition("From installed packages:")[2]
    assert not Path("imported").exists()

    command = ["judge", "run", cli.write(RECORDS), "-o", "run", "--model", "stub"]
    python(*command, "-r", "word-count,times=2", "-r", "h-score")
    run = judge.load("run")
    assert values(run) == [2, 4]
    assert "little-1.2" in run.signature
    assert run.results[0]["scores"]["h-score"]["votes"][0]["model"] == "stub"
    assert judge.replay(run).matches
    assert "gone:f cannot be imported" in python(*command, "-r", "broken", code=2)


def test_a_scorer_that_exec_made_is_signed_without_the_modules_that_it_uses():
    exec("import sys\ndef words(record):\n    return len(sys.modules) * 0", names := {})
    first, second = (judge.run([{"response": "a"}], [names["words"]]).signature for _ in range(2))
    assert first == second
