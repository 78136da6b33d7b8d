"""Logins, proxies, certificates and limits of the machine: they work, or the true cause is named."""

import os
import sys

import pytest
from fake_endpoint import error

from judge._models.openai import connection

H = ["-r", "h-score"]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_a_login_in_the_url_is_sent_and_never_shown(cli, serve):
    server = serve(
        lambda call: 4 if call.request.headers["authorization"] == "Basic bWU6cEBzcw==" else error(401)
    )
    run = cli.run(["a"], *H, "--model", "fake", "--base-url", server.url.replace("//", "//me:p%40ss@"))
    assert run.values() == [4]
    assert "p%40ss" not in run.err + str(run.info)


@pytest.mark.parametrize(
    ("name", "value"), [("SSL_CERT_FILE", "gone.pem"), ("all_proxy", "socks://127.0.0.1:9")]
)
def test_a_variable_that_cannot_be_used_is_named(cli, serve, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert name in cli.run(["a"], *H, *serve(4).flags, code=2).err


@pytest.mark.usefixtures("short_waits")
def test_a_proxy_that_wants_a_login_says_so(cli, serve, monkeypatch):
    proxy = serve(error(407))
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    far_away = ["--model", "fake", "--base-url", "http://judge.invalid/v1"]  # only the proxy is contacted
    assert "The proxy wants a login" in cli.run(["a"], *H, *far_away, code=3).err


def test_a_huge_reply_fails_its_record_at_once(cli, serve, monkeypatch):
    monkeypatch.setattr(connection, "LARGEST_REPLY", 100_000)
    server = serve(lambda call: "x" * 300_000 if "enormous" in call.text else 4)
    run = cli.run(["enormous", "b"], *H, *server.flags, code=1)
    assert (run.values(), len(server.calls)) == ([None, 4], 2)
    assert "larger than 0.1 MB" in run.scores()[0]["reason"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits")
def test_few_open_files_mean_fewer_connections(cli, serve):
    import asyncio
    import resource

    server = serve(lambda call: asyncio.sleep(0.3, 4))
    process = cli.spawn(
        *(
            "run",
            cli.write([f"r{n}" for n in range(150)]),
            *H,
            *server.flags,
            "--concurrency",
            200,
            "-o",
            "run",
        ),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    said = process.communicate(timeout=120)[1]
    assert (process.returncode, len(server.calls)) == (0, 150), said
