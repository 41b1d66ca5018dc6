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
# [Softmax loss](softmax.ipynb) leaves each class spread along a petal. [Wen et al.
# (2016)](references.md#wen-et-al-2016) give every class a centre, and charge each image for its
# distance from it. They make three claims about how this works:
#
# 1. Centres updated from mini-batches can stand in for means over the whole training set.
# 2. A rate α keeps a few mislabelled images from disturbing the centres.
# 3. Softmax loss must stay: center loss alone collapses all features to a point.

# %% tags=["hide-input"]
import torch

from lossbook import losses, mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, records
from lossbook.runs import table

chapter = Chapter("center_loss")

# %% tags=["parameters"]
lam = 0.1  # λ, the weight of the center loss
alpha = 0.5  # α, the rate at which centres move, from 0 to 1
label_noise = 0.0  # the share of training images that get a wrong label
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
width = 2  # the number of feature dimensions
network = "small"  # small or lenets++
schedule = "short"  # short (our recipe) or authors (10,000 steps of SGD)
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
# ## The loss
#
# With $c_y$ the centre of the true class, the network minimises softmax loss $L_S$ plus center loss
# $L_C$, which has the weight λ:
#
# $$
# L = L_S + \lambda L_C, \qquad L_C = \tfrac12 \lVert x - c_y \rVert^2 .
# $$
#
# The ideal centre is the mean feature of its class, but that would take a pass over the training
# set at every step. Instead, after each batch, a class $j$ with $n_j$ images in the batch moves its
# centre part of the way towards them:
#
# $$
# \begin{aligned}
# \Delta c_j &= \frac{\sum_{i:\, y_i = j} (c_j - x_i)}{1 + n_j}, \\
# c_j &\leftarrow c_j - \alpha\, \Delta c_j .
# \end{aligned}
# $$
#
# The rate α sets how far. The optimiser plays no part in this step, and neither does λ.
#
# In the code, look for the lines that set `loss` and `delta`. The helpers around them check the
# input, and look after low precision and training in several processes.

# %% tags=["remove-input"]
show.source(losses.CenterLoss)

# %% [markdown]
# Check it by hand. Two images of class 0 lie at $(2, 0)$ and $(4, 0)$, and its centre is at the
# origin. The loss is $\tfrac12 (4 + 16) / 2 = 5$. Then $\Delta c_0 = (-6, 0) / 3$, so at α = 0.5
# the centre moves to $(1, 0)$. Class 1 has no image in the batch, and its centre stays put.

# %%
center_loss = losses.CenterLoss(classes=2, width=2, alpha=0.5)
loss = center_loss(torch.tensor([[2.0, 0.0], [4.0, 0.0]]), torch.tensor([0, 0]))
print(f"loss {loss:g}, centres {center_loss.centers.tolist()}")

# %% [markdown]
# ## Beside softmax
#
# Unless you turn `demos` off, softmax loss is trained too, from the same starts and on the same
# batches. Only the loss differs.

# %%
asked = p.configs(mnist.Config, loss="center", replay=p.demos)
reference = [config.replace(loss="softmax") for config in asked] if p.demos else []
runs = mnist.train_all(reference + asked)
results = chapter.results(runs[len(reference) :])
run = runs[len(reference)]

# %% tags=["hide-input"]
chapter.figure(
    plots.features.feature_grid(runs[:: len(asked)]),
    "beside_softmax",
    caption="Test features, trained live. Any white dots are learned centres.",
    alt="Scatter plots of features by class, one for each loss",
)
measures = ["accuracy", "nearest_center_accuracy", "within", "within_between"]
chapter.table(stats.summary(table(runs), ["loss"], measures), "measures", "Live.")

# %% [markdown]
# Compare the shapes, and then the numbers on the axes. A pull towards the centres acts along each
# petal, where softmax loss hardly resists it, and it can change the scale of the whole picture too.
#
# ## How the clusters form

# %% tags=["hide-input"]
chapter.figure(
    plots.features.formation(run),
    "formation",
    caption="Test features during the live run, with any centres as white dots.",
    alt="Scatter plots of features by class, from early in training to its end",
    slider=plots.sliders.replay_slider([run]) if p.demos else None,
)

# %% [markdown]
# All centres start at the origin. Watch the order of events: softmax loss has to fan the classes
# out by angle before their centres can part, and only then can each centre gather its class.
# On the website you can play this, and see the image behind any dot. At width 2, the tint there is
# the class that a point would get.
#
# ## Do mini-batch centres find the true means?
#
# No centre ever sees more than one batch at a time. After training, we can afford the full pass
# that the update avoids, and compare.

# %% tags=["hide-input"]
chapter.figure(
    plots.features.centers_and_means(run),
    "centers_and_means",
    caption="The live run's centres, and the mean of all the training images of each class.",
    alt="Training features, with each learned centre and each true class mean marked",
)
chapter.table(stats.summary(results, ["lam"], ["center_error"]), "center_error", "Live.")

# %% [markdown]
# Where the update works, each cross sits inside its ring. `center_error` is the mean distance
# between the two, divided by √`between`, which is roughly how far a class lies from the middle: the
# picture's *radius*.
#
# ## What α is for
#
# A centre is a running average, and α sets how short its memory is. To see that alone, freeze the
# features of the live run, give one training image in twenty a wrong label, and replay the update.

# %% tags=["hide-input"]
if run.status == "ok":
    paths = {
        f"α = {rate}": mnist.replay_centers(run, rate, 0.05)[:, 0]
        for rate in (0.05, 0.5, 1)
    }
    chapter.figure(
        plots.features.center_paths(paths, run["class_means"][0]),
        "alpha",
        caption="The path of the first class's centre over 200 batches, with 5% of labels wrong. "
        "The black cross is the true mean of the class.",
        alt="Three paths of one centre, at a small, a middling and a large alpha",
    )

# %% [markdown]
# Two things happen. The centre *jitters* as wrong images come and go, and a smaller α averages that
# away. It also *drifts* from the true mean towards the other classes. No α can cure the drift, because
# a running average settles on the mean of whatever it is fed.
#
# The recorded study trains the small network on wrong labels, at λ = 0.1.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.against(
        records.table("center_alpha"),
        "label_noise",
        ["center_error", "accuracy"],
        hue="alpha",
    ),
    "alpha_recorded",
    caption="Centre error and accuracy against the share of wrong labels. "
    + records.label("center_alpha"),
    alt="Centre error and accuracy against label noise, with a line for each alpha",
)

# %% [markdown]
# With a few wrong labels, a smaller α keeps the centres nearer the true means, as the paper claims.
# It does so on clean labels too, since batches are noisy in any case, and accuracy hardly depends
# on α. With a fifth of the labels wrong the drift takes over: the error is far larger, accuracy
# drops, and the three rates cannot be told apart.
#
# ## Without softmax
#
# On its own, center loss has a perfect and useless minimum: send every image to one point.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.features.feature_grid(
        records.load("center_only", seed=0), title="center loss alone"
    ),
    "center_only",
    caption="Test features under center loss alone, from the first seed. "
    + records.label("center_only"),
    alt="Features of all digits mixed together in a tiny region, marked as collapsed",
)

# %% [markdown]
# Read the span that is printed under the axes: this is a speck, with the digits mixed inside it.
#
# ## At the paper's scale
#
# The authors' released example trains LeNets++ for 10,000 steps at λ = 0.01. Here is that
# schedule with and without center loss, from the same start.

# %% tags=["hide-input", "recorded"]
pictured = [
    run for lam in (0, 0.01) for run in records.load("lenets_authors", lam=lam, seed=0)
]
chapter.figure(
    plots.features.feature_grid(pictured),
    "authors_recorded",
    caption="Test features of LeNets++ on the authors' schedule. "
    + records.label("lenets_authors"),
    alt="Long petals without center loss, and compact clusters around white centres with it",
)
recorded = records.table("lenets_authors", "lenets").query("lam in (0, 0.01)")
chapter.table(
    stats.summary(recorded, ["schedule", "lam"], measures),
    "measures_recorded",
    "LeNets++. " + records.label("lenets_authors", "lenets"),
)

# %% [markdown]
# This is the paper's picture. The petals have become dots on a ring, and the nearest class mean now
# does as well as the classifier. Accuracy itself stays where it was. At this λ our short recipe
# gets only part of the way: its `within_between` is larger. One run gives no interval, so the
# verdicts below use the short recipe, at this chapter's default λ.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(claims.features.center_loss()),
    "verdicts",
    "Computed from LeNets++ at λ = 0.1. † From the small network.",
)

# %% [markdown]
# The paper sums both losses over the batch, where we average both, which keeps the meaning of λ. We
# follow the paper's centre update, which its authors' code does not: see
# [Departures](departures.md#center-loss).
#
# ## Exercises
#
# **1.** Why is the denominator $1 + n_j$, and not $n_j$? With α = 1, how far does a centre move
# towards a single image? And towards a hundred identical ones?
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
# classes still part by angle, with all ten white dots in the middle.
#
# </details>
