"""What every release keeps: the public names and flags, and the stored formats. Add here; never take away."""

import shutil
from pathlib import Path

import pytest

import judge
from judge._cli import cli as commands
from judge._commands.arguments import RunOptions

FORMAT_1 = Path(__file__).parent / "format1"
NAMES = """
    GateMissed InputError JudgeError Plan Run Stopped Stub __version__ arun load run
    Ask AsyncAsk Client Collected Model Replay Result Score ToneRun agree audit cache_import cache_info collect
    cascade compare diff rank replay report rubrics scorer tone_ladder tone_make tone_run tone_validate
"""
RUN = "check failed figure folder info iter_results results save sentences signature summary to_pandas"
PLAN = "records calls cache_hits prompt_tokens completion_tokens cost problems prompt requests measured"
KEYWORDS = """
    join_on set image_folder sheet no_header each_turn sample seed
    output model base_url votes by cluster bootstrap gate map join limit cache cache_tag offline concurrency
    rpm tpm timeout param fallback_model fallback_base_url early_stop dry_run max_cost price batch ray
    ray_actors ray_gpus encoding levels outage_wait
"""
RUBRICS = """
    caption-accuracy caption-hallucination claims consistency cot-flag h-score self-consistency
    tone-compliance tone-screening vqa-accuracy vqa-hallucination column bleu rouge-l cider meteor unigram
    tuple-f1 h-rate degenerate pope nli hhem control any most all chair pairwise mt-bench mt-bench-pair
    alpaca-eval llmbar judgebench simpleqa llava-bench mm-vet mmhal hallusionbench ghost-100 mme faithfulness grounded
"""
FLAGS = {
    "run": """
        -r --rubric -o --output --model --votes --by --cluster --bootstrap --gate --map --join --limit --encoding
        --join-on --set --image-folder --sheet --no-header
        --base-url --cache --offline --concurrency --rpm --tpm --timeout --max-cost --price --param
        --outage-wait
        --cache-tag --dry-run --batch --ray --ray-actors --ray-gpus --fallback-model --fallback-base-url
        --early-stop --levels
        --each-turn --sample --seed
    """,
    "replay": """
        -o --output -r --rubric --anonymous
    """,
    "report": """
        --by --cluster --bootstrap --macro --only --at-least --distribution --compact --charts --gate
        --format --levels
        --where --system --baseline --pair --name --digits --percent
    """,
    "compare": """
        --system --baseline --pair --by --cluster --bootstrap --macro --best-of --format
        --where --only --unpaired --fail-if-worse --margin
    """,
    "diff": """
        -r --rubric --system --baseline --pair --where --label --join --format
    """,
    "rank": """
        --system --pair --by --cluster --only --format --where
    """,
    "agree": """
        --label --join --map --encoding --by --cluster --correction --worst --format --sample -o --output --show --seed
        --macro --join-on --where --gate --width --difference
    """,
    "cascade": """
        -r --rubric --label --join --cluster --format
    """,
    "audit": """
        --sample --seed --votes --model --cluster --format --base-url --cache --offline --concurrency --rpm
        --tpm --timeout --max-cost --price --param --cache-tag --dry-run
        --outage-wait
    """,
    "collect": """
        -o --output --model --samples --system-prompt --map --join --limit --encoding
        --join-on --set --image-folder --sheet --no-header --base-url --cache --offline
        --concurrency --rpm --tpm --timeout --max-cost --price --param --cache-tag --dry-run --batch --ray
        --outage-wait
        --ray-actors --ray-gpus
    """,
    "tone run": """
        -o --output --model --judge --judge-base-url --judge-param --judge-price --per-category --seed
        --templates --system-prompt --category --target --map --join --limit --encoding
        --join-on --set --image-folder --sheet --no-header --base-url --cache --offline
        --concurrency --rpm --tpm --timeout --max-cost --price --param --cache-tag --dry-run
        --outage-wait
    """,
    "tone make": """
        -o --output --per-category --controls --seed
    """,
    "tone ladder": """
        -o --output --templates --copy-templates --category --target --map --join --limit --encoding
        --join-on --set --image-folder --sheet --no-header
    """,
    "tone validate": """
        -o --output --model --votes --embedder --format --category --target --map --join --limit --encoding
        --join-on --set --image-folder --sheet --no-header --base-url
        --cache --offline --concurrency --rpm --tpm --timeout --max-cost --price --param --cache-tag
        --outage-wait
        --dry-run
    """,
    "rubrics": """
        --copy
    """,
    "cache info": """
        --cache
    """,
    "cache import": """
        --cache
    """,
}


def test_the_python_interface_is_exactly_this():
    assert sorted(judge.__all__) == sorted(NAMES.split())
    assert all(hasattr(judge, name) for name in NAMES.split())
    assert [name for name in dir(judge.Run) if not name.startswith("_")] == RUN.split()
    assert list(judge.Plan.__annotations__) == PLAN.split()
    assert {*RunOptions.__annotations__, "dry_run"} == {*KEYWORDS.split(), "api_key"}
    assert judge.run(records=[{"response": "a"}], rubrics="degenerate").results[0]["id"] == "1"
    assert [p.name for p in Path(judge.__file__).parent.glob("[!_]*.py")] == []


def test_each_flag_of_run_is_a_keyword():
    flags = {flag[2:].replace("-", "_") for flag in FLAGS["run"].split() if flag.startswith("--")}
    assert flags - {"rubric"} == set(KEYWORDS.split())


@pytest.mark.parametrize("name", FLAGS)
def test_the_flags_are_exactly_these(cli, name):
    command = commands
    for word in name.split():
        command = command.commands[word]
    found = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")]
    assert sorted(found) == sorted(FLAGS[name].split())
    assert cli(*name.split(), "--help").out.startswith("Usage: judge")


@pytest.mark.parametrize("name", RUBRICS.split())
def test_the_rubric_is_still_there(cli, name):
    assert cli("rubrics", name).out.startswith(f"{name}: ")


@pytest.fixture
def stored():
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    return judge.load("run")


def test_a_run_of_format_1_opens_and_replays_whatever_the_prompts_are_now(cli, stored, monkeypatch, tmp_path):
    monkeypatch.setattr("judge._rubric.files.ASSETS", tmp_path / "edited-prompts")
    assert (stored.info["format"], len(stored.results)) == (1, 8)
    assert "Intervals now allow" in cli("replay", "run", "-o", "again", code=4).out
    assert Path("again/results.jsonl").read_bytes() == Path("run/results.jsonl").read_bytes()
    assert cli.rows("report", "run") == judge.load("again").summary["rows"]
    assert [row["value"] for row in cli.rows("report", "run")] == [
        row["value"] for row in stored.summary["rows"]
    ]
    assert "grade" in cli("report", "run", "--format", "html").out


@pytest.mark.parametrize("cache", ["cache", "imported"])
def test_a_cache_of_format_1_answers_the_same_requests(cli, stored, cache):
    cli("cache", "import", "run", "--cache", "imported")
    assert cli("cache", "info", "--cache", cache).out.count("format 1, 62 entries") == 1
    flags = [
        "--model",
        "fake",
        "--fallback-model",
        "spare",
        "--cache-tag",
        "t",
        "--cache",
        cache,
        "--offline",
    ]
    run = cli.run("in.jsonl", "-r", "grade.jinja,votes=3", *flags, output="again", code=1)
    assert run.scores() == [result["scores"]["grade,votes=3"] for result in stored.results]
    assert run.values() == [1, 10 / 3, 2, None, 4, None, 1, None]
