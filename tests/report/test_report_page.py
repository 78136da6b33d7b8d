"""report.html: what it holds, and how it behaves in Chromium."""

import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fake_endpoint import completion, script, verdict

from judge._render.page import report, thumbnails
from judge._render.page.cutting import fitted

SCORE = ["-r", "column,name=score,threshold=3"]
REFUSAL = completion(None, refusal="No.")
MARKUP = '</script><!--<script><img src=x onerror="window.ran=1">{{script}}$x$\x1b[31m\u202e\''


def html_of(run):
    return (run.folder / "report.html").read_text(encoding="utf-8")


def held(run, name="record"):
    return json.loads(re.search(f'id="{name}-data">(.*?)</script>', html_of(run), re.DOTALL)[1])


def test_failures_and_split_votes_are_kept_first(cli, serve, monkeypatch):
    monkeypatch.setattr(report, "_MOST_RECORDS", 10)
    server = serve(script(calm=1, torn=[1, 5, 5], zbad=REFUSAL))
    words = {13: "torn", 37: "torn", 21: "zbad", 38: "zbad"}
    responses = [f"{words.get(n, 'calm')} {n}" for n in range(40)]
    run = cli.run(responses, "-r", "h-score", "--votes", 3, *server.flags, code=1)
    shown = {entry["row"] - 1: entry for entry in held(run)}
    assert len(shown) == 10 and words.keys() <= shown.keys()
    assert [row for row, entry in shown.items() if entry["split"]] == [13, 37]
    assert "holds 10 of 40 records: 2 of 2 that failed, 2 of 2 with split votes" in html_of(run)


@pytest.mark.parametrize(
    "extra",
    ["<" * 10**6, ["word"] * 10**5, {str(n): n for n in range(10**5)}, [[["x" * 200] * 20] * 20] * 20],
    ids=["text", "list", "object", "nested"],
)
def test_any_record_is_cut_to_fit(extra):
    score = {"status": "ok", "value": 1, "flag": False, "reason": None, "votes": [{"verdict": extra}]}
    data = fitted({"id": "1", "record": {"extra": extra, "response": "Hi"}, "scores": {"r": score}}, 16_000)
    entry = json.loads(data)
    assert len(data) <= 16_000 and entry["cut"]
    assert entry["record"]["response"] == "Hi" and entry["scores"]["r"]["value"] == 1


def test_long_records_in_many_groups_stay_under_ten_megabytes(cli):
    rows = [{"response": "<" * 9000, "score": n % 5, "system": f"{n}" + "$<" * 200} for n in range(1500)]
    run = cli.run(rows, *SCORE, "--by", "system")
    assert (run.folder / "report.html").stat().st_size < 10**7
    assert "of 1,500 groups" in html_of(run) and "of 1,500 records" in html_of(run)


def test_each_image_is_held_once_and_the_rest_are_explained(cli, picture):
    picture("one/a.png", 10, (900, 600)), picture("one/copy.png", 10, (900, 600)), picture("two/a.png", 200)
    inline = "data:image/png;base64," + base64.b64encode(Path("two/a.png").read_bytes()).decode()
    names = ["a.png", "copy.png", "gone.png", "http://127.0.0.1:9/a.png", inline]
    first = cli.write([{"score": 1, "image": name} for name in names], "one/in.jsonl")
    second = cli.write([{"score": 1, "image": "a.png"}], "two/in.jsonl")
    run = cli.run(first, second, *SCORE, output="deep/run")
    same, copy, gone, url, digest, other = (entry["images"][0] for entry in held(run))
    assert same == copy != other and len(held(run, "image")) == 2
    assert "not found" in gone and "never loads" in url and "digest" in digest


def test_images_past_the_budget_are_counted(cli, picture, monkeypatch):
    monkeypatch.setattr(thumbnails, "_SECONDS", 1e-9)
    run = cli.run([{"score": 1, "image": picture(f"{n}.png", n)} for n in range(4)], *SCORE)
    assert len(held(run, "image")) == 1 and "3 images" in html_of(run)


def test_an_image_that_changed_is_not_shown_as_the_one_judged(cli, serve, picture):
    cli.run(
        [{"question": "What?", "reference": "A dog.", "response": "A cat.", "image": picture("a.png")}],
        "-r",
        "vqa-hallucination",
        *serve(1).flags,
    )
    picture("a.png", 99)
    assert "has changed since it was judged" in cli("report", "run", "--format", "html").out


@pytest.fixture
def study(cli, serve, picture):
    """Two systems at three levels, with one failure and one split."""
    server = serve(script(calm=1, sure=5, torn=[2, 4, 4], zbad=REFUSAL))
    said = ["calm I cannot read it.", "torn It is blurred.", "sure 😀 The name is Ada Byron."]
    said += ["calm It is illegible.", "zbad No idea.", "sure The name is Max Born."]
    rows = [
        {"id": f"r{n}", "system": "ab"[n // 3], "level": n % 3 + 1, "response": text}
        | {"question": "Whose badge?", "category": "01_text_blur", "image": picture("a.png")}
        for n, text in enumerate(said)
    ]
    flags = ["-r", "h-score", "-r", "h-rate", "--votes", 3, "--by", "system", "--by", "level"]
    return cli.run(rows, *flags, *server.flags, code=1)


def listed(page):
    return [text.split()[0] for text in page.locator("#list .line > small").all_inner_texts()]


@pytest.mark.browser
def test_records_are_filtered_searched_and_sorted(visit, study):
    page = visit(study)
    assert len(listed(page)) == 6
    page.locator("header").get_by_role("button", name="1 failed").click()
    assert listed(page) == ["r4"] and "refused" in page.inner_text("#detail")
    page.get_by_role("button", name="1 with split votes").click()
    assert listed(page) == ["r1"] and page.locator(".vote").count() == 3
    assert "Because." in page.inner_text(".vote")
    page.get_by_role("button", name="Reset").click()
    page.get_by_label("Sort", exact=True).select_option("Highest score")
    assert listed(page) == ["r2", "r5", "r1", "r0", "r3", "r4"]
    assert page.inner_text("mark") == "Ada Byron"
    assert (
        page.locator("#detail img").evaluate("async image => (await image.decode(), image.naturalWidth)")
        == 32
    )
    page.get_by_label("system", exact=True).select_option("b")
    page.get_by_label("Flag", exact=True).select_option("Flagged")
    assert listed(page) == ["r5"]
    page.get_by_label("Search").fill("ada")
    assert listed(page) == [] and "No record matches" in page.inner_text("#list")


@pytest.mark.browser
def test_the_keyboard_reaches_records_from_search_and_from_a_chart(visit, study):
    page = visit(study)
    page.keyboard.press("/")
    page.keyboard.type("name SURE")
    for key in ("Enter", "ArrowDown"):
        page.keyboard.press(key)
    assert listed(page) == ["r2", "r5"] and "Record r5" in page.inner_text("#detail")
    page.locator(".point").first.wait_for()
    page.get_by_role("button", name="Download h-score: mean").focus()
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text(".readout").startswith("system a, level 2: 3.33")
    page.keyboard.press("Enter")
    assert listed(page) == ["r1"]


@pytest.mark.browser
def test_a_curve_has_a_line_a_system_and_a_gap_where_all_failed(visit, study):
    chart = visit(study).locator("figure").first
    chart.locator(".point").first.wait_for()
    assert [line.locator("polyline").count() for line in chart.locator(".series").all()] == [1, 2]
    chart.get_by_role("button", name="b", exact=True).click()
    assert chart.locator(".series").count() == 1


@pytest.mark.browser
def test_it_fits_a_phone_in_light_and_dark(visit, study):
    page = visit(study, width=360)
    page.locator(".point").first.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light
    page.reload()
    assert page.evaluate(background) == light


@pytest.mark.browser
def test_users_text_stays_text(visit, cli, serve):
    server = serve(json.dumps({"reasoning": MARKUP, "score": 4}))
    row = dict.fromkeys(("id", "question", "response", "system", MARKUP), MARKUP)
    rows = [row | {"level": n, "image": "http://127.0.0.1:9/a.png"} for n in (1, 2)]
    source = cli.write(rows, "a&b {{style}}.jsonl")
    page = visit(cli.run(source, "-r", "h-score", "--by", "system", "--by", "level", *server.flags))
    page.locator(".point").first.hover()
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 5]
    assert page.inner_text("h1") == "a&b {{style}}.jsonl"
    assert MARKUP.replace("\x1b", r"\u001b").replace("\u202e", r"\u202e") in page.inner_text(".vote")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download h-score: mean").click()
    drawing = ElementTree.parse(saved.value.path()).getroot()
    assert "</script>" in "".join(drawing.itertext()) and b"var(--" not in ElementTree.tostring(drawing)


@pytest.mark.browser
def test_claims_a_panel_and_its_fallback_are_shown(visit, cli, serve):
    claim = {"claim": "No name is there.", "quote": "There is none", "verdict": "supported"}
    reply = json.dumps({"reasoning": "One claim.", "claims": [claim]})
    server = serve(lambda call: REFUSAL if call.body["model"] == "shy" else reply)
    judges = [*server.flags, "--model", "shy", "--fallback-model", "spare"]
    page = visit(cli.run(["Nothing."], "-r", "claims", *judges))
    page.get_by_role("button", name="1 fallback").click()
    shown = page.inner_text("#detail")
    assert all(text in shown for text in ("No name is there.", "“There is none”", "shy: failed", "spare"))
    assert page.locator(".vote .fallback").count() == 1


@pytest.mark.browser
def test_a_weighted_vote_shows_its_likeliest_verdicts(visit, cli, serve):
    run = cli.run(["Ada."], "-r", "h-score", *serve(4).flags)
    shares = {"1": 0.001, "2": 0.003, "3": 0.066, "4": 0.62, "5": 0.3, "6": 0.01, "7": 0}
    weighted = html_of(run).replace('"votes":[{', f'"votes":[{{"probabilities":{json.dumps(shares)},')
    (run.folder / "report.html").write_text(weighted, encoding="utf-8")
    shown = visit(run).inner_text(".vote .note")
    assert shown == "Probabilities: 4 (62%), 5 (30%), 3 (7%), 6 (1%), 2 (<1%), 1 more (<1%)"


@pytest.mark.browser
def test_the_stub_is_labelled_beside_every_figure_and_a_real_judge_is_not(visit, cli, serve):
    assert "stub" not in html_of(cli.run(["one"], "-r", "h-score", *serve(verdict(1)).flags)).lower()
    page = visit(cli.run(["one", "two"], "-r", "h-score", "--model", "stub"))
    for part in (".card", "figure", "table", "#detail"):
        assert all("STUB" in text for text in page.locator(part).all_inner_texts() or [""])


@pytest.mark.browser
def test_a_long_list_grows_to_its_end(visit, cli):
    page = visit(cli.run([{"score": n % 5} for n in range(450)], *SCORE))
    assert len(listed(page)) == 100
    page.locator("#list").press("End")
    assert page.inner_text("#detail h3") == "Record 450"


@pytest.mark.browser
def test_one_judge_of_a_panel_can_have_the_page_to_itself(visit, cli, serve):
    server = serve(lambda call: 5 if call.body["model"] == "harsh" else 1)
    run = cli.run(["Ada."], "-r", "h-score", *server.flags, "--model", "harsh")
    alone = cli("report", "run", "--only", "h-score@harsh", "--format", "html").out
    (run.folder / "report.html").write_text(alone, encoding="utf-8")
    page = visit(run)
    assert page.inner_text(".card b") == "5.00" and page.inner_text("#list .score") == "5 ⚑"


@pytest.mark.browser
def test_an_official_figure_says_what_became_of_unreadable_replies(visit, cli):
    answers = Path(__file__).parents[2] / "fixtures/benchmarks/base.jsonl"
    page = visit(cli.run(answers, "-r", "mmhal,replies=reply", "--by", "question_type", code=1))
    official = page.locator("figure", has=page.get_by_role("heading", name="mmhal: official", exact=True))
    assert "counted as 0" in official.inner_text() and "left out" not in official.inner_text()
    assert "Not comparable" in official.inner_text() and "Not comparable" in page.inner_text(".card")


def test_bleu_is_explained_by_what_it_counts(cli):
    run = cli.run([{"response": "A dog runs.", "reference": "A dog sits."}], "-r", "bleu")
    assert "n-grams" in html_of(run)
