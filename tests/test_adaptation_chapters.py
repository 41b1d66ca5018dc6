"""The adaptation chapters' conclusions, each held to the records, and their own figures."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from prose import says

from lossbook import evidence, stats
from lossbook.evidence import records
from lossbook.runs import Run, as_arrays
from lossbook.stats import where

office, digits = evidence.topic("office"), evidence.topic("digits")
table, methods, controls = (
    cache(records.table),
    cache(office.methods),
    cache(office.against_controls),
)
PRIMARY = "osda_vgg16_caltech"
CELLS = [office.cell_study(*cell) for cell in office.CELLS]
EQUAL, HALVED, DOUBLED = office.PAIRINGS
AHEAD, TIED, BEHIND = 1, 0, -1


def side(gap):
    return int(gap.mean - gap.half > 0) - int(gap.mean + gap.half < 0)


def gap(runs, measure, first="symmetric_kl", second="bce"):
    return stats.paired(where(runs, loss=first), where(runs, loss=second), measure)


def sides_along(study, setting, measure):
    """Symmetric KL against BCE, at each value of a setting from the least."""
    return [side(gap(runs, measure)) for _, runs in table(study).groupby(setting)]


def means_along(study, setting):
    return table(study).groupby(["loss", setting])[office.SCORES].mean()


def means(study):
    return pd.DataFrame({name: r[office.SCORES].mean() for name, r in methods(study).items()}).T


def over_baseline(study, measure):
    return stats.paired(methods(study)["bce"], methods(study)["source_only"], measure)


def published(split, metric, **values):
    return evidence.published(split=split, metric=metric, **values).set_index("method").value


def verdicts(claims):
    return [claim.verdict() for claim in claims]


def test_no_recorded_run_failed_so_every_seed_is_shown():
    for study in office.STUDIES | digits.STUDIES:
        assert set(table(study).status) == {"ok"}, study
    says("osda", "with 3,000 steps and ten seeds")
    assert {(table(s).seed.nunique(), *set(table(s).steps)) for s in CELLS} == {(10, 3000)}


def test_digits_verdicts():
    says("digits", "This replicates.")
    says("digits", "This is not supported here, where the loss's weight λ₁ matters more than its")
    says("digits", "not only by moving a threshold: it also ranks unknown images better")
    assert verdicts(digits.claims())[:3] == ["replicated", "replicated", "not supported here"]
    os = means("digits_wide").os
    assert os["bce"] - os[office.DOUBLED_BCE] > 2 * abs(os["bce"] - os["symmetric_kl"])

    says("digits", "rejects more unknown images than BCE and recognises fewer known ones")
    says("digits", "in HOS the two effects nearly cancel")
    runs = where(table("digits_wide"), lambda1=1)
    assert [side(gap(runs, m)) for m in ("unk", "os_star", "hos")] == [AHEAD, BEHIND, TIED]


def test_digits_against_the_baseline_and_the_published_rows():
    found = means("digits_wide")
    says("digits", "The baseline recognises known digits best, but rejects few unknown ones")
    says("digits", "its AUROC is the lowest too")
    assert found.os_star.idxmax() == found.auroc.idxmin() == "source_only"
    assert found.unk["source_only"] < 30
    says("digits", "for much more UNK, and a greater λ₁ takes that trade further")
    in_order = found.loc[["source_only", "bce", office.DOUBLED_BCE]]
    assert in_order.os_star.is_monotonic_decreasing
    assert in_order.unk.is_monotonic_increasing

    says("digits", "With BCE, our OS exceeds both published results on both tasks")
    for task, runs in methods("digits_wide")["bce"].groupby("task"):
        theirs = published("digits", "os", task=task)
        assert len(theirs) == 2
        assert runs.os.mean() > theirs.max()


def test_digits_controls():
    gaps = controls("digits_wide")
    says("digits", "At equal weights, symmetric KL has the lower OS")
    assert side(gaps["os"][EQUAL]) == BEHIND
    says("digits", "With its own weight halved, symmetric KL is worse on all three scores")
    assert [side(rows[HALVED]) for rows in gaps.values()] == [BEHIND] * 3
    says("digits", "Against BCE at λ₁ = 2, it is better on all three")
    assert [side(rows[DOUBLED]) for rows in gaps.values()] == [AHEAD] * 3


def test_digits_in_the_plane():
    lost = digits.worst_runs("digits_plane")["Lost digits"].str.split().str[0].astype(int)
    says("digits", "At λ₁ = 1 lost digits are rare, and symmetric KL has no fewer than BCE")
    assert lost["BCE"] <= lost["Symmetric KL"] <= 3
    says("digits", "BCE at λ₁ = 2 has the most, and symmetric KL at λ₁ = 0.5 has none, but")
    assert (lost.idxmax(), lost[office.HALVED_KL]) == (office.DOUBLED_BCE, 0)
    plane, wide = means("digits_plane"), means("digits_wide")
    assert plane.unk[office.HALVED_KL] < plane.unk["symmetric_kl"] - 20
    says("digits", "The controls disagree as before, and at equal weights no difference is clear")
    for rows in controls("digits_plane").values():
        assert list(map(side, rows.values())) == [TIED, BEHIND, AHEAD]
    says("digits", "The baseline's threshold works better in the plane, so OSBP adds less")
    assert plane.hos["source_only"] > wide.hos["source_only"]
    for measure in ("os", "hos"):
        gains = [over_baseline(study, measure).mean for study in ("digits_plane", "digits_wide")]
        assert 0 < gains[0] < gains[1]


def test_office_verdicts():
    says("osda", "This replicates.")
    says("osda", "This is not supported here.")
    says("osda", "OSBP beats the baseline, but not by ranking unknown images better")
    found = verdicts(office.at_equal_weights())
    assert found[:3] == ["replicated", "inconclusive", "not supported here"]
    says("osda", "a baseline whose fixed threshold rejects too few unknown images")
    assert means(PRIMARY).unk["source_only"] < means(PRIMARY).os_star["source_only"] - 20
    says("osda", "OSBP's OS is close to Saito's, and well above the baseline's")
    says("office_results", "BCE with VGG-16 is close to Saito's VGG row")
    for measure in ("os", "os_star"):
        saito = published("caltech", measure, backbone="VGG").item()
        assert means(PRIMARY)[measure]["bce"] == pytest.approx(saito, abs=2)
    assert over_baseline(PRIMARY, "os").mean > 4


def test_office_controls():
    gaps = controls(PRIMARY)
    says("osda", "less accurate when the two losses have the same weight, and more accurate when")
    says("osda", "Under both controls it has the higher OS and AUROC")
    for measure in ("os", "auroc"):
        assert list(map(side, gaps[measure].values())) == [BEHIND, AHEAD, AHEAD]
    says("osda", "neither control gives it the higher HOS")
    says("osda", "and it rejects fewer unknown images")
    for row in (HALVED, DOUBLED):
        assert side(gaps["hos"][row]) != AHEAD
        first, second = (methods(PRIMARY)[name] for name in office.PAIRINGS[row])
        assert side(stats.paired(first, second, "unk")) == BEHIND


def test_longer_training():
    long = table("osda_long")
    says("osda", "still has the lower OS, and both losses have a lower OS than after 3,000 steps")
    assert side(gap(long, "os")) == BEHIND
    for loss in office.BOUNDARY_LOSSES:
        short = methods(PRIMARY)[loss]
        short = short[short.seed.isin(long.seed)]
        assert side(stats.paired(where(long, loss=loss), short, "os")) == BEHIND
    says("osda", "the baseline now ranks unknown images better than BCE does")
    assert side(gap(long, "auroc", "source_only")) == AHEAD


def test_other_backbones_and_splits():
    def sides(measure, *rows):
        return [side(controls(study)[measure][row]) for study in CELLS for row in rows]

    says("osda", "At equal weights, symmetric KL has the lower OS in every row")
    assert set(sides("os", EQUAL)) == {BEHIND}
    says("osda", "At matched strengths its OS and AUROC are never clearly lower, and mostly higher")
    for measure in ("os", "auroc"):
        matched = sides(measure, HALVED, DOUBLED)
        assert BEHIND not in matched
        assert matched.count(AHEAD) > len(matched) / 2
    says("osda", "For HOS the sign varies in both cases")
    assert {AHEAD, BEHIND} <= set(sides("hos", EQUAL)) & set(sides("hos", HALVED, DOUBLED))

    os, hos, auroc = ([over_baseline(s, m) for s in CELLS] for m in office.COMPARED)
    says("osda", "OSBP raises HOS in every row. Its gain in OS is smaller, and with ResNet-50 on")
    assert set(map(side, hos)) == {AHEAD}
    assert all(small.mean < large.mean for small, large in zip(os, hos, strict=True))
    no_gain = [study for study, found in zip(CELLS, os, strict=True) if side(found) != AHEAD]
    assert no_gain == ["osda_resnet50_twenty"]
    says("osda", "It raises AUROC in no row, and lowers it in all but the first")
    assert list(map(side, auroc)) == [TIED] + [BEHIND] * (len(CELLS) - 1)


def test_the_two_curves():
    found = means_along("osda_lambda1", "lambda1")
    bce, kl = found.loc["bce"], found.loc["symmetric_kl"]
    says("osda_sensitivity", "moves the two losses along nearly the same curve")
    says("osda_sensitivity", "The two curves lie close together, and BCE reaches the highest HOS")
    start, end = (bce[["unk", "os_star"]].to_numpy()[rows] for rows in (np.s_[:-1], np.s_[1:]))
    line = np.linspace(start, end, 50).reshape(-1, 2)
    for point in kl[["unk", "os_star"]].to_numpy()[:-1]:  # Its last lies past the end of BCE's.
        assert np.linalg.norm(line - point, axis=1).min() < 2.5
    assert bce.hos.max() > kl.hos.max()
    says("osda_sensitivity", "At each λ₁, symmetric KL rejects more unknown images than BCE, and")
    assert (kl.unk > bce.unk).all()
    assert (kl.os_star < bce.os_star).all()


def test_the_fair_contest():
    os, hos = (list(map(side, office.at_each_weight(m).values())) for m in ("os", "hos"))
    says("osda_sensitivity", "it chooses the smallest weight for both losses")
    assert set(office.chosen_weights().values()) == {min(office.LAMBDA1S)}
    says("osda_sensitivity", "There their OS is tied, and at every larger weight BCE's is higher")
    assert os[:6] == [TIED, BEHIND, BEHIND, BEHIND, BEHIND, TIED]
    says("osda_sensitivity", "higher HOS at the two smallest weights and the lower at the two")
    assert hos[:5] == [AHEAD, AHEAD, TIED, BEHIND, BEHIND]
    says("osda_sensitivity", "Symmetric KL then has the higher OS, and HOS is tied")
    assert (os[6], hos[6]) == (AHEAD, TIED)
    says("osda_sensitivity", "For OS the interval lies within a point of zero")
    assert verdicts(office.at_any_weight()) == ["not supported here", "depends on λ₁"]


def test_the_boundary():
    found = means_along("osda_t", "t")
    says("osda_sensitivity", "rejects more images. For both losses, Saito's 0.5 gives the best HOS")
    says("osda_sensitivity", "and 0.3 the best OS")
    for loss in office.BOUNDARY_LOSSES:
        assert found.unk[loss].is_monotonic_increasing
        assert (found.hos[loss].idxmax(), found.os[loss].idxmax()) == (0.5, 0.3)
    says("osda_sensitivity", "At 0.3 their OS is tied, and symmetric KL has the higher HOS")
    says("osda_sensitivity", "its HOS falls further")
    assert sides_along("osda_t", "t", "os")[1] == TIED
    hos = sides_along("osda_t", "t", "hos")
    assert (hos[0], hos[1], hos[-1]) == (BEHIND, AHEAD, BEHIND)


def test_the_share_of_unknown_images():
    study = "osda_unknown_share", "unknown_share"
    says("osda_sensitivity", "When unknown images are rare, both losses recognise fewer known ones")
    says("osda_sensitivity", "When they are common, both miss more unknown ones")
    for loss in office.BOUNDARY_LOSSES:
        found = means_along(*study).loc[loss]
        assert (found.os_star.idxmin(), found.unk.idxmin()) == (0.1, 0.7)
    says("osda_sensitivity", "Symmetric KL has the lower OS at every share")
    assert set(sides_along(*study, "os")) == {BEHIND}
    says("osda_sensitivity", "lower at the two smallest shares, and higher at the largest")
    assert sides_along(*study, "hos") == [BEHIND, BEHIND, TIED, AHEAD]


def test_training_length_and_the_best_step():
    curves = office.learning_curves("osda_lambda1").groupby(["loss", "steps"])[["os", "hos"]].mean()
    bce, kl = curves.loc["bce"], curves.loc["symmetric_kl"]
    says("osda_sensitivity", "the best of twelve checkpoints")
    assert len(bce) == 12
    says("osda_sensitivity", "The mean scores change little in the second half of training")
    assert max(np.ptp(curve.loc[1500:].to_numpy(), axis=0).max() for curve in (bce, kl)) < 1
    says("osda_sensitivity", "BCE has the higher OS throughout, and symmetric KL the higher HOS")
    assert (bce.os > kl.os).all()
    assert (kl.hos > bce.hos).iloc[0]
    assert (kl.hos < bce.hos).loc[1000:].all()

    says("osda_sensitivity", "more to OS than the two losses differ by, and more still at greater")
    gains = office.best_step_gains("osda_lambda1").groupby(["loss", "lambda1"])["Gain in OS"].mean()
    chosen = office.chosen_weights()
    difference = office.compare_weights("os", **chosen).difference.mean
    for loss, weight in chosen.items():
        assert gains[loss].min() == gains[loss][weight] > abs(difference)


def best_hos(split):
    """Of any method on the page of full results."""
    found = [means(office.cell_study(b, s)).hos.max() for b, s in office.CELLS if s == split]
    further = where(table("recipe_published_bce"), split=split)
    return max([*found, *further.groupby("backbone").hos.mean()])


def test_against_the_published_results():
    says("office_results", "With VGG-16, BCE is a little above Saito's numbers")
    for measure in ("os", "os_star"):
        saito = published("twenty", measure, backbone="VGG").item()
        assert 0 < means("osda_vgg16_twenty")[measure]["bce"] - saito < 3
    says("office_results", "The best published HOS on a split is higher than any here")
    assert set(evidence.published(metric="hos").split) == {"twenty", "caltech_all"}
    says("office_results", "the published OSBP has a higher HOS than any of these methods")
    assert published("twenty", "hos", task="mean")["OSBP"] > best_hos("twenty")
    says("office_results", "none is OSBP. All but OVANet have a higher HOS than any of these")
    theirs = published("caltech_all", "hos")
    assert "OSBP" not in theirs
    assert list(theirs[theirs <= best_hos("caltech_all")].index) == ["OVANet"]
    says("office_results", "We could check no published score on this split")
    assert evidence.published(split="alphabetical").empty


@pytest.mark.parametrize("split", ["caltech", "twenty", "caltech_all"])
def test_the_published_table_leaves_out_no_mean(split):
    shown = office.published(split).drop(columns="Source and caveats").to_numpy().ravel()
    values = evidence.published(split=split, task="mean").value
    assert sorted(shown[shown != "–"]) == sorted(f"{value:.1f}" for value in values)


def test_a_published_score_lands_in_its_own_task():
    found = office.per_task(methods("digits_wide"), "os", office.published_rows("digits", "os"))
    saito = evidence.published(split="digits", metric="os").query("source.str.startswith('Saito')")
    expected = {row.task: f"{row.value:.1f}" for row in saito.itertuples()}
    assert found["OSBP (Saito)"].to_dict() == expected | {"Mean": "–"}


def written(figure):
    figure.draw_without_rendering()
    return [text for text in figure.axes[0].texts if text.get_visible() and text.get_text()]


def test_no_label_of_the_trade_off_lies_on_a_curve_or_a_label():
    runs = table("osda_lambda1")
    figure = office.trade_off(runs)
    boxes = [text.get_window_extent() for text in written(figure)]
    assert len(boxes) == runs.groupby(["loss", "lambda1"]).ngroups
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))
    [axes] = figure.axes
    for box, (curve, _, _) in itertools.product(boxes, axes.containers):
        path = axes.transData.transform_path(curve.get_path())
        assert not path.intersects_bbox(box, filled=False)


def test_the_trade_off_of_failed_runs_says_so():
    runs = where(table("osda_lambda1"), seed=0).assign(status="diverged")
    figure = office.trade_off(runs)
    assert not written(figure)
    assert figure.get_supxlabel().startswith("60 of 60 runs failed")


@pytest.mark.parametrize(("spread", "across"), [(0, "PCA 1"), (1, "t-SNE 1")])
def test_the_feature_map_names_its_projection(spread, across):
    hidden = spread * np.random.default_rng(0).normal(size=(9, 3))
    arrays = {"status": "ok", "labels": [0, 1, 2] * 3, "hidden": hidden, "classes": ["a", "b"]}
    [axes] = office.feature_map(Run({"loss": "bce"}, as_arrays(arrays))).axes
    assert axes.get_xlabel().startswith(across)


def test_a_cached_map_is_the_same_and_serves_no_other_features(empty_cache):
    vectors = np.random.default_rng(0).normal(size=(9, 3))
    first = office.tsne(vectors)
    np.testing.assert_array_equal(office.tsne(vectors), first)
    assert len(list(empty_cache.rglob("*.npz"))) == 1
    assert not np.allclose(office.tsne(vectors[::-1]), first)
