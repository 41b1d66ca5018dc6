import pytest

from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.sweep import plan

ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(8))


def read(folder, text, **options):
    (folder / "s.yml").write_text(text, encoding="utf-8")
    return plan.read(folder / "s.yml", **options)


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
        ("chapter: osda\ngrid: {t: [0.1, 0.5, 2]}", "t = .?2"),
        ("chapter: osda\ngrid: {t: 0.1}", "grid: t: .*a valid list"),
        ("chapter: osda\ngrid: {t: []}", "grid: t: .*at least 1 item"),
        ("chapter: osda", "grid: Field required"),
        ("chapter: osda\nfixed: [t]\ngrid: {t: [0.1]}", "fixed: .*dictionary"),
        ("chapter: center_loss\ngrid: {lam: [1, -1]}", "lam = -1"),
        ("chapter: osda\ngrid: {t: [0.1], t: [0.2]}", "duplicate key"),
        ("chapter: osda\nfixed: {t: 0.1}\ngrid: {t: [0.1]}", "both fixed and grid"),
        ("chapter: osda\nfixed: {out_dir: x}\ngrid: {t: [0.1]}", "out_dir cannot be set"),
        (
            f"chapter: osda\ngrid: {{steps: &n {list(range(1, 102))}, lambda1: *n}}",
            "10,201.*10,000",
        ),
        ("", "must have the keys"),
        ("chapter: osda\ngrid: {t: [0.1]}\nbaseline: {t: 0.2}", "from the grid"),
        ("chapter: osda\ngrid: {t: [0.1]}\nbaseline: {steps: 5}", "baseline 'steps'"),
        (
            "chapter: osda\nfixed: {known: [mug, pen], unknown: [bike]}\n"
            "grid: {t: [0.1, 0.2], split: [caltech, twenty]}",
            "split has no effect",
        ),
        ("chapter: osda\nfixed: {losses: [source_only]}\ngrid: {t: [0.1, 0.2]}", "t has no effect"),
        ("chapter: softmax\ngrid: {epochs: [1e300]}", "epochs"),
        ("grid: {t: [1]}\nchapter: " + "x" * 5000, "Unknown chapter"),
        (ALIASES, "aliases take it over the limit"),
        ("#" * 200_001, "over the limit of 200,000 bytes"),
        ("grid: " + "[" * 12 + "]" * 12, "more than 10 levels"),
        ("- " * 5000, "more than 10 levels"),
        ("grid: &loop [*loop]", "more than 10 levels"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_files_are_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message) as error:
        read(tmp_path, text)
    assert len(str(error.value)) < 1100


@pytest.mark.parametrize("path", sorted(files.ROOT.glob("sweeps/*")), ids=lambda path: path.name)
def test_the_examples_are_valid(path):
    assert len(plan.read(path).points) == 6


def test_values_are_read_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["2024-05-01", "01", "1", "1.10", "2024_05", "true"]
    for name in [*names, "target"]:
        (tmp_path / name).mkdir()
    text = "chapter: your_images\nfixed: {target: target}\ngrid: {source: [%s]}"
    points = read(tmp_path, text % ", ".join(names)).points
    assert [point["source"] for point in points] == [str(tmp_path / name) for name in names]


def test_only_the_workers_can_judge_a_gpu(tmp_path):
    text = "chapter: softmax\nfixed: {device: 'cuda:99'}\ngrid: {lr: [0.1]}"
    assert read(tmp_path, text, remote=True).points[0]["device"] == "cuda:99"


def test_the_manual_shows_a_real_file():
    example = (files.ROOT / "sweeps/lambda_alpha.yml").read_text(encoding="utf-8")
    assert example in (files.ROOT / "book/manual/sweeps.md").read_text(encoding="utf-8")
