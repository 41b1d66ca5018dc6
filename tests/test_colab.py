"""Imitates Colab: its old libraries already loaded, the install cell, then a chapter's training."""

import json
import os
import sys
import sysconfig
import venv

import nbformat
import pytest
from nbclient import NotebookClient
from papermill import execute_notebook
from tiny import TINY

from lossbook.core import files
from lossbook.site.sphinx_ext import INSTALL

COLAB = ["pillow==11.3.0", "matplotlib==3.10.0", "ipykernel==6.17.1", "jupyter-client==7.4.9"]
COLAB += ["ipython==7.34.0"]
STARTUP = "import PIL.Image, matplotlib.pyplot"
CHECK = f"""
import importlib.metadata, sys, lossbook
for pin in {COLAB}:
    name, version = pin.split("==")
    assert importlib.metadata.version(name) == version, pin
assert lossbook.__file__.startswith(sys.prefix)
lossbook.evidence.topic("features")  # The wheel has the studies.
"""


@pytest.mark.skipif(not os.environ.get("CI"), reason="It installs packages. Set CI=true to run it")
def test_a_chapter_trains_after_the_install_cell(tmp_path, shell, monkeypatch):
    """The environment is a thin layer over this one, which supplies torch as Colab does."""
    layer = tmp_path / "colab"
    venv.create(layer, symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", vars={"base": layer, "platbase": layer})
    (layer / paths["purelib"] / "below.pth").write_text(sysconfig.get_path("purelib"), "utf-8")
    python = os.path.join(paths["scripts"], "python")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PIP_COMPILE", "false")
    installed = shell(python, "-m", "pip", "install", *COLAB)
    assert installed.returncode == 0, installed.stderr
    argv = [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "Colab", "language": "python"}
    files.write(tmp_path / "kernels/colab/kernel.json", json.dumps(spec).encode())
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))

    chapter = files.ROOT / "book/center_loss.ipynb"
    notebook = execute_notebook(chapter, None, TINY["center_loss"][0], prepare_only=True)
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    trains = next(index for index, source in enumerate(code) if "train_all(" in source)
    code = [STARTUP, f'{INSTALL}"{files.ROOT}"', *code[: trains + 2], CHECK]  # And a figure.
    notebook.cells = list(map(nbformat.v4.new_code_cell, code))
    NotebookClient(notebook, kernel_name="colab").execute(cwd=tmp_path)
    assert any("image/png" in output.get("data", {}) for output in notebook.cells[-2].outputs)


def test_the_manual_shows_the_same_cell():
    code = INSTALL.partition("\n")[2]
    assert f"{code}git+URL" in (files.ROOT / "book/manual/running.md").read_text("utf-8")
