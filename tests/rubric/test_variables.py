"""What a template reads: the fields of the record, its own names, and its options."""

import pytest
from own_rubrics import FIVE, in_memory, turns, write

EITHER = "{% if note %}{% set x = 'a' %}{% else %}{% set x = 'b' %}{% endif %}"


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        (EITHER + "{{ x }}{{ response }}", "b!"),
        ("{% if response %}{% set x = response * 2 %}{{ x }}{% endif %}", "!!"),
        ("{% if response %}{% set x, y = 1, 2 %}{% set z %}3{% endset %}{{ x ~ y ~ z }}{% endif %}", "123"),
        ("{% if note %}{% set x = 1 %}{% endif %}{{ response }}{% if note %}{{ x }}{% endif %}", "!"),
        ("{% if note %}{% set x = 1 %}{% elif response %}{% set x = 2 %}{% endif %}{{ x }}", "2"),
        ("{% for r in [response] %}" + EITHER + "{{ x ~ r ~ loop.index }}{% endfor %}", "b!1"),
        ("{% with r = response %}" + EITHER + "{{ x ~ r }}{% endwith %}", "b!"),
        ("{% macro m(r) %}" + EITHER + "{{ x ~ r }}{% endmacro %}{{ m(response) }}", "b!"),
        ("{% macro m() %}{{ x ~ response }}{% endmacro %}" + EITHER + "{{ m() }}", "b!"),
        ("{% if response %}{% macro m() %}m{% endmacro %}{{ m() }}{% endif %}", "m"),
        ("{% if response %}{% set n = namespace(k=0) %}{% set n.k = 1 %}{{ n.k }}{% endif %}", "1"),
        ("{% message user %}" + EITHER + "{{ x ~ response }}{% endmessage %}", "b!"),
        (EITHER.replace("%}", "%}\n\n") + "{% block user %}{{ x ~ response }}{% endblock %}", "b!"),
    ],
)
def test_a_name_that_the_template_sets_is_no_field(cli, serve, body, sent):
    server = serve("Rating: 3")
    cli.run([{"response": "!"}], "-r", write(FIVE, body), "--model", "m", "--base-url", server.url)
    assert turns(server.calls[0]) == [("user", sent)]


@pytest.mark.parametrize(
    ("body", "required", "optional"),
    [
        ("{% if a %}{% set x = x | trim %}{% endif %}{{ x }}", "x", "a"),
        ("{% if not x %}{% set x = 'none' %}{% endif %}{{ x }}", "", "x"),
        ("{% if a %}{% set x = 1 %}{% endif %}{{ x }}", "", "a x"),
        ("{% if a %}{% set x = 1 %}{% else %}{{ x }}{% endif %}", "x", "a"),
        ("{% for x in a %}{% set y = x %}{% else %}{{ x }}{% endfor %}{{ y }}", "a x y", ""),
        ("{% with x = x, y = 1 %}{{ x }}{% endwith %}{{ y }}", "x y", ""),
        ("{% macro m(x, y=a) %}{{ x ~ y ~ b }}{% endmacro %}{{ m(x) }}", "a b x", ""),
    ],
)
def test_a_name_that_may_be_read_before_it_is_set_is_a_field(body, required, optional):
    template = in_memory(FIVE, body).template
    assert template.required == required.split()
    assert template.names == sorted([*required.split(), *optional.split()])


def test_a_whole_option_counts_and_slices(cli, serve):
    server = serve("Rating: 3")
    body = "{{ response[:options.k] }}{% for n in range(options.k) %}{{ n }}{% endfor %} {{ options.k }}"
    own = write(FIVE + "[options]\nk = 1", body)
    cli.run(["abc"], "-r", f"{own},k=2", "--model", "m", "--base-url", server.url)
    assert turns(server.calls[0]) == [("user", "ab01 2")]


@pytest.mark.parametrize(
    ("option", "sent"), [("", "CoT 8"), (",style=cot", "CoT 8"), (",style=PLAIN", "plain 9")]
)
def test_the_template_and_the_keys_see_the_same_variant(cli, serve, option, sent):
    server = serve("Rating: 3")
    variants = "[when.style.CoT]\nparams.seed = 8\n[when.style.plain]\nparams.seed = 9"
    own = write(f"{FIVE}[options]\nstyle = 'CoT'\n{variants}", "{{ options.style }} {{ response }}")
    cli.run([sent[-1]], "-r", own + option, "--model", "m", "--base-url", server.url)
    assert turns(server.calls[0]) == [("user", sent)]
    assert server.calls[0].body["seed"] == int(sent[-1])
