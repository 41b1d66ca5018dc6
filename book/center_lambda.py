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
# [Center loss](center_loss.ipynb) $L_C$ pulls each feature towards the centre of its class, and is
# added to softmax loss with a weight: $L = L_S + \lambda L_C$. In Figure 3 of [Wen et al.
# (2016)](references.md#wen-et-al-2016), the classes shrink to dots as λ grows. But its axes have
# no numbers. Do the classes really get tighter, or does the whole picture just get
# smaller?
#
# Both happen. **Classes get tighter as λ grows, even relative to the distance between them**, but
# the change of scale is the larger effect.

# %% tags=["hide-input"]
import numpy as np

from lossbook import evidence, mnist, plots, show
from lossbook.chapter import Chapter
from lossbook.evidence import records

chapter = Chapter("center_lambda", mnist.Config, loss="center")
topic = evidence.topic("features")  # book/studies/features.py

# %% tags=["parameters"]
lams = [0, 0.001, 0.01, 0.1, 1]  # the values of λ; 0 is softmax loss alone
alpha = 0.5  # α, the rate at which centres move, from 0 to 1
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
demos = True  # also replay the training
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Two kinds of spread
#
# Let $x$ be an image's feature vector, $\mu_y$ the mean of its class and $\mu$ the mean of all
# features. The within-class and between-class spreads are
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
# With each centre at its class mean, $L_C$ is half the within-class spread, so training is bound to
# lower it. But a network can do that trivially: halve every feature, and double the classifier's
# weights. No prediction changes. Try it on ten pairs of points:

# %%
digits = np.repeat(range(10), 2)
points = np.column_stack([digits, np.tile([-1.0, 1.0], 10)])
for scale in (1, 0.5):
    within, between, ratio = mnist.measures.spread(scale * points, digits).values()
    print(f"scale {scale}: within {within:.3g}, between {between:.3g}, ratio {ratio:.3g}")

# %% [markdown]
# Both spreads fall fourfold, and their ratio stays the same. Only a fall in the ratio means that the
# *shape* has changed.
#
# ## Wen's figure, with numbers on its axes

# %%
runs = mnist.train_all(p.configs(mnist.Config, loss="center", replay=p.demos))
results = chapter.results(runs)

# %% tags=["hide-input"]
first = [run for run in runs if run.settings["seed"] == p.seeds[0]]
pictured = [run for run in first if run.settings["lam"] > 0] or first
chapter.figure(
    plots.features.feature_grid(pictured),
    "lambda_grid",
    caption="Test features for each weight λ of center loss. White dots are the "
    "centres. Each panel has its own scale. " + topic.live(pictured),
    alt="A grid of scatter plots of features, one for each value of lambda",
    slider=plots.sliders.replay_slider(pictured) if p.demos else None,
)
measures = ["within", "within_between", "accuracy"]
chapter.figure(
    plots.trends.against(results, "lam", topic.scores(runs, measures)),
    "lambda_measures",
    caption="Test scores against the weight λ of center loss. " + topic.live(runs),
    alt="Three line plots against lambda: within, within over between, and accuracy",
)

# %% [markdown]
# The first two plots have log scales: count how many powers of ten each covers. If the within-class
# spread falls further than the ratio, the rest of its fall is only a change of scale.
#
# ## With the paper's network
#
# We trained Wen's network, LeNets++, on the authors' schedule of 10,000 steps, and for two epochs of
# our short schedule, which is about a tenth as long.

# %% tags=["hide-input", "recorded"]
schedules = {
    "Authors' schedule": records.load("lenets_authors"),
    "Short schedule": records.load("lenets", loss="center", seed=0),
}
chapter.figure(
    plots.features.feature_grid(
        schedules["Authors' schedule"][1:], title="Authors' schedule, λ = {lam:g}"
    ),
    "lambda_authors",
    caption="Test features of LeNets++ on MNIST as λ grows, seed 0. White dots are the "
    "centres. Recorded in the studies lenets_authors and lenets.",
    alt="The ten digits on a ring, going from short petals to dots as lambda grows",
    slider=plots.sliders.setting_slider(schedules, "lam"),
)

# %% [markdown]
# As in the paper, a larger λ shrinks the classes to dots on a ring. We saved only seed 0's features, which flatter
# the method: at λ = 0.001 and at λ = 1, that seed is the tightest of the three on the authors'
# schedule. The numbers below use every seed.
#
# ## Shape, or only scale?

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.against(topic.by_training(), "lam", measures, hue="training"),
    "lambda_schedules",
    caption="Test scores on MNIST against the weight λ of center loss, with 95% intervals "
    "over three seeds. The authors' schedule has one seed at λ = 0, 0.01 and 0.1. Recorded "
    "in the studies lenets_authors, lenets_authors_seeds, lenets, small and center_long.",
    alt="Both kinds of spread fall as lambda grows, for every network and schedule",
)

# %% [markdown]
# **The shape does change.** On every curve, the mean within / between spread falls each time that
# λ rises. For LeNets++ it is lower on the authors' schedule throughout. But the within-class spread
# falls much further. It is the between-class spread (the scale) times the ratio (the shape), so its
# fall splits into two factors:

# %% tags=["hide-input", "recorded"]
chapter.table(
    topic.scale_and_shape(),
    "scale_and_shape",
    "From λ = 0.001 to λ = 1 on MNIST: the factor by which the within-class spread falls, "
    "its two parts, and the change in accuracy. ± gives the 95% interval over three seeds.",
)

# %% [markdown]
# In every row the factor from shape is well above 1, and the factor from scale is larger still. So
# Wen's figure shows a real change, which the within-class spread alone would overstate.
#
# On the short schedule, a larger λ gains no accuracy, and after 12 epochs the small network is most
# accurate with no center loss at all. On the authors' schedule, a larger λ does gain a little, which
# brings those runs up to about the level of the short schedule. We did not set out to test accuracy,
# so it gets no verdict.
#
# ## Verdicts

# %% tags=["remove-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.lambda_claims()).drop(columns="tested on"),
    "verdicts",
    "Wen et al.'s claim, tested on MNIST with LeNets++ (third row: the small network). "
    "± gives the 95% interval over three seeds.",
)
show.source(
    topic.extremes,
    topic.relative_spread_claim,
    topic.lambda_claims,
    folded="How the claims are computed",
)

# %% [markdown]
# [One rule](evidence.ipynb#the-rule-for-verdicts) gives each verdict. All but the last use our short
# schedule: see [Departures](departures.md#center-loss).
#
# ## Exercises
#
# **1.** Many implementations drop the ½ from $L_C$. Which λ of this book matches their λ = 0.3?
#
# <details><summary>Solution</summary>
#
# λ = 0.6, since $0.3 \lVert x - c \rVert^2 = 0.6 \cdot \tfrac12 \lVert x - c \rVert^2$.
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
# At λ = 10 the digits still separate, in a smaller picture. At λ = 1000 center loss outweighs
# softmax loss, and the features collapse to a point, as they do under
# [center loss alone](center_loss.ipynb#without-softmax).
#
# </details>
