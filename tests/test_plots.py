"""Figures of made-up runs, measured as they are drawn."""

import itertools
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from lossbook import evidence, plots, stats
from lossbook.core.errors import InputError
from lossbook.labels import label
from lossbook.runs import Run, as_arrays

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CLOTHES = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"]
CLOTHES += ["Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]
DIGITS = list("0123456789")
MANY = [f"class {number}" for number in range(150)]


def clusters(classes=CLOTHES, width=2, status="ok", spread=0.2, **settings):
    """A run whose centres are exactly the means of its classes."""
    generator = np.random.default_rng(0)
    labels = np.tile(range(len(classes)), 6)
    features = generator.normal(5, 1, (len(classes), width))[labels]
    features += generator.normal(0, spread, features.shape)
    means = pd.DataFrame(features).groupby(labels).mean().to_numpy()
    arrays = {
        "status": status, "classes": classes, "centers": means,
        "test_features": features, "test_labels": labels,
    }  # fmt: skip
    return Run({"loss": "mine", "seed": 0} | settings, as_arrays(arrays))


def adapted(labels, predictions, **details):
    arrays = {
        "status": "ok",
        "labels": labels,
        "predictions": [predictions],
        "unknown_score": np.linspace(0, 1, len(labels)),
    }
    return Run({"loss": "mine"}, as_arrays(arrays), **details)


def scores():
    """Two losses, two values of gamma, four seeds and two tasks."""
    grid = itertools.product(["ours", "theirs"], [0.1, 1.0], range(4), ["A", "B"])
    table = pd.DataFrame(grid, columns=["loss", "gamma", "seed", "task"])
    return table.assign(status="ok", within=np.random.default_rng(0).uniform(5, 9, len(table)))


def written(figure):
    """The texts that show in the first panel, once it is drawn."""
    figure.draw_without_rendering()
    return [text for text in figure.axes[0].texts if text.get_visible() and text.get_text()]


def assert_apart(texts):
    for first, second in itertools.combinations(texts, 2):
        assert not first.get_window_extent().overlaps(second.get_window_extent()), (first, second)


def test_drawing_changes_no_rcparams_and_loads_only_what_it_needs(shell):
    program = """
import sys, matplotlib
before = matplotlib.rcParams.copy()
from lossbook import plots, show, stats
plots.features, plots.adaptation
plots.style.render(plots.trends.differences({"os": {"bce": stats.Interval(1, 2)}}, "Points"))
assert dict.__eq__(matplotlib.rcParams, before)
print(*sys.modules)
"""
    loaded = shell(sys.executable, "-c", program, check=True).stdout.split()
    assert not {"seaborn", "sklearn", "torch", "lossbook.mnist", "lossbook.osda"} & set(loaded)


def test_our_look_and_the_users_stay_apart():
    def picture():
        return plots.style.render(plots.trends.against(scores(), "gamma", ["within"], "loss"))

    plain = picture()
    theirs = {"font.size": 30, "axes.grid": True, "ytick.color": "red", "savefig.bbox": "tight"}
    with matplotlib.rc_context(theirs):
        before = matplotlib.rcParams.copy()
        assert picture() == plain
        assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?")])
def test_files_repeat_on_any_date(kind, start, monkeypatch):
    files = []
    for seconds in ["0", "1000000000"]:
        monkeypatch.setenv("SOURCE_DATE_EPOCH", seconds)
        own = Figure(figsize=(1, 1))
        own.add_subplot().plot([1, 2], "o")
        files.append(plots.style.render(own, kind))
    assert files[0] == files[1]
    assert files[0].startswith(start)


def test_a_users_own_figure_keeps_its_mathematics():
    own = Figure()
    own.text(0, 0, "$x^$")
    with pytest.raises(ValueError, match="Expected"):
        plots.style.render(own)


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="jpeg"):
        plots.style.render(Figure(), "jpeg")


def test_dollars_stay_text_when_the_user_saves(tmp_path):
    names = ["$x^$", "b"]
    for figure in [
        plots.features.feature_grid([clusters(names), clusters(names, width=1)]),
        plots.adaptation.confusion(adapted([0, 1, 2], [0, 1, 2]), names),
        plots.trends.against(scores().replace("ours", "$x^$"), "loss", ["within"], "gamma"),
    ]:
        figure.savefig(tmp_path / "figure.svg")
        assert "$x^$" in (tmp_path / "figure.svg").read_text(encoding="utf-8")


def test_trends_draw_the_intervals_of_stats_on_a_log_scale_too():
    table = scores()
    table.loc[0, "status"] = "chance"
    figure = plots.trends.against(table, "gamma", ["within"], "loss")
    [axes] = figure.axes
    for (line, _, [bars]), loss in zip(axes.containers, ["ours", "theirs"], strict=True):
        for drawn, bar, gamma in zip(line.get_ydata(), bars.get_segments(), [0.1, 1], strict=True):
            rows = stats.where(table, loss=loss, gamma=gamma)
            mean, half = stats.interval(stats.by_seed(rows, "within"))
            assert (drawn, *bar[:, 1]) == pytest.approx((mean, mean - half, mean + half))
    assert (axes.get_yscale(), axes.get_xlabel()) == ("log", "γ")
    assert axes.get_ylabel() == "Within-class spread"
    assert figure.get_supxlabel().startswith("1 of 32 runs failed (chance)")
    keys = figure.legends[0].legend_handles
    assert [key.get_color() for key in keys] == [line.get_color() for line, _, _ in axes.containers]
    assert keys[0].get_color() != keys[1].get_color()


@pytest.mark.parametrize("measure", ["accuracy", "hos", "one_shot_error", "eer"])
def test_the_bars_of_a_percentage_stop_at_0_and_at_100(measure):
    table = pd.DataFrame({"lam": [0, 0, 1, 1], "seed": [0, 1, 0, 1], "status": "ok"})
    table[measure] = [99.9, 98.9, 0.1, 1.1]
    [axes] = plots.trends.against(table, "lam", [measure]).axes
    [(_, _, [bars])] = axes.containers
    ends = [bar[:, 1] for bar in bars.get_segments()]
    np.testing.assert_allclose(ends, [[99.4 - 6.353, 100], [0, 0.6 + 6.353]], atol=1e-3)


def test_a_table_of_failures_still_draws():
    table = scores().assign(status="diverged", within=np.nan)
    figure = plots.trends.against(table, "gamma", ["within"], "loss")
    assert not written(figure)
    assert figure.get_supxlabel().startswith("32 of 32 runs failed")


def test_names_become_words_and_other_text_stays():
    assert [label(name) for name in ["os_star", "lambda1", "my_measure"]] == [
        "OS* (%)", "λ₁", "my_measure",
    ]  # fmt: skip
    assert label("softmax (λ = 0)") == "Softmax (λ = 0)"
    assert label("vgg16, caltech") == "VGG-16, Caltech split"


def test_a_loss_and_a_digit_keep_their_colours_in_any_company():
    colours = plots.style.method_colours
    assert colours(["mine", "center"])[1] == colours(["Center loss"])[0]
    names = ["center", *plots.style.LOSS_COLOURS.keys() - {"center"}, *MANY]
    assert len(set(colours(names))) == len(names)
    digits = plots.style.class_colours(DIGITS)
    assert plots.style.class_colours(["3", "7"]) == [digits[3], digits[7]]


def test_on_a_phone_the_panels_stack_each_with_its_names_and_the_figure_stays():
    intervals = {"bce": stats.Interval(1, 0.5)}
    for figure in [
        plots.trends.differences({"os": intervals, "hos": intervals}, "Points"),
        plots.features.feature_grid([clusters()] * 3, columns=3),
    ]:
        before, stacked = plots.style.render(figure, "svg"), plots.style.stacked(figure)
        stacked.draw_without_rendering()
        for above, below in itertools.pairwise(stacked.axes):
            assert below.get_position().y1 < above.get_position().y0
            assert below.get_position().width > 0.6
            assert below.yaxis.label.get_visible()
            assert below.get_yticklabels()
        assert len(stacked.legends) == len(figure.legends)
        inked = stacked.get_tightbbox()
        assert 0 <= inked.x0 < inked.x1 <= plots.style.PHONE_WIDTH
        assert figure.get_figwidth() == 5.5
        assert plots.style.render(figure, "svg").count(b"<g") == before.count(b"<g")
    assert plots.style.stacked(Figure()) is None


def test_differences_are_matched_by_name():
    one, two = stats.Interval(1, 0.5), stats.Interval(2, 0.5)
    columns = {"os": {"a": one, "b": two}, "hos": {"b": two, "a": one}}
    for axes in plots.trends.differences(columns, "points").axes:
        assert list(axes.lines[0].get_xdata()) == [1, 2]


def test_a_grid_has_the_columns_that_were_asked_for_and_cuts_off_no_text():
    figure = plots.features.feature_grid([clusters(width=8)] * 3, columns=3)
    assert not written(figure)
    assert figure.axes[0].get_gridspec().get_geometry() == (1, 3)
    assert [text.get_text() for text in figure.legends[0].texts] == CLOTHES
    inked = figure.get_tightbbox()
    assert 0 <= inked.y0 < inked.y1 <= figure.get_figheight()


@pytest.mark.parametrize("spread", [0.2, 5])
def test_every_class_is_named_clear_of_the_others(spread):
    texts = written(plots.features.feature_grid([clusters(spread=spread)] * 2))
    assert [text.get_text() for text in texts] == CLOTHES
    assert_apart(texts)


def test_thirty_names_go_in_a_key_and_leave_the_points_clear():
    run = clusters(MANY[:30], status="chance")
    run.arrays["classes"] = np.array(MANY)  # The others have no test images.
    figure = plots.features.feature_grid([run])
    assert [text.get_text() for text in written(figure)] == ["CHANCE"]
    [key] = figure.legends
    assert [text.get_text() for text in key.texts] == MANY[:30]
    assert not key.get_window_extent().overlaps(figure.axes[0].bbox)


def test_of_a_thousand_classes_each_has_a_colour_and_nothing_covers_the_points():
    figure = plots.features.feature_grid([clusters(list(map(str, range(1000))))])
    assert [text.get_text() for text in written(figure)] == ["1,000 classes"]
    [points] = figure.axes[0].collections
    assert len(np.unique(points.get_facecolors(), axis=0)) == 1000


def test_names_that_do_not_fit_are_counted():
    figure, [axes] = plots.style.panels(1, height=1.2)
    names = [plots.style.Annotation(name, np.full(2, 0.5), "red") for name in MANY[:40]]
    plots.style.annotate(axes, names, avoid=np.zeros((1, 2)))
    *names, note = texts = written(figure)
    assert note.get_text() == f"{len(names)} of 40 named"
    assert len(names) >= 5
    assert_apart(texts)


@pytest.mark.parametrize("width", [1, 2, 8])
def test_images_of_no_class_and_no_others_are_grey(width):
    run = clusters(DIGITS, width)
    run["test_labels"][:7] = -100
    figure = plots.features.feature_grid([run])
    [axes] = figure.axes
    colours = axes.collections[0].get_facecolors()
    assert (np.ptp(colours[:, :3], axis=1) < 0.1).sum() == 7
    assert [to_hex(colour) for colour in colours].count(plots.style.NO_CLASS) == 7
    texts = [text.get_text() for text in written(figure) + axes.get_yticklabels()]
    assert sum("unknown" in text for text in texts) == 1


def test_new_classes_are_drawn_without_the_centres_of_the_training_classes():
    run = clusters(DIGITS)
    run.arrays.update(pair_auroc=np.array(90.0), centers=np.full((25, 2), 1e3))
    [axes] = plots.features.feature_grid([run]).axes
    assert axes.get_xlim()[1] < 100


def test_each_point_is_tinted_by_its_own_class():
    axes, colours = Figure().add_subplot(xlim=(0, 4), ylim=(1, 3)), ["r", "g", "b", "y"]
    plots.features.shade(axes, lambda points: (points > 2) @ np.array([1, 2]), colours)
    [image] = axes.images
    assert (image.origin, image.get_extent()) == ("lower", [0, 4, 1, 3])
    tints = image.get_array()[[0, 0, -1, -1], [0, -1, 0, -1], :3]
    np.testing.assert_allclose(tints, [to_rgb(colour) for colour in colours])


def test_the_front_page_shows_the_runs_that_its_titles_name():
    sheet, *panels = evidence.topic("front_page").picture().axes
    assert sheet.images[0].get_array().shape == (280, 280, 4)
    for axes, name in zip(
        panels, ["softmax (λ = 0)", "center, λ = 0.1", "triplet, circle"], strict=True
    ):
        [run] = [run for run in evidence.records.load("lenets", seed=0) if run.name == name]
        assert name.lower().startswith(axes.get_title().split()[0].lower())
        np.testing.assert_array_equal(axes.collections[0].get_offsets(), run["test_features"])


def test_wide_features_and_their_centres_go_through_one_labelled_projection():
    from sklearn.decomposition import PCA

    run = clusters(width=8)
    pca = PCA(2).fit(run["test_features"])
    first, second = pca.explained_variance_ratio_
    [axes] = plots.features.feature_grid([run]).axes
    assert axes.get_xlabel().startswith(f"PCA 1, {first:.0%} of variance")
    assert axes.get_ylabel() == f"PCA 2, {second:.0%}"
    centers = axes.collections[1].get_offsets()
    np.testing.assert_allclose(abs(centers), abs(pca.transform(run["centers"])))


def test_one_dimension_has_a_named_row_for_each_class():
    run = clusters(width=1)
    [axes] = plots.features.feature_grid([run]).axes
    assert [tick.get_text() for tick in axes.get_yticklabels()] == CLOTHES
    expected = np.column_stack([run["centers"], range(10)])
    np.testing.assert_allclose(axes.collections[1].get_offsets(), expected)


def test_a_single_point_is_drawn_with_its_scale():
    run = clusters(width=8, status="collapsed")
    run["test_features"][:] = 3
    figure = plots.features.feature_grid([run])
    assert_apart(written(figure))
    assert figure.axes[0].get_xlabel().endswith("all points span 0")


def test_data_sorted_by_class_shows_every_class():
    axes = Figure().add_subplot()
    labels = np.repeat([0, 1], 11_000)
    plots.features.scatter(axes, np.column_stack([labels, labels]), labels, ["a", "b"])
    assert len(np.unique(axes.collections[0].get_offsets(), axis=0)) == 2


def test_confusion_is_in_percent_of_the_true_class():
    figure = plots.adaptation.confusion(adapted([0, 0, 0, 0, 1], [0, 1, 1, 1, 1]), ["mug"])
    cells = {text.get_position(): text.get_text() for text in written(figure)}
    assert cells == {(0, 0): "25", (1, 0): "75", (1, 1): "100"}


def test_a_large_confusion_matrix_names_the_rows_that_fit():
    figure = plots.adaptation.confusion(adapted(range(151), range(151)), MANY)
    assert not written(figure)
    ticks = figure.axes[0].get_yticklabels()
    assert_apart(ticks)
    for tick in ticks:
        assert tick.get_text() == [*MANY, "unknown"][int(tick.get_position()[1])]
    assert ticks[-1].get_text() == "unknown"


def test_histograms_take_the_scores_name_from_the_run_and_need_no_unknown_images():
    run = adapted([0, 1, 0], [0, 1, 0], score_name="doubt")
    figure = plots.adaptation.unknown_histograms([run], known=2)
    assert figure.axes[0].get_xlabel() == "doubt"
    assert [text.get_text() for text in figure.legends[0].texts] == ["Known images"]
