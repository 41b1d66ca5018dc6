"""The front page's picture: handwritten digits, and where three losses put them."""

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.offsetbox import AnnotationBbox, OffsetImage

from lossbook.evidence import records
from lossbook.mnist import data
from lossbook.plots import features, style

# The settings that pick each run of the study `lenets`, its title, and what to see in it.
PANELS = [
    ({"lam": 0}, "Softmax loss", "separates the digits by angle"),
    ({"lam": 0.1}, "Center loss", "gathers each around a centre"),
    ({"normalize": True}, "Triplet loss", "sorts them along a circle"),
]
DIGITS = list("0123456789")
COLOURS = style.class_colours(DIGITS)


def inked(image, colour):
    """A grey image (28, 28) as ink of one colour on clear paper: (28, 28, 4)."""
    return np.dstack([np.broadcast_to(to_rgb(colour), (*image.shape, 3)), image / 255])


def heading(axes, title, subtitle):
    axes.set_title(title, weight="bold", size="large", pad=14)
    axes.text(
        0.5, 1.02, subtitle, transform=axes.transAxes, ha="center", color=style.GREY
    )
    axes.set_axis_off()


def scale_bar(axes):
    """In place of axes, as the three pictures differ in size a hundredfold."""
    (left, right), (bottom, _) = axes.get_xlim(), axes.get_ylim()
    side = right - left
    lengths = np.outer(10.0 ** np.arange(-3, 4), [1, 2, 5])
    length = lengths[lengths < side / 5].max()
    x, y = right - 0.03 * side, bottom + 0.03 * side
    axes.plot(
        [x - length, x], [y, y], color=style.GREY, linewidth=0.8, marker="|", markersize=3
    )
    above = y + 0.015 * side
    axes.text(
        x - length / 2, above, f"{length:g}", ha="center", color=style.GREY, size="small"
    )


def draw_features(axes, run, examples):
    """Each cluster is named by a handwritten example, just beyond its outer end."""
    points, labels = run["test_features"], run["test_labels"]
    x, y = points.T
    axes.scatter(x, y, c=np.array(COLOURS)[labels], s=5, alpha=0.7, linewidths=0)
    tips = np.array(
        [features.tip(points[labels == digit], np.zeros(2)) for digit in range(10)]
    )
    outward = tips / np.linalg.norm(tips, axis=1, keepdims=True)
    places = tips + 0.095 * np.ptp(points, axis=0).max() * outward
    for place, example in zip(places, examples, strict=True):
        box = AnnotationBbox(OffsetImage(example, zoom=0.55), place, frameon=False, pad=0)
        axes.add_artist(box).set_in_layout(False)
    everything = np.vstack([points, places])
    x, y = (everything.min(axis=0) + everything.max(axis=0)) / 2
    reach = 0.56 * np.ptp(everything, axis=0).max()
    axes.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach), aspect="equal")
    scale_bar(axes)


@style.styled
def picture():
    """LeNets++ on MNIST after two epochs, at seed 0."""
    test = data.load("mnist").test
    images, labels = np.asarray(test.images)[:, 0], np.asarray(test.labels)
    rows = [
        [inked(image, COLOURS[digit]) for image in images[labels == digit][:10]]
        for digit in range(10)
    ]
    figure, (sheet, *grid) = style.panels(4, height=2.95)
    figure.get_layout_engine().set(h_pad=0.1)
    sheet.imshow(np.vstack([np.hstack(row) for row in rows]))
    sheet.set(xlim=(-15, 295), ylim=(295, -15))
    heading(sheet, "Handwritten digits", "a network maps each to a point")
    for axes, (settings, title, subtitle) in zip(grid, PANELS, strict=True):
        [run] = records.load("lenets", seed=0, **settings)
        draw_features(axes, run, [row[1] for row in rows])
        heading(axes, title, subtitle)
    return figure
