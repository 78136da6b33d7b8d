"""`--ray`: the `driver` has Ray Data hand blocks of items to `worker`s, which share one `keeper` of the cache."""

import os


def set_environment(address: str) -> None:
    """Before Ray is imported, which is when it reads most of these."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # else `uv run` uploads the working folder
    os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")  # else a late thread of Ray Data starts a new Ray
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # its core writes to stderr
    if address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # listens on loopback alone
