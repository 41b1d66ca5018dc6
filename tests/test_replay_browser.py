"""The site's controls, by keyboard, pointer and touch, on a page that has just three figures."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from lossbook import plots, show
from lossbook.core import files
from lossbook.plots.style import CLASS_COLOURS, LOSS_COLOURS
from lossbook.runs import Run, as_arrays

pytestmark = pytest.mark.xdist_group("replay")
HEAD = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<link rel="stylesheet" href="book.css">
<script src="sliders.js"></script><script src="page.js"></script>"""
GAP = '<div style="height: 900px"></div>'
TABLE = f"""<div class="pst-scrollable-table-container"><table><thead><tr><th>What<th>Paper<th>Here
<tbody><tr><td>Rate<td>0.1<td>{"A long reason. " * 5}</table></div>"""
STEPS, GREYS, LABELS = range(1, 12), [40, 120, 200], [1, 0, 2]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    arrays = {
        "status": "ok", "classes": ["<i>cat</i>", "dog", "emu"], "replay/labels": LABELS,
        "replay/steps": STEPS,
        "replay/features": [step * np.array([[0, 1], [1, 0], [-1, -1]]) for step in STEPS],
        "replay/images": [np.full((1, 28, 28), grey, np.uint8) for grey in GREYS],
    }  # fmt: skip
    run, p = Run({"loss": "<u>mine</u>"}, as_arrays(arrays)), np.array([0.1, 0.9])
    curves = {t: {"bce": (p * t, p - t)} for t in (0.25, 0.5)}
    panels = {"Loss": (0, 1), "Gradient": (-1, 1)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOSSBOOK_SITE", "1")
        sliders = [
            plots.sliders.replay_slider([run]),
            plots.sliders.curve_slider(p, curves, "t", 0.5, "p", panels),
        ]
    png = io.BytesIO()
    Image.new("L", (884, 300)).save(png, "PNG")

    folder = shutil.copytree(files.ROOT / "book/_static", tmp_path_factory.mktemp("page") / "a")
    figures = [show.picture_html(png.getvalue(), "Caption", "Stills", each) for each in sliders]
    figures.append(show.picture_html(png.getvalue(), "Caption", "Plain"))
    (folder / "page.html").write_text(HEAD + GAP.join(figures) + TABLE, encoding="utf-8")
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
    page.wait_for_selector("canvas[width]")
    page.evaluate("() => { window.setInterval = (tick, wait) => (window.clock = { tick, wait }) }")
    yield page
    page.close()
    assert not problems


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drawn_at(canvas, colour):
    """The middle of all that is drawn in a colour, on the screen."""
    address = canvas.evaluate("canvas => canvas.toDataURL()")
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))), int)
    rows, columns = np.nonzero(np.abs(pixels[..., :3] - ImageColor.getrgb(colour)).max(axis=2) < 5)
    assert len(rows)
    box = canvas.bounding_box()
    return box["x"] + columns.mean() + 0.5, box["y"] + rows.mean() + 0.5


def dot(page, number):
    return drawn_at(page.locator("canvas").first, CLASS_COLOURS[LABELS[number]])


def grey_of(image):
    picture = Image.open(io.BytesIO(image.screenshot())).convert("L")
    return picture.getpixel((picture.width // 2, picture.height // 2))


def test_the_keyboard_reaches_every_control(page):
    step = page.get_by_role("slider", name="step")
    expect(step).to_have_attribute("aria-valuetext", "step = 11")
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    before = dot(page, 0)
    for key in ["Tab", "Tab", "Home", "ArrowRight"]:
        page.keyboard.press(key)
    expect(step).to_have_attribute("aria-valuetext", "step = 2")
    assert dot(page, 0) != before

    for key in ["Shift+Tab", "Enter"]:
        page.keyboard.press(key)
    page.evaluate("clock.tick()")
    expect(step).to_have_attribute("aria-valuetext", "step = 3")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()

    for key in ["Space", "Tab", "Tab", "ArrowDown"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    expect(page.get_by_role("status")).to_have_text("Image 2: <i>cat</i>. Pinned.")
    for key in ["Home", "Tab", "Enter"]:  # Of any class, the next images are 3 and 1.
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Image 1: dog. Pinned.")
    expect(page.locator("i, u")).to_have_count(0)

    for key in ["Tab", "Tab", "ArrowLeft"]:
        page.keyboard.press(key)
    expect(page.get_by_role("slider").last).to_have_attribute("aria-valuetext", "t = 0.25")


def test_hovering_previews_a_click_pins_and_escape_clears(page):
    page.set_viewport_size({"width": 900, "height": 700})
    plot = page.locator(".lossbook-plot").first
    image, ring = page.locator(".lossbook-image"), page.locator(".lossbook-ring")
    expect(plot.locator("canvas")).to_have_attribute("width", "440")
    page.mouse.move(*dot(page, 1))
    assert grey_of(image) == GREYS[1]
    assert image.bounding_box()["x"] > middle(plot)[0] + 220
    page.mouse.move(0, 0)
    expect(ring).to_be_hidden()

    page.mouse.click(*dot(page, 2))
    page.mouse.move(*dot(page, 0))
    page.get_by_role("button", name="Play").first.click()
    page.evaluate("clock.tick()")
    assert grey_of(image) == GREYS[2]
    assert middle(ring) == pytest.approx(dot(page, 2), abs=1)

    page.keyboard.press("Escape")
    expect(ring).to_be_hidden()
    expect(page.get_by_role("status")).to_contain_text("Point at a dot")


def test_a_finger_works_them_too(page):
    step = page.get_by_role("slider", name="step")
    step.tap()
    expect(step).to_have_attribute("aria-valuetext", "step = 6")
    page.touchscreen.tap(*dot(page, 2))
    assert grey_of(page.locator(".lossbook-image")) == GREYS[2]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_player_is_drawn_before_it_is_seen_and_its_panels_stack(page):
    second = page.locator("figure").nth(1)
    curve = second.locator("canvas").first
    _, at_half = drawn_at(curve, LOSS_COLOURS["bce"])
    second.locator("input").evaluate("input => { input.value = 0; input.oninput() }")
    assert drawn_at(curve, LOSS_COLOURS["bce"])[1] > at_half > 700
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

    expect(page.locator("img:visible")).to_have_count(1)
    page.emulate_media(media="print")
    expect(page.locator("img:visible")).to_have_count(3)
    expect(page.locator("input:visible")).to_have_count(0)


def test_a_tap_enlarges_a_picture(page):
    page.get_by_role("button", name="Enlarge: Plain").tap()
    assert page.locator("dialog img").bounding_box()["width"] == 884
    page.get_by_role("button", name="Close").tap()
    expect(page.locator("dialog")).to_have_count(0)


def test_on_a_phone_a_table_of_sentences_stacks_and_labels_its_cells(page):
    expect(page.locator("thead")).to_be_hidden()
    before = "cells => cells.map(cell => getComputedStyle(cell, '::before').content)"
    assert page.locator("td").evaluate_all(before) == ["none", '"Paper: "', '"Here: "']
