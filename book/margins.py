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
# [Softmax loss](softmax.ipynb) asks only that the true class get the highest score. What if it had
# to win by a *margin*? [CosFace (Wang et al., 2018)](references.md#wang-et-al-2018) and
# [ArcFace (Deng et al., 2019)](references.md#deng-et-al-2019) ask for that, and claim that it makes
# the classes more compact and easier to tell apart.
#
# On ten digits in two dimensions, **a small margin makes no clear difference, and a large one can do
# harm.** That is a weak test of papers about faces, so [the next chapter](unseen.ipynb) tests them
# on classes that training never saw.

# %% tags=["hide-input"]
import torch

from lossbook import evidence, mnist, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records
from lossbook.losses import ArcFaceLoss, CosFaceLoss, MarginLoss
from lossbook.runs import table

chapter = Chapter("margins", mnist.Config)
topic = evidence.topic("margins")  # book/studies/margins.py
features = evidence.topic("features")

# %% tags=["parameters"]
losses = ["cosface", "arcface"]  # the losses to train
scale = 10.0  # s, which turns cosines into logits
margin = 0.1  # m: off the cosine for cosface, onto the angle (radians) for arcface
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
size = 28  # the side to which images are resized, in pixels
augment = None  # None, or flip_crop for random flips and crops of training images
width = 2  # the number of feature dimensions
network = "small"  # small, lenets++, conv4 or resnet
schedule = "short"  # short (ours, a few epochs) or authors (10,000 steps of SGD)
epochs = None  # passes over the images; None takes the schedule's default
lr = None  # peak learning rate; None takes the schedule's default
batch_size = 128  # images in a step
images = None  # the most training images to use, and test images; None takes all
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also make the runs that only illustrate, and the replay
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The losses
#
# A linear classifier's score for class $j$ is $\lVert w_j \rVert \, \lVert x \rVert \cos\theta_j$,
# where $\theta_j$ is the angle between the feature vector $x$ and that class's weight $w_j$. A network
# can lower softmax loss just by making its features longer. So first remove both lengths, and put a
# fixed scale $s$ in their place. Then give the true class $y$ a lower value $\psi$ in place of its
# cosine:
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
# The true class now has to win by the margin $m$. At $m = 0$ the two losses are the same.

# %% tags=["remove-input"]
show.source(MarginLoss, CosFaceLoss, ArcFaceLoss)

# %% [markdown]
# The margin needs the label, so it applies in training alone.
#
# Check it by hand, with $s = 10$ and two class weights along the axes. The feature $(3, 4)$ has the
# cosines 0.6 and 0.8, and belongs to the second class. With no margin it costs
# $\log(1 + e^{6 - 8}) \approx 0.13$. CosFace at $m = 0.2$ lowers 0.8 to 0.6, a tie, which costs
# $\log 2 \approx 0.69$. ArcFace widens the angle from 0.64 to 0.84 radians, whose cosine is 0.665,
# and so costs $\log(1 + e^{6 - 6.65}) \approx 0.42$.

# %%
x, y = torch.tensor([[3.0, 4.0]]), torch.tensor([1])
for Loss, m in [(CosFaceLoss, 0), (CosFaceLoss, 0.2), (ArcFaceLoss, 0.2)]:
    loss = Loss(classes=2, width=2, scale=10, margin=m)
    loss.classifier.weight.data = torch.eye(2)
    print(f"{Loss.__name__}, m = {m}: {loss(x, y):.2f}")

# %% [markdown]
# ## Beside the other losses
#
# We also train softmax, [center](center_loss.ipynb) and [triplet](triplet.ipynb) loss, all
# from the same weights and on the same batches.

# %%
configs = p.configs(mnist.Config, replay=p.demos)
earlier = ["softmax", "center", "triplet"] if p.demos else []
others = [configs[0].replace(loss=name) for name in earlier if name not in p.losses]
runs = mnist.train_all(others + configs)
results = chapter.results(runs[len(others) :])

# %% tags=["hide-input"]
pictured = [run for run in runs if run.settings["seed"] == p.seeds[0]]
chapter.figure(
    topic.decision_regions(pictured),
    "regions",
    caption="Test features under each loss. Tints show the predicted class. "
    + features.live(pictured),
    alt="Scatter plots of features by class under each loss, over the regions of the classes",
)
measures = ["accuracy", "knn_accuracy", "within_between"]
chapter.table(
    stats.summary(table(runs), ["loss"], features.scores(runs, measures)),
    "live",
    "Test scores under each loss. " + features.live(runs),
)

# %% [markdown]
# The margin losses see only a feature's direction, so we draw and measure their features at unit
# length. That alone lowers the [within / between spread](softmax.ipynb#measuring-the-spread). The fair
# control is therefore the same loss at $m = 0$, [below](#varying-the-margin).

# %% tags=["hide-input"]
if p.demos:
    chapter.replay(
        pictured[len(others) :],
        "replay",
        "Test features during training. Tints show the predicted class. "
        + features.live(pictured),
    )

# %% [markdown]
# The classifier is learned too, so its boundaries turn to meet the classes.
#
# ## The band that the margin keeps clear
#
# A direction is *inside the margin* if lowering its highest cosine to $\psi$ would change the
# predicted class. The loss treats an image there as misclassified, and keeps pushing it away from the
# boundary.


# %%
def inside_margin(run, points):
    best, second = run.objective.scores(points).topk(2).values.T
    return run.objective.head.lowered(best) < second


# %% tags=["hide-input"]
with_margin = [run for run in pictured if run.settings["loss"] in ("cosface", "arcface")]
if p.width == 2 and with_margin:
    chapter.figure(
        topic.unrolled(with_margin, grey=inside_margin),
        "bands",
        caption="The angles of the test features of each class. Grey directions are inside "
        "the margin. " + features.live(with_margin),
        alt="Histograms of the angles of test features by class, with grey bands between classes",
    )
else:
    show.text("The bands are drawn only for CosFace and ArcFace at width 2.")

# %% [markdown]
# A decision boundary runs down the middle of each band. ArcFace's band is $m$ radians wide, wherever
# there is room for it. CosFace's widens as two weights get closer, because the cosine of a small
# angle changes slowly. With ten evenly spaced classes and a small $m$, it is about three times
# ArcFace's, so the same $m$ asks more of CosFace.
#
# ## Varying the margin
#
# On faces, in 512 dimensions, ArcFace's authors use $s = 64$ and $m = 0.5$, and find 0.35 best for
# CosFace. A circle has far less room: ten classes on it are 0.63 radians apart. We try margins
# from 0 to 0.5, at $s = 10$.

# %% tags=["hide-input", "recorded"]
chapter.table(
    stats.summary(records.table("margins"), ["loss", "margin"], measures),
    "swept",
    "Test scores at each margin: small network on MNIST, 2-D features. "
    + features.recorded("margins"),
)

# %% [markdown]
# Margins up to 0.2 change neither accuracy nor spread by more than the noise between seeds. (The two
# rows at $m = 0$ are the same loss, and differ only by floating-point error.) ArcFace at 0.35 is slightly
# more accurate than with no margin, with each seed, but that is the best of eight comparisons.
#
# A large margin lowers accuracy: for CosFace with every seed at 0.35 and 0.5, and for ArcFace with one
# seed at 0.5. The angles show why.

# %% tags=["hide-input", "recorded"]
chosen = [
    *records.load("margins", seed=0, loss="arcface", margin=0),
    *records.load("margins", seed=0, margin=0.35),
]
chapter.figure(
    topic.unrolled(chosen, title="{loss}, m = {margin:g}"),
    "swept_angles",
    caption="The angles of the test features of each digit: small network on MNIST, seed 0. "
    "Recorded in the study margins.",
    alt="Histograms of the angles of test features by digit, with no margin and a wide one",
)

# %% [markdown]
# When the ten classes cannot all meet the margin, as in CosFace's panel, some crowd together to leave
# the others room. Each class stays narrow, so the spread does not show the failure.
#
# When they can, as in the last panel, the peaks do get narrower. The spread misses that too: it is a
# mean of squares, dominated by the few images on another digit's peak. The median distance ignores
# those. It falls as the margin grows to 0.2, as the papers would expect, and then levels off. But we saved
# only one seed's features, and chose this measure afterwards, so it gets no verdict.

# %% tags=["hide-input", "recorded"]
chapter.table(
    topic.medians(),
    "medians",
    "The median distance from a unit-length test feature to its class mean: small network "
    "on MNIST, seed 0. Recorded in the study margins.",
)

# %% [markdown]
# ## Verdicts

# %% tags=["remove-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.claims()).drop(columns="tested on"),
    "verdicts",
    "The claims of CosFace and ArcFace, tested with a small network on MNIST. "
    + features.recorded("margins"),
)
show.source(topic.claims, folded="How the claims are computed")

# %% [markdown]
# A margin of 0.1 changes accuracy by less than a point, which
# [our rule](evidence.ipynb#the-rule-for-verdicts) calls "not supported here". Three seeds cannot tell
# whether it lowers the spread. [Departures](departures.md#cosface-and-arcface) lists how far this test
# is from the papers'.
#
# ## Exercises
#
# **1.** Ten class weights are evenly spaced on the circle, and a feature lies exactly on that of its
# class. What is the largest margin that it meets, under each loss?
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
# for Loss, margin in [(CosFaceLoss, 1 - math.cos(step)), (ArcFaceLoss, step)]:
#     loss = Loss(classes=10, width=2, scale=10, margin=margin)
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
# The lack of room. In 16 dimensions ten weights can all be at right angles, so that a feature on its
# own weight wins by a cosine of 1 against 0, and the accuracy comes back.
#
# </details>
