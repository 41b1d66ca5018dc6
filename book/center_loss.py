# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Center loss
#
# [Softmax loss](softmax.ipynb) separates the classes, but leaves the features of each one widely
# spread. Can a second term make them compact? [Wen et al. (2016)](references.md#wen-et-al-2016)
# give every class a centre, and penalise each feature's distance from it. **On MNIST this turns each
# class into a tight cluster**, and all three of the paper's claims about the method hold:
#
# 1. Centres updated from mini-batches can replace means over the whole training set.
# 2. Updating them slowly keeps a few mislabelled images from disturbing them.
# 3. Softmax loss must stay: center loss alone collapses all features to a point.

# %% tags=["hide-input"]
import torch

from lossbook import evidence, losses, mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records
from lossbook.runs import table

chapter = Chapter("center_loss", mnist.Config, loss="center")
topic = evidence.topic("features")  # book/studies/features.py

# %% tags=["parameters"]
lam = 0.1  # λ, the weight of the center loss
alpha = 0.5  # α, the rate at which centres move, from 0 to 1
label_noise = 0.0  # the share of training images that get a wrong label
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
# ## The loss
#
# Let $x$ be an image's feature vector, and $c_y$ the centre of its class. The network minimises
# softmax loss $L_S$ plus center loss $L_C$, which has the weight λ:
#
# $$
# L = L_S + \lambda L_C, \qquad L_C = \tfrac12 \lVert x - c_y \rVert^2 .
# $$
#
# The ideal centre is the mean feature of its class, but computing that would take a pass over the
# training set at every step. Instead, a class $j$ with $n_j$ images in the batch moves its centre
# towards them, at a rate α:
#
# $$
# \begin{aligned}
# \Delta c_j &= \frac{\sum_{i:\, y_i = j} (c_j - x_i)}{1 + n_j}, \\
# c_j &\leftarrow c_j - \alpha\, \Delta c_j .
# \end{aligned}
# $$
#
# Neither the optimiser nor λ plays any part in this update.

# %% tags=["remove-input"]
show.source(losses.CenterLoss)

# %% [markdown]
# Check it by hand. Two images of class 0 lie at $(2, 0)$ and $(4, 0)$, and its centre is at the
# origin. Their mean loss is $\tfrac12 (4 + 16) / 2 = 5$. Then $\Delta c_0 = (-6, 0) / 3$, so at α = 0.5
# the centre moves to $(1, 0)$. Class 1 has no image in the batch, so its centre does not move.

# %%
center_loss = losses.CenterLoss(classes=2, width=2, alpha=0.5)
loss = center_loss(torch.tensor([[2.0, 0.0], [4.0, 0.0]]), torch.tensor([0, 0]))
print(f"loss {loss:g}, centres {center_loss.centers.tolist()}")

# %% [markdown]
# ## With and without center loss
#
# Both runs start from the same weights, and see the same batches.

# %%
configs = p.configs(mnist.Config, loss="center", replay=p.demos)
reference = [config.replace(loss="softmax") for config in configs] if p.demos else []
runs = mnist.train_all(reference + configs)
results = chapter.results(runs[len(reference) :])
run = runs[len(reference)]

# %% tags=["hide-input"]
chapter.figure(
    plots.features.feature_grid(runs[:: len(configs)]),
    "beside_softmax",
    caption="Test features. White dots are the learned centres. " + topic.live([run]),
    alt="Scatter plots of features by class, one for each loss",
)
measures = ["accuracy", "nearest_center_accuracy", "within", "within_between"]
chapter.table(
    stats.summary(table(runs), ["loss"], topic.scores(runs, measures)),
    "measures",
    "Test scores under each loss. " + topic.live(runs),
)

# %% [markdown]
# Compare the shapes, and then the axes: center loss can also shrink the whole picture. The
# [within / between spread](softmax.ipynb#measuring-the-spread) ignores that change of scale.

# %% tags=["hide-input"]
chapter.figure(
    topic.formation(run),
    "formation",
    caption="Test features during training with center loss. White dots are the centres. "
    + topic.live([run]),
    alt="Scatter plots of features by class, from early in training to its end",
    slider=plots.sliders.replay_slider([run]) if p.demos else None,
)

# %% [markdown]
# All centres start at the origin. Softmax loss must first separate the classes by angle. Only then
# can the centres move apart, and each gather its class.
#
# ## Do mini-batch centres find the true means?
#
# After training, we can compute the true class means. The relative *centre error* is the mean
# distance from a centre to its true mean, divided by the typical distance of a class mean from the
# overall mean.

# %% tags=["hide-input"]
# A run that diverged, or is tested on new classes, has no class means.
if "class_means" in run.arrays:
    chapter.figure(
        topic.centers_and_means(run),
        "centers_and_means",
        caption="Training features, with each class's learned centre and true mean. The "
        f"centre error is {run['center_error']:.2g}. " + topic.live([run]),
        alt="Training features, with a dot for each centre and a cross for each mean",
    )

# %% [markdown]
# ## What α is for
#
# A centre is a running average, and a larger α gives it a shorter memory. To isolate that, we
# freeze the trained features, give 5% of the images a wrong label, and run only the centre update.

# %% tags=["hide-input"]
if run.status == "ok" and "class_means" in run.arrays:
    paths = {f"α = {rate}": topic.center_path(run, rate, 0.05) for rate in (0.05, 0.5, 1)}
    chapter.figure(
        topic.center_paths(paths, run["class_means"][0]),
        "alpha",
        caption="The path of the first class's centre over 200 batches, with 5% of labels "
        "wrong. The true mean is marked in black. " + topic.live([run]),
        alt="Three paths of one centre, at a small, a middling and a large alpha",
    )

# %% [markdown]
# The centre jitters as mislabelled images come and go, and a smaller α averages that away. The centre also
# drifts towards the other classes. No α removes the drift, because a running average settles on the
# mean of all that it is given. Next, we train the whole network with wrong labels:

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.against(
        records.table("center_alpha"),
        "label_noise",
        ["center_error", "accuracy"],
        hue="alpha",
    ),
    "alpha_recorded",
    caption="Center loss at λ = 0.1 against the share of wrong labels: small network on "
    "MNIST. Bars are 95% intervals. " + records.label("center_alpha"),
    alt="Centre error and accuracy against label noise, with a line for each alpha",
)

# %% [markdown]
# With a few wrong labels, a smaller α keeps the centres nearer the true means, as the paper claims.
# It does so on clean labels too, and in both cases accuracy hardly depends on α. With a fifth of the
# labels wrong, the error is far larger, accuracy drops, and the three rates cannot be told apart.
#
# ## Without softmax
#
# On its own, center loss has a perfect and useless minimum: send every image to one point. Here all
# the digits end in one speck, which the plot magnifies. The other two seeds collapse too.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.features.feature_grid(
        records.load("center_only", seed=0), title="Center loss alone"
    ),
    "center_only",
    caption="Test features under center loss alone: small network on MNIST, seed 0. "
    "Recorded in the study center_only.",
    alt="Features of all digits mixed together in a tiny region, marked as collapsed",
)

# %% [markdown]
# ## With the paper's network
#
# The authors' code trains their network, LeNets++, for 10,000 steps at λ = 0.01.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.features.feature_grid(
        [records.load("lenets_authors", lam=lam)[0] for lam in (0, 0.01)]
    ),
    "authors_recorded",
    caption="Test features of LeNets++ on MNIST, on the authors' schedule, seed 0. "
    "Recorded in the study lenets_authors.",
    alt="Long petals without center loss, and compact clusters around white centres with it",
)
recorded = topic.by_training().query("network == 'lenets++' and lam in (0, 0.01)")
chapter.table(
    stats.summary(
        recorded,
        ["training", "lam"],
        ["accuracy", "nearest_center_accuracy", "within_between"],
    ),
    "measures_recorded",
    "Test scores on MNIST without center loss (λ = 0) and with it. "
    + topic.recorded("lenets_authors", "lenets"),
)

# %% [markdown]
# This is the paper's picture: small clusters on a ring. On the authors' schedule, the nearest class
# mean now does as well as the classifier, whose own accuracy hardly changes. Two epochs of our
# [short schedule](departures.md#center-loss) leave the clusters looser. But only its rows have
# several seeds, so the verdicts use that schedule, at λ = 0.1.
#
# ## Verdicts

# %% tags=["remove-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.center_loss_claims()),
    "verdicts",
    "Wen et al.'s claims about center loss. "
    + topic.recorded("lenets", "center_alpha", "center_only"),
)
show.source(topic.center_loss_claims, folded="How the claims are computed")

# %% [markdown]
# [One rule](evidence.ipynb#the-rule-for-verdicts) gives each verdict. We follow the paper's centre
# update, which the authors' code does not: see [Departures](departures.md#center-loss).
#
# ## Exercises
#
# **1.** Why is the denominator $1 + n_j$, and not $n_j$? With α = 1, how far does a centre move
# towards one image, and towards a hundred?
#
# <details><summary>Solution</summary>
#
# It avoids 0/0 for a class that is absent from the batch, and it trusts few images less than many.
# The centre moves $n_j / (1 + n_j)$ of the way: a half for one image, nearly all for a hundred.
#
# ```python
# import torch
#
# from lossbook.losses import CenterLoss
#
# for count in (1, 100):
#     loss = CenterLoss(classes=1, width=1, alpha=1)
#     loss(torch.ones(count, 1), torch.zeros(count, dtype=torch.long))
#     print(count, loss.centers.item())
# ```
#
# </details>
#
# **2.** Predict the picture at α = 0, then run it.
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/center_loss.ipynb out.ipynb -p alpha 0 -p epochs 1 -p demos false
# ```
#
# The centres never leave the origin, so the loss only penalises the length of each feature. The
# classes still separate by angle, with all ten white dots in the middle.
#
# </details>
