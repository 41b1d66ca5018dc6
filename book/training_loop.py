# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The whole loop
#
# What does it take to train with [center loss](center_loss.ipynb) in your own code? Very little:
# **one more term in the loss, and three lines that move the class centres.** Here is all of
# it, in plain PyTorch.

# %% tags=["hide-input"]
from lossbook import evidence, losses, mnist, plots, show
from lossbook.chapter import Chapter
from lossbook.core import hardware

chapter = Chapter("training_loop", mnist.Config, loss="center")
topic = evidence.topic("features")  # book/studies/features.py

# %% tags=["parameters"]
lam = 0.1  # λ, the weight of the center loss
epochs = 2  # passes over the images
seeds = [0]  # one run for each; the picture shows the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())
configs = p.configs(mnist.Config, loss="center", epochs=p.epochs or 2)
__name__ = "training_loop"  # So that the last line of the script below does not run here.

# %% [markdown]
# ## The script
#
# Copy this cell into a file, and it runs as it is. Only MNIST's images come from the package.

# %%
import torch
import torch.nn.functional as F
from torch import nn

from lossbook.core import idx


def train(lam=0.1, epochs=2, seed=0, device="cpu", alpha=0.5):
    def load(part):
        images, labels = idx.mnist(part)
        pixels = torch.tensor(images[:, None], device=device)
        return (pixels - 127.5) / 128, torch.tensor(labels, device=device)

    torch.manual_seed(seed)
    network = nn.Sequential(
        nn.Conv2d(1, 16, 6, stride=2), nn.BatchNorm2d(16), nn.ReLU(),
        nn.Conv2d(16, 32, 4, stride=2), nn.BatchNorm2d(32), nn.ReLU(),
        nn.Flatten(), nn.Linear(32 * 5 * 5, 64), nn.BatchNorm1d(64), nn.ReLU(),
        nn.Linear(64, 2),
    ).to(device)  # fmt: skip
    classifier = nn.Linear(2, 10, bias=False).to(device)
    centers = torch.zeros(10, 2, device=device)
    optimiser = torch.optim.Adam([*network.parameters(), *classifier.parameters()])

    images, labels = load("train")
    steps = max(1, round(epochs * len(images) / 128))
    for step in range(steps):
        batch = torch.randint(len(images), [128])
        x, y = network(images[batch]), labels[batch]
        center_loss = 0.5 * (x - centers[y]).square().sum(dim=1).mean()
        loss = F.cross_entropy(classifier(x), y) + lam * center_loss

        optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / steps)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

        members = F.one_hot(y, 10).T.float()  # Row j marks the images of class j.
        pulls = members @ (centers[y] - x.detach())
        centers -= alpha * pulls / (1 + members.sum(dim=1, keepdim=True))

    images, labels = load("t10k")
    with torch.no_grad():
        x = network.eval()(images)
        accuracy = 100 * (classifier(x).argmax(dim=1) == labels).float().mean().item()
    print(f"test accuracy {accuracy:.2f}%")
    return x.cpu(), labels.cpu(), centers.cpu(), accuracy


if __name__ == "__main__":
    train()

# %% [markdown]
# Each step has three parts. The first computes softmax loss plus λ times center loss. The second is
# the usual gradient step, with a learning rate that falls to zero. The third moves the centre $c_j$
# of each class towards its $n_j$ features in the batch, [at the rate α](center_loss.ipynb#the-loss):
#
# $$
# c_j \leftarrow c_j - \alpha \, \frac{\sum_{i:\, y_i = j} (c_j - x_i)}{1 + n_j} .
# $$
#
# `centers` is a plain tensor that the optimiser never sees, so λ plays no part in its update.
#
# Check the update by hand. Images at $(2, 0)$ and $(4, 0)$ pull a centre at the origin to
# $0.5 \cdot (6, 0) / 3 = (1, 0)$. The package's `CenterLoss` agrees.

# %%
x, y = torch.tensor([[2.0, 0.0], [4.0, 0.0]]), torch.tensor([0, 0])
centers, members = torch.zeros(2, 2), F.one_hot(y, 2).T.float()
centers -= 0.5 * members @ (centers[y] - x) / (1 + members.sum(dim=1, keepdim=True))

packaged = losses.CenterLoss(classes=2, width=2, alpha=0.5)
packaged.update(x, y)
print("by hand: ", centers.tolist())
print("packaged:", packaged.centers.tolist())

# %% [markdown]
# ## Run it

# %%
trained = [train(c.lam, c.epochs, c.seed, hardware.resolve(p.device)) for c in configs]

# %% tags=["hide-input"]
runs = [topic.script_run(c, *found) for c, found in zip(configs, trained, strict=True)]
results = chapter.results(runs)
chapter.figure(
    plots.features.feature_grid(runs[:1]),
    "features",
    caption="Test features under center loss. White dots are the centres. "
    + topic.live(runs[:1]),
    alt="A scatter plot of 2-D features by digit, with a centre for each",
)

# %% [markdown]
# ## The book's own loop
#
# The other chapters on features train through this function. Its *objective* is the loss, which
# moves any centres when it is called.

# %% tags=["remove-input"]
show.source(mnist.train.fit)

# %% [markdown]
# By default it trains a deeper network than the script's, with [Muon](references.md#jordan-et-al-2024), an
# optimiser that learns more in each epoch. [A tour of the code](manual/code.md) has the rest.
#
# ## Wen's network
#
# Several recorded studies use LeNets++, from [the paper on center loss](references.md#wen-et-al-2016).
# It is deeper and wider, and has no BatchNorm. Its PReLU is a ReLU that learns a slope for negative
# inputs. On a CPU, we compute the same convolutions in [a quicker way](manual/speed.ipynb#why-it-is-quick).

# %% tags=["remove-input"]
show.source(mnist.networks.lenets_plus_plus)

# %% [markdown]
# ## Exercises
#
# **1.** Delete `.detach()` from the script. What goes wrong?
#
# <details><summary>Solution</summary>
#
# The centres become part of the graph of the batch that moved them. The next `backward` tries to go
# through that graph again, and PyTorch stops with an error. Here it is in miniature:
#
# ```python
# import torch
#
# weight, center = torch.ones(1, requires_grad=True), torch.zeros(1)
# try:
#     for step in range(2):
#         x = weight * weight
#         (x - center).square().sum().backward()
#         center -= 0.5 * (center - x)
# except RuntimeError as error:
#     print(f"step {step}: {str(error)[:50]}")
# ```
#
# </details>
#
# **2.** Turn center loss off. The centres are still updated: where do they end up?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/training_loop.ipynb out.ipynb -p lam 0 -p out_dir out/plain
# ```
#
# In the middle of each elongated class. The centres follow the features whatever λ is, and only the
# pull towards them is gone.
#
# </details>
