# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Unknown images
#
# A classifier of digits will call anything a digit, even a letter. It ought to say "unknown"
# instead, which is the task of *open-set recognition*. Do compact features help? If each class
# is a tight cluster, there is more empty space for an unknown image to land in.
# [Objectosphere (Dhamija et al., 2018)](references.md#dhamija-et-al-2018) takes another route, and
# trains on examples of "none of these". It claims that unknown images then get short features, and
# are rejected better than under softmax loss.
#
# **Compact features are not enough.** Of three losses that make the classes more compact, only center
# loss clearly beats softmax, and only on letters. **Objectosphere does give unknown images shorter
# features, and it rejects letters better.** On digits that training never saw, none of the four is
# clearly better than softmax.
#
# The chapter is also a worked example of a replication. Its steps are those that you would take for
# another paper. Their code is in one file, `book/studies/unknowns.py`, which uses only the
# [documented API](manual/api.md#studies-and-claims). `lossbook new NAME` starts such a file for you.

# %% tags=["hide-input"]
import torch

from lossbook import evidence, mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records

chapter = Chapter("unknowns", mnist.Config)
topic = evidence.topic("unknowns")  # book/studies/unknowns.py

# %% tags=["parameters"]
losses = ["softmax", "objectosphere"]  # the losses to train
xi = 5.0  # ξ, the least length that Objectosphere asks of a known image's feature
lam = 0.1  # λ, the weight of Objectosphere's term on lengths, or of center loss
width = 2  # the number of feature dimensions
epochs = 1  # passes over the images
images = 10000  # the most training images to use, and test images; None takes 18,000
seeds = [0]  # one run for each, with its own known digits; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Step 1: the data
#
# We train on six of MNIST's digits, the *known* classes. The other four are *near* unknowns, as they
# look much like the known ones. The printed letters of [notMNIST](references.md#bulatov-2011) are
# *far* unknowns. Objectosphere also trains on *background* images, which belong to no class. They
# must differ in kind from the unknowns that we test on, so we use drawings from
# [Omniglot](unseen.ipynb#the-task).

# %% tags=["hide-input"]
chapter.figure(
    topic.examples(p.seeds[0]),
    "examples",
    caption=f"The four kinds of image, with the known digits of seed {p.seeds[0]}. Training sees "
    "known digits and, for Objectosphere, the background. It never sees an unknown.",
    alt="Rows of known digits, other digits, printed letters and handwritten characters",
)

# %% [markdown]
# A data set is a pair of torch data sets, for training and for testing, in which the label −100
# (`NO_CLASS`) marks an image with no class. Some digits are harder to reject than others, so one
# choice of six could mislead. `digits` is therefore a function of the run's seed. Each seed draws
# its own known digits, and gives the same ones to every loss.

# %% tags=["remove-input"]
show.source(topic.known_digits, topic.split, topic.digits, topic.with_background)

# %% [markdown]
# ## Step 2: the loss
#
# Take a linear classifier with no bias, which gives a feature vector $x$ the probabilities
# $p_1, \dots, p_K$ of $K$ classes. At $x = 0$ these are all equal, so the origin can stand for
# "unknown". Objectosphere pulls background images there, and pushes known images out to a length of
# at least $\xi$:
#
# $$
# L = \begin{cases}
# -\log p_y + \lambda \max(\xi - \lVert x \rVert, 0)^2 & \text{class } y \\
# -\frac{1}{K} \sum_c \log p_c + \lambda \lVert x \rVert^2 & \text{background.}
# \end{cases}
# $$
#
# The first term for a background image is least when all classes are equally probable. In code, a
# loss is an [`Objective`](manual/api.md#your-own-feature-loss), whose annotated attributes are its
# settings. The defaults here are those of the authors' code.

# %% tags=["remove-input"]
show.source(topic.Objectosphere)

# %% [markdown]
# Check a new loss by hand before you train with it. Let two class weights lie along the axes, with
# $\xi = 10$ and $\lambda = 0.1$. The feature $(3, 4)$ has length 5, and $-\log p$ is 1.31 for the
# first class and 0.31 for the second. As an image of the second class it costs
# $0.31 + 0.1 \, (10 - 5)^2 = 2.81$. As background it costs $(1.31 + 0.31) / 2 + 0.1 \cdot 5^2 = 3.31$.

# %%
loss = topic.Objectosphere(xi=10, lam=0.1)
loss.build(classes=2, width=2)
loss.start_from(torch.eye(2))
for label in (1, topic.NO_CLASS):
    print(f"label {label}: {loss(torch.tensor([[3.0, 4.0]]), torch.tensor([label])):.2f}")

# %% [markdown]
# ## Step 3: the measure
#
# To reject an image, we need a *score* to compare with a threshold. We try two. An image is likely
# to be unknown if its top softmax **probability** is low, or if its **distance** to the nearest mean
# of a training class is large. [Triplet loss](triplet.ipynb) has no classifier, so it has only the
# distance.
#
# The area under the ROC curve, or *AUROC*, judges a score without choosing the threshold. It is how
# often a random unknown image looks more unknown than a random known one: 50% is guessing, and 100%
# is perfect. A [measure](manual/api.md#your-own-measures) is a function of a finished run, and each
# number that it returns becomes a column of the results.

# %% tags=["remove-input"]
show.source(topic.doubts, topic.groups, topic.rejection)

# %% [markdown]
# ## Step 4: a first run
#
# Look at one run of each loss before you spend time on many.

# %%
configs = []
for name in p.losses:
    data = topic.digits_and_drawings if name == "objectosphere" else topic.digits
    loss = topic.CUSTOM.get(name, name)
    configs += p.configs(
        mnist.Config, loss=loss, dataset=data, measures=[topic.rejection]
    )
runs = mnist.train_all(configs)
results = chapter.results(runs)

# %% tags=["hide-input"]
pictured = [run for run in runs if run.settings["seed"] == p.seeds[0]]
live = (
    f"Small network, trained live on {runs[0].settings['images']:,} images, "
    f"with the six known digits of seed {p.seeds[0]}."
)
chapter.figure(
    plots.features.feature_grid(pictured),
    "features",
    caption="Features of MNIST's test images, with the four unknown digits in grey. "
    + live,
    alt="Scatter plots of features under each loss: known digits in colour, unknown in grey",
)
if finite := [run for run in pictured if run.status != "diverged"]:
    chapter.figure(
        topic.lengths(finite),
        "lengths",
        caption="Lengths of the features of known digits, of other digits (near) and of "
        "notMNIST's letters (far). " + live,
        alt="Histograms of feature lengths for known, near and far images, under each loss",
    )

# %% [markdown]
# Look for the grey points near the origin, under softmax loss too. A short feature gives every class
# a similar score, and so a low top probability. That alone can make softmax a strong
# baseline. In the histograms, see how much each kind of unknown overlaps the known digits.
#
# ## Step 5: the study
#
# One run cannot tell a better loss from a lucky seed. A *study* is a list of runs that is trained
# once, and kept in a *record*. Write down its claims, its number of seeds and its rule for tuning
# **before** it runs, or the results will tempt you to change them. Ours were these:
#
# - We compare softmax with Objectosphere, and with three losses that make classes compact:
#   [center loss](center_loss.ipynb), triplet loss and [CosFace](margins.ipynb).
# - The three are judged on features of width 32, which is nearer to practice than the plane.
#   Objectosphere is judged in the plane, as in its authors' code. We show both widths for all.
# - Every loss gets four trials of its settings at each width. It keeps the trial and the score with
#   the highest AUROC on near unknowns, averaged over two development sets. These have their own
#   choices of known digits, and hold no test image and no letter.
# - The study then has ten seeds, and so ten sets of known digits. Each run is one epoch of 18,000
#   images. Objectosphere at λ = 0 is a control, which shows what the background does by itself.

# %% tags=["hide-input"]
chapter.table(
    topic.choices(),
    "tuned",
    "What tuning chose for each loss, of four trials and two scores, on two development sets "
    "made from MNIST's training images.",
)

# %% tags=["remove-input"]
show.source(topic.study)

# %% [markdown]
# ## Step 6: the record
#
# The file lists its studies by name, in `STUDIES`. This command trains one, and writes its record to
# `data/recorded/`:
#
# ```bash
# lossbook record unknowns
# ```
#
# The rest of the page only reads that record. If you edit the data, the loss or the measure, the
# page says that the record is stale, and withholds its verdicts until you record it again.

# %% tags=["hide-input", "recorded"]
study = records.table("unknowns")
recorded = "Small network on six MNIST digits. " + records.label("unknowns")
chapter.figure(
    plots.features.feature_grid(records.load("unknowns", seed=0, width=2), columns=3),
    "planes",
    caption="Features of 2,000 test images under each tuned loss, for seed 0. The four unknown "
    "digits are grey. " + recorded,
    alt="Six scatter plots of features, one for each loss, with unknown digits in grey",
)

# %% [markdown]
# Triplet loss and CosFace scale every feature to unit length. They have no middle for an unknown image
# to fall into, so it must land on the circle, often among a known class.
#
# The tables measure compactness by the [spread](softmax.ipynb#measuring-the-spread) within the classes
# over that between them. Center loss, triplet loss and CosFace all have a lower spread than softmax,
# at both widths. Triplet loss gives no probabilities, so it has a dash in those columns.

# %% tags=["hide-input", "recorded"]
aurocs = ["near_probability", "near_distance", "far_probability", "far_distance"]
for dimensions in topic.WIDTHS:
    rows = stats.where(study, width=dimensions)
    chapter.table(
        stats.summary(rows, ["loss"], ["within_between", *aurocs]),
        f"aurocs_{dimensions}",
        f"At width {dimensions}: the spread of the known classes, and the AUROC of known digits "
        "against other digits (near) and letters (far). ± is the 95% interval over seeds. "
        + recorded,
    )

# %% [markdown]
# A lower spread does not bring a higher AUROC. In the plane, the two most compact losses reject worst.
# Objectosphere is less compact than softmax, and rejects letters best at both widths.
#
# These intervals are wide, partly because the sets of digits differ in difficulty. Within a seed, all
# losses have the same digits, so we compare them by subtracting within each seed.

# %% tags=["hide-input", "recorded"]
for dimensions in topic.WIDTHS:
    chapter.figure(
        plots.trends.differences(
            topic.gains(dimensions),
            f"AUROC minus softmax's (points), at width {dimensions}",
        ),
        f"gains_{dimensions}",
        caption=f"The gain over softmax at width {dimensions}, by the score that tuning chose "
        "for each loss. Bars are 95% intervals of the differences within a seed. "
        + recorded,
        alt="Differences in AUROC from softmax with their intervals, for near and far unknowns",
    )

# %% [markdown]
# In the plane, triplet loss and CosFace are far behind softmax. With 32 dimensions they recover most of
# that gap, but do not get ahead. The control at λ = 0 has most of Objectosphere's gain on letters. So
# that gain comes mainly from training on background images, and not from the term on lengths.
#
# ## Step 7: the claims
#
# A claim names two sets of runs and a measure, and its `sign` says which should be the greater.
# [One rule](evidence.ipynb#the-rule-for-verdicts) turns the 95% interval of their difference into a
# verdict. The file lists this function in `CLAIMS`, which also puts its verdicts on the front page.

# %% tags=["remove-input"]
show.source(topic.against_softmax, topic.claims)

# %% [markdown]
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.claims()),
    "verdicts",
    "Claims about rejecting unknown images. ± is the 95% interval over seeds, each with its own "
    "known digits. " + records.label("unknowns"),
)

# %% [markdown]
# The first six claims are our own question, which the papers on those losses do not ask. Where a verdict
# is inconclusive, more seeds might settle it. But adding seeds until an interval clears zero would bias
# the result, so we stopped at the ten that we had fixed.
#
# Objectosphere's lead on letters is not an even contest, as it trains on drawings that the other losses
# never see. Our network is also smaller than its authors', and our training far shorter. We know the
# method from their code, and compare with none of the paper's numbers. End a replication by listing
# such differences, as we do in [Departures](departures.md#unknown-images).
#
# ## Exercises
#
# **1.** What is the least that Objectosphere can charge for a background image, with six classes? Why
# must the classifier have no bias?
#
# <details><summary>Solution</summary>
#
# The first term is least when every $p_c$ is $1/6$, and the second at $x = 0$. With no bias both hold
# at the origin, and the loss is $\log 6 \approx 1.79$. With a bias the scores at the origin can
# differ, and the two terms then pull towards different points.
#
# ```python
# import torch
#
# from lossbook import evidence
#
# loss = evidence.topic("unknowns").Objectosphere()
# loss.build(classes=6, width=2)
# origin, background = torch.zeros(1, 2), torch.tensor([-100])
# print(loss(origin, background).item())
# loss.classifier.bias = torch.nn.Parameter(torch.arange(6.0))
# print(loss(origin, background).item())
# ```
#
# </details>
#
# **2.** Train with the authors' settings, ξ = 50 and λ = 0.0001. Do the known digits reach the length
# that the loss asks for?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/unknowns.ipynb out.ipynb -p xi 50 -p lam 0.0001
# ```
#
# Most do not, as the histogram shows. With so small a λ, the push is weak, and one epoch gives it little
# time. The authors' code trains for 70. Settings belong to their schedule, which is why we tuned them.
#
# </details>
#
# **3.** Write a claim of your own from the record: at width 32, center loss rejects near unknowns better
# than softmax when *both* are scored by distance. Why is its gain larger than the one in our verdict?
#
# <details><summary>Solution</summary>
#
# ```python
# from lossbook import evidence, stats
#
# runs = stats.where(evidence.records.table("unknowns"), width=32)
# center, softmax = (stats.where(runs, loss=loss) for loss in ("center", "softmax"))
# comparison = evidence.compare(center, softmax, "near_distance")
# claim = evidence.Claim("Center loss is ahead", "{first} against {second}", comparison, sign=+1)
# print(evidence.verdicts([claim]).to_string(index=False))
# ```
#
# Distance is the worse of softmax's two scores, so this compares center loss with a weakened baseline.
# Give every method its best score, chosen on development data.
#
# </details>
