"""`message` tags, and what a rubric takes from the one that it extends."""

from pathlib import Path

import pytest
from fake_endpoint import error
from hypothesis import given
from hypothesis import strategies as st
from own_rubrics import FIVE, SCORE, in_memory, turns, write

SHOTS = """{% block system %}Rate.{% endblock %}
{% block examples %}
{% for text, rating in [("Thanks.", 5), ("Shoo.", 1)] %}
  {% message user %}{{ text }}{% endmessage %}
  {% message "assistant" %}
Rating: {{ rating }}
  {% endmessage %}
{% endfor %}
{% endblock %}
{% block user %}{{ response }}{% endblock %}"""
EXAMPLES = [("user", "Thanks."), ("assistant", "Rating: 5"), ("user", "Shoo."), ("assistant", "Rating: 1")]
CHAT = "{% for turn in chat %}{% message turn.role %}{{ turn.content }}{% endmessage %}{% endfor %}"
EXTENDS = 'extends = "base.jinja"\n'
BASE = """{% block system %}Rate {% block what %}tone{% endblock %}.{% endblock %}
{% block user %}Text: {{ response }}{% endblock %}"""


@pytest.fixture
def sent(cli, serve):
    def first_turns(rubric, record="a"):
        server = serve("Rating: 4")
        assert cli.run([record], "-r", rubric, *server.flags).values() == [4]
        return turns(server.calls[0])

    return first_turns


def test_examples_are_plain_turns(sent):
    assert sent(write(FIVE, SHOTS)) == [("system", "Rate."), *EXAMPLES, ("user", "a")]


def test_examples_need_no_block_of_their_own(sent):
    body = SHOTS.replace("{% block examples %}", "").replace("{% endfor %}\n{% endblock %}", "{% endfor %}")
    assert sent(write(FIVE, body)) == [("system", "Rate."), *EXAMPLES, ("user", "a")]


def test_messages_alone_are_sent_in_their_order(sent):
    roles = ["developer", "user", "system", "assistant"]
    body = "\n".join(f"{{% message {role} %}}{{{{ response }}}}{{% endmessage %}}" for role in roles)
    assert sent(write(FIVE, body)) == [(role, "a") for role in roles]


@pytest.mark.parametrize(
    "body",
    [
        "{% block user %}{{ response }}{% endblock %}\n{% message assistant %}Rating:{% endmessage %}",
        "\n{% message user %}Hello.{% endmessage %}{% block system %}{{ response }}{% endblock %}",
    ],
)
def test_a_message_is_never_moved_past_a_block(cli, body):
    said = cli.run(["a"], "-r", write(FIVE, body), "--model", "stub", code=2).err
    assert "own.jinja, line 6" in said and "between" in said


def test_a_record_can_hold_the_turns_and_a_bad_role_fails_it_alone(cli, serve):
    server, chat = serve("Rating: 4"), [{"role": role, "content": text} for role, text in EXAMPLES]
    records = [{"chat": chat}, {"chat": [{"role": "boss", "content": "Hi."}]}]
    done = cli.run(records, "-r", write(FIVE, CHAT), *server.flags, code=1)
    assert done.values() == [4, None] and "role 'boss'" in done.scores()[1]["reason"]
    assert list(map(turns, server.calls)) == [EXAMPLES]


def test_images_go_with_the_last_user_turn(sent, picture):
    body = "{% message user %}a{% endmessage %}{% message user %}b{% endmessage %}"
    rubric = write(FIVE + 'images = "required"', body + "{% message assistant %}c{% endmessage %}")
    first, (role, (image, text)), last = sent(rubric, {"image": picture("a.png")})
    assert (first, role, text["text"], last) == (("user", "a"), "user", "b", ("assistant", "c"))
    assert image["image_url"]["url"].startswith("data:image/png")


def test_without_a_system_role_the_instructions_lead_the_first_example(cli, serve):
    refusal = error(400, "System role not supported")
    server = serve(lambda call: refusal if turns(call)[0][0] == "system" else "Rating: 4")
    assert cli.run(["a"], "-r", write(FIVE, SHOTS), *server.flags).values() == [4]
    assert turns(server.calls[-1]) == [("user", "Rate.\n\nThanks."), *EXAMPLES[1:], ("user", "a")]


def test_a_schema_in_words_leaves_the_examples_alone(cli, serve):
    server = serve(4)
    cli.run(["a"], "-r", write(SCORE, SHOTS), *server.flags)
    (_, system), *rest = turns(server.calls[0])
    assert system.startswith("Rate.\n\nReply with one JSON object") and rest == [*EXAMPLES, ("user", "a")]


FEW_SHOT = in_memory(FIVE, SHOTS)
TAGS = st.sampled_from(["{% endmessage %}", "{% message system %}", "{{ _message('user') }}", "\n", "\0"])


@given(st.lists(TAGS | st.text(max_size=5), max_size=6).map("".join))
def test_no_text_of_a_record_makes_a_turn(text):
    messages = FEW_SHOT.template.messages({"response": text, "_message": text})
    assert [(m.role, m.text) for m in messages] == [("system", "Rate."), *EXAMPLES, ("user", text)]


@pytest.mark.parametrize(
    ("body", "system", "user"),
    [
        ("", "Rate tone.", "Text: a"),
        ("{% block user %}Reply: {{ response }}{% endblock %}", "Rate tone.", "Reply: a"),
        ("{% block system %}Judge.{% endblock %}", "Judge.", "Text: a"),
        ("{% block system %}{% endblock %}", None, "Text: a"),
        ("{% block what %}wit{% endblock %}", "Rate wit.", "Text: a"),
        ("{% block what %}{{ super() }} and wit{% endblock %}", "Rate tone and wit.", "Text: a"),
        ("{% block system %}\n{{ super() }}\nBe fair.\n{% endblock %}", "Rate tone.\nBe fair.", "Text: a"),
        (
            "{% block system %}{{ super() }}!{% endblock %}{% block what %}wit{% endblock %}",
            "Rate wit.!",
            "Text: a",
        ),
        (
            "{% block system %}Judge {% block what %}{{ super() }}s{% endblock %}.{% endblock %}",
            "Judge tones.",
            "Text: a",
        ),
        ("Only {{ response }}", None, "Only a"),
    ],
)
def test_extends_overrides_only_what_it_names(sent, body, system, user):
    write(FIVE, BASE, "base")
    expected = [("system", system), ("user", user)]
    assert sent(write(EXTENDS, body)) == [turn for turn in expected if turn[1]]


def test_an_inner_block_is_overridden_wherever_it_stands(sent):
    write(FIVE, BASE.replace("Text:", "The {% block what %}tone{% endblock %} of"), "base")
    rubric = write(EXTENDS, "{% block what %}wit{% endblock %}")
    assert sent(rubric) == [("system", "Rate wit."), ("user", "The wit of a")]


def test_super_reaches_through_several_rubrics(sent):
    write(FIVE, "Rate {% block what %}tone{% endblock %}: {{ response }}", "base")
    write(EXTENDS, "{% block what %}{{ super() }}, wit{% endblock %}", "middle")
    rubric = write('extends = "middle.jinja"', "{% block what %}{{ super() }}, pace{% endblock %}")
    assert sent(rubric) == [("user", "Rate tone, wit, pace: a")]


def test_examples_are_added_to_inherited_ones(sent):
    write(FIVE, SHOTS, "base")
    body = "{% block examples %}\n{{ super() }}\n{% message user %}More.{% endmessage %}\n{% endblock %}"
    assert sent(write(EXTENDS, body))[1:] == [*EXAMPLES, ("user", "More."), ("user", "a")]


@pytest.mark.parametrize(
    ("keys", "body", "said"),
    [
        (EXTENDS, "{% block waht %}wit{% endblock %}", "`what`"),
        (EXTENDS, "{% block user %}{{ super() | upper }}{% endblock %}", "{{ super() }}"),
        (EXTENDS, "{{ super() }} {{ response }}", "{{ super() }}"),
        (FIVE, "{% block user %}{{ super() }} {{ response }}{% endblock %}", "extends"),
    ],
)
def test_a_bad_override_is_refused_with_its_place(cli, keys, body, said):
    write(FIVE, BASE, "base")
    message = cli.run(["a"], "-r", write(keys, body), "--model", "stub", code=2).err
    assert "own.jinja, line" in message and said in message


def test_a_built_in_gets_examples_and_keeps_the_rest(cli, serve):
    server = serve(4)
    body = "{% block examples %}{% message user %}Hi.{% endmessage %}{% endblock %}"
    cli.run(["a"], "-r", "h-score", *server.flags)
    done = cli.run(["a"], "-r", write('extends = "h-score"', body), *server.flags)
    (system, user), own = map(turns, server.calls)
    assert own == [system, ("user", "Hi."), user] and done.scores()[0]["flag"] is True


def test_a_plus_keeps_the_line_break_after_a_tag(cli, serve):
    loop = "{% for turn in turns %}{% if turn %}{{ turn }}{% endif +%}\n{% endfor %}{{ response }}"
    Path("own.jinja").write_text(f"+++\npattern = '(\\d)'\nrange = [1, 5]\n+++\n{loop}\n")
    server = serve("3")
    cli.run([{"turns": ["hi", "yo"], "response": "bye"}], "-r", "own.jinja", *server.flags)
    assert server.calls[0].text == "hi\nyo\nbye"
