# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Adaptation on digits
#
# **Can adversarial training teach a classifier to say "unknown" to classes that it has no labels
# for?** On handwritten digits it can, and in two feature dimensions we can watch it happen. We test
# two claims about this method,
# [open set back-propagation](boundary_losses.ipynb#adversarial-training) (OSBP):
#
# 1. **OSBP beats training on the labelled *source* images alone**
#    ([Saito et al., 2018](references.md#saito-et-al-2018)). This replicates.
# 2. **Symmetric Kullback–Leibler (KL) divergence beats binary cross-entropy (BCE)** as OSBP's
#    adversarial loss ([Fu et al., 2019](references.md#fu-et-al-2019)). This is not supported here,
#    where the loss's weight λ₁ matters more than its shape.

# %% tags=["hide-input"]
import numpy as np

from lossbook import evidence, show, stats
from lossbook.chapter import Chapter
from lossbook.osda import digits
from lossbook.osda.scores import open_set_scores

chapter = Chapter("digits", digits.Config)
office, topic = evidence.topic("office"), evidence.topic("digits")

# %% tags=["parameters"]
tasks = ["U-M", "M-U"]  # USPS to MNIST, and the reverse; pictures show the first
losses = ["source_only", "bce", "symmetric_kl"]  # the methods to compare
known = [0, 1, 2, 3, 4]  # the digits that the source holds
t = 0.5  # the boundary between known and unknown, strictly between 0 and 1
lambda1 = 1.0  # λ₁, the weight of the adversarial loss
width = 2  # the number of feature dimensions
steps = 1200  # training steps
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also replay the training
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Two domains of digits
#
# USPS is a collection of digits scanned from the post. In the task `U-M` it is the labelled
# *source* and MNIST is the unlabelled *target*, and `M-U` is the reverse. Saito keeps only the
# digits 0 to 4 in the source, so the target's 5 to 9 are unknown. The network must ignore a new
# style of writing, yet detect a new digit.

# %% tags=["hide-input"]
task = p.tasks[0]
chapter.figure(
    topic.examples(task, p.known),
    "domains",
    caption=f"The first images of each domain in the task {task}, at 20 × 20 pixels.",
    alt="A row of source digits above a row of target digits",
)

# %% [markdown]
# ## The training loop
#
# The *generator* $G$, a small convolutional network, turns an image into features. The *classifier*
# $C$ is one linear layer, with an output for each of the $K$ known digits and one for unknown.
# Source images are distorted at random, so that $G$ does not overfit one style.

# %% tags=["remove-input"]
show.source(digits.Networks, digits.draw_batch, digits.distort)

# %% [markdown]
# Only the `else` branch below differs from an ordinary training loop. For target images, it
# reverses the gradient between $G$ and $C$. So $C$ learns to pull the probability of unknown, $p$,
# towards a fixed *boundary* $t$, while $G$ learns to push it away.

# %% tags=["remove-input"]
show.source(digits.fit)

# %% [markdown]
# Target labels are used only to score the last step. The baseline, *source only*, never trains on
# the target. It calls an image unknown, or *rejects* it, when the entropy of its $K$ probabilities
# is at least half the greatest possible.
#
# ## Features in the plane
#
# By default $G$ gives two features, so each image is a point in a plane. Runs with the same seed
# share their initial weights and batches.

# %%
runs = digits.train_all(p.configs(digits.Config, replay=p.demos))
results = chapter.results(runs)

# %% tags=["hide-input"]
shown = office.runs_of(runs, task, p.seeds[0])
caption = f"Features in the task {task}, seed {p.seeds[0]}. Unknown digits are grey."
if p.width == 2:
    caption += " Tints show the classifier's answer, grey for unknown."
if p.demos:
    chapter.replay(shown, "replay", f"{caption} Rings are source images.")
else:
    picture = topic.source_and_target(shown)
    chapter.figure(picture, "game", caption, alt="Source and target features by method")

# %% [markdown]
# In the plane, a perfect method would put every point on its own tint. The baseline's loss ignores
# where the unknown digits go. Under OSBP, $C$ learns a region for unknown, by default in the
# middle. $G$ moves each target image away from that region's edge: outwards to a known digit, or
# further in. The reversed gradient is turned on gradually, so the source classes separate first.
#
# Find an unknown digit that ends among a known class. Does it resemble that class?
#
# ## Five scores
#
# A class's *recall* is the percentage of its images that get the right label. All the unknown
# digits count as one class.
#
# - **OS\*** is the mean recall of the $K$ known classes.
# - **UNK** is the recall of unknown. Rejecting more images raises it, and lowers OS\*.
# - **OS**, the open-set accuracy that the papers report, is the mean of all $K + 1$ recalls.
# - **HOS** is the harmonic mean of OS\* and UNK, so it is high only when both are.
# - **AUROC**, the area under the ROC curve, is the chance that an unknown image gets a higher $p$
#   (for the baseline, entropy) than a known one. It needs no threshold: 50 is guessing, and 100 is
#   perfect.
#
# A classifier that never says unknown can lose as little as a sixth of its OS, so we always give
# HOS too. Here the label 5 means unknown:

# %%
labels = np.array([0, 1, 2, 3, 4, 5])
predictions = np.array([0, 1, 2, 3, 4, 4])
scores = open_set_scores(labels, predictions, known=5)
print(f"OS {scores['os']:.1f}, HOS {scores['hos']:.1f}")

# %% [markdown]
# The runs above score as follows.

# %% tags=["hide-input"]
chapter.table(
    stats.summary(results, ["task", "loss"], office.SCORES),
    "scores",
    f"Scores on USPS and MNIST after {p.steps:,} steps. {office.live_note(p.seeds)}",
)

# %% [markdown]
# ## With a hundred dimensions
#
# The recorded study, trained in advance, has 100 feature dimensions. We tuned the network and its
# schedule with 5 to 9 as the known digits, and then ran the study once with 0 to 4. Near the
# boundary, symmetric KL has twice the gradient of BCE.
# [Two controls](boundary_losses.ipynb#two-controls) match these *strengths*: BCE at λ₁ = 2, and
# symmetric KL at λ₁ = 0.5. Elsewhere λ₁ = 1.

# %% tags=["hide-input", "recorded"]
methods, wide = office.methods("digits_wide"), topic.setting("digits_wide")
chapter.table(office.scores(methods), "overview", f"Means over both tasks. {wide}")
chapter.table(
    office.per_task(methods, "os", office.published_rows("digits", "os")),
    "os_recorded",
    f"OS (%) on each task, beside two published results, which state no mean. {wide}",
)
chapter.table(
    office.per_task(methods, "hos"), "hos_recorded", f"HOS (%) on each task. {wide}"
)

# %% [markdown]
# The baseline recognises known digits best, but rejects few unknown ones. Its fixed threshold is
# only part of the reason, as its AUROC is the lowest too. OSBP gives up a little OS\* for much more
# UNK, and a greater λ₁ takes that trade further.
#
# With BCE, our OS exceeds both published results on both tasks, but with a network and distortions
# of our own. We know Saito's scores only from the README of a re-implementation by the GitHub
# user YU1ut, which splits USPS differently and picks its best epoch by target labels.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    topic.controls("digits_wide"),
    "paired",
    caption=f"{office.CONTROLS} {wide}",
    alt="Symmetric KL minus BCE, in 100 dimensions",
)

# %% [markdown]
# At equal weights, symmetric KL has the lower OS. The two controls disagree. With its own weight
# halved, symmetric KL is worse on all three scores. Against BCE at λ₁ = 2, it is better on all
# three.
#
# ## Is symmetric KL more stable?
#
# OSBP can fail, since $G$ raises the adversarial loss just as well by rejecting a *known* digit. A
# known digit is *lost* in a run if its recall is below 50%. We count these in a study with two
# feature dimensions.

# %% tags=["hide-input", "recorded"]
plane = topic.setting("digits_plane")
chapter.table(
    topic.worst_runs("digits_plane"),
    "steadiness",
    f"Each method's worst results, in percent. {topic.setting('digits_plane', False)}",
)
chapter.table(
    office.scores(office.methods("digits_plane")),
    "overview_plane",
    f"Means over both tasks. {plane}",
)
chapter.figure(
    topic.controls("digits_plane"),
    "paired_plane",
    caption=f"{office.CONTROLS} {plane}",
    alt="Symmetric KL minus BCE, in two dimensions",
)

# %% [markdown]
# Symmetric KL is no more stable. At λ₁ = 1 lost digits are rare, and symmetric KL has no fewer than
# BCE. The weight matters more: BCE at λ₁ = 2 has the most, and symmetric KL at λ₁ = 0.5 has none,
# but rejects far fewer unknown images. The controls disagree as before, and at equal weights no
# difference is clear. The baseline's threshold works better in the plane, so OSBP adds less.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
verdicts = evidence.verdicts(topic.claims()).drop(columns="tested on")
chapter.table(verdicts, "verdicts", f"Verdicts at λ₁ = 1. {wide}")
show.source(office.claims_at_equal_weights, folded="How the claims are computed")

# %% [markdown]
# OSBP beats the baseline, and not only by moving a threshold: it also ranks unknown images better.
# Symmetric KL rejects more unknown images than BCE and recognises fewer known ones, and in HOS the
# two effects nearly cancel. Among our [departures](departures.md#open-set-adaptation-on-digits), we
# leave out Saito's third task, whose source is house numbers (SVHN).
#
# ## Exercises
#
# **1.** Raise λ₁ to 4. Does that separate known from unknown more sharply?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/digits.ipynb out.ipynb -p tasks U-M -p losses bce -p lambda1 4
# ```
#
# No. $G$ now moves most of the target into the region for unknown, known digits included. UNK is
# nearly perfect, and OS\* collapses.
#
# </details>
#
# **2.** Lower the boundary to 0.1. Which of UNK and AUROC suffers?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/digits.ipynb out.ipynb -p tasks U-M -p losses bce -p t 0.1
# ```
#
# UNK. $C$ holds $p$ so low that few images are rejected. But unknown images still get a higher $p$
# than known ones, which is all that AUROC measures.
#
# </details>
#
# **3.** Train with a loss of your own, the squared error $(p - t)^2$. How hard does it push an
# image that is far from the boundary?
#
# <details><summary>Solution</summary>
#
# ```python
# from lossbook.osda import digits
#
#
# def squared_error(z, t):
#     return (z.sigmoid() - t) ** 2
#
#
# [run] = digits.train_all([digits.Config(loss=squared_error, steps=200)])
# print(run["os_star"], run["unk"])
# ```
#
# Hardly at all. Its gradient in $z$, the logit of $p$, is $2 (p - t) \, p (1 - p)$, which vanishes
# as $p$ nears 0 or 1. This short run ends before $C$ has a region for unknown, so UNK is low. Leave
# out `steps` to train in full.
#
# </details>
