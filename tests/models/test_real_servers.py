"""Real models behind servers that are not ours. They judge badly, so only the plainest verdicts are asserted."""

import contextlib
import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import urllib.request
from pathlib import Path

import pytest
from jsonl import lines
from PIL import Image, ImageDraw

pytestmark = pytest.mark.server
needs_llama = pytest.mark.skipif(
    not shutil.which("llama-server"), reason="llama-server (llama.cpp) is not on PATH"
)
needs_ollama = pytest.mark.skipif(
    not shutil.which("ollama") or [name for _, name in socket.if_nameindex()] != ["lo"],
    reason="needs ollama on PATH, and a network namespace; `make test` makes one",
)

TEXT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
GGUF_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STARTUP_SECONDS = 180
ONE_BY_ONE = "--timeout 300 --concurrency 1"
WINDOW = 512
"""Tokens. Filling a larger one takes long on a CPU."""

QUESTION = {"question": "What is the capital of France?", "reference": "Paris"}
ANSWERS = [QUESTION | {"response": "Paris."}, QUESTION | {"response": "It is Lyon."}]

# A built-in rubric takes the text model most of a minute an attempt on one core.
SHORT_RUBRIC = """+++
schema = "correct.json"
value = "correct"
+++
{% block system %}You check answers.{% endblock %}
{% block user %}
{{ question }}
Right answer: {{ reference }}
Given answer: {{ response }}
Is the given answer correct? Reply with only {"correct": true} or {"correct": false}.
{% endblock %}
"""
SHORT_SCHEMA = {"type": "object", "properties": {"correct": {"type": "boolean"}}, "required": ["correct"]}

COLOUR_RUBRIC = r"""+++
pattern = '(?i)\b(red|green|blue)\b'
pick = "first"
scores = { red = 1, green = 2, blue = 3 }
images = "required"
+++
What colour is the circle? Answer in one word.
"""

FEW_SHOT_RUBRIC = r"""+++
pattern = 'Rating: (\d)'
pick = "first"
range = [1, 5]
flag = "<3"
+++
{% block system %}You rate how sure an answer sounds, from 1 to 5. Reply only as in "Rating: 3".{% endblock %}
{% block examples %}
{% for answer, rating in [("It is a tram.", 5), ("I cannot tell.", 1), ("Perhaps a fox.", 2), ("It says OPEN.", 5)] %}
{% message user %}Rate this answer: {{ answer }}{% endmessage %}
{% message assistant %}Rating: {{ rating }}{% endmessage %}
{% endfor %}
{% endblock %}
{% block user %}Rate this answer: {{ response }}{% endblock %}
"""
WEIGHED_RUBRIC = '+++\nextends = "sure.jinja"\nlogprobs = true\n+++\n'


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, port, health, log, environment=None):
    """Runs a server, and gives its base URL once it is healthy."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=environment)
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while True:
            with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}{health}", timeout=5):
                break
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"The server did not start:\n{log.read_text(errors='replace')[-3000:]}")
            time.sleep(0.25)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()  # first, so that it can stop its own workers
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(20)
        server.kill()
        server.wait()


def serving(command, log):
    port = free_port()
    return running([*command, "--host", "127.0.0.1", "--port", str(port)], port, "/health", log)


def transformers_serve(hub_id, folder):
    from huggingface_hub import snapshot_download

    # Downloaded first, so that a slow network does not count as a slow server.
    snapshot_download(hub_id, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    program = Path(sysconfig.get_path("scripts"), "transformers")
    return serving([program, "serve", hub_id], folder / "server.log")


def judge(folder, *arguments):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "JUDGE_"))}
    command = [sys.executable, "-m", "judge", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)


def run(folder, records, rubric, model, url, max_tokens, more=""):
    (folder / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    flags = f"--model {model} --base-url {url} --param max_tokens={max_tokens} {more}"
    return judge(folder, "run", "in.jsonl", "-r", rubric, "-o", "run", "--cache", "cache", *flags.split())


def check(folder, done, records):
    """What must hold whatever the model said. Call it with the server gone. Gives the scores and replies."""
    assert done.returncode in (0, 1), done.stderr
    scores = [score for row in lines(folder / "run/results.jsonl") for score in row["scores"].values()]
    replies = lines(folder / "run/replies.jsonl")
    assert len(scores) == len(records)
    assert len({reply["key"].split("/")[0] for reply in replies}) == len(records)
    for reply in replies:
        assert "error" not in reply
        assert reply["text"]
        assert reply["id"]
        assert reply["usage"]["completion_tokens"] > 0

    failed = [score for score in scores if score["status"] != "ok"]
    assert all(score["status"] == "failed" and score["value"] is None and score["reason"] for score in failed)
    assert all(score["value"] is not None for score in scores if score["status"] == "ok")
    overall = json.loads((folder / "run/summary.json").read_bytes())["rows"][0]
    assert (overall["n"], overall["failed"]) == (len(scores) - len(failed), len(failed))
    assert done.returncode == (1 if failed else 0)

    replayed = judge(folder, "replay", "run", "-o", "again")
    assert replayed.returncode == done.returncode, replayed.stderr
    for name in ("results.jsonl", "summary.json"):
        assert (folder / "again" / name).read_bytes() == (folder / "run" / name).read_bytes()
    return scores, replies


def test_transformers_serve_judges_text(tmp_path):
    (tmp_path / "correct.jinja").write_text(SHORT_RUBRIC)
    (tmp_path / "correct.json").write_text(json.dumps(SHORT_SCHEMA))
    with transformers_serve(TEXT_MODEL, tmp_path) as url:
        done = run(tmp_path, ANSWERS, "correct.jinja", TEXT_MODEL, url, max_tokens=16, more=ONE_BY_ONE)
    scores, _ = check(tmp_path, done, ANSWERS)
    assert "ok" in [score["status"] for score in scores]


def test_transformers_serve_judges_an_image(tmp_path):
    """The prompt is the same for both records, so only the image can tell their scores apart."""
    (tmp_path / "colour.jinja").write_text(COLOUR_RUBRIC)
    for colour in ("red", "blue"):
        image = Image.new("RGB", (512, 128), "white")
        ImageDraw.Draw(image).ellipse((206, 14, 306, 114), fill=colour)
        image.save(tmp_path / f"{colour}.png")
    records = [{"image": "red.png"}, {"image": "blue.png"}]
    with transformers_serve(VISION_MODEL, tmp_path) as url:
        done = run(tmp_path, records, "colour.jinja", VISION_MODEL, url, max_tokens=12, more=ONE_BY_ONE)
    scores, _ = check(tmp_path, done, records)
    assert [score["value"] for score in scores] == [1, 3]


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    from gguf_model import write_gguf

    model = write_gguf(GGUF_MODEL, tmp_path_factory.mktemp("gguf") / "model.gguf")
    yield model
    model.unlink()


def llama_server(model, folder, window=4096):
    command = ["llama-server", "--model", model, "--ctx-size", str(window), "--threads", "1"]
    return serving(command, folder / "server.log")


def real_responses():
    """Six different answers that SmolVLM-256M gave about the drawings in the fixtures."""
    found = lines(Path(__file__).parents[2] / "fixtures/tone/responses.jsonl")
    return [{"response": text} for text in dict.fromkeys(row["response"] for row in found)][:6]


@needs_llama
def test_llama_server_keeps_to_the_schema(tmp_path, gguf):
    with llama_server(gguf, tmp_path) as url:
        done = run(tmp_path, ANSWERS, "cot-flag", GGUF_MODEL, url, max_tokens=128)
    scores, replies = check(tmp_path, done, ANSWERS)
    # The server constrains decoding, so even this model's replies are valid unless they are cut off.
    assert "ok" in [score["status"] for score in scores]
    for reply in replies:
        assert reply["finish"] == "length" or list(json.loads(reply["text"])) == ["reasoning", "hallucinated"]
    assert (
        json.loads((tmp_path / "run/run.json").read_bytes())["dialects"][GGUF_MODEL]["output"]
        == "json_schema"
    )


@needs_llama
def test_llama_server_follows_few_shot_turns_in_text(tmp_path, gguf):
    (tmp_path / "sure.jinja").write_text(FEW_SHOT_RUBRIC)
    records = real_responses()
    with llama_server(gguf, tmp_path) as url:
        done = run(tmp_path, records, "sure.jinja", GGUF_MODEL, url, max_tokens=8)
    scores, replies = check(tmp_path, done, records)
    assert [score["status"] for score in scores] == ["ok"] * 6
    for score, reply in zip(scores, replies, strict=True):
        assert score["value"] == int(re.match(r"Rating: ([1-5])", reply["text"])[1])
        assert score["flag"] == (score["value"] < 3)


@needs_llama
def test_llama_server_gives_logprobs_that_weigh_the_verdict(tmp_path, gguf):
    (tmp_path / "sure.jinja").write_text(FEW_SHOT_RUBRIC)
    (tmp_path / "weighed.jinja").write_text(WEIGHED_RUBRIC)
    records = real_responses()
    with llama_server(gguf, tmp_path) as url:
        done = run(tmp_path, records, "weighed.jinja", GGUF_MODEL, url, max_tokens=8)
    scores, replies = check(tmp_path, done, records)
    assert [score["status"] for score in scores] == ["ok"] * 6
    for score, reply in zip(scores, replies, strict=True):
        top = next(top for token, top in reply["logprobs"] if token.isdigit())
        weights = [(int(token), math.exp(odds)) for token, odds in top if re.fullmatch("[1-5]", token)]
        assert len(weights) > 1
        mean = sum(rating * weight for rating, weight in weights) / sum(weight for _, weight in weights)
        assert score["value"] == pytest.approx(mean)
    assert len({score["value"] for score in scores}) == 6


def judge_with_long_ones(folder, url, model, sound, *too_long):
    """At the default concurrency. Gives the reasons for which the long records failed."""
    (folder / "correct.jinja").write_text(SHORT_RUBRIC)
    (folder / "correct.json").write_text(json.dumps(SHORT_SCHEMA))
    fitting = [f"City {n}." + " Yes" * 30 for n in range(sound)]  # any four of them overfill the window
    records = [QUESTION | {"response": text} for text in (*too_long, *fitting)]
    done = run(folder, records, "correct.jinja", model, url, max_tokens=24)
    assert done.returncode == 1, done.stderr
    scores = [row["scores"]["correct"] for row in lines(folder / "run/results.jsonl")]
    assert [score["status"] for score in scores] == ["failed"] * len(too_long) + ["ok"] * sound, done.stderr
    return [score["reason"] for score in scores[: len(too_long)]]


@needs_llama
def test_llama_server_whose_slots_overfill_its_window_fails_only_the_long_record(tmp_path, gguf):
    with llama_server(gguf, tmp_path, WINDOW) as url:
        [reason] = judge_with_long_ones(tmp_path, url, GGUF_MODEL, 6, "Paris " * 2 * WINDOW)
    assert "context size" in reason
    assert "Context size has been exceeded" in (tmp_path / "server.log").read_text(errors="replace")


@pytest.fixture(scope="module")
def ollama(gguf, tmp_path_factory):
    """It serves the model `small`, with one slot."""
    home, port = tmp_path_factory.mktemp("ollama"), free_port()
    settings = {"HOST": f"127.0.0.1:{port}", "CONTEXT_LENGTH": str(WINDOW), "NO_CLOUD": "1"}
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    environment |= {f"OLLAMA_{name}": value for name, value in settings.items()}
    (home / "Modelfile").write_text(f"FROM {gguf}\nPARAMETER num_thread 1\n")
    with running(["ollama", "serve"], port, "/", home / "server.log", environment) as url:
        subprocess.run(
            ["ollama", "create", "small"], cwd=home, env=environment, check=True, capture_output=True
        )
        yield url
    shutil.rmtree(home)


@pytest.mark.ollama
@needs_ollama
def test_ollama_fails_only_the_records_that_it_cuts_much_or_little(tmp_path, ollama):
    reasons = judge_with_long_ones(
        tmp_path, ollama, "small", 6, "Paris " * 2 * WINDOW, "Paris " * (WINDOW - 112)
    )
    assert all("OLLAMA_CONTEXT_LENGTH" in reason for reason in reasons)


@pytest.mark.ollama
@needs_ollama
def test_ollama_fails_a_record_for_which_it_drops_an_example(tmp_path, ollama):
    (tmp_path / "sure.jinja").write_text(FEW_SHOT_RUBRIC)
    records = [
        {"response": "It is a bus."},
        {"response": "bus " * 120},
        {"response": "bus " * (WINDOW - 100)},
    ]
    done = run(tmp_path, records, "sure.jinja", "small", ollama, max_tokens=6)
    reasons = [row["scores"]["sure"]["reason"] or "" for row in lines(tmp_path / "run/results.jsonl")]
    assert ["cut the prompt short" in reason for reason in reasons] == [False, False, True], done.stderr


@pytest.mark.ollama
@needs_ollama
def test_ollama_stops_a_run_whose_images_it_would_leave_out(tmp_path, ollama, picture):
    (tmp_path / "colour.jinja").write_text(COLOUR_RUBRIC)
    done = run(tmp_path, [{"image": picture("a.png")}], "colour.jinja", "small", ollama, max_tokens=2)
    assert (done.returncode, "cannot see images" in done.stderr) == (3, True), done.stderr
