"""The losses in other people's loops: any batch, any precision, compiled, across processes."""

import functools
import itertools
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from lossbook import losses
from lossbook.core.errors import InputError

MODULES = ["softmax", "center", "cosface", "arcface"]
EVERY = [*MODULES, "semi-hard", "all", "hardest"]
HALF = [torch.float16, torch.bfloat16]


def make(name, classes=5, width=64):
    """A loss of (features, labels), with seeded state that half precision holds exactly."""
    if name not in MODULES:
        return functools.partial(losses.triplet_loss, margin=0.5, mining=name)
    loss = {
        "softmax": lambda: losses.SoftmaxLoss(classes, width, bias=True),
        "center": lambda: losses.CenterLoss(classes, width),
        "cosface": lambda: losses.CosFaceLoss(classes, width, scale=10, margin=0.3),
        "arcface": lambda: losses.ArcFaceLoss(classes, width, scale=10, margin=0.3),
    }[name]()
    generator = torch.Generator().manual_seed(1)
    for state in loss.state_dict().values():
        state.copy_(torch.randn(state.shape, generator=generator).bfloat16())
    return loss


def batch(size=32, classes=5, width=64, seed=0):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(size, width, generator=generator)
    return x, torch.randint(classes, [size], generator=generator)


def step(loss, x, y):
    """The value, the gradient, and the state afterwards."""
    x = x.clone().requires_grad_()
    value = loss(x, y)
    value.backward()
    state = loss.state_dict().values() if isinstance(loss, nn.Module) else []
    return [value.detach(), x.grad, *(tensor.clone() for tensor in state)]


def formula(name, loss, x, y):
    """The loss as the papers write it, one image at a time, in float64."""
    if name not in MODULES:
        return triplet_formula(name, x, y.tolist())
    costs = []
    for feature, label in zip(x, y, strict=True):
        if name == "center":
            costs.append(((feature - loss.centers[label]) ** 2).sum() / 2)
            continue
        weight = loss.classifier.weight.double()
        if name == "softmax":
            logits = weight @ feature + loss.classifier.bias
        else:
            logits = 10 * weight @ feature / (weight.norm(dim=1) * feature.norm())
            cosine = logits[label] / 10
            if name == "cosface":
                logits[label] = 10 * (cosine - 0.3)
            elif cosine.acos() + 0.3 <= math.pi:
                logits[label] = 10 * (cosine.acos() + 0.3).cos()
            else:
                logits[label] = 10 * (cosine - 0.3 * math.sin(0.3))
        costs.append(logits.exp().sum().log() - logits[label])
    return sum(costs, 0 * x.sum()) / max(len(costs), 1)


def triplet_formula(mining, x, y):
    x = x / x.norm(dim=1, keepdim=True)
    d = ((x[:, None] - x) ** 2).sum(dim=2)
    gaps = {}
    for a, p, n in itertools.permutations(range(len(y)), 3):
        if y[a] == y[p] != y[n]:
            gaps.setdefault(a, []).append(d[a, p] - d[a, n])
    mined = list(itertools.chain(*gaps.values()))
    if mining == "hardest":
        mined = [max(anchor) for anchor in gaps.values()]
    if mining == "semi-hard":
        mined = [gap for gap in mined if -0.5 < gap < 0]
    return sum(((gap + 0.5).relu() for gap in mined), 0 * x.sum()) / max(len(mined), 1)


@pytest.mark.parametrize("name", EVERY)
@given(
    labels=st.lists(st.sampled_from([0, 1, 2, -100]), max_size=7),
    width=st.integers(2, 5),
    dtype=st.sampled_from([torch.float64, torch.float32, *HALF]),
    autocast=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_batch_at_any_precision_gives_the_float64_formula(
    name, labels, width, dtype, autocast, seed
):
    x, y = batch(len(labels), 3, width, seed)[0].to(dtype), torch.tensor(labels, dtype=torch.long)
    loss = make(name, 3, width)
    exact = x.double().clone().requires_grad_()
    expected = formula(name, loss, exact[y != -100], y[y != -100])
    [slope] = torch.autograd.grad(expected, exact)

    if name in MODULES:
        loss.to(dtype)
    x.requires_grad_()
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        value = loss(x, y)
    value.backward()
    assert value.dtype == torch.promote_types(dtype, torch.float32)
    assert value.item() == pytest.approx(expected.item(), rel=1e-4, abs=1e-5)
    assert_close(x.grad.double(), slope, rtol=1e-2 if dtype in HALF else 1e-3, atol=1e-4)


@given(st.lists(st.sampled_from([0, 1, 2, -100]), max_size=9), st.floats(0, 1))
def test_the_centres_move_by_the_papers_formula(labels, alpha):
    x, y = batch(len(labels))[0].double(), torch.tensor(labels, dtype=torch.long)
    loss = make("center").double()
    loss.alpha, held = alpha, loss.centers
    expected = [
        c - alpha * (c - x[y == j]).sum(dim=0) / (1 + labels.count(j)) for j, c in enumerate(held)
    ]
    loss(x, y)
    assert_close(held, torch.stack(expected))


@pytest.mark.parametrize("dtype", HALF)
@pytest.mark.parametrize("loss", [losses.bce, losses.symmetric_kl])
def test_boundary_losses_keep_their_digits_in_half_precision(loss, dtype):
    logits = (5 * batch()[0]).to(dtype)
    exact = loss(losses.unknown_logit(logits.double()), 0.3)
    assert_close(loss(losses.unknown_logit(logits), 0.3), exact.float())
    assert_close(loss(logits, 0.3), loss(logits.double(), 0.3).float())


@pytest.mark.parametrize("name", EVERY)
def test_sums_beyond_the_range_of_float16(name):
    x, y = batch()
    x = (1e4 * x).half()
    with torch.autocast("cpu", torch.float16):
        value = make(name)(x, y)
    assert value.item() == pytest.approx(make(name)(x.double(), y).item(), rel=1e-4)


def test_a_row_of_zeros_in_float16():
    x = torch.tensor([[0, 0], [1, 0], [0, 1]]).half()
    loss = functools.partial(losses.triplet_loss, mining="all")
    value, gradient = step(loss, x, torch.tensor([0, 0, 1]))
    assert value.item() == pytest.approx(0.1)
    assert gradient.isfinite().all()


@pytest.mark.parametrize("dtype", HALF)
def test_centres_are_never_rounded_to_half_precision(dtype):
    loss = losses.CenterLoss(1, 1)
    loss.centers.fill_(1.0001)
    nn.Sequential(loss).to(dtype)
    assert loss.centers.item() == pytest.approx(1.0001)
    loss.load_state_dict({"centers": torch.ones(1, 1, dtype=dtype)}, assign=True)
    assert loss.centers.dtype == torch.float32


@pytest.mark.parametrize("bad", [math.inf, -math.inf, math.nan])
@pytest.mark.parametrize("name", EVERY)
def test_an_overflow_shows_in_the_loss_and_spoils_no_state(name, bad):
    x, y = batch(classes=4)
    spoilt, clean = make(name), make(name)
    y[-1], x[-1, 0] = 4, bad
    value, _, *state = step(spoilt, x, y)
    assert not value.isfinite()
    assert_close(state, step(clean, x[:-1], y[:-1])[2:])


def test_a_finite_row_whose_square_overflows_moves_no_centre():
    loss = losses.CenterLoss(1, 2)
    loss(torch.tensor([[2, 0], [1e30, 0]]), torch.tensor([0, 0]))
    assert loss.centers.tolist() == [[0.5, 0]]


def test_grad_scaler_skips_an_overflow_and_goes_on():
    network, loss = nn.Linear(64, 64), make("center")
    optimiser = torch.optim.SGD(network.parameters(), lr=0.1)
    scaler = torch.amp.GradScaler("cpu", init_scale=4)
    x, y = batch()
    moved = []
    for size in (1, 1e6, 1):
        before = network.weight.clone()
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.float16):
            value = loss(network(size * x), y)
        scaler.scale(value).backward()
        scaler.step(optimiser)
        scaler.update()
        moved.append(not network.weight.equal(before))
    assert moved == [True, False, True]


@pytest.mark.parametrize("name", EVERY)
def test_an_ignored_row_may_hold_anything(name):
    x, y = batch()
    x[0], y[0] = math.nan, -100
    value, gradient, *state = step(make(name, classes=200), x, y)
    assert not gradient[0].any()
    assert_close([value, gradient[1:], *state], step(make(name, classes=200), x[1:], y[1:]))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32])
@pytest.mark.parametrize("name", EVERY)
def test_labels_of_any_integer_type(name, dtype):
    x, y = batch()
    assert_close(step(make(name), x, y.to(dtype)), step(make(name), x, y))


@pytest.mark.parametrize("label", [-1, -99, -101, 5])
@pytest.mark.parametrize("name", MODULES)
def test_a_label_out_of_range_is_refused_and_changes_nothing(name, label):
    x, y = batch()
    y[-1] = label
    loss = make(name)
    with pytest.raises(InputError, match=f"label {label} is out of range for 5 classes"):
        loss(x, y)
    assert_close(loss.state_dict(), make(name).state_dict())


def test_triplet_labels_are_only_names():
    x, y = batch()
    assert losses.triplet_loss(x, 1000 * y - 2001) == losses.triplet_loss(x, y)


@pytest.mark.parametrize("name", [*EVERY, "update"])
def test_misshapen_input_is_refused(name):
    loss = make("center").update if name == "update" else make(name)
    x, y = batch()
    for features, labels in [(x, y[:, None]), (x, y[:1]), (x, y[0]), (x[:, None], y), (x[:, 0], y)]:
        with pytest.raises(InputError, match=r"shape \(B, D\) and labels \(B,\), not \(32"):
            loss(features, labels)
    with pytest.raises(InputError, match="integers"):
        loss(x, y + 0.5)
    if name in (*MODULES, "update"):
        with pytest.raises(InputError, match=r"\(B, 64\), not \(32, 1\)"):
            loss(x[:, :1], y)


def test_logits_need_a_known_class():
    with pytest.raises(InputError, match=r"not \(4, 1\)"):
        losses.unknown_logit(torch.zeros(4, 1))


@pytest.mark.parametrize(
    ("name", "fullgraph"), [("center", False), *((name, True) for name in EVERY[:5])]
)
def test_compiled_losses_agree_with_eager_ones(name, fullgraph):
    torch.compiler.reset()
    plain, inner = make(name), make(name)
    compiled = torch.compile(inner, backend="aot_eager", fullgraph=fullgraph)
    held = getattr(inner, "centers", None)
    x, y = batch()
    for labels in (y, y.where(y > 0, -100), torch.full_like(y, -100)):
        assert_close(step(compiled, x, labels), step(plain, x, labels))
    assert held is getattr(inner, "centers", None)
    if name in MODULES:
        with pytest.raises(InputError, match="label -1 is out of range"):
            step(compiled, x, y - 1)


@pytest.mark.parametrize("reentrant", [True, False])
@pytest.mark.parametrize("name", EVERY)
def test_activation_checkpointing_is_right_or_refused(name, reentrant):
    loss = make(name)
    wrapped = functools.partial(checkpoint, loss, use_reentrant=reentrant)
    if name == "center":
        with pytest.raises(InputError, match="activation checkpointing"):
            step(wrapped, *batch())
        loss.eval()
    assert_close(step(wrapped, *batch()), step(loss, *batch())[:2])


def test_center_loss_does_no_work_on_all_centres_and_none_that_a_mac_refuses():
    loss, made = make("center", classes=1000), []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor):
                made.append((str(function), result))
            return result

    x, y = batch()
    with Watch():
        loss(x.requires_grad_(), y).backward()
    assert all(t.numel() <= x.numel() for _, t in made if t is not loss.centers)
    assert {t.dtype for name, t in made if "index_add" in name} == {torch.float32}


WORKER = """
import datetime, pathlib, sys, torch, torch.distributed as dist
from lossbook.losses import CenterLoss

rank, folder = int(sys.argv[1]), pathlib.Path(sys.argv[2])
store, patience = dist.FileStore(str(folder / "store"), 2), datetime.timedelta(seconds=120)
dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=patience)

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(()))
        self.loss = CenterLoss(5, 64)

    def forward(self, x, y):
        return self.loss(self.gain * x, y)

model, path = Model(), []
parallel = torch.nn.parallel.DistributedDataParallel(model)
for x, y, cut in torch.load(folder / "batches"):
    mine = slice(cut) if rank == 0 else slice(cut, None)
    parallel(x[mine], y[mine]).backward()
    path.append(model.loss.centers.clone())
torch.save(path, folder / f"path{rank}")
if rank == 0:  # Evaluation on one process alone must not wait for the other.
    model.eval()(x, y)
    model.loss.update(x, y)
dist.destroy_process_group()
"""


def test_two_processes_get_the_centres_of_the_whole_batch(shell, tmp_path, monkeypatch):
    if sys.platform != "win32":
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    batches = [(*batch(classes=4, seed=cut), cut) for cut in (16, 3, 0, 32)]
    x, y, _ = batches[0]
    y[-1], y[-2], x[-3] = 4, -100, math.inf  # Only the second process sees these.
    batches.append((*batch(size=0), 0))
    torch.save(batches, tmp_path / "batches")
    with ThreadPoolExecutor() as pool:
        ends = pool.map(lambda rank: shell(sys.executable, "-c", WORKER, rank, tmp_path), [0, 1])
    for end in ends:
        assert end.returncode == 0, end.stderr

    alone, expected = losses.CenterLoss(5, 64), []
    for x, y, _ in batches:
        alone(x, y)
        expected.append(alone.centers.clone())
    assert expected[0][4].any()
    for rank in (0, 1):
        assert_close(torch.load(tmp_path / f"path{rank}"), expected, rtol=0, atol=0)


def test_center_loss_follows_torchs_way_from_the_meta_device():
    with torch.device("meta"):
        loss = losses.CenterLoss(5, 64)
    loss.to_empty(device="cpu").centers.fill_(math.nan)
    loss.reset_parameters()
    assert_close(step(loss, *batch()), step(losses.CenterLoss(5, 64), *batch()))
