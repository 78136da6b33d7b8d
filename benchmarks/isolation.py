"""Cuts a process off from the network, since Ray and the peers call out by default.

`python benchmarks/isolation.py COMMAND...` runs a command in a network namespace with only loopback.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

from clients.task import is_isolated

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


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


if __name__ == "__main__":
    if not isolate():
        sys.exit("This needs a network namespace, and `unshare -n` cannot make one here.")
    os.execvp(sys.argv[1], sys.argv[1:])
