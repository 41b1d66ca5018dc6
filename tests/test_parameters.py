import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

from lossbook.chapter import notebooks, parameters
from lossbook.core.errors import InputError


def check(chapter, **changes):
    declared = notebooks.declared(notebooks.chapter_path(chapter))
    return parameters.validate(chapter, {k: v.default for k, v in declared.items()} | changes)


@pytest.mark.parametrize("chapter", parameters.CHAPTERS)
def test_each_parameters_cell_is_valid_and_explained(chapter):
    declared = notebooks.declared(notebooks.chapter_path(chapter))
    assert set(check(chapter).model_dump()) == set(declared)
    # papermill's --help-notebook skips a line with a second equals sign.
    assert all(comment and "=" not in comment for _, comment in declared.values())


@pytest.mark.parametrize(
    ("chapter", "changes", "message"),
    [
        ("center_loss", {"lamda": 1}, "'lamda'. Did you mean 'lam'"),
        ("center_loss", {"lam": -1}, "lam = -1.*greater than or equal to 0"),
        ("center_loss", {"lam": "big"}, "lam = 'big'.*valid number"),
        ("center_loss", {"lam": True}, "lam = True.*number"),
        ("center_loss", {"lam": "nan"}, "lam = 'nan'.*finite"),
        ("center_loss", {"seeds": "[]"}, "seeds.*at least one"),
        ("center_loss", {"seeds": [1, 1]}, "seeds.*only once"),
        ("center_loss", {"seeds": "[0.5]"}, "seeds.*integer"),
        ("center_loss", {"device": "cuda:99"}, "device.*No such GPU.*cpu"),
        ("center_lambda", {"lams": "[0,-1]"}, "lams = '-1'"),
        ("triplet", {"mining": "semihard"}, "mining.*'semi-hard', 'all' or 'hardest'"),
        ("triplet", {"normalize": "maybe"}, "normalize.*boolean"),
        ("boundary_losses", {"t": 1}, "t = 1.*less than 1"),
        ("osda", {"t": 0}, "t = 0.*greater than 0"),
        ("osda", {"tasks": "A-A"}, "tasks.*'A-D'"),
        ("osda", {"known": "mug,cup", "unknown": "pen"}, "known = 'cup'.*'back_pack'"),
        ("osda", {"known": "mug,pen", "unknown": "pen"}, "known and unknown.*both list pen"),
        ("osda", {"known": "mug,pen"}, "give both"),
        ("your_images", {"source": "."}, "source and target go together"),
        ("your_images", {"source": ".", "target": "nowhere"}, "target must be a folder"),
    ],
)
def test_bad_parameters_are_named(chapter, changes, message):
    with pytest.raises(InputError, match=message):
        check(chapter, **changes)


def test_papermills_strings_mean_what_they_say():
    p = check("triplet", normalize="false", seeds="[1,2]", lr="1e-3", epochs="none", out_dir=2024)
    assert (p.normalize, p.seeds, p.lr, p.epochs) == (False, (1, 2), 0.001, None)
    assert p.out_dir.name == "2024"
    assert check("softmax", seeds=3).seeds == (3,)
    assert check("osda", tasks="('A-W', \"D-A\")").tasks == ("A-W", "D-A")


@pytest.mark.parametrize("name", ["tt", "lambda"])
def test_bare_papermill_refuses_a_mistyped_name(name, shell, tmp_path):
    chapter = notebooks.chapter_path("boundary_losses")
    result = shell("papermill", chapter, tmp_path / "out.ipynb", "-p", name, "0.3")
    assert result.returncode != 0
    assert f"Unknown parameter '{name}'" in result.stderr
    assert "Allowed: out_dir, t" in result.stderr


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
        ("lossbook.cli, lossbook.sweep.plan", "torch pandas numpy"),
        ("lossbook.evidence.verification", "IPython matplotlib papermill sphinx"),
        ("lossbook.plots", "lossbook.mnist lossbook.osda"),
        ("lossbook.mnist", "lossbook.osda lossbook.evidence"),
        ("lossbook.osda", "lossbook.mnist lossbook.evidence"),
    ],
)
def test_imports_flow_one_way(modules, unwanted, shell):
    loaded = shell(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)", check=True)
    assert not set(unwanted.split()) & set(loaded.stdout.split())
