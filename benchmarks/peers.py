"""Installs the tools that speed.py compares with."""

import subprocess
import sys

PEERS = {
    "curator": ("with_curator.py", ["bespokelabs-curator==0.1.31"]),
    "phoenix": ("with_phoenix.py", ["arize-phoenix-evals==3.9.4", "openai"]),
}
"""Each one's file in clients/, and what its environment holds."""


def python_of(name, folder):
    return folder.resolve() / name / "bin" / "python"


def install(folder):
    """This needs the network, so it neither imports nor runs a peer."""
    for name, (_, packages) in PEERS.items():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        subprocess.run([python_of(name, folder), "-m", "pip", "install", "--quiet", *packages], check=True)
