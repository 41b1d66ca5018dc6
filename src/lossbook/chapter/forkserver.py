"""A process that imports the slow libraries once, and then forks a new kernel for each request.

It runs no notebook itself, so nothing passes from one kernel to the next.
"""

import atexit
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import psutil


class ForkServer:
    """The caller's end. The server and its kernels end when this is closed, or its process dies."""

    def __init__(self, preload: Sequence[str], env: Mapping[str, str]) -> None:
        settings = {
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # As a kernel sets it.
            "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # CUDA, once started, does not survive a fork.
        }
        self._lock = threading.Lock()
        self._server: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=settings | dict(env),
            start_new_session=True,  # Ctrl-C is for the caller.
        )

    def fork(self, arguments: Sequence[str], cwd: str) -> "Forked":
        with self._lock:
            self._server.stdin.write(f"{json.dumps([arguments, cwd])}\n".encode())
            if not (pid := self._server.stdout.readline()):
                raise RuntimeError("The process that starts the kernels has ended")
        return Forked(int(pid))

    def close(self) -> None:
        with self._server:
            self._server.kill()


class Forked(psutil.Process):
    """What jupyter_client needs of a `Popen`."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        with suppress(psutil.NoSuchProcess):
            if self.status() != psutil.STATUS_ZOMBIE:
                return None
        return 0

    def send_signal(self, sig: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, sig)


def _serve(preload: Sequence[str]) -> None:
    replies = os.dup(1)
    os.dup2(2, 1)  # So that nothing a library prints is taken for a reply.
    os.environ["JPY_PARENT_PID"] = str(os.getpid())  # A kernel ends when this process does.
    atexit.register(os._exit, 0)  # It runs last, and skips the slow unloading of every module.
    for name in ["ipykernel.kernelapp", "numpy.random", *preload]:
        importlib.import_module(name)
    gc.freeze()  # Or each kernel's garbage collector would copy every page of memory.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system clears up after ended kernels.
    for request in sys.stdin:
        if pid := os.fork():
            os.write(replies, b"%d\n" % pid)
        else:
            os.close(replies)
            _be_kernel(*json.loads(request))


def _be_kernel(arguments: list[str], cwd: str) -> None:
    import numpy as np
    from ipykernel.kernelapp import launch_new_instance

    os.setsid()
    os.chdir(cwd)
    sys.path.append("")  # A notebook may import the modules beside it.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    np.random.seed()  # Or unseeded code would draw the same numbers in every kernel.
    launch_new_instance(arguments)
    sys.exit()


if __name__ == "__main__":
    _serve(sys.argv[1:])
