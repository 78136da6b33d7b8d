"""Ollama from June 2026, which cuts a prompt to half its window. test_real_servers.py runs an earlier one."""

import pytest
from aiohttp import web
from fake_endpoint import verdict

RUBRIC = """+++
pattern = '(\\d)}'
range = [1, 5]
+++
{{ response }}
"""


@pytest.mark.parametrize("says_its_window", [True, False])
def test_a_cut_prompt_is_told_from_a_whole_one_with_the_same_count(cli, serve, tmp_path, says_its_window):
    def answer(call):
        tokens = len(call.text.replace(" ", ""))  # far more than the words suggest
        usage = {"prompt_tokens": tokens if tokens <= 4096 else 2050, "completion_tokens": 5}
        return verdict(4, usage=usage) | {"system_fingerprint": "fp_ollama"}

    async def loaded(request):
        return web.json_response({"models": [{"name": "fake:latest", "context_length": 4096}]})

    server = serve(answer, routes=[web.get("/api/ps", loaded)] * says_its_window)
    (tmp_path / "plain.jinja").write_text(RUBRIC)
    records = ["abcde " * 410, "abcde " * 820, "abcde " * 500]
    assert cli.run(records, "-r", "plain.jinja", *server.flags, code=1).values() == [4, None, 4]
    assert len(server.calls) == 3 + 2
