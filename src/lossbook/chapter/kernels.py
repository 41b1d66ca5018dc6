"""Kernels for papermill and nbclient: in this Python, and a new process for each notebook."""

import os
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner
from traitlets import Instance

from lossbook.chapter.forkserver import ForkServer

LAUNCHER = [sys.executable, "-m", "ipykernel_launcher"]
# What most chapters import, and a new kernel would take seconds over. Optimisers import dynamo.
SLOW_IMPORTS = [
    "torch",
    "torch._dynamo",
    "pandas",
    "pydantic.main",
    "seaborn",
    "sklearn.discriminant_analysis",
    "sklearn.neighbors",
]


class _Forking(LocalProvisioner):
    server = Instance(ForkServer)

    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        cwd = os.path.abspath(options.get("cwd") or ".")
        self.process = self.server.fork(cmd[len(LAUNCHER) :], cwd)  # type: ignore[assignment]
        return self.connection_info


@contextmanager
def manager(threads: int, preload: Sequence[str] = ()) -> Iterator[type[AsyncKernelManager]]:
    """A `kernel_manager_class`, which threads may share. Each kernel uses `threads` cores.

    On Linux, the modules in `preload` are imported once for all the kernels. Windows cannot fork,
    and on macOS the system's libraries do not survive it.
    """
    env = os.environ | {"OMP_NUM_THREADS": str(threads), "TQDM_DISABLE": "1"}
    quiet = "--log-level=CRITICAL"  # A kernel would log the interrupt that asks it to end.
    spec = KernelSpec(argv=[*LAUNCHER, "-f", "{connection_file}", quiet], language="python")
    with ExitStack() as stack:
        sockets = stack.enter_context(tempfile.TemporaryDirectory())
        server = None
        if preload and sys.platform == "linux":
            server = stack.enter_context(closing(ForkServer(preload, env)))

        class Manager(AsyncKernelManager):
            kernel_spec = spec  # Not the installed one, which may name another environment.

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                if sys.platform != "win32":  # Kernels that start together race for TCP ports.
                    self.transport, self.ip = "ipc", str(Path(sockets, uuid.uuid4().hex[:8]))
                if server:
                    self.provisioner = _Forking(kernel_spec=spec, parent=self, server=server)
                await super().start_kernel(**options, env=env)

        yield Manager
