"""Figures of made-up runs, measured as they are drawn."""

import itertools
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from lossbook import plots, stats
from lossbook.core.errors import InputError
from lossbook.evidence import records
from lossbook.runs import Run, as_arrays

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CLOTHES = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"]
CLOTHES += ["Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]
MANY = [f"class {number}" for number in range(150)]


def clusters(classes=CLOTHES, width=2, status="ok", spread=0.2, **settings):
    """A run whose centres are exactly the means of its classes."""
    generator = np.random.default_rng(0)
    labels = np.tile(range(len(classes)), 6)
    features = generator.normal(5, 1, (len(classes), width))[labels]
    features += generator.normal(0, spread, features.shape)
    means = pd.DataFrame(features).groupby(labels).mean().to_numpy()
    arrays = {
        "status": status, "classes": classes, "centers": means, "class_means": means,
        "train_features": features, "train_labels": labels, "loss_curve": [1, 0.5],
        "test_features": features, "test_labels": labels,
        "snapshots": [features], "snapshot_centers": [means], "snapshot_steps": [1],
    }  # fmt: skip
    return Run({"loss": "mine", "seed": 0} | settings, as_arrays(arrays))


def adapted(labels, predictions, width=3, **details):
    arrays = {
        "status": "ok",
        "labels": labels,
        "predictions": [predictions],
        "unknown_score": np.linspace(0, 1, len(labels)),
        "hidden": np.random.default_rng(0).normal(size=(len(labels), width)),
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
from lossbook import plots
plots.features, plots.trends, plots.adaptation, plots.sliders
plots.style.render(plots.adaptation.diagram())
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
    # Each line is followed by its two bars.
    for (line, *bars), loss in zip(np.reshape(axes.lines, (2, 3)), ["ours", "theirs"], strict=True):
        for drawn, bar, gamma in zip(line.get_ydata(), bars, [0.1, 1], strict=True):
            rows = stats.where(table, loss=loss, gamma=gamma)
            mean, half = stats.interval(stats.by_seed(rows, "within"))
            ends = np.nanmin(bar.get_ydata()), np.nanmax(bar.get_ydata())
            assert (drawn, *ends) == pytest.approx((mean, mean - half, mean + half))
    assert (axes.get_yscale(), axes.get_xlabel()) == ("log", "γ")
    assert figure.get_supxlabel().startswith("1 of 32 runs failed (chance)")
    keys = figure.legends[0].legend_handles
    assert [key.get_color() for key in keys] == plots.style.method_colours(2)
    assert matplotlib.colors.same_color(axes.lines[3].get_color(), keys[1].get_color())


def test_a_table_of_failures_still_draws():
    table = scores().assign(status="diverged", within=np.nan, unk=np.nan, os_star=np.nan)
    for figure in [
        plots.trends.against(table, "gamma", ["within"], "loss"),
        plots.trends.trade_off(table, "gamma"),
    ]:
        assert not written(figure)
        assert figure.get_supxlabel().startswith("32 of 32 runs failed")


def test_no_label_of_the_trade_off_lies_on_a_curve_or_a_label():
    table = records.table("osda_lambda1")
    figure = plots.trends.trade_off(table, "lambda1")
    texts = written(figure)
    assert len(texts) == table.groupby(["loss", "lambda1"]).ngroups
    assert_apart(texts)
    [axes] = figure.axes
    for text, (curve, _, _) in itertools.product(texts, axes.containers):
        path = axes.transData.transform_path(curve.get_path())
        assert not path.intersects_bbox(text.get_window_extent(), filled=False)


def test_differences_are_matched_by_name():
    one, two = stats.Interval(1, 0.5), stats.Interval(2, 0.5)
    columns = {"os": {"a": one, "b": two}, "hos": {"b": two, "a": one}}
    for axes in plots.trends.differences(columns, "points").axes:
        assert list(axes.lines[0].get_xdata()) == [1, 2]


@pytest.mark.parametrize("spread", [0.2, 5])
def test_every_class_is_named_clear_of_the_others(spread):
    texts = written(plots.features.feature_grid([clusters(spread=spread)] * 3, columns=3))
    assert [text.get_text() for text in texts] == CLOTHES
    assert_apart(texts)


def test_of_many_classes_those_that_fit_are_named_and_all_have_their_own_colour():
    figure = plots.features.feature_grid([clusters(MANY, status="chance")])
    flag, *names, note = texts = written(figure)
    assert (flag.get_text(), note.get_text()) == ("CHANCE", f"{len(names)} of 150 labels fit")
    assert len(names) >= 10
    assert_apart(texts)
    assert len(np.unique(figure.axes[0].collections[0].get_facecolors(), axis=0)) == 150


def test_wide_features_and_their_centres_go_through_one_labelled_projection():
    from sklearn.decomposition import PCA

    run = clusters(width=8)
    pca = PCA(2).fit(run["test_features"])
    first, second = pca.explained_variance_ratio_
    for figure in [
        plots.features.feature_grid([run]),
        plots.features.formation(run),
        plots.features.centers_and_means(run),
        plots.features.curves_and_features({"mine": run}, 0.2, "level"),
    ]:
        axes = figure.axes[-1]
        assert axes.get_xlabel().startswith(f"PCA 1, {first:.0%} of variance")
        assert axes.get_ylabel() == f"PCA 2, {second:.0%}"
        centers = axes.collections[1].get_offsets()
        np.testing.assert_allclose(abs(centers), abs(pca.transform(run["centers"])))
    assert "PCA 1" in plots.features.petals(run).axes[1].get_xlabel()
    assert "PCA 1" in plots.features.center_paths({"a": run["centers"]}, pca.mean_).get_supxlabel()
    [frame] = plots.sliders.feature_slider([run], "seed")["panels"][0]["frames"]
    assert frame["layout"]["xaxis"]["title"]["text"] == "PCA 1"


def test_one_dimension_has_a_named_row_for_each_class():
    run = clusters(width=1)
    [axes] = plots.features.centers_and_means(run).axes
    assert [tick.get_text() for tick in axes.get_yticklabels()] == CLOTHES
    expected = np.column_stack([run["centers"], range(10)])
    np.testing.assert_allclose(axes.collections[1].get_offsets(), expected)
    [axes] = plots.features.center_paths({"a": run["centers"]}, run["centers"][0]).axes
    assert axes.get_ylabel() == "step"


def test_a_single_point_is_drawn_with_its_scale():
    run = clusters(width=8, status="collapsed")
    run["test_features"][:] = 3
    figure = plots.features.feature_grid([run])
    assert_apart(written(figure))
    assert figure.axes[0].get_xlabel().endswith("all points span 0")


def test_data_sorted_by_class_shows_every_class():
    axes = Figure().add_subplot()
    labels = np.repeat([0, 1], 11_000)
    plots.plane.scatter(axes, np.column_stack([labels, labels]), labels, ["a", "b"])
    assert len(np.unique(axes.collections[0].get_offsets(), axis=0)) == 2


def test_confusion_is_in_percent_of_the_true_class():
    figure = plots.adaptation.confusion(adapted([0, 0, 0, 0, 1], [0, 1, 1, 1, 1]), ["mug"])
    cells = {text.get_position(): text.get_text() for text in written(figure)}
    assert cells == {(0.5, 0.5): "25", (1.5, 0.5): "75", (1.5, 1.5): "100"}


def test_a_large_confusion_matrix_names_the_rows_that_fit():
    figure = plots.adaptation.confusion(adapted(range(151), range(151)), MANY)
    assert not written(figure)
    ticks = figure.axes[0].get_yticklabels()
    assert_apart(ticks)
    for tick in ticks:
        assert tick.get_text() == [*MANY, "unknown"][int(tick.get_position()[1])]
    assert ticks[-1].get_text() == "unknown"
    assert "named" in figure.axes[0].get_ylabel()


def test_histograms_take_the_scores_name_from_the_run_and_need_no_unknown_images():
    run = adapted([0, 1, 0], [0, 1, 0], score_name="doubt")
    figure = plots.adaptation.unknown_histograms([run], known=2)
    assert figure.axes[0].get_xlabel() == "doubt"
    assert [text.get_text() for text in figure.legends[0].texts] == ["known"]


@pytest.mark.parametrize(("width", "across"), [(1, "feature 1"), (2, "feature 1"), (3, "t-SNE 1")])
def test_the_feature_map_takes_any_width(width, across):
    run = adapted([0, 1, 2] * 3, [0] * 9, width)
    [axes] = plots.adaptation.feature_map(run, ["a", "b"]).axes
    assert axes.get_xlabel().startswith(across)
