import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_metric_learning import distances, miners, reducers
from pytorch_metric_learning.losses import ArcFaceLoss, CosFaceLoss, TripletMarginLoss
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from lossbook import losses
from lossbook.losses import guards

MINING = ["semi-hard", "all", "hardest"]
MARGINS = [losses.CosFaceLoss, losses.ArcFaceLoss]


def double(values):
    return torch.tensor(values, dtype=torch.double)


def batch(size=24, width=3, classes=4, seed=0):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(size, width, generator=generator, dtype=torch.double)
    return x.requires_grad_(), torch.randint(classes, [size], generator=generator)


def test_softmax_golden(golden):
    loss = losses.SoftmaxLoss(4, 4).double()
    loss.classifier.weight.data = torch.eye(4).double()
    for case in golden["softmax"]:
        value = loss(double([case["probabilities"]]).log(), torch.tensor([case["label"]]))
        assert value.item() == pytest.approx(case["loss"], rel=1e-12)


def test_softmax_has_no_bias_so_only_the_angle_decides():
    x, _ = batch()
    classifier = losses.SoftmaxLoss(4, 3).double().classifier
    assert classifier.bias is None
    assert torch.equal(classifier(x).argmax(1), classifier(1e-3 * x).argmax(1))


def test_center_golden(golden):
    case = golden["center"]
    loss = losses.CenterLoss(3, 2, case["alpha"]).double()
    loss.centers.copy_(double(case["centers"]))
    x = double(case["features"]).requires_grad_()
    value = loss(x, torch.tensor(case["labels"]))
    value.backward()
    assert value.item() == pytest.approx(case["loss_batch_mean"])  # With the ½.
    assert_close(x.grad, double(case["gradient_wrt_features"]))
    assert_close(loss.centers, double(case["centers_after_update"]))


def test_centers_are_not_parameters_and_stay_put_in_evaluation():
    loss = losses.CenterLoss(4, 3).eval()
    loss(*batch())
    assert not loss.centers.any()
    assert not list(loss.parameters())


def test_a_centre_ignores_how_many_other_images_are_in_the_batch():
    x, y = batch()
    alone, crowded = losses.CenterLoss(4, 3), losses.CenterLoss(4, 3)
    alone(x[y == 0], y[y == 0])
    crowded(x, y)
    assert alone.centers[0].any()
    assert_close(alone.centers[0], crowded.centers[0])


@pytest.mark.parametrize("kind", [losses.SoftmaxLoss, losses.CenterLoss])
def test_state_dict_round_trip_at_any_size(kind, tmp_path):
    x, y = batch(width=130, classes=700)
    first, second = kind(700, 130).double(), kind(700, 130).double()
    first(x, y)
    torch.save(first.state_dict(), tmp_path / "state")
    second.load_state_dict(torch.load(tmp_path / "state"))
    assert first(x, y) == second(x, y)


def test_losses_follow_their_input_to_another_device():
    x, y = (tensor.detach().to("meta") for tensor in batch())
    for kind in (losses.SoftmaxLoss, losses.CenterLoss):
        assert kind(4, 3).double().to("meta")(x, y).is_meta
    assert losses.symmetric_kl(losses.unknown_logit(losses.reverse_gradient(x))).is_meta


def margin_loss(kind, weights, scale=10, margin=0.5):
    loss = kind(*weights.shape, scale, margin).to(weights.dtype)
    loss.classifier.weight.data = weights.detach().clone()
    return loss


@pytest.mark.parametrize("width", [2, 16])  # In the plane, many angles pass π − m.
@pytest.mark.parametrize(("scale", "margin"), [(10, 0), (10, 0.1), (64, 0.5)])
@pytest.mark.parametrize("kind", MARGINS)
def test_margin_losses_match_pytorch_metric_learning(kind, scale, margin, width):
    x, y = batch(size=200, width=width)
    weights, _ = batch(size=4, width=width, seed=1)
    ours = margin_loss(kind, weights, scale, margin)
    if kind is losses.CosFaceLoss:
        theirs = CosFaceLoss(4, width, margin=margin, scale=scale)
    else:
        theirs = ArcFaceLoss(4, width, margin=math.degrees(margin), scale=scale)
    theirs.W.data = weights.detach().T.clone()
    assert_close(ours(x, y), theirs(x, y))
    our_x, our_weights = torch.autograd.grad(ours(x, y), [x, ours.classifier.weight])
    their_x, their_weights = torch.autograd.grad(theirs(x, y), [x, theirs.W])
    assert_close([our_x, our_weights], [their_x, their_weights.T])


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("kind", MARGINS)
def test_margin_losses_are_finite_at_cosines_of_one_and_minus_one(kind, dtype):
    weights = torch.cat([torch.eye(3), batch(size=50)[0].detach()]).to(dtype)
    loss = margin_loss(kind, weights)
    x = torch.cat([weights, -weights, 0 * weights]).requires_grad_()
    value = loss(x, torch.arange(len(weights)).repeat(3))
    value.backward()
    assert all(t.isfinite().all() for t in (value, x.grad, loss.classifier.weight.grad))


def test_the_written_out_gradient_of_unit_weights_is_autograds():
    (x, _), (w, _) = batch(5), batch(4, seed=1)
    assert gradcheck(guards.unit_linear, (x, w), check_batched_grad=True)
    assert gradgradcheck(guards.unit_linear, (x, w))
    with torch.no_grad():
        w[0] = 0
    fast, plain = guards.unit_linear(x, w), x @ guards.unit(w).T
    assert_close(*(torch.autograd.grad(found.exp().sum(), (x, w)) for found in (fast, plain)))


@pytest.mark.parametrize("kind", MARGINS)
def test_margin_scores_are_plain_cosines_whatever_the_lengths(kind):
    loss = margin_loss(kind, double([[100, 0], [0, 0.01]]))
    assert_close(loss.scores(double([[3, 4], [-30, 0]])), double([[0.6, 0.8], [-1, 0]]))


@pytest.mark.parametrize("margin", [0.1, 0.5, 1.5])
@pytest.mark.parametrize("kind", MARGINS)
def test_a_margin_never_helps_and_a_wider_angle_always_costs_more(kind, margin):
    cosines = torch.linspace(0, math.pi, 500).double().cos()
    lowered = kind(2, 2, 10, margin).lowered(cosines)
    assert (lowered < cosines).all()
    assert (lowered.diff() < 0).all()


@pytest.mark.parametrize(
    ("scale", "margin", "fault"),
    [(0, 0.1, "scale"), (math.nan, 0.1, "scale"), (10, -0.1, "margin"), (10, 28.6, "degrees")],
)
def test_bad_margin_settings_are_refused(scale, margin, fault):
    with pytest.raises(ValueError, match=fault):
        losses.ArcFaceLoss(10, 2, scale, margin)


@pytest.mark.parametrize("mining", MINING)
def test_triplet_golden(golden, mining):
    case = golden["triplet"]
    x, y = double(case["features"]), torch.tensor(case["labels"])
    value = losses.triplet_loss(x, y, case["margin"], mining, case["normalize"])
    assert value.item() == pytest.approx(case[mining]["loss"], rel=1e-12)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("margin", [0.2, 1.5])
@pytest.mark.parametrize("mining", MINING)
def test_triplet_matches_pytorch_metric_learning(mining, margin, normalize):
    x, y = batch(size=64)
    distance = distances.LpDistance(power=2, normalize_embeddings=normalize)
    mined = {
        "semi-hard": miners.TripletMarginMiner(margin, "semihard", distance=distance)(x, y),
        "hardest": miners.BatchHardMiner(distance=distance)(x, y),
        "all": None,
    }[mining]
    theirs = TripletMarginLoss(margin, distance=distance, reducer=reducers.MeanReducer())(
        x, y, mined
    )
    ours = losses.triplet_loss(x, y, margin, mining, normalize)
    assert_close(ours, theirs)
    assert_close(torch.autograd.grad(ours, x), torch.autograd.grad(theirs, x))


@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 2)), min_size=1, max_size=8),
    st.integers(1, 5),
)
def test_triplet_matches_its_definition_even_with_ties(points, margin):
    gaps = [
        (a - p) ** 2 - (a - n) ** 2
        for (a, ya), (p, yp), (n, yn) in itertools.permutations(points, 3)
        if ya == yp != yn
    ]
    x, y = torch.tensor(points).T
    for mining, chosen in [("all", gaps), ("semi-hard", [g for g in gaps if -margin < g < 0])]:
        expected = sum(max(0, gap + margin) for gap in chosen) / max(len(chosen), 1)
        value = losses.triplet_loss(x[:, None].double(), y, margin, mining, normalize=False)
        assert value.item() == pytest.approx(expected)


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [1, 1, 1, 1], [0]])
@pytest.mark.parametrize("mining", MINING)
def test_no_triplet_gives_zero_loss_and_gradient(mining, labels):
    x, _ = batch(size=len(labels))
    value = losses.triplet_loss(x, torch.tensor(labels), mining=mining)
    value.backward()
    assert value == 0
    assert not x.grad.any()


def test_triplet_keeps_its_digits_far_from_the_origin_and_under_autocast():
    x, y = batch()
    exact = losses.triplet_loss(x, y, mining="all", normalize=False)
    with torch.autocast("cpu", torch.bfloat16):
        value = losses.triplet_loss(x.float() + 1000, y, mining="all", normalize=False)
    assert value.item() == pytest.approx(exact.item(), rel=1e-3)


def test_a_misspelt_mining_name_is_refused():
    with pytest.raises(ValueError, match="'semi-hard', 'all' or 'hardest'"):
        losses.triplet_loss(*batch(), mining="semihard")


@pytest.mark.parametrize("name", ["bce", "symmetric_kl"])
def test_boundary_golden(golden, name):
    for case in golden["boundary"]:
        logits = double(case["logits_unknown_last"]).requires_grad_()
        z = losses.unknown_logit(logits)
        value = getattr(losses, name)(z, case["t"])
        value.backward()
        assert z.sigmoid().item() == pytest.approx(case["p_unknown"], rel=1e-9, abs=0)
        assert value.item() == pytest.approx(case[name], rel=1e-9)
        assert logits.grad[-1].item() == pytest.approx(case[f"{name}_gradient_wrt_unknown_logit"])


def test_bce_is_a_kl_divergence_plus_a_constant(golden):
    for case in golden["boundary"]:
        t, z = double(case["t"]), losses.unknown_logit(double(case["logits_unknown_last"]))
        kl = losses.bce(z, case["t"]) + t * t.log() + (1 - t) * (1 - t).log()
        assert kl.item() == pytest.approx(case["kl"])


def test_gradients_match_finite_differences():
    x, y = batch(size=12)
    center = losses.CenterLoss(4, 3).double().eval()
    assert gradcheck(losses.SoftmaxLoss(4, 3).double(), (x, y))
    assert gradcheck(center, (x, y))
    for mining, normalize in itertools.product(MINING, [True, False]):
        assert gradcheck(losses.triplet_loss, (x, y, 0.7, mining, normalize))
    for loss in (losses.bce, losses.symmetric_kl):
        assert gradcheck(lambda logits, loss=loss: loss(losses.unknown_logit(logits), 0.3), x)


def test_gradient_reversal():
    x, _ = batch()
    reversed_x = losses.reverse_gradient(x, 0.25)
    reversed_x.sum().backward()
    assert torch.equal(reversed_x, x)
    assert (x.grad == -0.25).all()
