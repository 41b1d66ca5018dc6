import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from lossbook.core import files

# Tests run side by side, so a thread of torch's that has no work must sleep, and not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOSSBOOK_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOSSBOOK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def golden():
    return json.loads(Path(__file__).with_name("golden.json").read_bytes())


@pytest.fixture(scope="session")
def shell():
    def run(*command, **options):
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)

    return run


@pytest.fixture
def package_copy(tmp_path, monkeypatch, symlink):
    """A copy of the package that a test may edit. New processes import it."""
    copy = tmp_path / "copy"
    shutil.copytree(files.PACKAGE, copy / "src" / "lossbook")
    symlink(copy / "data", files.ROOT / "data")
    symlink(copy / "book", files.ROOT / "book")
    monkeypatch.setenv("PYTHONPATH", str(copy / "src"))
    return copy / "src" / "lossbook"


@pytest.fixture(scope="session")
def needs():
    """Skips a test that lacks a program or a file, except in CI, which installs them all."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Needs {what}")

    return check


@pytest.fixture(scope="module")
def browser(needs):
    programs = map(shutil.which, ["google-chrome", "chromium", "chromium-browser"])
    program = next(filter(None, programs), None)
    needs(program, "Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def symlink():
    """Makes a symbolic link, or skips the test: Windows allows few users to make one."""

    def make(link, target):
        try:
            Path(link).symlink_to(target, target_is_directory=Path(link.parent, target).is_dir())
        except OSError as error:
            pytest.skip(f"Cannot make a symbolic link: {error}")

    return make
