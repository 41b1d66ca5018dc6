import numpy as np
from matplotlib.colors import to_rgb

from lossbook.plots import regions, style
from lossbook.runs import Run, as_arrays


def run_of(features, status="ok"):
    arrays = {"status": status, "test_features": features, "test_labels": range(len(features))}
    return Run({"loss": "mine"}, as_arrays(arrays))


def test_each_point_is_tinted_by_its_own_class():
    corners = np.array([[1.0, 1], [3, 1], [1, 3], [3, 3]])
    runs = [run_of(corners), run_of(np.eye(3)), run_of(corners, "diverged")]
    figure = regions.decision_regions(runs, lambda run, points: (points > 2) @ np.array([1, 2]))
    plane, projected, diverged = figure.axes
    [image] = plane.images
    tints = image.get_array()[[0, 0, -1, -1], [0, -1, 0, -1], :3]
    assert image.origin == "lower"
    assert image.get_extent() == [*plane.get_xlim(), *plane.get_ylim()]
    np.testing.assert_allclose(tints, [to_rgb(c) for c in style.class_colours(4)])
    assert not projected.images
    assert not diverged.images


def test_the_unrolled_circle_puts_features_and_bands_at_their_angles():
    run = run_of(np.array([[np.cos(1), np.sin(1)], [np.cos(-2), np.sin(-2)]]))
    [axes] = regions.unrolled([run], grey=lambda run, points: points[:, 1] > 0.5).axes
    bars = [patch.get_data() for patch in axes.patches]
    np.testing.assert_allclose([bar.edges[bar.values.argmax()] for bar in bars], [1, -2], atol=0.03)
    band = axes.collections[-1].get_paths()[0].vertices[:, 0]
    np.testing.assert_allclose([band.min(), band.max()], [np.pi / 6, 5 * np.pi / 6], atol=0.01)
