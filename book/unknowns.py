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
# A classifier of digits will call anything a digit, even a letter. Saying "unknown" instead is the
# task of *open-set recognition*. Do compact features help, by leaving empty space between the classes?
# [Objectosphere (Dhamija et al., 2018)](references.md#dhamija-et-al-2018) takes another route: it
# trains on examples of "none of these", so that unknown images get short feature vectors.
#
# **Compact features are not enough.** Of three losses that make classes compact, only center loss
# clearly beats [softmax](softmax.ipynb), and only on letters. **Objectosphere does give unknown images
# shorter features, and it rejects letters better.** On digits that training never saw, none of the
# four is clearly better than softmax.
#
# This is also a worked example of a replication. Its code is in `book/studies/unknowns.py`,
# and `lossbook new NAME` starts [such a file](manual/api.md#studies-and-claims) for you.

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
# We train on six of MNIST's digits, the *known* classes. The other four are *near* unknowns, and the
# printed letters of [notMNIST](references.md#bulatov-2011) are *far* unknowns. Objectosphere also
# trains on *background* images of no class. These must differ in kind from the unknowns, so we use
# drawings from [Omniglot](unseen.ipynb).

# %% tags=["hide-input"]
chapter.figure(
    topic.examples(p.seeds[0]),
    "examples",
    caption=f"The four kinds of image, with the known digits of seed {p.seeds[0]}.",
    alt="Rows of known digits, other digits, printed letters and handwritten characters",
)

# %% [markdown]
# Some digits are harder to reject than others, so each seed draws its own known digits, and gives the
# same ones to every loss. The label −100 (`NO_CLASS`) marks an image with no class.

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
# The background's first term is least when all classes are equally probable. In code, a loss is an
# [`Objective`](manual/api.md#your-own-feature-loss), here with the authors' defaults.

# %% tags=["remove-input"]
show.source(topic.Objectosphere)

# %% [markdown]
# Check it by hand, with two class weights along the axes,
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
# We reject an image when a *score* crosses a threshold, and we try two scores. An image is probably
# unknown if its top softmax **probability** is low, or if its **distance** to the nearest class mean
# is large.
#
# The area under the ROC curve, or *AUROC*, judges a score without choosing the threshold. It is how
# often a random unknown image looks more unknown than a random known one: 50% is guessing. In code, a
# [measure](manual/api.md#your-own-measures) is a function of a finished run.

# %% tags=["remove-input"]
show.source(topic.unknown_scores, topic.groups, topic.rejection)

# %% [markdown]
# ## Step 4: a first run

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
live = "Small network, trained live on six MNIST digits, "
if first := [run for run in runs[:: len(p.seeds)] if run.status != "diverged"]:
    chapter.figure(
        topic.lengths(first),
        "lengths",
        caption="Feature lengths of known digits, other digits (near) and letters (far). "
        f"{live}seed {p.seeds[0]}.",
        alt="Histograms of feature lengths for known, near and far images, under each loss",
    )
    chapter.table(
        stats.summary(
            results, ["loss"], [name for name in topic.AUROCS if name in results]
        ),
        "live",
        "AUROC by each score. " + live + evidence.topic("features").seeds_of(runs),
    )

# %% [markdown]
# See whether unknown images get short features under softmax loss too. A short feature gives every class a similar
# probability, which alone can make softmax a strong baseline.
#
# ## Step 5: the study
#
# One run cannot tell a better loss from a lucky seed, so we plan a *study*: a list of runs that is
# trained once and recorded. Fix its claims, seeds and tuning **before** it runs, or the results will
# tempt you to change them. Our plan:
#
# - Three compact losses, [center loss](center_loss.ipynb), [triplet loss](triplet.ipynb) and
#   [CosFace](margins.ipynb), are judged at a realistic *width* of 32 features. Objectosphere is judged
#   in the plane (width 2), as in its authors' code.
# - Every loss gets four trials of its settings at each width. We keep the trial and the score with the
#   best mean AUROC on near unknowns, over two development sets. These have their own known digits, and
#   no test image or letter.
# - The study then has ten seeds. Each run is one epoch of 18,000 images. Objectosphere at λ = 0 is a
#   control, which shows what the background does by itself.

# %% tags=["remove-input"]
show.source(topic.study)
show.folded_tables(
    "What tuning chose",
    {
        "The best trial and score of each loss. "
        + records.label("unknowns_tuning"): topic.choices()
    },
)

# %% [markdown]
# ## Step 6: the record
#
# `lossbook record unknowns` trains the study that `STUDIES` lists under that name, and saves it in
# `data/recorded/`. If you then edit the data, the loss or the measure, this page calls the record
# stale, and withholds its verdicts.

# %% tags=["hide-input", "recorded"]
recorded = "Small network on six MNIST digits. " + records.label("unknowns")
chapter.figure(
    plots.features.feature_grid(records.load("unknowns", seed=0, width=2), columns=3),
    "planes",
    caption="Test features under each loss, seed 0. Unknown digits are grey. " + recorded,
    alt="Six scatter plots of features, one for each loss, with unknown digits in grey",
)

# %% [markdown]
# Triplet loss and CosFace scale every feature to unit length. An unknown image cannot fall towards the
# origin, so it often lands on a known class.

# %% tags=["hide-input", "recorded"]
chapter.table(
    stats.summary(
        topic.scored(), ["loss", "width"], ["near_auroc", "far_auroc", "within_between"]
    ),
    "aurocs",
    "AUROC on other digits (near) and letters (far), by each loss's tuned score, and the "
    "spread of the known classes. ± gives the 95% interval. " + recorded,
)
show.folded_tables("AUROC by both scores", topic.by_each_score())

# %% [markdown]
# The three compact losses all have a lower [spread](softmax.ipynb#measuring-the-spread) than softmax,
# at both widths. Yet in the plane, the two most compact losses reject worst. Objectosphere is less
# compact than softmax, and rejects letters best at both widths.
#
# Sets of digits differ in difficulty, which widens these intervals. So we subtract softmax's AUROC
# seed by seed.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.differences(topic.gains(), "AUROC minus that of softmax (points)"),
    "gains",
    caption="Each loss's gain over softmax. Bars are 95% intervals over paired seeds. "
    + recorded,
    alt="Differences in AUROC from softmax, for near and far unknowns at both widths",
)

# %% [markdown]
# In the plane, triplet loss and CosFace are far behind softmax. At width 32 they recover most of that
# gap, but do not get ahead. The control at λ = 0 has most of Objectosphere's gain on letters, so that
# gain comes mainly from the background images. In the plane, the control is also just ahead on
# other digits.
#
# ## Step 7: the claims
#
# A claim compares two sets of runs, and its `sign` says which should be the greater.
# [One rule](evidence.ipynb#the-rule-for-verdicts) turns their difference into a verdict. Listing
# `claims` in `CLAIMS` puts its verdicts on the front page.

# %% tags=["remove-input"]
show.source(topic.scored, topic.against_softmax, topic.claims)

# %% [markdown]
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.claims()).drop(columns="tested on"),
    "verdicts",
    "Claims about rejecting unknown images: Objectosphere's at width 2, and the others at "
    "width 32. ± gives the 95% interval. " + recorded,
)

# %% [markdown]
# The first six claims are our own hypotheses. More seeds might settle the inconclusive ones,
# but adding seeds until an interval excludes zero would bias the result.
#
# Objectosphere has an advantage, as the other losses never see its background images. We know the
# method only from its authors' code, and train a smaller network for far less time. End a replication
# by listing such [departures](departures.md#unknown-images).
#
# ## Exercises
#
# **1.** Train with the authors' settings, ξ = 50 and λ = 0.0001. Do the known digits reach length ξ?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/unknowns.ipynb out.ipynb -p xi 50 -p lam 0.0001
# ```
#
# Most do not, as the histogram shows. So small a λ pushes weakly, and we train for one epoch where the
# authors train for 70. That is why we tuned these settings again.
#
# </details>
#
# **2.** Write a claim of your own: at width 32, center loss rejects near unknowns better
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
