"""Installs the tools that speed.py compares with, and cuts them off from the network."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

from clients.task import is_isolated

PEERS = {
    "curator": ("with_curator.py", ["bespokelabs-curator==0.1.31"]),
    "phoenix": ("with_phoenix.py", ["arize-phoenix-evals==3.9.4", "openai"]),
}
"""Each one's file in clients/, and what its environment holds."""
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def python_of(name, folder):
    return folder.resolve() / name / "bin" / "python"


def install(folder):
    """This needs the network, so it neither imports nor runs a peer."""
    for name, (_, packages) in PEERS.items():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        subprocess.run([python_of(name, folder), "-m", "pip", "install", "--quiet", *packages], check=True)


def isolate():
    """Starts this script again in a network namespace with only loopback. False if there can be none."""
    if not os.environ.get("JUDGE_BENCHMARK_UNSHARED"):
        unshare = ["unshare", "-n"] + ["--map-root-user"] * (os.geteuid() != 0)
        if shutil.which("unshare") and subprocess.run([*unshare, "true"]).returncode == 0:
            os.environ["JUDGE_BENCHMARK_UNSHARED"] = "1"
            os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
    else:
        with socket.socket() as handle:  # a new namespace's loopback is down
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    return is_isolated()
