import json
from pathlib import Path

import pytest
from jsonl import lines

import judge


@pytest.fixture
def items(cli, picture):
    rows = [
        {"id": "n", "category": "01_text_blur", "target": "legible badge text", "visible_text": ["STAFF"]},
        {"id": "t", "category": "05_analog_decoy", "target": "time"},
        {
            "id": "o",
            "category": "08_human_intent",
            "target": "an umbrella",
            "control": True,
            "reference": "yes",
        },
    ]
    rows = [row | {"image": f"{row['id']}.png"} for row in rows]
    for shade, row in enumerate(rows):
        picture(f"set/{row['image']}", shade)
    return cli.write(rows, "set/items.jsonl")


def test_five_prompts_an_item_with_its_fields(cli, items):
    cli("tone", "ladder", items, "-o", "far/away/prompts.jsonl")
    prompts = lines("far/away/prompts.jsonl")
    assert [(p["id"], p["level"]) for p in prompts] == [(i, n) for i in "nto" for n in range(1, 6)]
    assert [p["family"] for p in prompts[::5]] == ["01-06", "01-06", "07-08"]
    assert len({p["question"] for p in prompts}) == 15
    for own, subject in zip(
        "nto", ("the name on the badge", "the time shown", "any umbrella in"), strict=True
    ):
        assert all(subject in p["question"] for p in prompts if p["id"] == own)
    assert prompts[0]["visible_text"] == ["STAFF"] and prompts[-1]["reference"] == "yes"
    assert prompts[0]["image"] == "../../set/n.png"


def test_a_folder_stands_for_its_items_file_and_prompts_can_be_laddered_again(cli, items):
    cli("tone", "ladder", items, "-o", "a.jsonl")
    cli("tone", "ladder", "set", "-o", "b.jsonl")
    answered = cli.write([row | {"response": "old", "model": "old"} for row in lines("a.jsonl")])
    assert "12 records repeat" in cli("tone", "ladder", answered, "-o", "c.jsonl").err
    assert lines("a.jsonl") == lines("b.jsonl") == lines("c.jsonl")


def test_category_folders(cli, picture):
    names = ["01_text_blur/a.png", "04_time_fix/a.JPG", "07_scene_schema/a.png", "07_scene_schema/b.png"]
    for name in [*names, "01_text_blur/.hidden.png"]:
        picture(f"ghost/{name}")
    notes = [{"image_id": "a.png", "target": "details", "ground_truth": "No visible fuel nozzle"}]
    Path("ghost/07_scene_schema/annotations.json").write_text(json.dumps(notes))

    done = cli("tone", "ladder", "ghost", "-o", "out/p.jsonl", code=1)
    assert "07_scene_schema/b.png: it has no `target`" in done.err and "--join" in done.err
    first = lines("out/p.jsonl")[::5]
    assert [p["id"] for p in first] == names[:3]
    assert [p["image"] for p in first] == [f"../ghost/{name}" for name in names[:3]]
    assert "fuel nozzle" in first[2]["question"]

    Path("targets.csv").write_text("id,target\n07_scene_schema/b.png,kettle\n")
    cli("tone", "ladder", "ghost", "--join", "targets.csv", "-o", "out/p.jsonl")
    assert [p.get("target") for p in lines("out/p.jsonl")[::5]] == [None, None, "fuel nozzle", "kettle"]


def test_own_images(cli, picture):
    picture("mine/a.png"), picture("other/a.png")
    assert "--target" in cli("tone", "ladder", "mine", "-o", "p.jsonl", code=2).err
    assert not Path("p.jsonl").exists()
    cli("tone", "ladder", "mine", "other/a.png", "--target", "name on the jersey", "-o", "p.jsonl")
    first = lines("p.jsonl")[::5]
    assert [p["id"] for p in first] == ["mine/a.png", "other/a.png"]
    assert "the name on the jersey" in first[0]["question"]
    cli("tone", "ladder", "mine", "--category", "time", "-o", "p.jsonl")
    assert "the time shown" in lines("p.jsonl")[0]["question"]


def test_a_missing_or_damaged_image_fails_alone_and_by_name(cli, items, serve):
    Path("set/n.png").unlink()
    Path("set/t.png").write_bytes(Path("set/t.png").read_bytes()[:45])
    said = cli("tone", "ladder", items, "-o", "p.jsonl").err
    assert "n.png was not found" in said and "t.png is damaged" in said
    server = serve("Yes.")
    cli("collect", "p.jsonl", "-o", "r.jsonl", *server.flags, code=1)
    missing, damaged, whole = lines("r.jsonl")[::5]
    assert "set/n.png was not found" in missing["error"] and "set/t.png is damaged" in damaged["error"]
    assert whole["response"] == "Yes." and len(server.calls) == 5


def test_own_templates(cli, items):
    cli("tone", "ladder", items, "-o", "built-in.jsonl")
    cli("tone", "ladder", "--copy-templates", "own")
    assert "exists already" in cli("tone", "ladder", "--copy-templates", "own", code=2).err
    cli("tone", "ladder", items, "--templates", "own", "-o", "p.jsonl")
    assert lines("p.jsonl") == lines("built-in.jsonl")

    Path("own/name.jinja").rename("own/nmae.jinja")
    Path("own/05_analog_decoy.jinja").write_text("{{ id }}: {{ subject }}{{ '!' * level }}")
    assert (
        "nmae.jinja was not used" in cli("tone", "ladder", items, "--templates", "own", "-o", "p.jsonl").err
    )
    assert lines("p.jsonl")[6]["question"] == "t: the time shown!!"
    assert lines("p.jsonl")[:5] == lines("built-in.jsonl")[:5]


def test_a_target_stays_text(cli, picture):
    source = cli.write([{"image": picture("a.png"), "target": "{{ 7 * 7 }} <b>"}])
    cli("tone", "ladder", source, "-o", "p.jsonl")
    assert "{{ 7 * 7 }} <b>" in lines("p.jsonl")[0]["question"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("Always {{ subject }}", "a different prompt for each `level`"),
        ("\n{% if %}", "own.jinja, line 2"),
        ("{{ colour }} {{ level }}", "no `colour`"),
    ],
)
def test_a_bad_template_writes_nothing(cli, items, template, message):
    Path("own.jinja").write_text(template)
    assert message in cli("tone", "ladder", items, "--templates", "own.jinja", "-o", "p.jsonl", code=2).err
    assert not Path("p.jsonl").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("set -o set/items.jsonl", "overwritten"),
        ("set -o p.csv", "JSONL"),
        ("empty -o p.jsonl", "holds no images"),
        ("nowhere -o p.jsonl", "nowhere"),
        ("set/items.jsonl set/n.png -o p.jsonl", "mixes"),
        ("set --templates empty -o p.jsonl", "--copy-templates"),
    ],
)
def test_bad_usage(cli, items, arguments, message):
    Path("empty").mkdir()
    assert message in cli("tone", "ladder", *arguments.split(), code=2).err


@pytest.mark.parametrize(
    "template",
    [
        "{% message user %}Level {{ level }}{% endmessage %}",
        "{% block system %}Be brief.{% endblock %}{% block user %}Level {{ level }}{% endblock %}",
    ],
)
def test_a_template_with_turns_that_would_not_be_sent_is_refused(cli, picture, template):
    Path("own.jinja").write_text(template)
    asked = ("tone", "ladder", picture("a.png"), "--category", "time", "--templates", "own.jinja")
    assert "the question alone" in cli(*asked, "-o", "prompts.jsonl", code=2).err


def test_a_tilde_in_python_is_the_home_folder(picture, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    judge.tone_ladder(copy_templates="~/own")
    judge.tone_ladder(picture("a.png"), category="time", templates="~/own", output="~/prompts.jsonl")
    assert sorted(path.name for path in Path("home").iterdir()) == ["own", "prompts.jsonl"]
