"""The centre update alone, replayed on the frozen features of a finished run."""

import numpy as np
import torch

from lossbook.losses import CenterLoss
from lossbook.mnist import data, training
from lossbook.runs import Run


def replay_centers(run: Run, alpha: float, label_noise: float, steps: int = 200) -> np.ndarray:
    """The centres after each batch, (steps, K, D), starting from the true class means."""
    generator = torch.Generator().manual_seed(0)
    classes, width = run["class_means"].shape
    features = torch.from_numpy(run["train_features"])
    labels = data.mislabel(torch.from_numpy(run["train_labels"]), classes, label_noise, generator)
    loss = CenterLoss(classes, width, alpha)
    loss.centers.copy_(torch.from_numpy(run["class_means"]))
    order = training.batches(len(labels), run.settings["batch_size"], generator)
    path = []
    for _ in range(steps):
        rows = next(order)
        loss.update(features[rows], labels[rows])
        path.append(loss.centers.clone())
    return torch.stack(path).numpy()
