import sys

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell

from lossbook import mnist
from lossbook.chapter import notebooks
from lossbook.chapter.schema import Schema
from lossbook.core.errors import InputError

TOOLING = "lossbook.evidence lossbook.chapter lossbook.plots lossbook.sweep lossbook.site"


def check(chapter, **changes):
    return Schema.of(notebooks.chapter_path(chapter)).check(changes)


@pytest.mark.parametrize("chapter", notebooks.chapters())
def test_each_parameters_cell_is_valid_and_explained(chapter):
    declared = notebooks.declared(notebooks.chapter_path(chapter))
    assert set(check(chapter).plain()) == set(declared)
    # papermill's --help-notebook skips a line with a second equals sign.
    assert all(comment and "=" not in comment for _, comment in declared.values())


@pytest.mark.parametrize(
    ("chapter", "changes", "message"),
    [
        ("center_loss", {"lamda": 1}, "'lamda'. Did you mean 'lam'"),
        ("center_loss", {"lam": -1}, "lam = -1.*greater than or equal to 0"),
        ("center_loss", {"lam": "big"}, "lam = 'big'.*valid number"),
        ("center_loss", {"lam": True}, "lam = True.*number"),
        ("center_loss", {"lam": "nan"}, "lam = nan.*finite"),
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
        ("boundary_losses", {"t": 1}, "t = 1.*less than 1"),
        ("osda", {"t": 0}, "t = 0.*greater than 0"),
        ("osda", {"tasks": "A-A"}, "task 'A-A'.*A-D"),
        ("osda", {"known": "mug,cup", "unknown": "pen"}, "known: 'cup'.*back_pack"),
        ("osda", {"known": "mug,pen", "unknown": "pen"}, "known and unknown.*both list pen"),
        ("osda", {"known": "mug,pen"}, "give both"),
        ("your_images", {"source": "."}, "source and target go together"),
        (
            "your_images",
            {"source": ".", "target": "nowhere"},
            "target = 'nowhere'.*must be a folder",
        ),
    ],
)
def test_bad_parameters_are_named(chapter, changes, message):
    with pytest.raises(InputError, match=message):
        check(chapter, **changes)


def test_papermills_strings_mean_what_they_say():
    p = check("triplet", normalize="false", seeds="[1,2]", lr="1e-3", epochs="none", out_dir="2024")
    assert (p.normalize, p.seeds, p.lr, p.epochs) == (False, (1, 2), 0.001, None)
    assert p.out_dir.name == "2024"
    assert check("softmax", seeds="'[1,2]'").seeds == (1, 2)  # As cmd.exe hands it over.
    assert (check("osda", steps="1e3").steps, check("softmax", images="2e3").images) == (1000, 2000)
    assert check("softmax", seeds=3).seeds == (3,)
    assert check("osda", tasks="('A-W', \"D-A\")").tasks == ("A-W", "D-A")


@pytest.mark.parametrize("name", ["tt", "lambda"])
def test_bare_papermill_refuses_a_mistyped_name(name, shell, tmp_path):
    chapter = notebooks.chapter_path("boundary_losses")
    result = shell("papermill", chapter, tmp_path / "out.ipynb", "-p", name, "0.3")
    assert result.returncode != 0
    assert f"Unknown parameter '{name}'" in result.stderr
    assert "Allowed: t, figure_format, out_dir" in result.stderr


def test_rerunning_cells_never_trips_the_checks():
    kernel = InteractiveShell.instance()
    top = "from lossbook.chapter import Chapter; chapter = Chapter('boundary_losses')"
    values, checking = "t = 0.3\nout_dir = None", "p = chapter.check(globals())"
    own = "# Parameters\nmine = 1\ntt = 2"
    for cell in [
        top,
        top,
        values,
        checking,
        own,
        values,
        checking,
        checking,
        top,
        values,
        checking,
    ]:
        kernel.run_cell(cell).raise_error()
    assert kernel.user_ns["p"].t == 0.3
    InteractiveShell.clear_instance()


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("lossbook.evidence.verification", "IPython matplotlib papermill sphinx"),
        ("lossbook.mnist.custom, lossbook.mnist.recorded", f"lossbook.osda {TOOLING}"),
        ("lossbook.osda.recorded", f"lossbook.mnist {TOOLING}"),
    ],
)
def test_imports_flow_one_way(modules, unwanted, shell):
    loaded = shell(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)", check=True)
    assert not set(unwanted.split()) & set(loaded.stdout.split())


def test_checking_every_chapter_imports_nothing_slow(shell):
    code = """
import sys, lossbook.cli, lossbook.sweep.plan
from lossbook.chapter import notebooks, schema
for path in notebooks.chapters().values():
    schema.Schema.of(path).check({})
print(*sys.modules)
"""
    loaded = shell(sys.executable, "-c", code, check=True).stdout.split()
    assert not {"torch", "pandas", "numpy"} & set(loaded)


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The schema of a user's chapter, in a book that has no other."""
    declarations = """
alpha = 0.5  # the chapter's own
flag = True
sizes = [1, 2]
count = 3
note = "a # b"
third = 1 / 3
epochs = 1
"""
    cells = [
        nbformat.v4.new_code_cell(declarations, metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("class Mine(mnist.Objective):\n    alpha: float = 0.5"),
    ]
    (tmp_path / "book").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "book/mine.ipynb")
    monkeypatch.chdir(tmp_path)
    return Schema.of(notebooks.chapter_path("mine"))


def test_a_chapters_own_parameters_are_read_as_their_defaults_are(mine):
    p = mine.check({"alpha": "2", "flag": "false", "sizes": "4,5", "count": "0.5", "third": "7"})
    expected = {"alpha": 2, "flag": False, "sizes": [4, 5], "count": 0.5, "third": 7}
    assert p.own() == expected | {"note": "a # b"}
    assert mine.check({"demos": "false"}).demos is False


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epochs": -1}, "epochs = -1"),
        ({"size": 1}, "'size'. Did you mean 'sizes'"),
        ({"count": "many"}, "count = 'many'.*number"),
        ({"flag": "perhaps"}, "flag = 'perhaps'.*true or false"),
    ],
)
def test_a_users_chapter_is_checked_too(mine, changes, message):
    with pytest.raises(InputError, match=message):
        mine.check(changes)


def test_list_parameters_multiply_and_seeds_change_fastest():
    configs = check("center_lambda", lams=[0, 1], seeds=[3, 4]).configs(mnist.Config, loss="center")
    assert [(c.lam, c.seed) for c in configs] == [(0, 3), (0, 4), (1, 3), (1, 4)]


def test_a_parameter_that_others_override_is_not_effective():
    assert "split" in check("osda").effective()
    assert "split" not in check("osda", known="mug,pen", unknown="bike").effective()
    assert "t" not in check("osda", losses="source_only").effective()
