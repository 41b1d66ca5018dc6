# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your own loss
#
# A loss is a few lines, and everything around it is already here. This chapter puts new losses
# beside the book's, with no edit to the package. A loss that you define is **never cached**, so
# after you edit it, you cannot be shown its old result.

# %% tags=["hide-input"]
import torch

from lossbook import mnist, osda, plots, stats
from lossbook.chapter import Chapter
from lossbook.runs import table

chapter = Chapter("own_loss")

# %% tags=["parameters"]
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
width = 2  # the number of feature dimensions
network = "small"  # small or lenets++
epochs = 1  # passes over the images
lr = None  # peak learning rate; None takes the schedule's default
batch_size = 128  # images in a step
images = 20000  # training images to use; few, as your losses are never cached
steps = 500  # training steps for the boundary losses
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## A loss on features
#
# Write a function that takes a batch of features `(B, 2)` and labels `(B,)`, and returns one
# number. This one works on pairs. It pulls images of one digit together, and pushes others apart
# until their distance $d$ is 1:
#
# $$
# L = \operatorname*{mean}_{\text{same digit}} d^2 + \operatorname*{mean}_{\text{different digits}} \max(0, 1 - d)^2 .
# $$


# %%
def contrastive(features, labels):
    distance = torch.cdist(features, features)
    same = labels[:, None] == labels
    pull = distance[same].square().mean()
    push = (1 - distance[~same]).relu().square().mean()
    return pull + push


own = mnist.train_custom(p.configs(mnist.Config), contrastive, "contrastive")

# %% [markdown]
# A loss can also be a module with parameters of its own, which are trained along with the network.
# ArcFace, from pytorch-metric-learning, learns a direction for each class and demands a margin in
# angle, given in degrees.

# %%
from pytorch_metric_learning.losses import ArcFaceLoss

torch.manual_seed(0)  # ArcFace draws its first directions at random.
arcface = ArcFaceLoss(num_classes=10, embedding_size=2, margin=5, scale=10)
own += mnist.train_custom(p.configs(mnist.Config), arcface, "ArcFace")

# %% [markdown]
# Now train the book's three in the same way, and compare.

# %%
names = ["softmax", "center", "triplet"]
runs = (
    mnist.train_all(c for name in names for c in p.configs(mnist.Config, loss=name)) + own
)

# %% tags=["hide-input"]
chapter.figure(
    plots.features.feature_grid(runs[:: len(p.seeds)], columns=3),
    "own_features",
    caption="Test features under the book's three losses and two new ones. Live.",
    alt="Five scatter plots of features by class, one for each loss",
)
measures = ["nearest_center_accuracy", "knn_accuracy", "within_between"]
chapter.table(stats.summary(table(runs), ["loss"], measures), "own_features", "Live.")

# %% [markdown]
# Look for what each loss leaves free. ArcFace sees only angles, so nothing controls a feature's
# length, and measures that use distance are hard on it. In a short run it may also leave some
# digits sharing a direction. The new losses also inherit a learning rate that was chosen for the
# others, so this is a first look and not a fair contest.
#
# ## A boundary loss
#
# A [boundary loss](boundary_losses.ipynb) takes the logits $z$ of p(unknown) and the boundary $t$,
# and returns one loss for each $z$. The squared error $4 (p - t)^2$ differs from bce in that its
# gradient fades as $p$ nears 0 or 1.


# %%
def squared_error(z, t):
    return 4 * (z.sigmoid() - t).square()


configs = [
    osda.Config(task="A-W", steps=p.steps, seed=s, device=p.device) for s in p.seeds
]
adapted = osda.train_all(configs)
adapted += osda.train_custom(configs, squared_error, "squared_error")

# %% tags=["hide-input"]
chapter.figure(
    plots.adaptation.unknown_histograms(adapted[:: len(p.seeds)], known=10),
    "own_boundary",
    caption="p(unknown) on the task A-W, under bce and the new loss. Live.",
    alt="Histograms of the probability of unknown, for known and unknown images, under two losses",
)
chapter.table(
    stats.summary(table(adapted), ["loss"], ["os_star", "unk", "hos"]),
    "own_boundary",
    "Live.",
)
results = chapter.results(runs + adapted)

# %% [markdown]
# Compare how far each loss parts the two kinds of image. Before you call a new loss
# better, vary its weight, as [we did for symmetric KL](osda_sensitivity.ipynb).
#
# ## Exercises
#
# **1.** Remove the pushing term from `contrastive`. What happens?
#
# <details><summary>Solution</summary>
#
# Only the pull remains, so the run collapses, as center loss does on its own, and says so.
#
# ```python
# import torch
#
# from lossbook import mnist
#
#
# def pull_only(features, labels):
#     return torch.cdist(features, features)[labels[:, None] == labels].square().mean()
#
#
# [run] = mnist.train_custom([mnist.Config(epochs=0.5)], pull_only, "pull only")
# print(run.status)
# ```
#
# </details>
#
# **2.** One seed cannot tell a better loss from a lucky run. Get intervals.
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/own_loss.ipynb out.ipynb -p seeds '[0,1,2]'
# ```
#
# Each table now shows ± the half-width of a 95% interval. See how many of the gaps exceed it.
#
# </details>
