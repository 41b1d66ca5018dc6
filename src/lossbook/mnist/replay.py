"""The centre update alone, replayed on the frozen features of a finished run."""

import numpy as np
import torch

from lossbook.losses import CenterLoss
from lossbook.mnist import data, training
from lossbook.runs import Run


def replay_centers(run: Run, alpha: float, label_noise: float, steps: int = 200) -> np.ndarray:
    """The centres after each batch, (steps, 10, 2), starting from the true class means."""
    generator = torch.Generator().manual_seed(0)
    features = torch.from_numpy(run["train_features"])
    labels = data.mislabel(torch.from_numpy(run["train_labels"]).long(), label_noise, generator)
    loss = CenterLoss(data.CLASSES, width=2, alpha=alpha)
    loss.centers.copy_(torch.from_numpy(run["class_means"]))
    order, path = training.batches(len(labels), run.settings["batch_size"], generator), []
    for _, rows in zip(range(steps), order, strict=False):
        loss.update(features[rows], labels[rows])
        path.append(loss.centers.clone())
    return torch.stack(path).numpy()
