"""The command as real processes: alone, or as ranks that meet on the loopback address."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@contextmanager
def started(*arguments, prelude="", **options):
    """`prelude` is Python to run first."""
    program = f"{prelude}\nfrom parsegym.cli import main\nraise SystemExit(main())"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    with subprocess.Popen(command, **PIPES | options) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, given=None):
    out, err = process.communicate(given, timeout=400)
    assert b"Traceback" not in err, err.decode()
    return process.returncode, out.decode(), err.decode()


@contextmanager
def two_ranks(*arguments, prelude=""):
    """Does what torchrun does, whose own store would listen on every address."""
    from torch.distributed import TCPStore

    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    shared = os.environ | {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    with (
        started(*arguments, prelude=prelude, env=shared | {"RANK": "0"}) as first,
        started(*arguments, prelude=prelude, env=shared | {"RANK": "1"}) as second,
    ):
        yield first, second


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
