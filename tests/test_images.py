import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image

from lossbook.chapter import notebooks
from lossbook.core.errors import InputError
from lossbook.images import backbones, domains, download
from lossbook.images.embed import embed, embed_folder
from lossbook.images.folders import open_image


def save(path, kind=0, mode="RGB", **options):
    """A picture with one bright band, whose place is given by `kind`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.zeros((40, 40), np.uint8)
    pixels[8 * kind : 8 * kind + 8] = 255
    Image.fromarray(pixels).convert(mode).save(path, **options)
    return path


def test_images_open_as_a_viewer_shows_them(tmp_path):
    plain = np.asarray(open_image(save(tmp_path / "plain.png")), float)
    for name, mode in [("a.JPG", "CMYK"), ("b.webp", "RGB"), ("c.PNG", "L"), ("d.gif", "P")]:
        assert np.abs(open_image(save(tmp_path / name, mode=mode)) - plain).mean() < 3
    exif = Image.Exif()
    exif[0x0112] = 3  # Upside down.
    assert np.abs(open_image(save(tmp_path / "e.jpg", 4, exif=exif)) - plain).mean() < 3
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert open_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)
    Image.fromarray(np.full((4, 4), 128 * 257, np.uint16)).save(tmp_path / "deep.png")
    assert open_image(tmp_path / "deep.png").getpixel((0, 0)) == (128, 128, 128)


def test_real_folders(tmp_path):
    for name in ["s/images/a b/1.JPG", "s/images/café/2.png", "s/.ipynb_checkpoints/x.png",
                 "t/Cafe\u0301/3.png", "t/other/deep/4.png", "loose/batch 1/5.png"]:  # fmt: skip
        save(tmp_path / name)
    for name in ["s/.DS_Store", "s/images/a b/._1.JPG", "s/images/notes.txt"]:
        (tmp_path / name).write_text("litter")
    found = domains.read(tmp_path / "s", tmp_path / "t")
    assert found.classes == ["a b", "café"]
    assert [path.name for path in found.source] == ["1.JPG", "2.png"]
    assert found.target_labels.tolist() == [1, 2]
    assert domains.read(tmp_path / "s", tmp_path / "loose").target_labels is None


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.png"], "only the class 'a'"),
        (["a/1.png", "Unknown/1.png"], "'Unknown' clashes"),
        (["a/1.png", "b/.hidden.png"], "'b' .* holds no images"),
        (["a/1.png", "b/1.png", "stray.png"], "stray.png is in no class"),
    ],
)
def test_bad_sources_are_named(names, message, tmp_path):
    for name in names:
        save(tmp_path / name)
    with pytest.raises(InputError, match=message):
        domains.read(tmp_path, tmp_path)


def test_an_unreadable_image_is_named(tmp_path):
    path = save(tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut.jpg"):
        embed([path], "pixels")


def test_only_a_changed_image_is_embedded_again(tmp_path, empty_cache, monkeypatch):
    paths = [save(tmp_path / f"{kind}.png", kind) for kind in range(3)]
    before = embed(paths, "pixels")
    opened = []
    monkeypatch.setattr(
        "lossbook.images.embed.open_image", lambda p: opened.append(p) or open_image(p)
    )
    save(paths[1], 4)
    after = embed(paths, "pixels")
    assert opened == [paths[1]]
    assert (before == after).all(axis=1).tolist() == [True, False, True]


def test_embedding_through_timm_with_supplied_weights(tmp_path):
    name, _ = backbones.TIMM_MODELS["resnet50"]
    torch.save(timm.create_model(name).state_dict(), tmp_path / "weights.pth")
    save(tmp_path / "in/é/a.png")
    embed_folder(tmp_path / "in", "resnet50", tmp_path / "out.npz", "cpu", tmp_path / "weights.pth")
    with np.load(tmp_path / "out.npz") as stored:
        assert stored["paths"].tolist() == ["é/a.png"]
        assert (stored["features"].shape, stored["features"].dtype) == ((1, 2048), np.float16)


def test_missing_weights_say_how_to_supply_them(tmp_path, shell, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    save(tmp_path / "in/a.png")
    result = shell("lossbook", "embed", tmp_path / "in", cwd=tmp_path)
    assert result.returncode == 1
    assert "could not be downloaded" in result.stderr
    assert "--weights" in result.stderr
    assert "Traceback" not in result.stderr


def test_the_chapter_on_a_few_loose_images_with_awkward_names(tmp_path, shell):
    for kind, name in enumerate(["=1+1", "$x^$", "<b>"]):
        save(tmp_path / "source" / name / "a.png", kind)
        save(tmp_path / "target" / f"{kind} é.JPG", kind)
    save(tmp_path / "target/new.webp", 4)
    given = {"source": "source", "target": "target", "backbone": "pixels", "out_dir": "out"}
    chapter = notebooks.chapter_path("your_images")
    shell("papermill", chapter, "out.ipynb", "-y", json.dumps(given), cwd=tmp_path, check=True)
    predictions = pd.read_csv(tmp_path / "out/predictions.csv")
    assert list(predictions) == ["path", "label", "p_unknown"]
    assert predictions.path[0] == "0 é.JPG"
    assert predictions.label.tolist() == ["'=1+1", "$x^$", "<b>", "unknown"]
    page = (tmp_path / "out.ipynb").read_text()
    assert "&lt;b&gt;" in page
    assert "<td><b>" not in page


@pytest.fixture
def served(tmp_path):
    """An archive on loopback, laid out as the real one is, and the hashes of its two images."""
    images = {"amazon/images/mug/1.jpg": b"one", "dslr/images/pen/2.jpg": b"two"}
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as tar:
        for name, content in (images | {"README": b"not an image"}).items():
            member = tarfile.TarInfo(f"top/data/Office31/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in images.items()}
        yield f"http://127.0.0.1:{server.server_port}/a.tar.gz", hashes
        server.shutdown()


def test_download(served, tmp_path):
    address, hashes = served
    out = tmp_path / "out"
    assert download.office31(out, address, hashes) == 2
    assert sorted(path.name for path in out.rglob("*") if path.is_file()) == ["1.jpg", "2.jpg"]
    (out / "dslr/images/pen/2.jpg").unlink()
    assert download.office31(out, str(tmp_path / "a.tar.gz"), hashes) == 1


def test_a_failed_download_says_how_to_get_the_images_by_hand(served, tmp_path):
    address, hashes = served
    with pytest.raises(InputError, match="(?s)404.*by hand"):
        download.office31(tmp_path / "out", address + "x", hashes)
    with pytest.raises(InputError, match="(?s)hash check.*mug/1.jpg.*by hand"):
        download.office31(tmp_path / "out", address, hashes | {"amazon/images/mug/1.jpg": "0"})
    assert not (tmp_path / "out/amazon").exists()
