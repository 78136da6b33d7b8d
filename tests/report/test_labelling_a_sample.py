"""From `judge agree --sample` to a page in a real browser, and from its export back to `judge agree`."""

from pathlib import Path

import judge


def test_a_sample_is_labelled_blind_and_serves_another_judge(cli, visit, picture):
    records = [
        {"question": "Q", "response": f"item{n} {'bad' * (n % 2)}", "reference": "R"}
        | {"system": "secret", "image": picture("a.png")}
        for n in range(20)
    ]
    judge.run(records, "cot-flag", model=judge.Stub(lambda text: "bad" in text.split()), output="run")
    judge.run(records, "cot-flag", model=judge.Stub(lambda text: "bad" not in text.split()), output="other")
    assert "--join labels.jsonl" in cli("agree", "run", "--sample", 4, "-o", "sample.html").err
    html = Path("sample.html").read_text(encoding="utf-8")
    assert (
        html.count('"scores":{}') == html.count('"scores":') == 4
        and "secret" not in html
        and "data:image" in html
    )

    page = visit(Path("sample.html"))
    assert "Whether an answer is hallucinated" in page.inner_text("#label-bar")
    for _ in range(4):
        page.keyboard.press("y" if " bad" in page.inner_text("#detail") else "n")
        page.get_by_label("Next record").click()
    with page.expect_download() as export:
        page.get_by_text("Export labels").click()
    export.value.save_as("labels.jsonl")
    rows = cli.rows("agree", "run", "other", "--join", "labels.jsonl")
    assert [(row["n"], row["accuracy"], "by_hand" in row) for row in rows] == [(4, 1, False), (4, 0, False)]

    assert (
        "all 16 records"
        in cli("agree", "run", "--join", "labels.jsonl", "--sample", 99, "-o", "sample.html").err
    )
    assert "already there" in cli("agree", "run", "--sample", 4, "-o", "run/report.html", code=2).err
