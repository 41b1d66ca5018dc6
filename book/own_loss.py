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
import torch.nn.functional as F

from lossbook import mnist, osda, plots, stats
from lossbook.chapter import Chapter
from lossbook.runs import table

chapter = Chapter("own_loss")

# %% tags=["parameters"]
temperature = 1.0  # T, a setting of the proxy loss below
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
# Write a function that takes the features and labels of `B` images, with the shapes `(B, width)`
# and `(B,)`, and returns one number. This one works on pairs. It pulls images of one class
# together, and pushes others apart until their distance $d$ is 1:
#
# $$
# L = \operatorname*{mean}_{\text{same class}} d^2 + \operatorname*{mean}_{\text{different classes}} \max(0, 1 - d)^2 .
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
# ## A loss with settings and weights
#
# For more than that, write a class. Its annotated attributes are its settings, and become columns
# of the results. `build` makes its weights, which the run's seed draws and the optimiser trains.
# `scores` says how it classifies, and earns it an `accuracy`. The book's own losses are
# [written this way](manual/api.md#your-own-feature-loss).
#
# This one learns a point $q_j$ for each class, a *proxy*, and scores a class by how near it is. A
# lower temperature $T$ sharpens the probabilities:
#
# $$
# L = -\log \operatorname{softmax}_y \big( -\lVert x - q_j \rVert^2 / T \big) .
# $$


# %%
class Proxy(mnist.Objective):
    temperature: float = 1.0

    def build(self, classes, width):
        self.proxies = torch.nn.Parameter(torch.randn(classes, width))

    def scores(self, features):
        return -(features[:, None] - self.proxies).square().sum(dim=2)

    def forward(self, features, labels):
        return F.cross_entropy(self.scores(features) / self.temperature, labels)


own += mnist.train_all(p.configs(mnist.Config, loss=Proxy))

# %% [markdown]
# `temperature` has a line in the parameters cell, so [papermill](manual/running.md#with-papermill)
# can set it and a [sweep](manual/sweeps.md) can vary it. To give a loss a chapter of its own, start
# with `lossbook new NAME`.
#
# Now train softmax, center and triplet loss in the same way, and compare.

# %%
names = ["softmax", "center", "triplet"]
runs = (
    mnist.train_all(c for name in names for c in p.configs(mnist.Config, loss=name)) + own
)

# %% tags=["hide-input"]
chapter.figure(
    plots.features.feature_grid(runs[:: len(p.seeds)]),
    "own_features",
    caption="Test features under three of the book's losses and two new ones. Live.",
    alt="Five scatter plots of features by class, one for each loss",
)
measures = ["accuracy", "nearest_center_accuracy", "knn_accuracy", "within_between"]
chapter.table(stats.summary(table(runs), ["loss"], measures), "own_features", "Live.")

# %% [markdown]
# Look for what each loss leaves free. Nothing ties the proxies to a ring, so a class may sit in the
# middle. The triplet and contrastive losses have no classifier, and so no `accuracy`. The new
# losses inherit a learning rate that was chosen for the others, so this is a first look and not a
# fair contest.
#
# ## A boundary loss
#
# A [boundary loss](boundary_losses.ipynb#a-game-about-one-probability) acts on $p$, the probability
# that an image is of an unknown class. It takes the logits $z$ of $p$ and the boundary $t$, and
# returns one loss for each $z$. The squared error $4 (p - t)^2$ differs from bce, the binary
# cross-entropy, in that its gradient fades as $p$ nears 0 or 1. Any further argument with a default
# is a setting.


# %%
def squared_error(z, t):
    return 4 * (z.sigmoid() - t).square()


adapted = osda.train_all(p.configs(osda.Config, loss="bce"))
adapted += osda.train_all(p.configs(osda.Config, loss=squared_error))

# %% tags=["hide-input"]
chapter.figure(
    plots.adaptation.unknown_histograms(adapted[:: len(p.seeds)], known=10),
    "own_boundary",
    caption="p(unknown) on Office-31's task A-W, under bce and the new loss. Live.",
    alt="Histograms of the probability of unknown, for known and unknown images, under two losses",
)
chapter.table(
    stats.summary(table(adapted), ["loss"], ["os_star", "unk", "hos"]),
    "own_boundary",
    "Live.",
)
results = chapter.results(runs + adapted)

# %% [markdown]
# Compare how far each loss parts the two kinds of image, and then
# [the scores](digits.ipynb#five-scores). An image is called unknown when unknown is its likeliest
# class, which can happen well below $p = 0.5$. So `unk` can be far higher than the right half of a
# histogram suggests.
#
# Before you call a new loss better, vary its weight, as
# [we did for symmetric KL](osda_sensitivity.ipynb#a-fair-contest).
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
