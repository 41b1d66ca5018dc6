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
# The recorded study repeats this with Wen's network, LeNets++, and our short recipe.

# %% tags=["hide-input", "recorded"]
pictured = records.load("lenets", loss="center", seed=0)
chapter.figure(
    plots.features.feature_grid(pictured),
    "lambda_recorded",
    caption="Test features of LeNets++ for each λ, from the first seed. "
    + records.label("lenets"),
    alt="Features of the ten digits, going from long petals to tight dots as lambda grows",
    slider=plots.sliders.feature_slider(pictured, "lam"),
)

# %% [markdown]
# On the website this figure has a slider. As λ grows, the petals let go of the origin and round
# off, and the numbers on the axes shrink.

# %% tags=["hide-input", "recorded"]
recorded = stats.where(records.table("lenets", "lenets_authors"), loss="center")
chapter.table(
    stats.summary(recorded, ["schedule", "lam"], measures),
    "measures_recorded",
    "LeNets++. " + records.label("lenets", "lenets_authors"),
)

# %% [markdown]
# Both kinds of spread fall as λ grows, and accuracy hardly moves. Now read the last rows. The
# authors' long schedule at λ = 0.01 makes clusters at least as tight, for their scale, as the short
# recipe does at λ = 1. That is one seed, and another optimiser, but it hints that the length of
# training matters too.
#
# ## Shape, or only scale?
#
# If the network can shrink its features for free, then λ should matter less the longer it trains.
# Two recorded studies of the small network repeat every λ, with the default training and with four
# times as much.

# %% tags=["hide-input", "recorded"]
recorded = stats.where(records.table("small", "center_long"), loss="center")
chapter.figure(
    plots.trends.against(recorded, "lam", measures, hue="epochs"),
    "lambda_long",
    caption="Short and long training, with 95% intervals. "
    + records.label("small", "center_long"),
    alt="Spread and accuracy against lambda, with one line for short and one for long training",
)
chapter.table(
    stats.summary(recorded, ["epochs", "lam"], measures),
    "measures_long",
    "The same, in numbers.",
)

# %% [markdown]
# λ changes both shape and scale. `within` falls at every step of λ, but most of that fall is scale:
# `within_between` falls far less. Longer training lowers that ratio most at small λ, so it levels
# off sooner. So a small λ does change the shape, while at the top of the range λ sets little more
# than the size of the picture. Accuracy hardly moves: what center loss buys here is compact
# classes, and not more right answers.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(claims.features.center_lambda()),
    "verdicts",
    "Computed from LeNets++. † From the small network.",
)

# %% [markdown]
# The verdicts rest on our short recipe, as the authors' schedule is recorded for too few runs to
# give an interval. See [Departures](departures.md#center-loss).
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
