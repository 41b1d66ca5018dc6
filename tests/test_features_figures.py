"""The figures and captions that belong to single chapters on feature losses, on made-up runs."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from sklearn.decomposition import PCA

from lossbook import evidence
from lossbook.plots import style
from lossbook.runs import Run, as_arrays

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
features, margins = evidence.topic("features"), evidence.topic("margins")

CLASSES = list("abcdefghij")


def clusters(width=2, each=6, **settings):
    """A run whose centres are exactly the means of its classes."""
    generator = np.random.default_rng(0)
    labels = np.tile(range(10), each)
    x = generator.normal(5, 1, (10, width))[labels] + generator.normal(0, 0.2, (len(labels), width))
    means = pd.DataFrame(x).groupby(labels).mean().to_numpy(copy=True)
    arrays = {
        "status": "ok", "classes": CLASSES, "centers": means, "class_means": means,
        "train_features": x, "train_labels": labels, "loss_curve": [1, 0.5],
        "test_features": x, "test_labels": labels,
        "snapshots": [x], "snapshot_centers": [means], "snapshot_steps": [1],
    }  # fmt: skip
    return Run({"loss": "mine", "seed": 0} | settings, as_arrays(arrays))


def run_of(x, status="ok"):
    arrays = {"status": status, "test_features": x, "test_labels": range(len(x))}
    return Run({"loss": "mine"}, as_arrays(arrays))


def test_wide_features_and_their_centres_go_through_one_labelled_projection():
    run = clusters(width=8, mining="hardest", margin=0.2)
    pca = PCA(2).fit(run["test_features"])
    first, second = pca.explained_variance_ratio_
    drawn = [features.formation(run), features.centers_and_means(run), features.collapse([run])]
    for figure in drawn:
        axes = figure.axes[-1]
        assert axes.get_xlabel().startswith(f"PCA 1, {first:.0%} of variance")
        assert axes.get_ylabel() == f"PCA 2, {second:.0%}"
        centers = axes.collections[1].get_offsets()
        np.testing.assert_allclose(abs(centers), abs(pca.transform(run["centers"])))
    assert "PCA 1" in features.petals(run).axes[1].get_xlabel()
    assert "PCA 1" in features.center_paths({"a": run["centers"]}, pca.mean_).axes[0].get_xlabel()


def test_one_dimension_has_a_named_row_for_each_class():
    run = clusters(width=1)
    [axes] = features.centers_and_means(run).axes
    assert [tick.get_text() for tick in axes.get_yticklabels()] == CLASSES
    expected = np.column_stack([run["centers"], range(10)])
    np.testing.assert_allclose(axes.collections[1].get_offsets(), expected)
    [axes] = features.center_paths({"a": run["centers"]}, run["centers"][0]).axes
    assert axes.get_ylabel() == "Step"


def test_a_centre_jitters_with_alpha_and_drifts_with_wrong_labels():
    run = clusters(each=1000, batch_size=128)

    def offsets(alpha, label_noise):
        return features.center_path(run, alpha, label_noise)[100:] - run["class_means"][0]

    assert offsets(1, 0.2).std(axis=0).min() > 3 * offsets(0.05, 0.2).std(axis=0).max()
    # With half of the labels wrong, a centre settles halfway to the mean of the other classes.
    halfway = (run["class_means"][1:].mean(axis=0) - run["class_means"][0]) / 2
    np.testing.assert_allclose(offsets(0.05, 0.5).mean(axis=0), halfway, atol=0.06)
    np.testing.assert_allclose(offsets(0.05, 0).mean(axis=0), 0, atol=0.02)


def test_each_point_is_tinted_by_its_own_class():
    corners = np.array([[1.0, 1], [3, 1], [1, 3], [3, 3]])
    runs = [run_of(corners), run_of(np.eye(3)), run_of(corners, "diverged")]
    figure = margins.decision_regions(runs, lambda run, points: (points > 2) @ np.array([1, 2]))
    plane, projected, diverged = figure.axes
    [image] = plane.images
    tints = image.get_array()[[0, 0, -1, -1], [0, -1, 0, -1], :3]
    assert image.origin == "lower"
    assert image.get_extent() == [*plane.get_xlim(), *plane.get_ylim()]
    np.testing.assert_allclose(tints, [to_rgb(c) for c in style.class_colours(runs[0].classes)])
    assert not projected.images
    assert not diverged.images


def test_the_unrolled_circle_puts_features_and_bands_at_their_angles():
    run = run_of(np.array([[np.cos(1), np.sin(1)], [np.cos(-2), np.sin(-2)]]))
    [axes] = margins.unrolled([run], grey=lambda run, points: points[:, 1] > 0.5).axes
    bars = [patch.get_data() for patch in axes.patches]
    np.testing.assert_allclose([bar.edges[bar.values.argmax()] for bar in bars], [1, -2], atol=0.03)
    band = axes.collections[-1].get_paths()[0].vertices[:, 0]
    np.testing.assert_allclose([band.min(), band.max()], [np.pi / 6, 5 * np.pi / 6], atol=0.01)


@pytest.mark.parametrize(("channels", "ink", "shade"), [(1, True, 0.8), (3, False, 0.2)])
def test_a_strip_keeps_its_columns_and_has_half_as_many_on_a_phone(channels, ink, shade):
    images = np.full((12, channels, 8, 8), 51)
    figure = evidence.topic("unseen").strips({"Many": images, "Few": images[:2]}, ink)
    for drawn, counts in [(figure, [10, 2]), (style.stacked(figure), [5, 2])]:
        rows = [axes.images[0].get_array() for axes in drawn.axes]
        assert rows[0].shape == rows[1].shape
        assert [np.isclose(row, shade).all(axis=2).sum() / 64 for row in rows] == counts


def test_a_live_caption_says_what_was_trained():
    settings = {"dataset": "/somewhere/faces.npz", "network": "lenets++", "epochs": 1}
    runs = [clusters(**settings, seed=seed) for seed in (3, 4)]
    assert features.live(runs[:1]) == "Trained live on faces.npz, LeNets++, 1 epoch, seed 3."
    assert features.live(runs).endswith("2 seeds, with 95% intervals.")
