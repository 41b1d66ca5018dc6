import hashlib
import io
import struct
import sys
import tarfile
import threading
import zlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from lossbook.core.errors import InputError
from lossbook.images import domains, download, folders, pictures
from lossbook.images.embed import TIMM_MODELS, embed, embed_folder, transform
from lossbook.images.pictures import open_image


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


@pytest.mark.parametrize(
    "name", ["a.HEIC", "a.ppm", "a.pgm", "a.jp2", "a.jpe", "a.tga", "a.bmp", "a.tif", "a.pcx"]
)
def test_all_that_pillow_reads_is_read(name, tmp_path):
    plain = np.asarray(open_image(save(tmp_path / "plain.png")), float)
    [path] = folders.find_images(save(tmp_path / "in" / name).parent)
    assert np.abs(open_image(path) - plain).mean() < 3


@pytest.mark.parametrize(
    ("dtype", "name", "white"),
    [
        *[("f4", "a.tif", white) for white in (1, 255, 4095, 65535)],
        *[
            (dtype, "a.tif", white)
            for dtype in ("<u2", ">u2", "i4")
            for white in (255, 4095, 65535)
        ],
        *[("u2", name, 4095) for name in ("a.png", "a.pgm", "a.jp2")],
    ],
)
def test_deep_grey_is_scaled(dtype, name, white, tmp_path):
    Image.fromarray((np.array([[0, 0.2, 0.8]]) * white).astype(dtype)).save(tmp_path / name)
    assert np.asarray(open_image(tmp_path / name))[0, :, 0].tolist() == [0, 51, 204]


def deep_png(colours):
    """Pillow cannot write 16-bit colour."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)]
    chunks += [b"IDAT" + zlib.compress(struct.pack(">x3H", *colours)), b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def deep_tiff(colours, order, deflate):
    data = struct.pack(f"{order}3H", *colours)
    data = zlib.compress(data) if deflate else data
    tags = {256: 1, 257: 1, 258: 16, 259: 8 if deflate else 1, 262: 2, 273: 110, 277: 3}
    tags[279] = len(data)
    head = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, len(tags))
    rows = (struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items())
    return head + b"".join(rows) + bytes(4) + data


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_deep_colour_is_scaled(white, tmp_path):
    colours = 0, white // 5, white * 4 // 5
    tiffs = [deep_tiff(colours, order, deflate) for order in "<>" for deflate in (False, True)]
    for content in [deep_png(colours), *tiffs]:
        (tmp_path / "a").write_bytes(content)
        assert open_image(tmp_path / "a").getpixel((0, 0)) == (0, 51, 204)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-0.01, 0.2, 1.02], [0, 51, 255]),
        ([np.nan, 0.2, np.inf], [0, 51, 255]),
        ([-1, -0.6, 1], [0, 51, 255]),
        ([0, 2e8, 1e9], [0, 51, 255]),
        ([False, True], [0, 255]),
        ([0, 0], [0, 0]),
    ],
)
def test_odd_ranges_are_not_blackened(values, expected):
    assert pictures.to_bytes(np.array(values)).tolist() == expected


def test_large_pictures_shrink_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    monkeypatch.setattr(pictures, "ENOUGH", 20)
    exif = Image.Exif()
    exif[0x0112] = 6  # On its side.
    for name in ("a.jpg", "a.png"):
        Image.new("RGB", (160, 80), "white").save(tmp_path / name, exif=exif)
        assert open_image(tmp_path / name).size == (20, 40)
    assert open_image(save(tmp_path / "b.gif", mode="P")).size == (20, 20)
    (tmp_path / "huge.pgm").write_bytes(b"P5 20000 15001 255 ")
    with pytest.raises(InputError, match="huge.pgm is over the limit of 300 megapixels"):
        open_image(tmp_path / "huge.pgm")
    assert Image.MAX_IMAGE_PIXELS == 1000


def test_each_file_counts_once_and_the_rest_aloud(tmp_path, capsys):
    top = tmp_path / "top"
    for name in ["cat/1.png", "dog/2.png", "cat/@eaDir/1.png/thumb.jpg", "$RECYCLE.BIN/3.png"]:
        save(top / name)
    save(top / "dog/no extension", format="JPEG")
    save(tmp_path / "sibling/4.png")
    save(tmp_path / "far/owl/5.png")
    save(tmp_path / "far/6.png")
    for name in ["cat/clip.mov", "cat/data.h5", "cat/Thumbs.db"]:
        (top / name).write_bytes(b"other")
    links = {"loop": ".", "up": "..", "alias": "cat", "cat/0.png": "../dog/2.png"}
    links |= {"owl": "../far/owl", "owl/up": ".."}
    for name, destination in links.items():
        (top / name).symlink_to(destination)
    classes, loose = folders.by_class(top)
    names = {name: [path.name for path in paths] for name, paths in classes.items()}
    assert names == {"cat": ["1.png"], "dog": ["2.png", "no extension"], "owl": ["5.png"]}
    assert loose == []
    assert embed_folder(top, "pixels", tmp_path / "out.npz") == 4
    said = capsys.readouterr().out
    assert "2 files that are not images ('cat/clip.mov', 'cat/data.h5')" in said
    assert "5 links that loop or repeat" in said


def test_reading_folders_and_pictures_loads_neither_torch_nor_osda(shell):
    code = "import sys, lossbook.images.domains; sys.exit('torch' in sys.modules)"
    assert shell(sys.executable, "-c", code).returncode == 0


def read(tmp_path, source, target):
    for domain, names in [("s", source), ("t", target)]:
        for name in names:
            save(tmp_path / domain / name / "1.png")
    return domains.read(tmp_path / "s", tmp_path / "t")


def test_spellings_match_and_unknown_folders_are_listed(tmp_path):
    source = ["1", "c", "dog", "glass", "owl", "sea_lion"]
    found = read(tmp_path, source, ["-1", "1", "Sea lion", "c", "c++", "dog ", "glass", "glasses"])
    assert found.target_labels.tolist() == [6, 0, 5, 1, 6, 2, 3, 6]
    assert found.notes == [
        "Target folders that count as unknown: -1, c++, glasses.",
        "Source classes with no folder in the target: owl.",
    ]


@pytest.mark.parametrize(
    ("name", "slip"),
    [("sea_lion", "SeaLion"), ("cat", "cats"), ("puppies", "puppy"), ("café", "cafe"), ("7", "07")],
)
def test_near_misses_are_refused(name, slip, tmp_path):
    with pytest.raises(InputError, match=f"'{slip}' is nearly the source class '{name}'"):
        read(tmp_path, ["dog", name], ["dog", slip])


def test_one_domain_inside_the_other_is_refused(tmp_path):
    read(tmp_path, ["a", "b"], ["a", "b"])
    (tmp_path / "s/link").symlink_to("../t")
    for source, target in [("s", "s/a"), ("s", "."), ("s", "t")]:
        with pytest.raises(InputError, match="is inside"):
            domains.read(tmp_path / source, tmp_path / target)


@pytest.mark.parametrize("backbone", TIMM_MODELS)
def test_images_are_prepared_as_timm_would(backbone):
    trained = timm.get_pretrained_cfg(TIMM_MODELS[backbone][0]).to_dict()
    settings = timm.data.resolve_data_config(pretrained_cfg=trained)
    theirs = timm.data.create_transform(**settings | {"input_size": 224, "crop_pct": 224 / 256})
    ours = transform(trained)
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(301, 423, 3), dtype="u1"))
    assert torch.equal(ours(image), theirs(image))
    assert ours(Image.new("RGB", (100_000, 1))).shape == (3, 224, 224)


def test_real_folders(tmp_path):
    for name in ["s/images/a b/1.JPG", "s/images/café/2.png", "s/.ipynb_checkpoints/x.png",
                 "t/Cafe\u0301/3.png", "t/other/deep/4.png", "loose/batch 1/5.png"]:  # fmt: skip
        save(tmp_path / name)
    for name in ["s/.DS_Store", "s/images/a b/._1.JPG", "s/images/notes.txt"]:
        (tmp_path / name).write_text("litter")
    found = domains.read(tmp_path / "s", tmp_path / "t")
    assert "1 file that is not an image ('images/notes.txt')" in found.notes[0]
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
        (["images/a/1.png", "images/b/1.png", "cover.png"], "cover.png is in no class"),
        (["a/1.png", "b/1.png", "stray.png"], "stray.png is in no class"),
        (["train/a/1.png", "train/b/1.png", "test/a/1.png"], "train"),
        (["x/a/1.png", "x/b/1.png", "y/a/1.png", "y/b/1.png"], "the same subfolders"),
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


def test_embedding_through_timm_with_supplied_weights(tmp_path, monkeypatch):
    name, _ = TIMM_MODELS["resnet50"]
    torch.save(timm.create_model(name).state_dict(), tmp_path / "weights.pth")
    path = save(tmp_path / "in/é/a.png")
    embed_folder(tmp_path / "in", "resnet50", tmp_path / "out.npz", "cpu", tmp_path / "weights.pth")
    with np.load(tmp_path / "out.npz") as stored:
        assert stored["paths"].tolist() == ["é/a.png"]
        assert (stored["features"].shape, stored["features"].dtype) == ((1, 2048), np.float16)
        alone = stored["features"][0]

    monkeypatch.setenv("LOSSBOOK_CACHE", str(tmp_path / "another cache"))
    company = [save(tmp_path / f"{kind}.png", kind) for kind in (1, 2)] + [path]
    features = embed(company, "resnet50", "cpu", tmp_path / "weights.pth")
    assert (features == alone).all(axis=1).tolist() == [False, False, True]


def test_bf16_is_used_where_it_is_native_and_is_cached_apart(tmp_path, empty_cache, monkeypatch):
    tiny = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 16, stride=112), torch.nn.Flatten())
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: tiny)
    paths = [save(tmp_path / f"{kind}.png", kind) for kind in range(5)]
    found = []
    for native in (False, True):
        monkeypatch.setattr("lossbook.core.hardware.native_bf16", lambda _, native=native: native)
        found.append(embed(paths, "dinov2", "cpu"))
    assert tiny[0].weight.dtype == torch.bfloat16
    assert 0 < np.abs(found[0] - found[1]).max() < 0.1


def test_every_batch_has_one_size_so_that_rounding_repeats(tmp_path, empty_cache, monkeypatch):
    tiny, sizes = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten()), []
    tiny.register_forward_hook(lambda _, inputs, outputs: sizes.append(len(outputs)))
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: tiny)
    paths = [save(tmp_path / f"{kind}.png", kind) for kind in range(5)]
    assert embed(paths, "dinov2", "cpu").shape == (5, 12)
    assert sizes == [4, 4]


def test_missing_weights_say_how_to_supply_them(tmp_path, shell, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    save(tmp_path / "in/a.png")
    result = shell("lossbook", "embed", tmp_path / "in", cwd=tmp_path)
    assert result.returncode == 1
    assert "could not be downloaded" in result.stderr
    assert "--weights" in result.stderr
    assert "Traceback" not in result.stderr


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
