"""The paper's table: several runs, `--where`, seeds, names and LaTeX."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.stats import ttest_rel

import judge

SCORE, FLAG = "column,name=s,better=higher", "column,name=x,flag=1,better=lower"
SYSTEMS, SETS = ("base", "ours", "zeta"), ("coco", "gqa")
SCORES = np.random.default_rng(0).integers(1, 6, (3, 2, 3, 30)) + np.array([0, 2, 1])[:, None, None, None]
TABLE = ["report", "run", "--baseline", "base"]


def records(systems=SYSTEMS):
    return [
        {"id": i, "system": systems[m], "dataset": SETS[d], "seed": seed, "s": int(s), "x": int(s < 3)}
        for (m, d, seed, i), s in np.ndenumerate(SCORES)
    ]


@pytest.fixture
def run(cli):
    return cli.run(records(), "-r", SCORE, "-r", FLAG)


def test_seeds_are_averaged_before_pairing(cli, run):
    means = SCORES.mean(axis=2)
    expected = ttest_rel(means[1, 1], means[0, 1])
    rows = cli.rows(*TABLE)
    assert len(rows) == 3 * 2 * 2
    [cell] = [r for r in rows if (r["rubric"], *r["group"].values()) == (SCORE, "ours", "gqa")]
    gap = cell["difference"]
    assert (cell["value"], cell["n"], gap["pairs"], cell["best"]) == (
        approx(means[1, 1].mean()),
        90,
        30,
        True,
    )
    assert [gap["low"], gap["high"]] == approx(list(expected.confidence_interval()))
    [row] = cli.rows("compare", "run", "--baseline", "base", "--only", SCORE, "--where", "dataset=gqa")[:1]
    assert (row["low"], row["pairs"]) == (approx(gap["low"]), 30)
    ranked = cli.rows("rank", "run", "--only", SCORE)
    assert [(row["system"], row["n"]) for row in ranked] == [("ours", 60), ("zeta", 60), ("base", 60)]
    assert "system base, dataset gqa" in cli(*TABLE, "--gate", f"{SCORE}:mean>3.6", code=4).err
    cli(*TABLE, "--macro", "dataset", "--gate", f"{SCORE}:mean[system=ours,dataset=gqa]>3.6")
    assert "averaging up to 3 seeds" in cli("compare", "run", "--baseline", "base").out
    assert "--where seed=VALUE" in cli("compare", "run", "--baseline", "base", "--by", "seed", code=2).err


def test_a_question_counts_once_whichever_of_its_seeds_failed(cli):
    answers = {"base": [[1, 1], [1, 1]], "ours": [[2, "?"], [4, 6]]}
    rows = [
        {"id": i, "system": system, "seed": seed, "s": s}
        for system in answers
        for i, own in enumerate(answers[system])
        for seed, s in enumerate(own)
    ]
    cli.run(rows, "-r", SCORE, code=1)
    [_, cell] = cli.rows("report", "run", "--baseline", "base")
    assert (cell["value"], cell["difference"]["value"], cell["failed"]) == (3.5, 2.5, 1)
    assert "leaves out failed judgments: 1 of ours" in cli("report", "run", "--system", "system").out


def test_each_seed_makes_its_own_sets(cli):
    rows = [
        {
            "id": i,
            "system": system,
            "seed": seed,
            "image_id": i // 2,
            "task": "count",
            "label": "yes",
        }
        | {"response": "No" if (system, seed, i) == ("ours", 1, 0) else "Yes", "question": f"Is it {i}?"}
        for system in ("base", "ours")
        for seed in (0, 1)
        for i in range(4)
    ]
    cli.run(rows, "-r", "mme")
    found = cli.rows("report", "run", "--baseline", "base", "--by", "none", "--only", "official")
    alone = [
        cli.rows("report", "run", "--where", "system=ours", "--where", f"seed={seed}", "--only", "official")
        for seed in (0, 1)
    ]
    assert found[1]["value"] == approx((alone[0][0]["value"] + alone[1][0]["value"]) / 2) != found[0]["value"]


def test_repeats_that_ask_other_questions_are_no_seeds(cli):
    cli.run([record | {"question": f"Q{record['seed']}"} for record in records()], "-r", SCORE)
    assert "more than one record" in cli(*TABLE, code=2).err


def test_names_order_digits_and_percent(cli, run):
    names = ["ours=Ours (k=3)", "base", "gqa=GQA", f"{FLAG}:rate=Wrong", f"{SCORE}=Score"]
    flags = [word for name in names for word in ("--name", name)]
    printed = cli(*TABLE, *flags, "--percent", "--digits", 1, "--format", "markdown").out
    header, _, ours, gap, base, zeta, _ = (line[2:-2].split(" | ") for line in printed.splitlines()[2:9])
    assert header == ["system", "GQA: Wrong (%) ↓", "GQA: Score ↑", "coco: Wrong (%) ↓", "coco: Score ↑"]
    assert ours[:3] == ["Ours (k=3)", "**0.0**", f"**{SCORES[1, 1].mean():.1f}**"]
    assert base[:2] == ["base", f"{100 * (SCORES[0, 1] < 3).mean():.1f}"]
    assert (gap[0], zeta[0]) == ("Δ", "zeta")
    assert gap[1].startswith(f"-{base[1]} [-")
    assert "Did you mean `ours`" in cli(*TABLE, "--name", "our=X", code=2).err
    plain = judge.report("run", by="system", only="rate", name={"zeta": "Z"}, percent=True, compact=True)
    first = plain.format("markdown").splitlines()[4]
    assert first == f"| Z | 180 | 0 | {100 * (SCORES[2] < 3).mean():.1f} |"


def test_runs_with_different_rubrics_make_one_table(cli):
    cli.run([r for r in records() if r["dataset"] == "coco"], "-r", SCORE, output="a")
    cli.run([r for r in records() if r["dataset"] == "gqa"], "-r", FLAG, output="b")
    cli.run([r for r in records() if r["dataset"] == "coco"], "-r", FLAG, output="c")
    rows = cli.rows("report", "a", "b", "c", "--baseline", "base", "--by", "dataset")
    assert {(row["rubric"], row["group"]["dataset"]) for row in rows} == {
        (SCORE, "coco"),
        (FLAG, "gqa"),
        (FLAG, "coco"),
    }
    assert sum("difference" in row for row in rows) == 6
    assert "in common" in cli("report", "a", "b", code=2).err


def test_a_system_that_lacks_a_data_set_has_no_macro_figure(cli):
    cli.run([r for r in records() if (r["system"], r["dataset"]) != ("ours", "gqa")], "-r", SCORE)
    macro = {r["group"]["system"]: r for r in cli.rows(*TABLE, "--macro", "dataset") if len(r["group"]) == 1}
    assert (macro["ours"]["value"], macro["zeta"]["best"]) == (None, True)
    assert macro["zeta"]["difference"]["value"] == approx((SCORES[2] - SCORES[0]).mean())


def test_a_report_tells_several_runs_apart_and_its_page_has_only_what_is_kept(cli):
    for name in ("a", "b"):
        cli.run(
            [{"id": f"{name}{i}", "s": i, "tags": [f"t{i % 2}", "any"]} for i in range(4)],
            "-r",
            SCORE,
            output=name,
        )
    rows = cli.rows("report", "a", "b", "--where", "Tags=T1")
    assert [(row["group"], row["n"], row["value"]) for row in rows] == [
        ({"run": "a"}, 2, 2),
        ({"run": "b"}, 2, 2),
    ]
    page = cli("report", "a", "b", "--where", "tags=t1", "--format", "html").out
    assert ['"id":"b1"' in page, '"id":"b0"' in page, "where tags=t1" in page] == [True, False, True]
    own = judge.load("b").info["results_sha256"][:12]
    assert f'"run":"{own}","row":4' in page  # a label made here finds its line in its own run


@pytest.fixture
def old_and_new(cli):
    """The same records twice. By name, `new` would come first."""
    for name, shift in (("old", 0), ("new", 10)):
        rows = [{"id": i, "system": "base", "level": i % 2, "s": i + shift} for i in range(4)]
        cli.run([*rows, {"id": 9, "system": "base", "level": 1, "s": "?"}], "-r", SCORE, output=name, code=1)
    return ["report", "old", "new"]


def test_runs_stand_in_the_order_given_and_are_not_pooled(cli, old_and_new):
    assert [(r["group"], r["value"]) for r in cli.rows(*old_and_new)] == [
        ({"run": "old"}, 1.5),
        ({"run": "new"}, 11.5),
    ]
    for flags in (
        ["--distribution"],
        ["--by", "run", "--by", "level"],
        ["--by", "level", "--by", "run"],
        ["--macro", "level"],
        ["--system", "run"],
        ["--system", "level", "--by", "run"],
    ):
        shown = cli(*old_and_new, *flags)
        assert shown.out.index("old") < shown.out.index("new") and "pool" not in shown.err
        assert "6.500" not in shown.out and "6.000" not in shown.out and "\nall" not in shown.out
    page = cli(*old_and_new, "--format", "html").out
    assert re.findall(r"<span>(\w+):</span>", page) == ["old", "new"]
    assert '"places":["old","new"]' in page and '"name":"all"' not in page


def test_a_gate_is_held_against_the_whole_of_each_run(cli, old_and_new):
    old_and_new = [*old_and_new, "--allow", "missing-scores"]
    missed = cli(*old_and_new, "--gate", "mean<7", code=4).err  # pooled, it is 6.5
    assert "it is 11.5, run new" in missed and "run old" not in missed
    cli(*old_and_new, "--by", "run", "--by", "level", "--gate", "mean<11.6")  # one level has 12


def test_pooling_runs_is_said(cli, old_and_new):
    pooled = cli(*old_and_new, "--by", "none")
    assert "6.500" in pooled.out and "2 runs pooled" in pooled.out
    assert "--by run" in cli(*old_and_new, "--system", "system", "--cluster", "id").out
    assert cli.rows(*old_and_new, "--macro", "run")[0]["value"] == 6.5


def test_runs_are_kept_apart_though_their_records_have_a_field_run(cli):
    for name in ("b", "a"):
        cli.run([{"run": 1, "s": 1}], "-r", SCORE, output=name)
    assert [row["group"] for row in cli.rows("report", "b", "a")] == [
        {"run_folder": "b"},
        {"run_folder": "a"},
    ]
    assert "2 runs pooled" in cli("report", "b", "a", "--by", "run").out


def test_a_note_on_only_some_differences_names_their_groups(cli):
    rows = [r for r in records() if r["seed"] == 0 and (r["dataset"] == "coco" or r["id"] == 0)]
    cli.run(rows, "-r", SCORE)
    [note] = [line for line in cli(*TABLE).out.splitlines() if line.startswith("Note:")]
    assert "system ours, dataset gqa" in note and "coco" not in note


def test_a_table_counts_the_unreadable_replies_of_all_its_systems(cli):
    rows = [
        {"id": i, "system": system, "image_id": i, "task": "count", "label": "yes", "response": response}
        for system in SYSTEMS
        for i, response in enumerate(["Yes", "Perhaps"])
    ]
    cli.run(rows, "-r", "mme", code=1)
    assert "3 unreadable replies" in cli("report", "run", "--system", "system", "--by", "none").out


@pytest.mark.parametrize(
    "command",
    ["report run", "rank run", "compare run --baseline base", "diff run --system system --baseline base"],
)
def test_a_filter_that_matches_nothing_is_refused(cli, command):
    cli.run([{"id": 1, "system": name, "set": name, "s": 1} for name in SYSTEMS], "-r", SCORE)
    for where, said in (
        (["set=base", "set=our"], "set=our matches no record. Values seen: base, ours, zeta"),
        (["sett=base"], "Did you mean `set`"),
        (["set=base", "system=ours"], "no one record has set=base and system=ours"),
        (["set"], "FIELD=VALUE"),
    ):
        assert said in cli(*command.split(), *(f"--where={each}" for each in where), code=2).err


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_the_latex_compiles_and_fits_the_page(cli):
    import pypdf

    hostile = ("base", r"[x]_1 & 50% #$ {\input{a}} ~^<|", "Zephyr-β*")
    cli.run(records(hostile), "-r", SCORE, "-r", FLAG)
    tables = [
        cli(*TABLE, "--percent", "--macro", "dataset", "--format", "latex").out,
        cli("report", "run", "--system", "system", "--name", f"{SCORE}=A_b", "--format", "latex").out,
    ]
    Path("paper.tex").write_text(
        "\n".join(
            [
                r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}",
                *tables,
                r"\end{document}",
            ]
        ),
        encoding="utf-8",
    )
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    text = "".join("".join(page.extract_text().split()) for page in pypdf.PdfReader("paper.pdf").pages)
    assert all(words in text for words in ("&50%#$", "input{a}", "Zephyr-β", f"{SCORES[1, 0].mean():.3f}"))


def test_a_panel_is_shown_and_gated_as_a_whole(cli, serve):
    server = serve(lambda call: 5 if "bold" in call.text else 1)
    answers = [
        {"id": i, "system": name, "response": f"{name} {i}"} for name in ("base", "bold") for i in range(9)
    ]
    cli.run(answers, "-r", "h-score", "--model", "one", "--model", "two", "--base-url", server.url)
    assert [(row["rubric"], row["value"]) for row in cli.rows(*TABLE)] == [("h-score", 1), ("h-score", 5)]
    assert "2 of 2 checks" in cli("compare", "run", "--baseline", "base", "--fail-if-worse", code=4).out
    flips = cli.rows("diff", "run", "--system", "system", "--baseline", "base")
    assert [row["new_reasoning"] for row in flips] == ["Because."] * 9


def test_the_interval_of_a_sum_stays_within_what_its_parts_can_reach(cli):
    rows = [
        {"id": f"{task}{i}", "image_id": f"{task}{i // 2}", "task": task, "label": "yes"}
        | {"response": "Yes" if (i == 0) == (task == "count") else "No"}
        for task in ("count", "color", "scene")
        for i in range(6)
    ]
    cli.run(rows, "-r", "mme")
    _, color, count, _ = cli.rows("report", "run", "--by", "task", "--only", "official")
    assert (color["high"], count["low"]) == (200, 0)
    [both] = cli.rows(
        "report", "run", "--by", "none", "--only", "official", "--where=task=color", "--where=task=scene"
    )
    assert both["high"] == 400


@pytest.mark.parametrize(
    ("rubric", "only", "said"),
    [
        ("pope", [], "(higher is better; neither is better for yes_ratio)"),
        ("pope", ["yes_ratio"], "pope"),
        ("column,name=s,better=higher,flag=<3", [], "(higher is better; lower is better for rate)"),
        ("column,name=s,better=higher,flag=<3", ["rate"], "(lower is better)"),
    ],
)
def test_a_title_says_which_way_is_better_for_each_metric(rubric, only, said):
    run = judge.run([{"response": "Yes", "label": "yes", "s": 2}], rubric)
    assert judge.report(run, only=only).format().splitlines()[0].endswith(said)
