"""Builds the book at tiny settings, and reads it in a browser."""

import os
import re
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import matplotlib
import nbformat
import papermill
import pytest
from playwright.sync_api import expect
from tiny import TINY

from lossbook.core import cache, files
from lossbook.core.errors import InputError
from lossbook.execute import reuse
from lossbook.labels import LABELS
from lossbook.site import scaffold
from lossbook.site.sphinx_ext import INSTALL

pytestmark = pytest.mark.xdist_group("site")
CHAPTERS = list(TINY)
PAGES = re.findall(r"(book/\S+)\.(?:ipynb|md)", (files.ROOT / "_toc.yml").read_text("utf-8"))
PHONE, DESKTOP = {"width": 375, "height": 700}, {"width": 1400, "height": 900}


def build(folder, shell):
    """Each page's kernel notes in `reads` what it read, and has `scratch` for passing files."""
    watcher = Path(__file__).with_name("watch_reads.py").read_bytes()
    files.write(folder.parent / "ipython/profile_default/startup/watch.py", watcher)
    places = {"IPYTHONDIR": "ipython", "READS": "reads", "TMPDIR": "scratch"}
    places = {name: folder.parent / place for name, place in places.items()}
    for place in places.values():
        place.mkdir(exist_ok=True)
    variables = os.environ | places | {"LOSSBOOK_REPOSITORY": "some/one"}
    return shell("lossbook", "build", folder, env=variables)


@pytest.fixture(scope="module")
def html(tmp_path_factory, shell):
    folder = tmp_path_factory.mktemp("site") / "my book"
    shell("lossbook", "init", folder, check=True)
    for chapter in CHAPTERS:
        path = folder / "book" / f"{chapter}.ipynb"
        papermill.execute_notebook(path, path, TINY[chapter][0], prepare_only=True)
    result = build(folder, shell)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder / "_build/html"


@pytest.fixture(scope="module")
def address(html):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=html)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def page(browser, address):
    """A phone-sized page, which fails on a script error, or a broken or outside request."""
    page, problems = browser.new_page(base_url=address, viewport=PHONE), []

    def refuse(route):
        problems.append(route.request.url)
        route.abort()

    page.route(re.compile(f"^(?!{re.escape(address)})"), refuse)
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("response", lambda response: response.ok or problems.append(response.url))
    yield page
    page.close()
    assert not problems


def test_init_refuses_to_overwrite(tmp_path):
    (tmp_path / "_toc.yml").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        scaffold.init(tmp_path)
    assert (tmp_path / "_toc.yml").read_text() == "mine"


def test_a_second_build_has_nothing_to_do(html, shell):
    """Fails if a real page depends on something that changes by itself."""
    assert "Nothing has changed" in build(html.parents[1], shell).stdout


@pytest.mark.parametrize("name", [n for n in PAGES if (files.ROOT / f"{n}.ipynb").exists()])
def test_a_page_reads_only_what_its_key_covers(name, html):
    """A build keeps the outputs of these pages on this evidence."""
    root = html.parents[1]
    notebook = root / f"{name}.ipynb"
    covered = [files.PACKAGE, files.data_path(""), files.ROOT / "book/studies", cache.folder()]
    covered += [notebook, root / "book/studies", root / "data/recorded"]
    covered += [root / "book"] if reuse.other_chapters(notebook, root) else []
    covered += [root.parent / "scratch", root.parent / "ipython"]
    system = [sys.prefix, sys.base_prefix, "/proc", "/sys", "/dev", "/etc", "/usr", "/System"]
    system += [matplotlib.get_cachedir(), matplotlib.get_configdir()]
    read = (root.parent / "reads" / notebook.name).read_text("utf-8").splitlines()
    assert any(Path(path).is_relative_to(files.PACKAGE) for path in read)
    allowed = tuple(os.path.join(place, "") for place in covered + system)
    assert {path for path in read if not os.path.join(path, "").startswith(allowed)} == set()


def test_the_parameters_are_folded(page):
    page.goto("book/softmax.html")
    code = page.locator(".tag_parameters pre")
    expect(code).to_be_hidden()
    page.get_by_text("Show the parameters").click()
    expect(code).to_contain_text("seeds")


def test_the_book_builds_with_every_chapter_to_download(html):
    for chapter in CHAPTERS:
        assert f"_sources/book/{chapter}.ipynb" in (html / f"book/{chapter}.html").read_text(
            "utf-8"
        )
        assert (html / f"_sources/book/{chapter}.ipynb").is_file()


@pytest.mark.parametrize("name", PAGES)
def test_the_page_reads_cleanly(name, page, html):
    page.goto(f"{name}.html")
    page.evaluate("window.MathJax?.startup?.promise")
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    outputs = " ".join(page.locator(".cell_output").all_inner_texts())
    assert not re.search(r"Warning|step/s|<Figure|object at 0x|(?<!\.)\bnan\b", outputs)
    assert str(files.ROOT) not in page.content()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    too_wide = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText)"
    assert page.locator(".pst-scrollable-table-container, div.math").evaluate_all(too_wide) == []
    # A table of results may scroll sideways, but it is never set small, and has words for headings.
    sizes = "cells => cells.map(cell => parseFloat(getComputedStyle(cell).fontSize))"
    assert min(page.locator("article td").evaluate_all(sizes), default=13) >= 13
    assert not set(page.locator(".lossbook-table th").all_text_contents()) & set(LABELS)
    assert page.locator(".lossbook-picture:visible:has(+ .lossbook-stacked)").count() == 0

    assert page.locator(".math:not(:has(svg)), [data-mjx-error]").count() == 0
    broken = "images => images.filter(image => !image.naturalWidth || !image.alt).length"
    assert page.locator("article img").evaluate_all(broken) == 0
    assert page.locator("article figure:not(:has(figcaption))").count() == 0
    for link in page.locator("a[href]").evaluate_all("links => links.map(link => link.href)"):
        if urlsplit(link).hostname == "127.0.0.1":
            target = (html / unquote(urlsplit(link).path[1:])).read_text("utf-8")
            anchor = unquote(urlsplit(link).fragment)
            assert not anchor or f'id="{anchor}"' in target, link

    page.evaluate("document.querySelectorAll('pre, code, .sig').forEach(code => code.remove())")
    assert not re.search(r"\$|\\[a-z]+|\*\*", page.inner_text("article"))


def test_a_table_that_was_stacked_gets_its_columns_back_when_there_is_room(page):
    page.goto("book/index.html")
    box = page.locator(".pst-scrollable-table-container").first
    for width, stacked in [(120, 1), (PHONE["width"], 0)]:
        page.set_viewport_size(PHONE | {"width": width})
        expect(box.and_(page.locator(".lossbook-rows"))).to_have_count(stacked)


def test_a_printed_chapter_is_a_handout_with_its_solutions(page):
    page.emulate_media(color_scheme="dark")
    page.goto("book/center_loss.html")
    solution = page.locator("details:has(> summary:text('Solution')) p").first
    expect(solution).to_be_hidden()
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    expect(solution).to_be_visible()
    expect(page.locator("details.hide:visible, .lossbook-slider:visible")).to_have_count(0)
    expect(page.locator("figure img:visible")).to_have_count(page.locator("figure").count())


def test_the_menus_open_and_close_on_a_phone(page):
    page.goto("book/center_loss.html")
    page.locator("button.secondary-toggle:visible").click()
    page.locator("dialog[open]").get_by_role("link", name="Verdicts").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#verdicts h2")).to_be_in_viewport()

    link = page.locator("nav.bd-links").get_by_role("link", name="Triplet loss")
    page.locator("button.primary-toggle:visible").click()
    link.click()
    expect(page.locator("article h1")).to_contain_text("Triplet loss")


@pytest.mark.parametrize(
    ("words", "name"),
    [("center+loss", "center_loss"), ("sweep+file", "sweeps"), ("yaml", "sweeps")],
)
def test_search_finds_the_page_and_quotes_its_text(words, name, page):
    page.goto(f"search.html?q={words}")
    result = page.locator(f"#search-results li:has(a[href*='{name}.html'])").first
    expect(result.locator(".context")).to_be_visible()
    expect(result.locator(".context")).not_to_contain_text("Contents")


@pytest.mark.parametrize(
    ("words", "chapters"),
    [("hardest+mining", "triplet"), ("margin", "margins|triplet"), ("out_dir", r"manual/\w+")],
)
def test_search_puts_the_page_that_explains_first_and_shows_no_latex(words, chapters, page):
    page.goto(f"search.html?q={words}")
    expect(page.locator("#search-results")).to_contain_text("Search finished")
    results = page.locator("#search-results li")
    expect(results.first.locator("a")).to_have_attribute("href", re.compile(f"/({chapters}).html"))
    expect(page.locator("#search-results .context")).to_have_count(results.count())
    quoted = page.inner_text("#search-results")
    assert "\\" not in quoted.replace("\\input", "")  # The manual tells of that command.


def test_a_page_that_includes_a_file_is_downloaded_whole(html):
    included = (files.ROOT / "data/README.md").read_text("utf-8")
    assert included in (html / "_sources/book/manual/data.md").read_text("utf-8")


def test_a_verdict_leads_to_its_chapter(page):
    page.goto("book/index.html")
    page.get_by_role("link", name="Softmax loss separates the classes").click()
    expect(page.locator("tr:target")).to_be_in_viewport()
    expect(page.locator("tr:target")).to_contain_text("Softmax loss separates the classes")


def test_each_chapter_opens_in_colab_and_installs_the_package_there(html):
    for chapter in CHAPTERS:
        address = f"colab.research.google.com/github/some/one/blob/colab/book/{chapter}.ipynb"
        assert address in (html / f"book/{chapter}.html").read_text("utf-8")
        first = nbformat.read(html / f"colab/book/{chapter}.ipynb", 4).cells[0]
        assert first.source == f"{INSTALL}git+https://github.com/some/one"


def test_a_downloaded_notebook_runs_in_any_folder(html, shell, tmp_path):
    shutil.copy(html / "_sources/book/softmax.ipynb", tmp_path / "downloaded.ipynb")
    result = shell("papermill", "downloaded.ipynb", "o.ipynb", "-p", "out_dir", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "out/results.csv").is_file()


@pytest.mark.parametrize("name", ["softmax", "center_lambda", "boundary_losses"])
def test_every_slider_is_drawn_and_labelled(name, page):
    """How the controls work is tested in test_replay_browser.py."""
    page.set_viewport_size(DESKTOP)
    page.goto(f"book/{name}.html")
    figures = page.locator("figure[data-slider]").all()
    assert figures
    for figure in figures:
        expect(figure.locator("canvas[width]").first).to_be_visible()
        expect(figure.get_by_role("slider")).to_have_attribute("aria-valuetext", re.compile(" = "))
        expect(figure.locator(".lossbook-picture")).to_be_hidden()
