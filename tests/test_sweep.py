import json
import shutil
import signal
import subprocess
import time

import distributed
import pandas as pd
import pytest

from lossbook.chapter import notebooks
from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.sweep import plan, report, run
from lossbook.sweep.folder import Folder

# The sweep is the subject here, so most tests swap the chapter for one that takes no time.
QUICK = """
import os, pathlib, time
with open({log!r}, "a") as log:
    print(t, os.environ["OMP_NUM_THREADS"], file=log)
while t > 0.8 and pathlib.Path({gate!r}).exists():
    time.sleep(0.05)
assert t != 0.13, "unlucky"
pathlib.Path(out_dir, "results.csv").write_text(f"loss,t,status,double\\nbce,{{t}},ok,{{2 * t}}\\n")
"""


class Bench:
    def __init__(self, folder):
        self.file, self.out = folder / "sweep.yml", folder / "out"
        self.log, self.gate = folder / "log", folder / "gate"
        self.notebook = folder / "book/boundary_losses.ipynb"
        content = json.loads(notebooks.chapter_path("boundary_losses").read_bytes())
        [cell] = (c for c in content["cells"] if "parameters" in c["metadata"].get("tags", []))
        work = QUICK.format(log=str(self.log), gate=str(self.gate))
        content["cells"] = [cell, cell | {"id": "work", "metadata": {}, "source": work}]
        files.write(self.notebook, json.dumps(content).encode())
        files.write(folder / "book/softmax.ipynb", b"")
        self.log.touch()

    def grid(self, *values):
        self.file.write_text(f"chapter: boundary_losses\ngrid: {{t: {list(values)}}}")

    def sweep(self):
        return run.sweep(plan.read(self.file), self.out, None, None)

    def start(self, *options):
        return subprocess.Popen(["lossbook", "sweep", self.file, "--out", self.out, *options])

    def started(self):
        return sorted(float(line.split()[0]) for line in self.log.read_text().splitlines())

    def finished(self):
        return len(list(self.out.glob("points/*/point.json")))

    def rows(self):
        return pd.read_csv(self.out / "results.csv")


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, tmp_path):
    text = "chapter: center_loss\r\ngrid:\r\n  lam: [1e-3, 0.001, 1]\r\n  seeds: [[0], [1, 2]]\r\n"
    (tmp_path / "s.yml").write_bytes(text.encode(encoding))
    points = plan.read(tmp_path / "s.yml").points
    expected = [(0.001, [0]), (0.001, [1, 2]), (1, [0]), (1, [1, 2])]
    assert [(point["lam"], point["seeds"]) for point in points] == expected
    assert not any(point["demos"] for point in points)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chapter: osda\ngird: {t: [0.1]}", "'gird'. Did you mean 'grid'"),
        ("chapter: centre_loss\ngrid: {lam: [1]}", "Did you mean 'center_loss'"),
        ("chapter: osda\ngrid: {lamda1: [1]}", "Did you mean 'lambda1'"),
        ("chapter: osda\ngrid: {t: [0.1, 0.5, 2]}", "t = 2"),
        ("chapter: osda\ngrid: {t: 0.1}", "t must be a list"),
        ("chapter: osda\ngrid: {t: [0.1], t: [0.2]}", "duplicate key"),
        ("chapter: osda\nfixed: {t: 0.1}\ngrid: {t: [0.1]}", "both fixed and grid"),
        ("chapter: osda\nfixed: {out_dir: x}\ngrid: {t: [0.1]}", "out_dir cannot be set"),
        (
            f"chapter: osda\ngrid: {{steps: &n {list(range(1, 102))}, lambda1: *n}}",
            "10,201.*10,000",
        ),
        ("", "must have the keys"),
    ],
)
def test_bad_files_are_refused(text, message, tmp_path):
    (tmp_path / "s.yml").write_text(text)
    with pytest.raises(InputError, match=message):
        plan.read(tmp_path / "s.yml")


@pytest.mark.parametrize("path", sorted(files.ROOT.glob("sweeps/*")), ids=lambda path: path.name)
def test_the_examples_are_valid(path):
    assert len(plan.read(path).points) == 6


def test_a_real_chapter(tmp_path, shell):
    text = (
        "chapter: center_loss\nfixed: {images: 256, epochs: 1, seeds: [0, 1]}\ngrid: {lam: [0, 1]}"
    )
    (tmp_path / "s.yml").write_text(text)
    shell("lossbook", "sweep", "s.yml", "--out", "out", cwd=tmp_path, check=True)
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert rows[["lam", "seed"]].to_numpy().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert rows.within.nunique() == 4
    assert len(list(tmp_path.glob("out/points/*/notebook.ipynb"))) == 2
    assert "Each measure against lam" in (tmp_path / "out/report.html").read_text()


def test_growing_the_grid_and_changing_the_code(bench, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    bench.grid(0.1, 0.2)
    bench.sweep()
    assert [line.split()[1] for line in bench.log.read_text().splitlines()] == ["1", "1"]
    bench.grid(0.1, 0.2, 0.3)
    bench.sweep()
    assert bench.started() == [0.1, 0.2, 0.3]
    assert bench.rows().double.tolist() == [0.2, 0.4, 0.6]
    bench.notebook.write_text(bench.notebook.read_text().replace("2 * t", "4 * t"))
    bench.grid(0.1)
    bench.sweep()
    assert bench.rows().double.tolist() == [0.4]
    assert bench.finished() == 4


def test_the_package_and_fixed_parameters_name_a_point(tmp_path, monkeypatch):
    def name(epochs):
        file = tmp_path / "s.yml"
        file.write_text(f"chapter: softmax\nfixed: {{epochs: {epochs}}}\ngrid: {{lr: [0.1]}}")
        return run.jobs_of(plan.read(file))[0].name

    names = {name(1), name(1.0), name(2)}
    monkeypatch.setattr(files, "PACKAGE", tmp_path)
    assert len(names | {name(1)}) == 3


def test_a_failed_point_keeps_its_traceback_and_the_others_go_on(bench):
    bench.grid(0.13, 0.2)
    assert bench.start("--jobs", "1").wait() == 1
    [error] = bench.out.glob("points/*/error.txt")
    assert "unlucky" in error.read_text()
    assert error.with_name("notebook.ipynb").exists()
    assert bench.rows().t.tolist() == [0.2]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_sweep_finishes_the_rest(bench, how):
    bench.grid(0.1, 0.9)
    bench.gate.touch()
    process = bench.start()
    wait_for(lambda: bench.finished() == 1 and 0.9 in bench.started())
    with pytest.raises(InputError, match="Another sweep"):
        bench.sweep()
    process.send_signal(how)
    assert process.wait(60) != 0
    bench.gate.unlink()
    assert bench.sweep() == []
    assert bench.started() == [0.1, 0.9, 0.9]
    assert bench.rows().t.tolist() == [0.1, 0.9]


@pytest.mark.parametrize("name", ["results.csv", "report.html", "sweep.json"])
def test_a_users_file_is_never_overwritten(bench, name):
    bench.grid(0.1)
    files.write(bench.out / name, b"mine")
    with pytest.raises(InputError, match=f"{name} was not written by a sweep"):
        bench.sweep()
    assert (bench.out / name).read_bytes() == b"mine"
    assert bench.started() == []


def test_a_cluster_survives_a_killed_worker(bench):
    bench.grid(0.1, 0.85, 0.9)
    bench.gate.touch()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--nthreads", "1", "--no-nanny"]
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        command = ["dask", "worker", cluster.scheduler_address, *loopback]
        (elsewhere := bench.out.with_name("elsewhere")).mkdir()
        workers = [subprocess.Popen(command, cwd=elsewhere) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            process = bench.start("--scheduler", cluster.scheduler_address)
            wait_for(lambda: {0.85, 0.9} <= set(bench.started()))
            workers[0].kill()
            bench.gate.unlink()
            assert process.wait(120) == 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert len(bench.started()) == 4
    assert bench.rows().t.tolist() == [0.1, 0.85, 0.9]


def test_the_report_averages_over_seeds_and_nothing_else():
    rows = [
        {"point": alpha, "loss": "center", "seed": seed, "alpha": alpha, "lam": lam}
        | {"status": "ok", "within": 1000 * lam + 7}
        for alpha in (0.1, 0.5)
        for lam in (0, 1)
        for seed in (0, 1)
    ]
    page = report.page("center_lambda", pd.DataFrame(rows), ["alpha"], [])
    assert page.count("<td>1007</td>") == page.count("<td>7</td>") == 2


def test_rows_carry_a_swept_parameter_that_had_no_effect_on_them(bench):
    bench.file.write_text("chapter: osda\ngrid: {t: [0.3, 0.5], lambda1: [1]}")
    shutil.copy(files.ROOT / "book/osda.ipynb", "book")
    for job in run.jobs_of(plan.read(bench.file)):
        rows = "loss,seed,t,lambda1,status,os\nsource_only,0,,,ok,80\n"
        rows += f"bce,0,{job.point['t']},1,ok,90"
        Folder(bench.out).store(job, {"results.csv": rows.encode()})
    assert bench.sweep() == []
    assert bench.rows().t.tolist() == [0.3, 0.3, 0.5, 0.5]
    assert "against lambda1, loss = source_only" in (bench.out / "report.html").read_text()
