import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import jupytext
import nbformat
import pandas as pd
import psutil
import pytest

from lossbook.chapter.outputs import OutDir
from lossbook.core import files, hardware
from lossbook.core.errors import InputError
from lossbook.execute import reuse, runner
from lossbook.sweep import plan, points, report, run
from lossbook.sweep.folder import Folder
from lossbook.sweep.points import jobs_of

# The sweep is the subject here, so most tests use a user's chapter that takes no time.
PARAMETERS = "size = 0.5\nlabel = 'a'\nnotes = None\ndevice = 'cpu'\nout_dir = None"
QUICK = """
import os, pathlib, time
with open({log!r}, "a", encoding="utf-8") as log:
    print(size, os.environ["OMP_NUM_THREADS"], os.getpid(), file=log)
while size > 0.8 and pathlib.Path({gate!r}).exists():
    time.sleep(0.05)
assert size != 0.13, "unlucky"
pathlib.Path(out_dir, "results.csv").write_text(f"status,double\\nok,{{2 * size}}\\n", "utf-8")
"""
# A background job inherits an ignored SIGINT, and Windows cannot send one. So a line on standard
# input stands for Ctrl-C.
COMMAND = """
import _thread, os, signal, threading
from lossbook import cli
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    if os.read(0, 1):
        _thread.interrupt_main()
threading.Thread(target=interrupt, daemon=True).start()
cli.main()
"""


class Bench:
    def __init__(self, folder):
        self.file, self.out = folder / "sweep.yml", folder / "out"
        self.log, self.gate = folder / "points.log", folder / "gate.log"
        self.notebook = folder / "book/mine.ipynb"
        self.work = QUICK.format(log=str(self.log), gate=str(self.gate))
        self.chapter(self.work)
        self.log.touch()

    def chapter(self, *sources):
        cell = nbformat.v4.new_code_cell
        cells = [cell(PARAMETERS, metadata={"tags": ["parameters"]}), *map(cell, sources)]
        cells.append(cell("1 / 0", metadata={"tags": ["recorded"]}))
        files.write(self.notebook, json.dumps(nbformat.v4.new_notebook(cells=cells)).encode())

    def grid(self, *sizes, more=""):
        self.file.write_text(f"chapter: mine\ngrid: {{size: {list(sizes)}}}\n{more}", "utf-8")

    def jobs(self):
        return jobs_of(plan.read(self.file))

    def sweep(self, at_once=None):
        return run.sweep(plan.read(self.file), self.out, at_once, None)

    @contextmanager
    def start(self, *options, **streams):
        command = [sys.executable, "-c", COMMAND, "sweep", self.file, "--out", self.out, *options]
        with subprocess.Popen(command, stdin=subprocess.PIPE, **streams) as process:
            try:
                yield process
            finally:
                process.kill()

    def logged(self, column):
        return [float(line.split()[column]) for line in self.log.read_text("utf-8").splitlines()]

    def started(self):
        return sorted(self.logged(0))

    def finished(self):
        return len(list(self.out.glob("points/*/point.json")))

    def rows(self):
        return pd.read_csv(self.out / "results.csv", dtype={"label": str})


@pytest.fixture
def bench(tmp_path, monkeypatch):
    made = Bench(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield made
    made.gate.unlink(missing_ok=True)


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It never happened")


def test_a_real_chapter_gives_the_same_forked_or_alone_whatever_the_jobs(tmp_path, monkeypatch):
    def sweep(grid, at_once):
        file, out = tmp_path / "s.yml", tmp_path / str(at_once)
        fixed = "fixed: {images: 256, epochs: 1, seeds: [0, 1], device: cpu}"
        file.write_text(f"chapter: center_loss\n{fixed}\n{grid}", "utf-8")
        monkeypatch.setenv("LOSSBOOK_CACHE", str(tmp_path / f"cache{at_once}"))
        assert run.sweep(plan.read(file), out, at_once, None) == []
        return pd.read_csv(out / "results.csv")

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    rows = sweep("grid: {lam: [0, 1]}\nbaseline: {lam: 0}", at_once=1)
    monkeypatch.setattr(report, "MOST_FIGURES", 0)
    alone = sweep("grid: {lam: [1]}", at_once=2)
    assert alone.to_numpy().tolist() == rows[2:].to_numpy().tolist()
    assert rows[["lam", "seed"]].to_numpy().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert rows.within.nunique() == 4
    page = (tmp_path / "1/report.html").read_text("utf-8")
    assert "Each measure against λ" in page
    assert "Paired differences from the baseline, λ = 0" in page


def test_growing_the_grid_and_changing_the_code(bench):
    bench.grid(0.1)
    bench.sweep()
    bench.grid(0.1, 0.2, more="fixed: {label: a}")
    bench.sweep()
    assert bench.started() == [0.1, 0.2]
    assert bench.rows()[["size", "double"]].to_numpy().tolist() == [[0.1, 0.2], [0.2, 0.4]]
    bench.chapter(bench.work.replace("2 * size", "4 * size"))
    bench.grid(0.1)
    bench.sweep()
    assert bench.rows().double.tolist() == [0.4]
    assert bench.finished() == 3


def test_each_point_is_a_new_process_of_this_python(bench, monkeypatch):
    spec = {"argv": ["absent-python"], "display_name": "Other", "language": "python"}
    files.write(Path("jupyter/kernels/python3/kernel.json"), json.dumps(spec).encode())
    monkeypatch.setenv("JUPYTER_PATH", os.path.abspath("jupyter"))
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    files.write(Path("beside.py"), b"import json, sys")
    files.write(Path("book/helper.py"), b"")
    (long := Path("t" * 90).absolute()).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    leak = f"""
import os, beside, helper, random
assert os.getcwd() == {os.getcwd()!r}
assert os.environ["JPY_SESSION_NAME"] == {str(bench.notebook)!r}
assert beside.sys.executable == {sys.executable!r}
assert not hasattr(beside.json, "left") and "LEFT" not in os.environ
beside.json.left = os.environ["LEFT"] = "1"
os.mkdir(out_dir + "/drawn")
never_closed = open(out_dir + "/draw", "w", encoding="utf-8")
print(random.random(), file=never_closed)
"""
    bench.chapter(leak, bench.work)
    bench.grid(0.1, 0.2)
    assert bench.sweep(at_once=1) == []
    assert bench.logged(1) == [1, 1]
    assert len({float(path.read_bytes()) for path in bench.out.glob("points/*/draw")}) == 2
    assert len(list(bench.out.glob("points/*/drawn.zip"))) == 2


STATE = """
import atexit, json, multiprocessing, os, pathlib, random, sys, numpy
state = {
    "draws": [torch.rand(1).item(), numpy.random.rand(), random.random()],
    "forked": "sklearn" in sys.modules,
    "same": [sys.path, os.getcwd(), sys.argv[1::2], torch.get_num_threads(), sorted(globals())],
}
state["same"] += [multiprocessing.get_start_method(), multiprocessing.current_process().daemon]
atexit.register(pathlib.Path(out_dir, "state.json").write_text, json.dumps(state))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only there are kernels forked")
def test_a_forked_kernel_cannot_be_told_from_a_fresh_one(bench):
    bench.chapter("import torch", STATE, bench.work)
    for sizes in [(0.1, 0.2), (0.3,)]:  # A lone point is not worth a fork.
        bench.grid(*sizes)
        assert bench.sweep() == []
    states = [json.loads(path.read_bytes()) for path in bench.out.glob("points/*/state.json")]
    assert sorted(state["forked"] for state in states) == [False, True, True]
    assert len({draw for state in states for draw in state["draws"]}) == 9
    assert states[0]["same"] == states[1]["same"] == states[2]["same"]


@pytest.mark.parametrize(
    ("first", "forks"),
    [
        ("import os\nfrom lossbook import mnist\nx = 1", True),
        ("import os\nos.environ['OMP_NUM_THREADS'] = '3'\nimport torch", False),
        ("%env CUDA_VISIBLE_DEVICES=1\nimport torch", False),
        ("import math", False),
    ],
)
def test_no_kernel_is_forked_for_code_that_runs_before_torch_is_imported(bench, first, forks):
    bench.chapter(first, "import torch")
    assert runner._imports_first(runner.read(bench.notebook)) == forks


def test_all_that_a_point_may_read_names_it(bench, monkeypatch, tmp_path_factory):
    outside, library, package = (tmp_path_factory.mktemp("outside") for _ in range(3))
    monkeypatch.setenv("PYTHONPATH", str(library))
    monkeypatch.setattr(files, "PACKAGE", package)
    monkeypatch.setattr(files, "ROOT", package)
    monkeypatch.setattr(reuse, "distributions", list)  # Reading them takes a while.
    bench.grid(0.1, more=f"fixed: {{notes: {outside}}}")
    files.write(Path("_toc.yml"), b"root: book/other\nchapters:\n- file: book/mine.ipynb")
    names = [bench.jobs()[0].name]

    Folder(Path("swept"))
    unread = ["book/other.ipynb", "book/other.py", "book/essay.md", "out.ipynb", "_config.yml"]
    unread += ["_build/a", ".git/a", "env/pyvenv.cfg", "env/lib/a.py", "book/__pycache__/a.pyc"]
    unread += ["swept/points/a/error.txt", "nohup.out", "book/.mine.py.swp"]
    for name in unread:
        files.write(Path(name), b"{}")
    files.write(Path("sweeps/other.yml"), b"chapter: mine\ngrid: {size: [1]}")
    files.write(Path("sweeps/flow.yml"), b'{"chapter": "mine", "grid": {"size": [1]}}')
    OutDir(Path("papermill")).write("results.csv", b"")
    assert bench.jobs()[0].name == names[0]

    read = ["utils/losses.py", "book/helper.py", "data/mine.npz", "settings.yml", ".env"]
    read += ["book/studies/ring.py", "papermill/mine.csv", library / "losses.py"]
    read += [outside / "a/1.log", package / "deep/module.py", package / "data/recorded/a.gz"]
    for name in read:
        for content in (b"1", b"2"):
            files.write(Path(name), content)
            names.append(bench.jobs()[0].name)
    bench.grid(0.1, more=f"fixed: {{notes: {outside}, label: b}}")
    names.append(bench.jobs()[0].name)
    assert len(set(names)) == len(names)


def test_a_point_of_the_books_own_chapter_ignores_the_files_around_it(bench, monkeypatch):
    known = {"book/mine.ipynb": reuse.listed_hash(bench.notebook)}
    files.write(Path("known.json"), json.dumps(known).encode())
    monkeypatch.setattr(reuse, "KNOWN", Path("known.json"))
    bench.grid(0.1)
    [job] = bench.jobs()
    files.write(Path("notes.txt"), b"")
    assert bench.jobs()[0].name == job.name


def test_a_notebook_that_is_behind_its_script_is_refused(bench):
    script = jupytext.writes(jupytext.read(bench.notebook), "py:percent")
    files.write(bench.notebook.with_suffix(".py"), script.replace("2 * ", "3 * ").encode())
    bench.grid(0.1)
    with pytest.raises(InputError, match="jupytext --sync"):
        bench.sweep()
    assert bench.started() == []


@pytest.mark.parametrize(
    ("edited", "fails"), [("notes.txt", True), ("helper.py", True), ("log.txt", False)]
)
def test_a_point_is_not_reused_if_a_file_changed_meanwhile(bench, monkeypatch, edited, fails):
    def run_point(job, kernels):
        Path(edited).write_bytes(b"new")
        return {"results.csv": b"status,double\nok,0.2\n"}

    monkeypatch.setattr(points, "run_point", run_point)
    monkeypatch.setattr(report, "MOST_FIGURES", 0)
    for name in ["notes.txt", edited]:
        files.write(Path(name), b"")
    bench.grid(0.1, more="fixed: {notes: notes.txt}")
    errors = [path.read_text("utf-8") for path in bench.sweep()]
    assert [f"{edited} changed while the sweep ran" in error for error in errors] == [True] * fails
    assert (bench.finished(), len(bench.rows())) == (0, not fails)


def test_out_must_be_outside_the_inputs(bench):
    Path("data").mkdir()
    bench.grid(0.1, more="fixed: {notes: data}")
    bench.out = Path("data/deep/out")
    with pytest.raises(InputError, match="--out must be outside"):
        bench.sweep()
    assert list(Path("data").iterdir()) == []


@pytest.mark.parametrize("kept", [0, -2])
def test_a_point_whose_results_were_cut_runs_again(bench, kept):
    bench.grid(0.108)
    [job] = bench.jobs()
    Folder(bench.out).store(job, {"results.csv": b"status,double\nok,0.216\n"})
    assert Folder(bench.out).finished(job)
    [results] = bench.out.glob("points/*/results.csv")
    results.write_bytes(results.read_bytes()[:kept])
    bench.sweep()
    assert bench.rows().double.tolist() == [0.216]


def test_a_failed_point_keeps_its_traceback_and_the_others_go_on(bench):
    bench.chapter("import os\nif size == 0.1: os._exit(1)", bench.work)
    bench.grid(0.1, 0.13, 0.2)
    died, raised = bench.sweep(at_once=1)
    assert b"DeadKernelError" in died.read_bytes()
    assert b"unlucky" in raised.read_bytes()
    assert raised.with_name("notebook.ipynb").exists()
    assert bench.rows()["size"].tolist() == [0.2]


def test_a_chapter_that_saves_no_rows_fails_the_command(bench):
    bench.chapter("pass")
    bench.grid(0.1)
    with bench.start() as process:
        assert process.wait(120) == 1
    assert b"no rows" in next(bench.out.glob("points/*/error.txt")).read_bytes()


@pytest.mark.parametrize("killed", [False, True])
def test_a_stopped_sweep_leaves_no_kernel_and_finishes_the_rest(bench, killed):
    bench.grid(0.1, 0.9)
    bench.gate.touch()
    with bench.start("--jobs", "1") as process:
        wait_for(lambda: bench.finished() == 1 and 0.9 in bench.started())
        kernel = psutil.Process(int(bench.logged(2)[-1]))
        with pytest.raises(InputError, match="Another sweep"):
            bench.sweep()
        if killed:
            process.kill()
        else:
            os.write(process.stdin.fileno(), b"\n")
        assert process.wait(60) != 0
    wait_for(lambda: not kernel.is_running() or kernel.status() == psutil.STATUS_ZOMBIE)
    bench.gate.unlink()
    assert bench.sweep() == []
    assert bench.started() == [0.1, 0.9, 0.9]
    assert bench.rows()["size"].tolist() == [0.1, 0.9]


@pytest.mark.parametrize(
    ("devices", "works", "at_once"),
    [(["cpu"], False, 4), (["cuda", "cpu"], True, 1), (["cuda", "cpu"], False, 4)],
)
def test_a_gpu_takes_one_point_at_a_time_and_is_left_to_the_points(
    bench, monkeypatch, devices, works, at_once
):
    pools, pool = [], runner.ThreadPoolExecutor
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.delenv("LOSSBOOK_DEVICE", raising=False)
    monkeypatch.setattr(hardware, "devices", lambda: devices)
    monkeypatch.setattr(hardware, "resolve", lambda name: pytest.fail("It would hold the card"))
    monkeypatch.setattr(runner, "ThreadPoolExecutor", lambda size: pools.append(size) or pool(size))
    monkeypatch.setattr(points, "run_point", lambda job, kernels: {})
    bench.grid(0.1, 0.2, 0.3, more="fixed: {device: auto}")
    jobs = bench.jobs()
    monkeypatch.setattr(subprocess, "call", lambda command: 0 if works else 1)
    assert len(list(points.locally(jobs, None))) == 3
    assert pools == [at_once]


@pytest.mark.parametrize("name", ["results.csv", "report.html", "sweep.json"])
def test_a_users_file_is_never_overwritten(bench, name):
    bench.grid(0.1)
    files.write(bench.out / name, b"mine")
    with pytest.raises(InputError, match=f"{name} was not written by a sweep"):
        bench.sweep()
    assert (bench.out / name).read_bytes() == b"mine"
    assert bench.started() == []


def test_a_cluster_that_loses_its_workers_says_so_and_goes_on_with_a_new_one(bench, tmp_path):
    bench.grid(0.9)
    bench.gate.touch()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    address, said = tmp_path / "scheduler.json", tmp_path / "said"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    started = []

    def dask(*arguments, first="pass"):
        code = f"import sys; {first}; from dask.__main__ import main; main()"
        command = [sys.executable, "-c", code, *arguments, *local, "--scheduler-file", address]
        started.append(subprocess.Popen(command, cwd=elsewhere))
        return started[-1]

    try:
        dask("scheduler", "--port", "0", first="sys.modules['lossbook'] = None")
        worker = dask("worker", "--nthreads", "1", "--no-nanny")
        wait_for(lambda: address.exists() and address.read_bytes().rstrip().endswith(b"}"))
        scheduler = json.loads(address.read_bytes())["address"]
        with said.open("wb") as log, bench.start("--scheduler", scheduler, stderr=log) as sweep:
            wait_for(bench.started)
            worker.kill()
            wait_for(lambda: b"The cluster has no worker" in said.read_bytes())
            bench.gate.unlink()
            dask("worker", "--nthreads", "1", "--no-nanny")
            assert sweep.wait(120) == 0
    finally:
        for process in started:
            with process:
                process.kill()
    assert bench.started() == [0.9, 0.9]
    assert bench.rows().double.tolist() == [1.8]
