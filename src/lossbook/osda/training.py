"""The one training loop for open-set adaptation, by Saito's protocol."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick
from lossbook.losses import reverse_gradient, unknown_logit
from lossbook.osda.features import Problem
from lossbook.osda.model import Networks

BoundaryLoss = Callable[[Tensor, float], Tensor]  # z and t to one loss for each z
BATCH = 32
CHECKPOINT = 250  # Steps between looks at the target.


def objective(
    net: Networks, batch: Tensor, labels: Tensor, loss: BoundaryLoss, t: float, lambda1: float
) -> Tensor:
    """L_s + λ₁ L_adv for each run. G sees L_adv's gradient reversed, so it raises what C lowers.

    batch (R, 64, D) is 32 source images, then 32 target images. labels (R, 32) are the source's.
    """
    source, target = net.G(batch, domains=2).chunk(2, dim=1)
    source_loss = F.cross_entropy(net.C(source).mT, labels, reduction="none")
    adversarial_loss = loss(unknown_logit(net.C(reverse_gradient(target))), t)
    return (source_loss + lambda1 * adversarial_loss).mean(dim=1)


def source_only_objective(net: Networks, batch: Tensor, labels: Tensor) -> Tensor:
    """L_s alone, on the K known outputs. batch (R, 32, D) is source images."""
    logits = net.C(net.G(batch))[..., :-1]
    return F.cross_entropy(logits.mT, labels, reduction="none").mean(dim=1)


def decide(logits: Tensor, source_only: bool) -> tuple[Tensor, Tensor]:
    """Logits (N, K+1) to each image's label (K is unknown) and unknown score, from 0 to 1."""
    logits, known = logits.double(), logits.shape[1] - 1
    if not source_only:
        return logits.argmax(dim=1), unknown_logit(logits).sigmoid()
    # With no output for unknown, an image is rejected when its entropy is at least log(K)/2.
    score = torch.special.entr(logits[:, :-1].softmax(dim=1)).sum(dim=1) / math.log(known)
    return torch.where(score >= 0.5, known, logits[:, :-1].argmax(dim=1)), score


def _draw_batches(problem: Problem, generator: torch.Generator) -> Tensor:
    """Source rows, target rows and source labels up to the next checkpoint: (steps, 3, 32)."""
    source = torch.randint(len(problem.source), (CHECKPOINT, BATCH), generator=generator)
    target = torch.randint(len(problem.target), (CHECKPOINT, BATCH), generator=generator)
    drawn = problem.source[source], problem.target[target], problem.source_labels[source]
    return torch.stack(drawn, dim=1)


@torch.no_grad()
def _predict(net: Networks, features: Tensor, problems: Sequence[Problem]) -> list[list[Tensor]]:
    """For each run, G's output and C's logits on its own target images."""
    rows = torch.cat([problem.target for problem in problems]).unique()
    net.eval()
    hidden = net.G(features[rows].expand(len(problems), -1, -1))
    net.train()
    outputs = zip(problems, hidden.cpu(), net.C(hidden).cpu(), strict=True)
    return [[x[torch.searchsorted(rows, p.target)] for x in both] for p, *both in outputs]


def adapt(
    features: Tensor,
    problems: Sequence[Problem],
    loss: BoundaryLoss | None,
    t: float,
    lambda1: float,
    steps: int,
    tick: Tick,
) -> tuple[list[Arrays], Networks]:
    """Train a run for each problem, all with the same K. With no `loss`, on the source alone.

    A run's seed fixes its start and its batches, whatever the loss and the other runs.
    """
    generators = [torch.Generator().manual_seed(problem.seed) for problem in problems]
    net = Networks(features.shape[1], problems[0].known, generators).to(features.device)
    sgd = torch.optim.SGD(
        net.parameters(), 1e-3, momentum=0.9, nesterov=True, weight_decay=5e-4, fused=True
    )
    checkpoints, decisions = [], []
    for done in range(0, steps, CHECKPOINT):
        drawn = torch.stack(list(map(_draw_batches, problems, generators)), dim=1)
        for rows in drawn[: steps - done].to(features.device):
            if loss is None:
                totals = source_only_objective(net, F.embedding(rows[:, 0], features), rows[:, 2])
            else:
                batch = F.embedding(rows[:, :2].flatten(1), features)
                totals = objective(net, batch, rows[:, 2], loss, t, lambda1)
            sgd.zero_grad()
            totals.sum().backward()  # Runs share no weight, so each gets only its own gradient.
            sgd.step()
            tick(len(problems))

        outputs = _predict(net, features, problems)
        checkpoints.append(min(done + CHECKPOINT, steps))
        decisions.append([decide(logits, loss is None) for _, logits in outputs])

    results = [
        {
            "checkpoints": np.array(checkpoints),
            "predictions": np.array([labels.int().numpy() for labels, _ in history]),
            "unknown_score": history[-1][1].numpy(),
            "hidden": hidden.half().numpy(),
        }
        for (hidden, _), *history in zip(outputs, *decisions, strict=True)
    ]
    return results, net
