import json
import sys
from pathlib import Path

import jupytext
import nbformat
import numpy as np
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from lossbook import mnist, osda
from lossbook.chapter import Chapter, notebooks
from lossbook.core import book, files
from lossbook.core.errors import InputError
from lossbook.sweep import plan, run

TOOLING = "lossbook.evidence lossbook.chapter lossbook.plots lossbook.sweep lossbook.site"
CHECK = "p = chapter.check(globals())"


@pytest.fixture(scope="module")
def ipython():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it.
        yield InteractiveShell.instance()
        InteractiveShell.clear_instance()


@pytest.fixture
def run_cells(ipython):
    def run(*cells):
        for cell in cells:
            ipython.run_cell(cell).raise_error()
        return ipython.user_ns

    yield run
    ipython.input_transformers_post.clear()


@pytest.fixture
def in_notebook(run_cells):
    """A chapter's parameters, from its cells as papermill hands them to a kernel."""

    def check(chapter, **passed):
        notebook = load_notebook_node(str(notebooks.chapter_path(chapter)))
        notebook = parameterize_notebook(notebook, passed, "", "Any heading", "python3", "python")
        cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
        last = next(number for number, cell in enumerate(cells) if "chapter.check(" in cell)
        return run_cells(*cells[:last], CHECK)["p"]

    return check


def in_sweep(chapter, **passed):
    return notebooks.schema(notebooks.chapter_path(chapter)).check(passed)


@pytest.fixture(params=["notebook", "sweep"])
def check(request, in_notebook):
    return in_notebook if request.param == "notebook" else in_sweep


@pytest.mark.parametrize("chapter", notebooks.chapters())
def test_each_parameters_cell_is_explained_and_read_alike_everywhere(chapter, in_notebook):
    declared = notebooks.declared(notebooks.chapter_path(chapter))
    running, read = in_notebook(chapter), in_sweep(chapter)
    assert list(read.plain()) == list(declared)
    assert (running.values(), running.own()) == (read.values(), read.own())
    assert notebooks.schema(notebooks.chapter_path(chapter)).configs, "Chapter names no config"
    # papermill's --help-notebook skips a line with a second equals sign.
    assert all(comment and "=" not in comment for _, comment in declared.values())


@pytest.mark.parametrize(
    ("chapter", "changes", "message"),
    [
        ("center_loss", {"lamda": 1}, "'lamda'. Did you mean 'lam'"),
        ("center_loss", {"lambda": 1}, "'lambda'. Did you mean 'lam'"),
        ("center_loss", {"batch-size": 64}, "'batch-size'. Did you mean 'batch_size'"),
        ("center_loss", {"lam": -1}, "lam = -1.*greater than or equal to 0"),
        ("center_loss", {"lam": "big"}, "lam = 'big'.*valid number"),
        ("center_loss", {"lam": True}, "lam = True.*number"),
        ("center_loss", {"lam": "nan"}, "lam = nan.*finite"),
        ("center_loss", {"lamda": float("nan")}, "Unknown parameter 'lamda'"),
        ("center_loss", {"seeds": "[]"}, "seeds.*at least one"),
        ("center_loss", {"seeds": [1, 1]}, "seeds.*only once"),
        ("center_loss", {"seeds": "[0.5]"}, "seeds.*integer"),
        ("center_loss", {"device": "cuda:99"}, "device.*No such GPU.*cpu"),
        ("center_loss", {"epochs": 1e300}, "epochs.*at most"),
        ("center_loss", {"epochs": 1e9}, "epochs.*10,000,000 steps"),
        ("center_loss", {"width": 0}, "width = 0"),
        ("center_loss", {"dataset": "fasion"}, "dataset = 'fasion'.*mnist, fashion"),
        ("center_loss", {"dataset": ".", "out_dir": "out"}, "out_dir must be outside dataset"),
        ("center_loss", {"out_dir": 202405}, r"out_dir = 202405.*-r.*\./"),
        ("center_loss", {"figure_format": "jpg"}, "figure_format.*'png', 'pdf' or 'svg'"),
        ("triplet", {"margin": 0}, "margin = 0.*greater than 0"),
        ("osda", {"steps": 10**9}, "steps.*10000000"),
        ("osda", {"losses": "bce,kl"}, "losses = 'kl'.*symmetric_kl"),
        ("center_lambda", {"lams": "[0,-1]"}, "lams = -1"),
        ("triplet", {"mining": "semihard"}, "mining.*'semi-hard', 'all' or 'hardest'"),
        ("triplet", {"normalize": "maybe"}, "normalize.*boolean"),
        ("margins", {"losses": "triplet", "margin": 0}, "margin = 0.*greater than 0"),
        ("boundary_losses", {"t": 1}, "t = 1.*less than 1"),
        ("osda", {"t": 0}, "t = 0.*greater than 0"),
        ("osda", {"tasks": "A-A"}, "task 'A-A'.*A-D"),
        ("osda", {"known": "mug,cup", "unknown": "pen"}, "known: 'cup'.*back_pack"),
        ("osda", {"known": "mug,pen", "unknown": "pen"}, "known and unknown.*both list pen"),
        ("osda", {"known": "mug,pen"}, "give both"),
        ("own_loss", {"width": 0}, "width = 0"),
        ("own_loss", {"steps": 0}, "steps = 0"),
        ("your_images", {"source": "."}, "source and target go together"),
        (
            "your_images",
            {"source": ".", "target": "nowhere"},
            "target = 'nowhere'.*must be a folder",
        ),
    ],
)
def test_bad_parameters_are_named(check, chapter, changes, message):
    with pytest.raises(InputError, match=message):
        check(chapter, **changes)


def test_papermills_strings_mean_what_they_say(check, tmp_path, monkeypatch):
    out = tmp_path / "2024"
    monkeypatch.chdir(tmp_path)
    p = check("triplet", normalize="false", seeds="[1,2]", lr="1e-3", epochs="none", out_dir="2024")
    assert (p.normalize, p.seeds, p.lr, p.epochs, p.out_dir) == (False, (1, 2), 0.001, None, out)
    assert check("softmax", seeds="'[1,2]'").seeds == (1, 2)  # As cmd.exe hands it over.
    assert (check("osda", steps="1e3").steps, check("softmax", images="2e3").images) == (1000, 2000)
    assert check("softmax", seeds=3).seeds == (3,)
    assert check("osda", tasks="('A-W', \"D-A\")").tasks == ("A-W", "D-A")


def test_list_parameters_multiply_and_seeds_change_fastest():
    configs = in_sweep("center_lambda", lams=[0, 1], seeds=[3, 4]).configs(mnist.Config)
    assert [(c.lam, c.seed) for c in configs] == [(0, 3), (0, 4), (1, 3), (1, 4)]
    assert {config.loss for config in configs} == {"center"}


def test_a_parameter_that_others_override_is_unused():
    assert "split" not in in_sweep("osda").unused()
    assert "split" in in_sweep("osda", known="mug,pen", unknown="bike").unused()
    assert "t" in in_sweep("osda", losses="source_only").unused()


def test_rerunning_cells_never_trips_the_checks(run_cells):
    top = "from lossbook.chapter import Chapter; chapter = Chapter('boundary_losses')"
    values, scratch = "t = 0.3\nout_dir = None", "# Parameters\nmine = 1\ntt = 2"
    run_cells(top, top, values, CHECK, scratch, values, CHECK, CHECK, top, values, CHECK)
    assert run_cells(scratch, CHECK)["p"].values() == {"t": 0.3, "out_dir": None}
    assert run_cells(f"{values}\nadded = 2", CHECK)["p"].added == 2
    explained = "t = 0.3  # the boundary"
    assert run_cells(top, explained, f"{explained}\nadded = 3", CHECK)["p"].added == 3


def test_in_a_script_every_plain_global_is_a_parameter():
    variables = {"t": "0.25", "seeds": [1, 2], "json": json, "_hidden": 1}
    p = Chapter("script", osda.Config).check(variables)
    assert p.values() == {"t": 0.25, "seeds": (1, 2)}
    assert variables["t"] == 0.25


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("lossbook.evidence.recording", "IPython matplotlib papermill sphinx"),
        ("lossbook.mnist", f"lossbook.osda {TOOLING}"),
        ("lossbook.osda", f"lossbook.mnist {TOOLING}"),
    ],
)
def test_imports_flow_one_way(modules, unwanted, shell):
    loaded = shell(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)", check=True)
    assert not set(unwanted.split()) & set(loaded.stdout.split())


# A user's own chapter, in a book that has no other.

OWN = """
alpha = 2.0  # a setting of a loss further down, and not center loss's
flag = True
counts = [1, 2]
count = 3
note = "a # b"
third = 1 / 3
task = "regression"
t = 1.0
epochs = 1
seeds = [0]
"""


@pytest.fixture
def write_chapter(tmp_path, monkeypatch):
    def write(parameters, config=""):
        top = "from lossbook import mnist as m\nfrom lossbook.chapter import Chapter\n%who_ls\n"
        cell = nbformat.v4.new_code_cell
        cells = [
            cell(f"{top}chapter = Chapter('mine', {config})"),
            cell(parameters, metadata={"tags": ["parameters"]}),
            cell(CHECK),
        ]
        content = nbformat.writes(nbformat.v4.new_notebook(cells=cells)).encode()
        files.write(tmp_path / "book/mine.ipynb", content)

    monkeypatch.chdir(tmp_path)
    return write


@pytest.mark.parametrize("config", ["", "m.Config"])
def test_a_chapters_own_parameters_are_read_as_their_defaults_are(check, write_chapter, config):
    write_chapter(OWN, config)
    p = check("mine", alpha="3", flag="false", counts="4,5e0", count="0.5", third="7", t="2")
    expected = {"alpha": 3, "flag": False, "counts": [4, 5], "count": 0.5, "third": 7, "t": 2}
    expected |= {"note": "a # b", "task": "regression"}
    assert p.own() == expected | ({} if config else {"epochs": 1, "seeds": [0]})
    assert [type(value) for value in (p.alpha, *p.counts)] == [float, int, int]
    assert check("mine", demos="false").demos is False


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epochs": -1}, "epochs = -1"),
        ({"flags": 1}, "'flags'. Did you mean 'flag'"),
        ({"count": "many"}, "count = 'many'.*number"),
        ({"count": "true"}, "count = 'true'.*number"),
        ({"flag": "perhaps"}, "flag = 'perhaps'.*boolean"),
    ],
)
def test_a_users_chapter_is_checked_too(check, write_chapter, changes, message):
    write_chapter(OWN, "m.Config")
    with pytest.raises(InputError, match=message):
        check("mine", **changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"epochs": -1}, "epochs = -1"), ({"seeds": "1,1"}, "only once"), ({"seeds": []}, "at least")],
)
def test_with_no_config_the_configs_check_what_they_take(check, write_chapter, changes, message):
    write_chapter(OWN)
    p = check("mine", **changes)
    with pytest.raises(InputError, match=message):
        p.configs(mnist.Config)


def test_losses_may_name_one_that_the_page_defines_later(check, write_chapter):
    write_chapter('losses = ["center", "later"]\nlam = 0.1\nradius = 1.0', "m.Config")
    assert check("mine", losses="later,triplet").own() == {"radius": 1}
    with pytest.raises(InputError, match=r"losses = 'latter'.*'later'"):
        check("mine", losses="latter")


def test_a_sweep_says_so_if_it_cannot_import_the_config(write_chapter):
    write_chapter(OWN, "DefinedOnThePage")
    with pytest.raises(InputError, match="DefinedOnThePage, which must be imported"):
        in_sweep("mine")


@pytest.mark.parametrize("config", ["", "m.Config"])
@pytest.mark.parametrize("folder", [".", "book", "elsewhere"])
def test_a_path_starts_from_the_root_if_written_and_from_the_caller_if_passed(
    check, write_chapter, tmp_path, monkeypatch, config, folder
):
    write_chapter('dataset = "photos"\nnotes = "data/notes.txt"\nword = "data"', config)
    caller = tmp_path / folder
    for place in (tmp_path, caller):
        (place / "photos").mkdir(parents=True, exist_ok=True)
        files.write(place / "data/notes.txt", b"")
    monkeypatch.chdir(caller)

    p = check("mine")
    assert p.configs(mnist.Config)[0].dataset == tmp_path / "photos"
    assert (Path(p.notes), p.word) == (tmp_path / "data/notes.txt", "data")
    assert {tmp_path / "photos", tmp_path / "data/notes.txt"} <= set(p.inputs())

    p = check("mine", dataset="photos", notes="data/notes.txt")
    assert p.configs(mnist.Config)[0].dataset == caller / "photos"
    assert Path(p.notes).absolute() == caller / "data/notes.txt"
    assert {caller / "photos", caller / "data/notes.txt"} <= set(p.inputs())


@pytest.mark.parametrize("config", ["", "m.Config"])
def test_a_path_that_is_missing_is_shown_in_full(check, write_chapter, tmp_path, config):
    write_chapter('dataset = "data/absent.npz"', config)
    with pytest.raises(InputError) as error:
        check("mine").configs(mnist.Config)
    assert str(tmp_path / "data/absent.npz") in str(error.value)


def test_jupyterlab_names_the_notebook_and_so_its_book(write_chapter, tmp_path, monkeypatch):
    write_chapter(OWN)
    monkeypatch.chdir(files.ROOT)
    assert book.around() == files.ROOT
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "book/mine.ipynb"))
    assert book.around() == tmp_path


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The chapter of version 0.2's `lossbook new`, given data and a module of the user's."""
    text = Path(__file__).with_name("new_chapter_0.2.txt").read_text("utf-8")
    text = text.replace('dataset = "mnist"', 'dataset = "data/mine.npz"')
    text = text.replace("import Chapter\n", "import Chapter\nfrom beside import brightness\n")
    text = text.replace("loss=Ring", "loss=Ring, measures=[brightness]")
    notebook = jupytext.reads(text.replace("CHAPTER_NAME", "ring"), "py:percent")
    root = tmp_path / "mybook"
    files.write(root / "book/ring.ipynb", nbformat.writes(notebook).encode())
    files.write(root / "book/beside.py", b"def brightness(run):\n    return 7.0\n")
    images = np.random.default_rng(0).integers(256, size=(240, 8, 8), dtype=np.uint8)
    files.write(root / "data/mine.npz", files.npz_bytes({"x": images, "y": np.arange(240) % 2}))
    return root


def test_an_earlier_chapter_runs_through_papermill_from_outside_its_book(released, shell):
    passed = ["-p", "radius", "2", "-p", "seeds", "1,2", "-p", "demos", "false"]
    command = ["papermill", "mybook/book/ring.ipynb", "o.ipynb", *passed, "-p", "out_dir", "out"]
    result = shell(*command, cwd=released.parent)
    assert result.returncode == 0, result.stderr
    rows = pd.read_csv(released.parent / "out/results.csv")
    assert rows[["seed", "radius", "brightness"]].to_numpy().tolist() == [[1, 2, 7], [2, 2, 7]]
    assert set(rows.dataset) == {str(released / "data/mine.npz")}
    assert not {"device", "seeds"} & set(rows)


def test_an_earlier_chapter_can_be_swept_and_reports_its_own_measure(released, monkeypatch):
    monkeypatch.chdir(released / "data")
    Path("../s.yml").write_text("chapter: ring\ngrid: {strength: [1e-2]}", "utf-8")
    out = released.parent / "out"
    assert run.sweep(plan.read(Path("../s.yml")), out, 1, None) == []
    rows = pd.read_csv(out / "results.csv")
    assert rows[["strength", "brightness"]].to_numpy().tolist() == [[0.01, 7]]
    assert "brightness" in (out / "report.html").read_text("utf-8")
