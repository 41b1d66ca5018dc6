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
# How do you try a loss that the book does not have? **Write it as a function or a small class, and
# pass it to the same trainer.** Your loss is never cached, so an edit always shows in the results.
# For a whole replication, with a study and a verdict, follow [Unknown images](unknowns.ipynb).

# %% tags=["hide-input"]
import torch
import torch.nn.functional as F

from lossbook import evidence, labels, mnist, osda, plots, stats
from lossbook.chapter import Chapter
from lossbook.runs import table

chapter = Chapter("own_loss", mnist.Config, osda.Config)
topic = evidence.topic("features")  # book/studies/features.py

# Names for figures and tables.
labels.LABELS.update(
    contrastive="Contrastive loss", proxy="Proxy loss", squared_error="Squared error"
)

# %% tags=["parameters"]
temperature = 1.0  # T, a setting of this chapter's proxy loss
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
size = 28  # the side to which images are resized, in pixels
augment = None  # None, or flip_crop for random flips and crops of training images
width = 2  # the number of feature dimensions
network = "small"  # small, lenets++, conv4 or resnet
epochs = 1  # passes over the images
lr = None  # peak learning rate; None takes the schedule's default
batch_size = 128  # images in a step
images = 20000  # training images to use; few, as your losses are never cached
steps = 500  # training steps for the boundary losses
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## A loss on features
#
# Write a function that takes the features and labels of `B` images, with the shapes `(B, width)`
# and `(B,)`, and returns one number. This *contrastive loss* pulls images of one class together, and
# pushes others apart until their distance $d$ is 1:
#
# $$
# L = \operatorname*{mean}_{\text{same class}} d^2 + \operatorname*{mean}_{\text{different classes}} \max(0, 1 - d)^2 .
# $$


# %%
def contrastive(features, labels):
    known = labels >= 0  # An image with no class has the label -100.
    features, labels = features[known], labels[known]
    distance = torch.cdist(features, features)
    same = labels[:, None] == labels
    pull = distance[same].square().mean()
    push = (1 - distance[~same]).relu().square().mean()
    return pull + push


own = mnist.train_custom(p.configs(mnist.Config), contrastive, "contrastive")

# %% [markdown]
# ## A loss with settings and weights
#
# Write such a loss as [a class](manual/api.md#your-own-feature-loss). Its annotated attributes are its
# settings, and become columns of the results. `build` makes the weights that the optimiser trains,
# and `scores` says how it classifies.
#
# This one learns a point $q_j$ for each class, a *proxy*, and scores a class by how near its proxy is
# to the feature $x$. A lower temperature $T$ sharpens the probabilities:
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
# can set it and a [sweep](manual/sweeps.md) can vary it. `lossbook new NAME` starts a chapter for a
# loss of your own.
#
# Now compare with three of the book's losses.

# %%
runs = []
for name in ("softmax", "center", "triplet"):
    runs += mnist.train_all(p.configs(mnist.Config, loss=name))
runs += own

# %% tags=["hide-input"]
chapter.figure(
    plots.features.feature_grid(runs[:: len(p.seeds)], columns=3),
    "own_features",
    caption="Test features under three of the book's losses and two new ones. "
    + topic.live(runs[:1]),
    alt="Five scatter plots of features by class, one for each loss",
)
measures = ["accuracy", "nearest_center_accuracy", "knn_accuracy", "within_between"]
chapter.table(
    stats.summary(table(runs), ["loss"], topic.scores(runs, measures)),
    "own_features",
    "Test scores under each loss. " + topic.live(runs),
)

# %% [markdown]
# The triplet and contrastive losses have no classifier, so compare them by the
# [other measures](softmax.ipynb#measuring-the-spread). The learning rate was chosen for the book's
# losses, so this is a first look, not a fair comparison.
#
# ## A boundary loss
#
# In open-set adaptation, a [boundary loss](boundary_losses.ipynb#adversarial-training) acts on $p$,
# the probability that an image is of an unknown class. It takes the logits $z$ of $p$ and a target
# $t$, and returns one loss for each $z$. Any further argument with a default is a setting. In place of
# the usual binary cross-entropy (BCE), we try the squared error $4 (p - t)^2$, whose gradient fades as
# $p$ nears 0 or 1.


# %%
def squared_error(z, t):
    return 4 * (z.sigmoid() - t).square()


adapted = osda.train_all(p.configs(osda.Config, loss="bce"))
adapted += osda.train_all(p.configs(osda.Config, loss=squared_error))

# %% tags=["hide-input"]
trained = f"Trained live on Office-31, from Amazon to Webcam, for {p.steps:,} steps"
chapter.figure(
    plots.adaptation.unknown_histograms(adapted[:: len(p.seeds)], known=10),
    "own_boundary",
    caption="The probability of unknown for each target image, under each loss. "
    f"{trained}, {topic.seeds_of(adapted[:1])}",
    alt="Histograms of the probability of unknown, for known and unknown images, under two losses",
)
chapter.table(
    stats.summary(table(adapted), ["loss"], ["os_star", "unk", "hos"]),
    "own_boundary",
    "Mean recall of the known classes (OS*), recall of unknown images (UNK), and their "
    f"harmonic mean (HOS). {trained}, {topic.seeds_of(adapted)}",
)
results = chapter.results(runs + adapted)

# %% [markdown]
# An image is called unknown when that is its likeliest class, which can happen well below $p = 0.5$.
# So UNK can be far higher than the right half of a histogram suggests. Before you call a new loss
# better, [vary its weight](osda_sensitivity.ipynb#a-fair-contest).
#
# ## Exercises
#
# **1.** Remove the pushing term from `contrastive`. What happens?
#
# <details><summary>Solution</summary>
#
# Only the pull remains, so the features collapse to a point, and the run's status says so.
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
# **2.** One seed cannot tell a better loss from a lucky run. Repeat the chapter with three.
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/own_loss.ipynb out.ipynb -p seeds '[0,1,2]'
# ```
#
# Each table now gives a 95% interval after ±. See how many of the differences exceed it.
#
# </details>
