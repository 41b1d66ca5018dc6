# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # CosFace and ArcFace
#
# [Softmax loss](softmax.ipynb) tells classes apart by angle, and asks only that an image lie on the
# right side of a boundary, and far from the origin. [Center loss](center_loss.ipynb) asks for more
# with a second term, and [triplet loss](triplet.ipynb) with a margin, at the price of mining.
# [CosFace (Wang et al., 2018)](references.md#wang-et-al-2018) and
# [ArcFace (Deng et al., 2019)](references.md#deng-et-al-2019) put the margin into softmax loss
# itself. Both claim that **a margin makes the classes more compact, and easier to tell apart.**

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import torch

from lossbook import mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, records
from lossbook.evidence.claims import margins
from lossbook.losses import ArcFaceLoss, CosFaceLoss, MarginLoss
from lossbook.runs import table

chapter = Chapter("margins")

# %% tags=["parameters"]
losses = ["cosface", "arcface"]  # the losses to train
scale = 10.0  # s, which turns cosines into logits
margin = 0.1  # m: off the cosine for cosface, onto the angle (radians) for arcface
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
width = 2  # the number of feature dimensions
network = "small"  # small or lenets++
schedule = "short"  # short (our recipe) or authors (Wen's 10,000 steps of SGD)
epochs = None  # passes over the images; None takes the schedule's default
lr = None  # peak learning rate; None takes the schedule's default
batch_size = 128  # images in a step
images = None  # the most training images to use, and test images; None takes all
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also make the runs that only illustrate, and the replay
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The losses
#
# Softmax's score for class $j$ is $\lVert w_j \rVert \, \lVert x \rVert \cos\theta_j$, where
# $\theta_j$ is the angle between the feature and that class's weight. A network can lower the loss
# just by making its features longer, which is what draws the petals. So first take both lengths
# away, and put a fixed scale $s$ in their place. Then handicap the true class $y$:
#
# $$
# L = -\log \frac{e^{s\,\psi}}{e^{s\,\psi} + \sum_{j \ne y} e^{s \cos\theta_j}},
# $$
#
# $$
# \psi = \begin{cases}
# \cos\theta_y - m & \text{CosFace} \\
# \cos(\theta_y + m) & \text{ArcFace.}
# \end{cases}
# $$
#
# The true class now has to win by the margin $m$. The two losses differ in nothing else, and at
# $m = 0$ they are the same.

# %% tags=["remove-input"]
show.source(MarginLoss, CosFaceLoss, ArcFaceLoss)

# %% [markdown]
# The margin needs the label, so it belongs to training alone. `scores`, which predicts, takes no
# label.
#
# Check it by hand, with $s = 10$ and two class weights along the axes. The feature $(3, 4)$ has the
# cosines 0.6 and 0.8, and belongs to the second class. With no margin it costs
# $\log(1 + e^{6 - 8}) \approx 0.13$. CosFace at $m = 0.2$ lowers 0.8 to 0.6, a tie, which costs
# $\log 2 \approx 0.69$. ArcFace widens the angle from 0.64 to 0.84 radians, whose cosine is 0.665,
# and so charges $\log(1 + e^{6 - 6.65}) \approx 0.42$.

# %%
for kind, m in [(CosFaceLoss, 0), (CosFaceLoss, 0.2), (ArcFaceLoss, 0.2)]:
    loss = kind(classes=2, width=2, scale=10, margin=m)
    loss.classifier.weight.data = torch.eye(2)
    print(
        f"{kind.__name__}, m = {m}: {loss(torch.tensor([[3.0, 4.0]]), torch.tensor([1])):.2f}"
    )

# %% [markdown]
# ## Beside the other three
#
# Under one seed, every loss has the same start and the same batches. Softmax, center and triplet
# loss keep the defaults of their chapters.

# %%
asked = p.configs(mnist.Config, replay=p.demos)
others = [
    name for name in ("softmax", "center", "triplet") if p.demos and name not in p.losses
]
runs = mnist.train_all([asked[0].replace(loss=name) for name in others] + asked)
results = chapter.results(runs[len(others) :])
pictured = [run for run in runs if run.settings["seed"] == p.seeds[0]]

# %% [markdown]
# To see what a run has learned, ask it to classify every point of the plane.


# %%
def classify(run, points):
    points = torch.from_numpy(points)
    scores = run.objective.scores(points)
    if scores is None:  # With no classifier, the nearest class mean wins.
        scores = -torch.cdist(points, torch.from_numpy(run["class_means"]))
    return scores.argmax(dim=1).numpy()


# %% tags=["hide-input"]
chapter.figure(
    plots.regions.decision_regions(pictured, classify),
    "regions",
    caption="Test features, trained live. At width 2, the tint is the class that a point would get.",
    alt="Scatter plots of features by class under each loss, over the regions of the classes",
)
measures = ["accuracy", "knn_accuracy", "within_between"]
chapter.table(stats.summary(table(runs), ["loss"], measures), "live", "Live.")

# %% [markdown]
# In the plane, a classifier with no bias cuts wedges that meet at the origin, whichever loss
# trained it. What differs is where in its wedge a class lies. The margin losses see only a
# feature's direction, so we draw and measure their features at unit length, as we do triplet's.
# That alone flatters `within_between`, since it throws away the spread along each petal. The fair
# control for the margin is the same loss at $m = 0$, which comes [below](#the-margin-swept).
#
# ## The wedges move too
#
# A classifier's weights are learned with the features, so its boundaries turn to meet the classes.
# On the website you can play this, and see the image behind any dot.

# %% tags=["hide-input"]
if p.demos:
    chapter.replay(
        pictured[len(others) :],
        "replay",
        "Test features during the live runs. "
        "At width 2, the tint is the class that a point would get.",
    )

# %% [markdown]
# Watch the neighbourhood of a boundary. An image that is only just on the right side of it has not
# yet won by the margin, so the loss keeps pushing it away.
#
# ## The band that the margin keeps clear
#
# A direction is inside the margin if its best class would lose once handicapped. An image there is
# charged as if it were wrong, even when it is right.


# %%
def inside_margin(run, points):
    best, second = run.objective.scores(torch.from_numpy(points)).topk(2).values.T
    return (run.objective.head.lowered(best) < second).numpy()


# %% tags=["hide-input"]
with_margin = [run for run in pictured if run.settings["loss"] in ("cosface", "arcface")]
if p.width == 2 and with_margin:
    chapter.figure(
        plots.regions.unrolled(with_margin, grey=inside_margin),
        "bands",
        caption="The circle of the live runs, unrolled. Grey directions are inside the margin.",
        alt="Histograms of the angles of test features by class, with grey bands between classes",
    )
else:
    show.text("The bands are drawn for cosface and arcface at width 2.")

# %% [markdown]
# A decision boundary runs down the middle of each band. Note the log scale, which lets single
# images show. ArcFace's band is $m$ radians wide, wherever there is room for it. CosFace's depends
# on how far apart the two weights are, because the cosine of a small angle changes slowly. With ten
# evenly spaced classes and a small $m$ it is about three times as wide, so equal values of $m$ are
# not equal handicaps.
#
# ## The margin, swept
#
# On faces, in 512 dimensions, ArcFace's authors use $s = 64$ and $m = 0.5$, and find 0.35 best for
# CosFace. A circle has far less room: ten classes on it are 0.63 radians apart. The recorded study
# goes from no margin up to theirs, at $s = 10$.

# %% tags=["hide-input", "recorded"]
swept = records.table("margins")
chapter.figure(
    plots.trends.against(swept, "margin", ["accuracy", "within_between"], hue="loss"),
    "swept",
    caption="The small network on MNIST, with 95% intervals. " + records.label("margins"),
    alt="Accuracy and scale-free spread against the margin, for CosFace and ArcFace",
)
summary = stats.summary(
    swept, ["loss", "margin"], ["accuracy", "knn_accuracy", "within_between"]
)
chapter.table(summary, "swept", "The same, as numbers.")

# %% [markdown]
# A small margin moves neither measure by more than the seeds do. For a sense of that noise, compare
# the two rows at $m = 0$: they are the same loss, and only rounding sends their runs apart.
#
# A large margin does harm: CosFace loses accuracy with every seed at the two widest, and ArcFace
# with one seed at the widest. (Three seeds that far apart give an interval that reaches past 100.)
# The angles show what goes wrong.

# %% tags=["hide-input", "recorded"]
chosen = [
    *records.load("margins", seed=0, loss="arcface", margin=0),
    *records.load("margins", seed=0, margin=0.35),
]
chapter.figure(
    plots.regions.unrolled(chosen, title="{loss}, m = {margin:g}"),
    "swept_angles",
    caption="Angles of test features, from the first seed. " + records.label("margins"),
    alt="Histograms of the angles of test features by digit, with no margin and a wide one",
)

# %% [markdown]
# Where a margin cannot be met by all ten classes, as in CosFace's panel, the network gives some of
# them up. They crowd together, which leaves the others room to meet it. Each class stays narrow, so
# `within_between` does not notice.
#
# Where the margin fits, as in the last panel, the peaks do get narrower. `within_between` misses
# that too. It is a mean of squares, ruled by the few images that land on another digit's peak. A
# median ignores those.

# %% tags=["hide-input", "recorded"]
medians = []
for run in records.load("margins", seed=0):
    features, labels = run["test_features"], run["test_labels"]
    own_mean = mnist.measures.class_means(features, labels)[labels]
    median = np.median(np.linalg.norm(features - own_mean, axis=1))
    medians.append(run.settings | {"median": median})
chapter.table(
    pd.DataFrame(medians).pivot(index="margin", columns="loss", values="median"),
    "medians",
    "The median distance from a test feature to its class's mean, in the first seed.",
)

# %% [markdown]
# The median falls as the margin grows to 0.2, as the papers would expect, and then levels off. But
# it is one seed, and we chose the measure after seeing the pictures, so it plays no part in the
# verdicts.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(margins.cosface_and_arcface()),
    "verdicts",
    "Computed from the small network. " + records.label("margins"),
)

# %% [markdown]
# On digits in the plane, the default margin moves accuracy by less than a point, if at all, which
# [our rule](evidence.ipynb#the-rule-for-verdicts) calls not replicated. Three seeds cannot tell
# whether it lowers the spread. That is a small test of a large claim. The papers train on thousands
# of people in hundreds of dimensions, and are scored on people whom training never saw.
# [Unseen classes](unseen.ipynb) comes closer to that. See also
# [Departures](departures.md#cosface-and-arcface).
#
# ## Exercises
#
# **1.** Ten class weights are evenly spaced on the circle, and a feature lies exactly on the weight
# of its own class. What is the widest margin that it still meets, under each loss?
#
# <details><summary>Solution</summary>
#
# Its own cosine is 1, and its neighbours' are $\cos 36°$. CosFace needs
# $m < 1 - \cos 36° \approx 0.19$, and ArcFace $m < 36° \approx 0.63$ radians. At those margins the
# three classes tie, and the loss is just above $\log 3$.
#
# ```python
# import math
#
# import torch
#
# from lossbook.losses import ArcFaceLoss, CosFaceLoss
#
# step = 2 * math.pi / 10
# angles = step * torch.arange(10)
# weights = torch.stack([angles.cos(), angles.sin()], dim=1)
# for kind, margin in [(CosFaceLoss, 1 - math.cos(step)), (ArcFaceLoss, step)]:
#     loss = kind(classes=10, width=2, scale=10, margin=margin)
#     loss.classifier.weight.data = weights
#     print(f"m = {margin:.2f}: {loss(weights, torch.arange(10)):.3f} against {math.log(3):.3f}")
# ```
#
# </details>
#
# **2.** Why is there a scale at all? In the same perfect layout, find the probability of the true
# class at $s = 1$, 10 and 64.
#
# <details><summary>Solution</summary>
#
# Cosines lie between −1 and 1, so at $s = 1$ even a perfect feature is far from certain, and costs
# nearly as much as one on its neighbour's weight. At $s = 64$ it is all but certain, and only
# images near or past a boundary are left with any gradient.
#
# ```python
# import torch
#
# cosines = (2 * torch.pi / 10 * torch.arange(10)).cos()
# for scale in (1, 10, 64):
#     print(scale, (scale * cosines).softmax(dim=0)[0].item())
# ```
#
# </details>
#
# **3.** CosFace breaks down on the circle at $m = 0.35$. Is the margin at fault, or the lack of
# room?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/margins.ipynb out.ipynb -p losses cosface -p margin 0.35 -p width 16 -p demos false
# ```
#
# The lack of room. In 16 dimensions ten weights can all be at right angles, where a feature on its
# own weight wins by a whole unit of cosine, and the accuracy comes back.
#
# </details>
