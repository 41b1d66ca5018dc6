"""The notebook runner. Each notebook gets a new kernel, in the Python that runs this."""

import ast
import asyncio
import atexit
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import uuid
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing import forkserver
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace
from typing import Any, Self, TypeVar

import jupytext
import nbformat
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from lossbook.core.errors import InputError
from lossbook.execute import reuse

LAUNCHER = [sys.executable, "-m", "ipykernel_launcher"]
# What most chapters import, and a new kernel would take seconds over. Optimisers import dynamo.
SLOW_IMPORTS = [
    "torch",
    "torch._dynamo",
    "pandas",
    "pydantic.main",
    "matplotlib.figure",
    "scipy.spatial",
    "sklearn.neighbors",
]
# It puts folders on `sys.path` where a kernel has its working folder, and leaves no name behind.
IMPORTABLE = "import sys; sys.path[[*sys.path, ''].index('') : 0] = {!r}; del sys"
SERVER_PATH = [entry for entry in sys.path if entry]  # In the fork server, a new kernel's.
Item = TypeVar("Item")
Result = TypeVar("Result")


def read(path: Path) -> NotebookNode:
    """The notebook, unless an edit to its paired script has not reached it."""

    def cells(notebook: NotebookNode) -> list[tuple[str, str, list[str]]]:
        written = [cell for cell in notebook.cells if cell.source.strip()]
        return [(c.cell_type, c.source.strip(), c.metadata.get("tags", [])) for c in written]

    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
    except (ValueError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook: {error}") from None
    script = path.with_suffix(".py")
    if script.is_file() and cells(jupytext.read(script)) != cells(notebook):
        if script.stat().st_mtime >= path.stat().st_mtime:
            raise InputError(
                f"{script} differs from {path.name}, which is what runs.\n"
                f'To take the script:    jupytext --sync "{script}"\n'
                f'To take the notebook:  jupytext --to py:percent "{path}"'
            )
        print(f"Note: {path} differs from {script.name}, which is older. The notebook is used.")
    return notebook


class Runner:
    """Executes `notebooks`, each on `threads` cores and with `variables` in its environment.

    On Linux, kernels are forked from a process that has imported the slow libraries and done
    nothing else. Windows cannot fork, and on macOS the system's libraries do not survive it.
    """

    def __init__(self, notebooks: Iterable[NotebookNode], threads: int, **variables: str) -> None:
        self._env = os.environ | variables | {"OMP_NUM_THREADS": str(threads), "TQDM_DISABLE": "1"}
        self._stopped = Event()
        # A socket's path has about 100 characters at most, and TMPDIR may take them all.
        too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > 60
        short = "/tmp" if too_long else None
        self._sockets = tempfile.TemporaryDirectory(dir=short, ignore_cleanup_errors=True)
        self._fork = sys.platform == "linux" and sum(map(_imports_first, notebooks)) > 1
        if self._fork:
            _start_fork_server(self._env, short)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sockets.cleanup()

    def each(
        self, work: Callable[[Item], Result], items: Iterable[Item], at_once: int
    ) -> Generator[tuple[Item, Result], None, None]:
        """`work` on each item, as they finish. An error, Ctrl-C or `close` kills the kernels."""
        pool = ThreadPoolExecutor(at_once)  # The kernels do the work, and threads wait on them.
        try:
            waiting = {pool.submit(work, item): item for item in items}
            while waiting:
                # Ctrl-C cannot end a wait on Windows.
                for future in wait(waiting, timeout=0.5, return_when=FIRST_COMPLETED).done:
                    yield waiting.pop(future), future.result()
        finally:
            self._stopped.set()
            pool.shutdown(cancel_futures=True)

    def execute(
        self, notebook: NotebookNode, path: Path, root: Path, cwd: Path, **options: Any
    ) -> None:
        """Give `notebook`, the file `path` of the book at `root`, its outputs. Raises if it fails.

        `options` are nbclient's, such as `timeout` and `allow_errors`.
        """
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
        folders = [path.parent, root]
        arguments = ["-f", "{connection_file}", "-c", IMPORTABLE.format(list(map(str, folders)))]
        arguments.append("--log-level=CRITICAL")  # It would log the interrupt that asks it to end.
        spec = KernelSpec(argv=LAUNCHER + arguments, language="python")
        sockets = str(Path(self._sockets.name, uuid.uuid4().hex[:8]))
        fork = self._fork and _imports_first(notebook)
        fork = fork and not reuse.hides_a_library([Path.cwd(), *folders])

        class Manager(AsyncKernelManager):
            kernel_spec = spec  # Not the installed one, which may name another environment.

            def __init__(self, **settings: Any) -> None:
                super().__init__(**settings)
                if os.name == "posix":  # Kernels that start together race for TCP ports.
                    self.transport, self.ip = "ipc", sockets
                if fork:
                    self.provisioner = _Forking(kernel_spec=spec, parent=self)

        client = NotebookClient(
            notebook, kernel_manager_class=Manager, record_timing=False, **options
        )
        env = self._env | {"JPY_SESSION_NAME": str(path)}  # As JupyterLab names the notebook.
        try:
            asyncio.run(self._until_stopped(client, cwd=str(cwd), env=env))
        except CellExecutionError as error:
            if error.ename != "SystemExit" or error.evalue not in ("", "0"):  # As in papermill.
                raise

    async def _until_stopped(self, client: NotebookClient, **launch: Any) -> None:
        running = asyncio.create_task(client.async_execute(**launch))
        while not running.done() and not self._stopped.is_set():
            await asyncio.wait([running], timeout=0.2)
        client.shutdown_kernel = "immediate"
        running.cancel()
        await running


def _imports_first(notebook: NotebookNode) -> bool:
    """Whether it imports torch or lossbook before it does anything that could affect them."""
    cells = [source for source, tags in reuse.code(notebook) if not reuse.PARAMETERS & set(tags)]
    with suppress(SyntaxError, IndexError):
        for statement in ast.parse(cells[0]).body:
            match statement:
                case ast.Import([ast.alias(name), *_]) | ast.ImportFrom(str(name)):
                    if name.partition(".")[0] in ("torch", "lossbook"):
                        return True
                case _:
                    break
    return False


def _start_fork_server(env: dict[str, str], tempdir: str | None) -> None:
    """A process has one, which takes its environment, and so its threads, from this moment."""
    before = dict(os.environ), tempfile.tempdir
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")  # A kernel's.
    os.environ.update(env, PYTORCH_NVML_BASED_CUDA_CHECK="1")  # CUDA would not survive a fork.
    tempfile.tempdir = tempdir
    try:
        forkserver.set_forkserver_preload([__name__, "ipykernel.kernelapp", *SLOW_IMPORTS])
        forkserver.ensure_running()
    finally:
        os.environ.clear()
        os.environ.update(before[0])
        tempfile.tempdir = before[1]


class _Forking(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **launch: Any) -> Any:
        process = multiprocessing.get_context("forkserver").Process(
            target=_be_kernel, args=(cmd, launch["cwd"], launch["env"]), name="MainProcess"
        )
        process.daemon = True  # Python would otherwise wait for a kernel that was stopped early.
        process.start()
        self.pid = self.pgid = process.pid
        self.process = SimpleNamespace(  # type: ignore[assignment]
            poll=lambda: process.exitcode,  # These are what jupyter_client uses of a `Popen`.
            wait=process.join,
            send_signal=lambda _: process.kill(),
            **dict.fromkeys(["stdin", "stdout", "stderr"]),
        )
        return self.connection_info


def _be_kernel(command: list[str], cwd: str, env: dict[str, str]) -> None:
    """Undo what a fork inherits, so that the notebook cannot tell it from a new process."""
    import numpy as np
    import torch
    from ipykernel.kernelapp import launch_new_instance

    def end_with_the_caller() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os.killpg(0, signal.SIGKILL)

    gc.freeze()  # Or the garbage collector would copy every page of the server's memory.
    os.setsid()  # Ctrl-C is for the caller.
    Thread(target=end_with_the_caller, daemon=True).start()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:], sys.argv[:] = SERVER_PATH, command[2:]
    multiprocessing.set_start_method(None, force=True)
    multiprocessing.current_process().daemon = False  # A daemon may start no workers.
    np.random.seed()  # Python reseeds its own `random`.
    torch.default_generator.seed()
    launch_new_instance()
    atexit._run_exitfuncs()  # They close the notebook's files. Before 3.13 a fork skips them.
