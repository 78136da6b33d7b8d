"""What every release keeps: the public names and flags, and the stored formats. Add here; never take away."""

import inspect
import re
import shutil
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import get_args

import pytest

import judge
from judge._cli import cli as commands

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
SIGNATURES = {
    "run": f"records rubrics * {KEYWORDS} api_key",
    "arun": f"records rubrics * {KEYWORDS} api_key",
    "agree": """
        run * label join join_on map encoding where by cluster macro correction worst gate width difference
        sample output show seed
    """,
    "audit": """
        run * dry_run model base_url api_key param cache cache_tag offline concurrency rpm tpm timeout
        outage_wait max_cost price sample seed votes cluster
    """,
    "cache_import": "runs * cache",
    "cache_info": "* cache",
    "cascade": "run rubrics * label join join_on map encoding where cluster",
    "collect": """
        records * dry_run map set join join_on image_folder sheet no_header limit encoding model base_url
        api_key param cache cache_tag offline concurrency rpm tpm timeout outage_wait max_cost price batch
        ray ray_actors ray_gpus output samples system_prompt
    """,
    "compare": """
        runs * baseline system pair by cluster bootstrap macro best_of only where unpaired fail_if_worse
        margin
    """,
    "diff": "old new * rubrics system baseline pair where label join join_on map encoding",
    "load": "folder",
    "rank": "runs * system pair by cluster only where",
    "replay": "run * output rubrics anonymous",
    "report": """
        run * by cluster bootstrap levels macro only at_least distribution compact charts gate where system
        baseline pair name digits percent
    """,
    "rubrics": "name * copy",
    "scorer": "function * name better range flag needs version",
    "tone_ladder": """
        items * output templates copy_templates map set join join_on image_folder sheet no_header limit
        encoding category target
    """,
    "tone_make": "output * per_category controls seed",
    "tone_run": """
        items * dry_run map set join join_on image_folder sheet no_header limit encoding category target
        model base_url api_key param cache cache_tag offline concurrency rpm tpm timeout outage_wait
        max_cost price output judge judge_base_url judge_param judge_price per_category seed templates
        system_prompt
    """,
    "tone_validate": """
        items * dry_run map set join join_on image_folder sheet no_header limit encoding category target
        model base_url api_key param cache cache_tag offline concurrency rpm tpm timeout outage_wait
        max_cost price output votes embedder
    """,
    "Client": """
        * model base_url api_key param cache cache_tag offline concurrency rpm tpm timeout outage_wait
        max_cost price votes fallback_model fallback_base_url early_stop map
    """,
    "Client.score": "record rubrics",
    "Client.ascore": "record rubrics",
    "Model": "name * base_url key_env api_key param price label function",
    "Stub": "script",
    "Score": "status value flag reason * votes spans details warning",
    "Score.failed": "reason",
    "Score.skipped": "reason",
    "Run": "folder",
    "Run.check": "gates",
    "Run.figure": "rubric metric",
    "Run.save": "folder",
    "Run.sentences": "",
    "Result.format": "form",
}
"""Those before the star keep their places too."""
ATTRIBUTES = {
    "Client": "aclose ascore close cost score",
    "Collected": "output records failed cut_off cost",
    "Replay": "run differences carried_over corrections revised matches",
    "Result": "details format rows to_pandas",
    "Score": "status value flag reason votes spans details warning failed skipped",
    "ToneRun": "run collected left_out",
}
OPTIONS = {
    "caption-accuracy caption-hallucination": "votes share threshold flag better replies",
    "tone-compliance tone-screening": "votes share threshold flag better replies",
    "vqa-accuracy vqa-hallucination": "votes share threshold flag better replies images",
    "claims": "votes share threshold flag better replies history",
    "consistency": "votes share threshold flag better self",
    "cot-flag self-consistency": "votes share threshold flag better replies history short_answer",
    "faithfulness": "votes share threshold flag better replies common_knowledge",
    "h-score": "votes share threshold flag better replies hints",
    "pairwise": "votes share replies orders baseline pairs",
    "alpaca-eval judgebench mt-bench-pair": "votes share replies orders baseline pairs source",
    "ghost-100": "votes share replies threshold flag better source rules",
    "hallusionbench mmhal mt-bench": "votes share replies threshold flag better source",
    "llava-bench mm-vet simpleqa": "votes share replies threshold flag better source data",
    "llmbar": "votes share replies orders baseline pairs source style",
    "mme": "votes share replies threshold flag better",
    "column": "name threshold flag better",
    "bleu rouge-l unigram tuple-f1 degenerate control": "",
    "cider": "corpus",
    "meteor": "data",
    "chair": "annotations synonyms source",
    "h-rate": "kind whitelist",
    "pope": "parse",
    "grounded": "model threshold languages",
    "nli hhem": "model threshold",
    "any most all": "of",
}
RUBRICS = {name: options for names, options in OPTIONS.items() for name in names.split()}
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
        --join-on --map --encoding
    """,
    "rank": """
        --system --pair --by --cluster --only --format --where
    """,
    "agree": """
        --label --join --map --encoding --by --cluster --correction --worst --format --sample -o --output --show --seed
        --macro --join-on --where --gate --width --difference
    """,
    "cascade": """
        -r --rubric --label --join --cluster --format --join-on --map --encoding --where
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
    assert judge.run(records=[{"response": "a"}], rubrics="degenerate").results[0]["id"] == "1"
    assert [p.name for p in Path(judge.__file__).parent.glob("[!_]*.py")] == []


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_arguments_are_exactly_these(name):
    positional, keywords = [], set()
    for each in inspect.signature(attrgetter(name)(judge)).parameters.values():
        if each.kind is each.VAR_KEYWORD:
            keywords.update(key for unpacked in get_args(each.annotation) for key in unpacked.__annotations__)
        elif each.kind is each.KEYWORD_ONLY:
            keywords.add(each.name)
        elif each.name != "self":
            positional.append(each.name)
    before, _, after = SIGNATURES[name].partition("*")
    assert (positional, keywords) == (before.split(), set(after.split()))


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_the_attributes_are_exactly_these(name):
    kind = getattr(judge, name)
    found = {each for each in [*dir(kind), *inspect.get_annotations(kind)] if not each.startswith("_")}
    assert found == set(ATTRIBUTES[name].split())


@pytest.mark.parametrize("name", FLAGS)
def test_each_flag_is_a_keyword(name):
    flags = {flag[2:].replace("-", "_") for flag in FLAGS[name].split() if flag.startswith("--")}
    keywords = {
        "rubric" if word == "rubrics" else word for word in SIGNATURES[name.replace(" ", "_")].split()
    }
    assert flags - {"format"} <= keywords


@pytest.mark.parametrize("name", FLAGS)
def test_the_flags_are_exactly_these(cli, name):
    command = commands
    for word in name.split():
        command = command.commands[word]
    found = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")]
    assert sorted(found) == sorted(FLAGS[name].split())
    shown = cli(*name.split(), "--help").out
    assert shown.startswith("Usage: judge")
    listed = re.findall(r"^  (?:(-\w), )?(--[\w-]+)", shown.partition("\nOptions:")[2], re.MULTILINE)
    assert sorted(filter(None, chain(*listed))) == sorted([*found, "-h", "--help"])


@pytest.mark.parametrize("name", RUBRICS)
def test_the_rubric_is_still_there_with_exactly_these_options(name):
    [row] = judge.rubrics(name).rows
    own = set(row["options"].replace(",", " ").split()) - {"cascade", "band"}  # which go with any flag
    assert (row["name"], own) == (name, set(RUBRICS[name].split()))


def test_no_rubric_is_left_unpinned():
    assert {row["name"] for row in judge.rubrics().rows} == set(RUBRICS)


def test_any_flagging_rubric_takes_a_cascade():
    rubrics = ["degenerate", "cot-flag,cascade=degenerate,band=0:1"]
    assert judge.run([{"response": "a"}], rubrics, model="stub").figure(rubrics[1], "asked")["value"] == 1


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
