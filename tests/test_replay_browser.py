"""The site's controls, by keyboard, pointer and touch, on a page that has just two figures."""

import io
import shutil
from importlib.metadata import distribution

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from lossbook import plots, show
from lossbook.core import files
from lossbook.runs import Run, as_arrays
from lossbook.site.sphinx_ext import SCRIPTS

pytestmark = pytest.mark.xdist_group("replay")
HEAD = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<link rel="stylesheet" href="book.css">
<script src="sliders.js"></script><script src="page.js"></script>"""
GAP = '<div style="height: 900px"></div>'
STEPS, GREYS = range(1, 12), [40, 120, 200]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    arrays = {
        "status": "ok", "classes": ["<i>cat</i>", "dog"], "replay/labels": [1, 0, 1],
        "replay/steps": STEPS,
        "replay/features": [step * np.array([[0, 1], [1, 0], [-1, -1]]) for step in STEPS],
        "replay/images": [np.full((1, 28, 28), grey, np.uint8) for grey in GREYS],
    }  # fmt: skip
    run, p = Run({"loss": "<u>mine</u>"}, as_arrays(arrays)), np.array([0.1, 0.9])
    curves = {t: {"bce": (p * t, p - t)} for t in (0.25, 0.5)}
    panels = {"Loss": (0, 1), "Gradient": (-1, 1)}
    sliders = [
        plots.sliders.replay_slider([run]),
        plots.sliders.curve_slider(p, curves, "t", 0.5, "p", panels),
    ]
    png = io.BytesIO()
    Image.new("L", (884, 300)).save(png, "PNG")

    folder = shutil.copytree(files.ROOT / "book/_static", tmp_path_factory.mktemp("page") / "a")
    shutil.copy(distribution("plotly").locate_file(SCRIPTS["plotly"]), folder)
    figures = [show.picture_html(png.getvalue(), "Caption", "Stills", each) for each in sliders]
    (folder / "page.html").write_text(HEAD + GAP.join(figures), encoding="utf-8")
    return (folder / "page.html").as_uri()


@pytest.fixture(scope="module")
def phone(browser):
    size = {"width": 375, "height": 700}
    return browser.new_context(viewport=size, has_touch=True, is_mobile=True, offline=True)


@pytest.fixture
def page(phone, address):
    """A replay on it advances only by `clock.tick()`. Any error on it fails the test."""
    page, problems = phone.new_page(), []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("console", lambda message: problems.append(message.text))
    page.goto(address)
    page.wait_for_selector(".point")
    page.evaluate("() => { window.setInterval = (tick, wait) => (window.clock = { tick, wait }) }")
    yield page
    page.close()
    assert not problems


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def grey_of(image):
    picture = Image.open(io.BytesIO(image.screenshot())).convert("L")
    return picture.getpixel((picture.width // 2, picture.height // 2))


def test_the_keyboard_reaches_every_control(page):
    step, dot = page.get_by_role("slider", name="step"), page.locator(".point").first
    expect(step).to_have_attribute("aria-valuetext", "step = 11")
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    before = dot.get_attribute("transform")
    for key in ["Tab", "Tab", "Home", "ArrowRight"]:
        page.keyboard.press(key)
    expect(step).to_have_attribute("aria-valuetext", "step = 2")
    expect(dot).not_to_have_attribute("transform", before)

    for key in ["Shift+Tab", "Enter"]:
        page.keyboard.press(key)
    page.evaluate("clock.tick()")
    expect(step).to_have_attribute("aria-valuetext", "step = 3")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()

    for key in ["Space", "Tab", "Tab", "ArrowDown"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    expect(page.get_by_role("status")).to_have_text("Image 2: <i>cat</i>. Pinned.")
    for key in ["ArrowDown", "Tab", "Enter"]:  # The dogs are images 3 and 1.
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Image 1: dog. Pinned.")
    expect(page.locator("i, u")).to_have_count(0)

    for key in ["Tab", "Tab", "ArrowLeft"]:
        page.keyboard.press(key)
    expect(page.locator(".annotation").first).to_have_text("t = 0.25")


def test_hovering_previews_a_click_pins_and_escape_clears(page):
    page.set_viewport_size({"width": 900, "height": 700})
    plot, dots = page.locator(".lossbook-plot").first, page.locator(".point")
    image, ring = page.locator(".lossbook-image"), page.locator(".lossbook-ring")
    expect(plot.locator("svg").first).to_have_attribute("width", "440")
    page.mouse.move(*middle(dots.nth(1)))
    assert grey_of(image) == GREYS[1]
    assert image.bounding_box()["x"] > middle(plot)[0] + 220
    page.mouse.move(0, 0)
    expect(ring).to_be_hidden()

    page.mouse.click(*middle(dots.nth(2)))
    page.mouse.move(*middle(dots.nth(0)))
    page.get_by_role("button", name="Play").first.click()
    page.evaluate("clock.tick()")
    assert grey_of(image) == GREYS[2]
    assert middle(ring) == pytest.approx(middle(dots.nth(2)), abs=1)

    page.keyboard.press("Escape")
    expect(ring).to_be_hidden()
    expect(page.get_by_role("status")).to_contain_text("Point at a dot")


def test_a_finger_works_them_too(page):
    step = page.get_by_role("slider", name="step")
    step.tap()
    expect(step).to_have_attribute("aria-valuetext", "step = 6")
    page.touchscreen.tap(*middle(page.locator(".point").nth(2)))
    assert grey_of(page.locator(".lossbook-image")) == GREYS[2]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_player_is_drawn_only_once_it_is_seen_and_its_panels_stack(page):
    second = page.locator("figure").last
    height = second.bounding_box()["height"]
    expect(second.locator("svg")).to_have_count(0)
    second.scroll_into_view_if_needed()
    expect(second.locator(".annotation")).to_have_count(2)
    assert second.bounding_box()["height"] == height
    above, below = (plot.bounding_box() for plot in second.locator(".lossbook-plot").all())
    assert above["width"] > 300
    assert below["y"] >= above["y"] + above["height"]
    expect(second).to_contain_text("Drag to change t")
    expect(second.locator(".lossbook-ticks span")).to_have_text(["0.25", "0.5"])


def test_reduced_motion_gets_a_few_slow_stills_and_print_gets_the_pictures(page):
    page.emulate_media(reduced_motion="reduce")
    page.get_by_role("button", name="Play").first.tap()
    assert page.evaluate("clock.wait") >= 1000
    page.evaluate("for (let still = 0; still < 5; still++) clock.tick()")
    expect(page.get_by_role("slider", name="step")).to_have_value("10")
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)

    expect(page.locator("img:visible")).to_have_count(0)
    page.emulate_media(media="print")
    expect(page.locator("img:visible")).to_have_count(2)
    expect(page.locator("input:visible")).to_have_count(0)


def test_without_plotly_there_are_just_the_pictures_which_a_tap_enlarges(phone, address):
    with phone.new_page() as page:
        page.route("**/plotly.min.js", lambda route: route.abort())
        page.goto(address)
        expect(page.locator("figure").first.locator("input")).to_have_count(0)
        page.get_by_role("button", name="Enlarge: Stills").first.tap()
        assert page.locator("dialog img").bounding_box()["width"] == 884
        page.get_by_role("button", name="Close").tap()
        expect(page.locator("dialog")).to_have_count(0)
