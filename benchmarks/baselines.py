"""The same work as a tutorial would write it."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from pytorch_metric_learning import distances, losses, miners, reducers
from scipy.spatial.distance import pdist
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import datasets, transforms

from lossbook import osda
from lossbook.core import files, hardware, idx
from lossbook.images import embed
from lossbook.mnist import networks
from lossbook.osda import data, train

DEVICE = hardware.resolve("auto")


class Pictures(Dataset):
    """MNIST as torchvision serves it: a PIL image and a transform for each item."""

    def __init__(self, part: str = "train") -> None:
        self.images, self.labels = idx.mnist(part)
        self.transform = transforms.Compose(
            [transforms.ToTensor(), transforms.Normalize(0.13, 0.31)]
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = Image.fromarray(self.images[index])
        return self.transform(image), int(self.labels[index])


def port_epochs(accuracy: float) -> int:
    curve = pd.read_csv(files.data_path("port_curve.csv"))
    return int(curve.epoch[curve.accuracy >= accuracy].min())


def port_epoch_seconds(steps: int = 40, warm_up: int = 5) -> float:
    """An epoch of the best-known center-loss port, from the time of a few of its steps."""
    network = nn.Sequential(*networks.lenets_plus_plus().body, nn.Linear(1152, 2), nn.PReLU())
    classifier = nn.Linear(2, 10)
    weights = nn.ModuleList([network, classifier]).to(DEVICE).parameters()
    centers = torch.randn(10, 2, device=DEVICE, requires_grad=True)
    sgd = torch.optim.SGD(weights, 1e-3, momentum=0.9, weight_decay=5e-4)
    center_sgd = torch.optim.SGD([centers], 0.5)
    loader, moments = DataLoader(Pictures(), 128, shuffle=True), []
    for images, labels in itertools.islice(loader, warm_up + steps):
        x, labels = network(images.to(DEVICE)), labels.to(DEVICE)
        loss = F.cross_entropy(classifier(x), labels) + (x - centers[labels]).square().sum(1).mean()
        sgd.zero_grad()
        center_sgd.zero_grad()
        loss.backward()
        sgd.step()
        center_sgd.step()
        loss.item()
        moments.append(time.perf_counter())
    return (moments[-1] - moments[warm_up - 1]) / steps * len(loader)


def _forever(*tensors: Tensor) -> Iterator[list[Tensor]]:
    loader = DataLoader(TensorDataset(*tensors), 32, shuffle=True, drop_last=True)
    while True:
        for batch in loader:
            yield [tensor.to(DEVICE) for tensor in batch]


def adapt(config: osda.Config) -> Tensor:
    """One OSBP run, to its predictions."""
    matrix, (problem, _) = data.load(config.backbone).features, train.problem(config)
    generator = nn.Sequential(
        nn.Linear(matrix.shape[1], 100), nn.BatchNorm1d(100), nn.LeakyReLU(),
        nn.Linear(100, 100), nn.BatchNorm1d(100), nn.LeakyReLU(),
    )  # fmt: skip
    classifier = nn.Linear(100, problem.known + 1)
    net = nn.Sequential(generator, classifier).to(DEVICE)
    sgd = torch.optim.SGD(net.parameters(), 1e-3, momentum=0.9, nesterov=True, weight_decay=5e-4)
    source = _forever(matrix[problem.source], problem.source_labels)
    target = _forever(matrix[problem.target])
    for _ in range(config.steps):
        (x, labels), [unlabelled] = next(source), next(target)
        loss = F.cross_entropy(net(x), labels)
        hidden = generator(unlabelled)
        hidden.register_hook(torch.neg)
        p = classifier(hidden).softmax(dim=1)[:, -1]
        sgd.zero_grad()
        (loss + F.binary_cross_entropy(p, torch.full_like(p, config.t))).backward()
        sgd.step()
    return net.eval()(matrix[problem.target].to(DEVICE)).argmax(dim=1).cpu()


_SQUARED = distances.LpDistance(power=2)
_MINER = miners.TripletMarginMiner(0.2, "semihard", distance=_SQUARED)
_TRIPLET = losses.TripletMarginLoss(0.2, distance=_SQUARED, reducer=reducers.MeanReducer())


def triplet_loss(x: Tensor, labels: Tensor) -> Tensor:
    return _TRIPLET(x, labels, _MINER(x, labels))


def triplet_example() -> float:
    """The settings of pytorch-metric-learning's MNIST example. Scored by nearest neighbour."""
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(),
        nn.MaxPool2d(2), nn.Dropout2d(0.25), nn.Flatten(), nn.Linear(9216, 128),
    ).to(DEVICE)  # fmt: skip
    adam, cosine = torch.optim.Adam(network.parameters(), 0.01), distances.CosineSimilarity()
    loss = losses.TripletMarginLoss(0.2, distance=cosine, reducer=reducers.ThresholdReducer(low=0))
    miner = miners.TripletMarginMiner(0.2, "semihard", distance=cosine)
    for images, labels in DataLoader(Pictures(), 256, shuffle=True):
        x, labels = network(images.to(DEVICE)), labels.to(DEVICE)
        adam.zero_grad()
        loss(x, labels, miner(x, labels)).backward()
        adam.step()

    @torch.no_grad()
    def embedded(part: str) -> tuple[np.ndarray, np.ndarray]:
        pictures = Pictures(part)
        x = torch.cat([network.eval()(batch.to(DEVICE)) for batch, _ in DataLoader(pictures, 32)])
        return F.normalize(x).cpu().numpy(), pictures.labels

    return 100 * KNeighborsClassifier(1).fit(*embedded("train")).score(*embedded("t10k"))


class IndexedCenterLoss(nn.Module):
    """The plainest way, with centres that an optimiser would train."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.centers = nn.Parameter(torch.randn(classes, width))

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        return 0.5 * (x - self.centers[labels]).square().sum(dim=1).mean()


class PortCenterLoss(IndexedCenterLoss):
    """As the port has it: the distance from every image to every centre, then a mask."""

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        squares = x.square().sum(dim=1, keepdim=True) + self.centers.square().sum(dim=1)
        distances = torch.addmm(squares, x, self.centers.T, alpha=-2)
        own = labels[:, None] == torch.arange(len(self.centers))
        return (distances * own).clamp(1e-12, 1e12).sum() / len(x)


class SoftmaxLoss(nn.Linear):
    def __init__(self, classes: int, width: int) -> None:
        super().__init__(width, classes, bias=False)

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(F.linear(x, self.weight), labels)


def pair_auroc(x: np.ndarray, labels: np.ndarray) -> float:
    """Over every pair."""
    return 100 * roc_auc_score(pdist(labels[:, None]) == 0, -pdist(x, "cosine"))


@torch.inference_mode()
def timm_loop(folder: Path, backbone: str) -> Tensor:
    """The features of the pictures in class folders."""
    name, options = embed.TIMM_MODELS[backbone]
    model = timm.create_model(name, pretrained=True, **options).eval().to(DEVICE)
    settings = timm.data.resolve_model_data_config(model) | {"input_size": (3, 224, 224)}
    pictures = datasets.ImageFolder(folder, timm.data.create_transform(**settings))
    loader = DataLoader(pictures, 16, num_workers=2)
    return torch.cat([model(batch.to(DEVICE)).cpu() for batch, _ in loader])
