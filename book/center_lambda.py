# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The weight of center loss
#
# In $L = L_S + \lambda L_C$, the weight λ sets how hard each class is pulled towards its centre.
# Figure 3 of [Wen et al. (2016)](references.md#wen-et-al-2016) shows four values of λ, with petals
# that shrink to dots on a ring. The claim: **spread falls as λ grows.**
#
# That figure has no numbers on its axes. So it cannot tell us whether the clusters get tighter
# relative to the gaps between them, or by how much the whole picture shrinks. Here we keep the
# numbers.

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

from lossbook import mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, records

chapter = Chapter("center_lambda")

# %% tags=["parameters"]
lams = [0, 0.001, 0.01, 0.1, 1]  # the values of λ; 0 is softmax loss alone
alpha = 0.5  # α, the rate at which centres move, from 0 to 1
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
demos = True  # also replay the training
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Two kinds of spread
#
# With $\mu_y$ the mean feature of an image's class and $\mu$ the mean of all features,
#
# $$
# \begin{aligned}
# \text{within} &= \operatorname{mean} \lVert x - \mu_y \rVert^2, \\
# \text{between} &= \operatorname{mean} \lVert \mu_y - \mu \rVert^2 .
# \end{aligned}
# $$

# %% tags=["remove-input"]
show.source(mnist.measures.spread)

# %% [markdown]
# With each centre at its class mean, $L_C$ is half of `within`, so training is bound to lower it.
# But there is a cheap way to do that: halve every feature, and double the classifier's weights. No
# prediction changes. Try it on ten pairs of points:

# %%
digits = np.repeat(range(10), 2)
points = np.column_stack([digits, np.tile([-1.0, 1.0], 10)])
for scale in (1, 0.5):
    spread = mnist.measures.spread(scale * points, digits)
    print(
        f"scale {scale}:",
        ", ".join(f"{name} {value:.3g}" for name, value in spread.items()),
    )

# %% [markdown]
# `within` falls fourfold, while the ratio `within_between` does not move. Only a fall in the ratio
# means that the *shape* has changed.
#
# ## Wen's figure, with its scales

# %%
runs = mnist.train_all(p.configs(mnist.Config, loss="center", replay=p.demos))
results = chapter.results(runs)

# %% tags=["hide-input"]
first = [run for run in runs if run.settings["seed"] == p.seeds[0]]
pulled = [run for run in first if run.settings["lam"] > 0] or first
chapter.figure(
    plots.features.feature_grid(pulled),
    "lambda_grid",
    caption="Test features for each λ, trained live. White dots are the centres. "
    "Each panel has its own scale.",
    alt="A grid of scatter plots of features, one for each value of lambda",
    slider=plots.sliders.replay_slider(pulled) if p.demos else None,
)

# %% [markdown]
# Compare the shapes from panel to panel, as the paper does. Then compare the axes, as it does not.
# On the website, play the runs side by side, and watch when each λ starts to tell.

# %% tags=["hide-input"]
measures = ["within", "within_between", "accuracy"]
chapter.figure(
    plots.trends.against(results, "lam", measures),
    "lambda_measures",
    caption="Raw spread, scale-free spread and accuracy of the live runs. Both spreads are on log scales.",
    alt="Three line plots against lambda: within, within over between, and accuracy",
)

# %% [markdown]
# Count how many powers of ten each kind of spread covers. Whatever part of the fall in `within` is
# missing from `within_between` is only a change of scale. Read the axis of accuracy too: it zooms
# in on whatever differences there are.
#
# ## At the paper's scale
#
# Here is Wen's Figure 3, made with Wen's network, LeNets++, on the schedule of the authors' code:
# 10,000 steps of SGD for each λ.

# %% tags=["hide-input", "recorded"]
authors = records.load("lenets_authors")
chapter.figure(
    plots.features.feature_grid(
        [run for run in authors if run.settings["lam"] > 0], title="authors, λ = {lam:g}"
    ),
    "lambda_authors",
    caption="Test features of LeNets++ on the authors' schedule. White dots are the centres. "
    + records.label("lenets_authors"),
    alt="Four panels of the ten digits on a ring, going from short petals to dots as lambda grows",
)

# %% [markdown]
# As in the paper, short petals shrink to dots on a ring. Now the same four, from the same start,
# after two epochs of our short recipe. That is about a tenth of the steps.

# %% tags=["hide-input", "recorded"]
short = records.load("lenets", loss="center", seed=0)
chapter.figure(
    plots.features.feature_grid(
        [run for run in short if run.settings["lam"] > 0], title="short, λ = {lam:g}"
    ),
    "lambda_recorded",
    caption="Test features of LeNets++ after our short recipe, from the first seed. The slider has "
    "both schedules. " + records.label("lenets", "lenets_authors"),
    alt="The same four panels after shorter training, with longer petals and looser dots",
    slider=plots.sliders.side_by_side({"authors": authors, "short": short}, "lam"),
)

# %% [markdown]
# The short recipe goes the same way, but at each λ its clusters are looser for the size of the
# picture. On the website, the slider sets the two schedules side by side, starting from softmax
# loss alone.
#
# ## Shape, or only scale?
#
# In both figures the numbers on the axes shrink as λ grows. So are the dots really tighter, or only
# smaller? The middle panel below is free of scale.

# %% tags=["hide-input", "recorded"]
recorded = stats.where(records.table("lenets_authors", "lenets"), loss="center")
chapter.figure(
    plots.trends.against(recorded, "lam", measures, hue="schedule"),
    "lambda_schedules",
    caption="LeNets++ on both schedules. Bars are 95% intervals, and a single seed has none. "
    + records.label("lenets_authors", "lenets"),
    alt="Both kinds of spread fall at every step of lambda, on both schedules",
)
chapter.table(
    stats.summary(recorded, ["schedule", "lam"], measures),
    "measures_recorded",
    "The same, in numbers.",
)

# %% [markdown]
# **The shape does change.** On both schedules `within_between` falls at every step of λ, and it is
# lower on the authors' schedule throughout. But `within` falls much further. It is the product of
# `between` and `within_between`, so its fall splits into two factors: one of scale, and one of
# shape. Here they are, from the first λ of Wen's figure to the last. The small network is there
# too, with its default training and with four times as much.

# %% tags=["hide-input", "recorded"]
trainings = {
    "LeNets++, authors": ["lenets_authors", "lenets_authors_seeds"],
    "LeNets++, short": ["lenets"],
    "small, short": ["small"],
    "small, 4× as long": ["center_long"],
}
factors = {"within": "within", "scale": "between", "shape": "within_between"}
rows = []
for training, studies in trainings.items():
    high, low = claims.features.ends(*studies)
    row = {"training": training}
    for name, measure in factors.items():
        fall = stats.by_seed(low, measure) / stats.by_seed(high, measure)
        row[f"{name} ÷"] = str(stats.interval(fall))
    row["accuracy +"] = str(stats.paired(high, low, "accuracy"))
    rows.append(row)
chapter.table(
    pd.DataFrame(rows).set_index("training"),
    "scale_and_shape",
    "From λ = 0.001 to λ = 1: the factor by which each spread falls, and the points of accuracy "
    "gained. Spreads are squared distances. Recorded, with three seeds in each row.",
)

# %% [markdown]
# **It is both, and more scale than shape.** The factor of shape is well above 1 in every row. The
# factor of scale is larger, and varies far more with the network and its
# training. It is smallest on the authors' schedule. So Wen's figure shows a real change, and
# `within` alone would overstate it.
#
# Accuracy tells two stories. With our recipe λ buys compact classes, and no more right answers. On
# the authors' schedule it buys a little accuracy too, which only brings those runs up to the level
# of the short recipe. We did not set out to test that, so it gets no verdict.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(claims.features.center_lambda(), claims.features.authors_schedule()),
    "verdicts",
    "Computed from LeNets++. † From the small network.",
)

# %% [markdown]
# The last verdict rests on the authors' schedule, which has three seeds at the two ends of Wen's
# figure. The others rest on our short recipe. See [Departures](departures.md#center-loss).
#
# ## Exercises
#
# **1.** Many implementations drop the ½ from $L_C$. Which λ of this book matches their λ = 0.5?
#
# <details><summary>Solution</summary>
#
# λ = 1, since $0.5 \lVert x - c \rVert^2 = 1 \cdot \tfrac12 \lVert x - c \rVert^2$. Dropping the ½
# doubles λ.
#
# </details>
#
# **2.** The paper stops at λ = 1. What happens far beyond it?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/center_lambda.ipynb out.ipynb -p lams '[10,1000]' -p epochs 1
# ```
#
# At λ = 10 the digits still separate, in a smaller picture. At λ = 1000 center loss drowns out
# softmax loss, and the run ends in the collapse that the
# [center loss chapter](center_loss.ipynb#without-softmax) showed for center loss alone.
#
# </details>
