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
# for?** With a small convolutional network on handwritten digits it can, and in two feature
# dimensions we can watch it happen. We then test two claims about this method,
# [open set back-propagation](boundary_losses.ipynb#adversarial-training) (OSBP):
#
# 1. **OSBP beats training on the labelled *source* images alone**
#    ([Saito et al., 2018](references.md#saito-et-al-2018)). This replicates.
# 2. **Symmetric Kullback–Leibler (KL) divergence beats binary cross-entropy (BCE)** as OSBP's
#    adversarial loss ([Fu et al., 2019](references.md#fu-et-al-2019)). This is not supported here,
#    where the loss's weight λ₁ matters more than its shape.

# %% tags=["hide-input"]
import numpy as np

from lossbook import evidence, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records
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

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Two domains of digits
#
# USPS is a collection of handwritten digits scanned from the post. In the task `U-M` it is the
# labelled *source* and MNIST is the unlabelled *target*, and `M-U` is the reverse. Saito keeps only
# the digits 0 to 4 in the source. The target has all ten, and its 5 to 9 should be called unknown.

# %% tags=["hide-input"]
task = p.tasks[0]
problem, _ = digits.problem(task, p.known)
source, target = (digits.DOMAINS[letter] for letter in task.split("-"))
strips = {
    f"Source: {source}, with labels": problem.source[:14, 0].numpy(),
    f"Target: {target}, without labels": problem.target[:14, 0].numpy(),
}
chapter.figure(
    topic.examples(strips),
    "domains",
    caption=f"The first images of each domain in the task {task}, at 20 × 20 pixels.",
    alt="A row of source digits, all of known classes, above a row of target digits of any class",
)

# %% [markdown]
# A target image can look unfamiliar because it is in another style, or because it is another
# digit. The network must ignore the first difference and detect the second.
#
# ## The training loop
#
# The *generator* $G$, a small convolutional network, turns an image into features. The *classifier*
# $C$ is one linear layer on those features, with an output for each of the $K$ known digits and one
# more for unknown.

# %% tags=["remove-input"]
show.source(digits.Networks)

# %% [markdown]
# Each step takes a batch from each domain. The source images are distorted at random, so that $G$
# does not overfit one style of writing.

# %% tags=["remove-input"]
show.source(digits.draw_batch, digits.distort)

# %% [markdown]
# Only the `else` branch differs from an ordinary classifier's loop. There the target images go
# through $G$ and $C$, and the gradient's sign is reversed between the two. So $C$ learns to pull
# the probability of unknown, $p$, towards a fixed *boundary* $t$, while $G$ learns to push it away.

# %% tags=["remove-input"]
show.source(digits.fit)

# %% [markdown]
# No target label appears here. Those labels only score the result, at the last step.
#
# The baseline, *source only*, never sees the target, and does not train the output for unknown. It
# calls an image unknown, or *rejects* it, when the entropy of its $K$ probabilities is at least half
# the greatest possible.
#
# ## Features in the plane
#
# By default $G$ gives two features, so each image is a point in a plane. Runs with the same seed
# have the same initial weights and batches, whatever their loss.

# %%
runs = digits.train_all(p.configs(digits.Config, replay=p.demos))
results = chapter.results(runs)

# %% tags=["hide-input"]
shown = [
    r for r in runs if (r.settings["task"], r.settings["seed"]) == (task, p.seeds[0])
]
live = f"{source} to {target}, seed {p.seeds[0]}"
regions = " Tints show the classifier's answer, grey for unknown." if p.width == 2 else ""
chapter.figure(
    topic.source_and_target(shown),
    "game",
    caption=f"Features after {p.steps:,} steps, coloured by true digit: {live}.{regions}",
    alt="For each method, the features of the source beside those of the target, with known digits "
    "as coloured dots and unknown ones as crosses",
)

# %% [markdown]
# The source panels show where $G$ puts the known digits. The target panels add crosses, which are
# the unknown digits. In two dimensions, a perfect method would have every dot on its own tint, and
# every cross on grey.
#
# The baseline's loss does not depend on where the crosses go. Under OSBP, $C$ keeps a region for
# unknown, in the middle of the known digits. $G$ moves each target image away from that region's
# edge: outwards to a known digit, or further in. Look for a gap between the two groups, and for
# both kinds of mistake: crosses among the known digits, and dots in the middle.
#
# ## Step by step

# %% tags=["hide-input"]
if p.demos:
    chapter.replay(
        shown,
        "replay",
        f"Features during training: {live}. Rings are source images and dots are target "
        f"images, grey if their digit is unknown.{regions}",
    )

# %% [markdown]
# The reversed gradient is turned on gradually, so the source classes separate first, and the target
# images follow. Find an unknown digit that ends among a known class. Does it resemble that class?
#
# ## Five scores
#
# A class's *recall* is the percentage of its images that get the right label. All the unknown
# digits count as one class.
#
# - **OS\*** is the mean recall of the $K$ known classes.
# - **UNK** is the recall of unknown.
# - **OS**, the open-set accuracy that the papers report, is the mean of all $K + 1$ recalls.
# - **HOS** is the harmonic mean of OS\* and UNK, so it is high only when both are.
# - **AUROC**, the area under the ROC curve, is the chance that an unknown image gets a higher
#   unknown score than a known one. That score is $p$, or the baseline's entropy. AUROC needs no
#   threshold: 50 is guessing, and 100 is perfect.
#
# Take one image of each of five known classes, and one unknown image, whose label is written as 5.
# A classifier gets the five right, but never says unknown:

# %%
labels = np.array([0, 1, 2, 3, 4, 5])
predictions = np.array([0, 1, 2, 3, 4, 4])
scores = open_set_scores(labels, predictions, known=5)
print(f"OS {scores['os']:.1f}, HOS {scores['hos']:.1f}")

# %% [markdown]
# It detects nothing unknown, yet loses only a sixth of its OS. So we always give HOS too. Read OS\*
# and UNK together, since rejecting more images raises one and lowers the other.

# %% tags=["hide-input"]
chapter.table(
    stats.summary(results, ["task", "loss"], office.SCORES),
    "scores",
    f"Scores of the runs above on their target images, after {p.steps:,} steps. Any ± is a "
    "95% interval over seeds.",
)

# %% [markdown]
# ## With a hundred dimensions
#
# The recorded study, which was trained in advance, has 100 feature dimensions. Near the boundary,
# symmetric KL has twice the gradient of BCE. So the study adds
# [two controls](boundary_losses.ipynb#two-controls) that match these *strengths*, by doubling BCE's
# weight λ₁ or by halving symmetric KL's. We tuned the network and its schedule with 5 to 9 as the
# known digits, and only then ran it, once, with 0 to 4.

# %% tags=["hide-input", "recorded"]
methods = office.methods("digits_wide")
wide = f"USPS and MNIST, 100 dimensions. {office.note('digits_wide')}"
chapter.table(office.scores(methods), "overview", f"Means over both tasks. {wide}")
chapter.table(
    office.per_task(methods, "os", office.published_rows("digits", "os")),
    "os_recorded",
    f"OS (%) on each task, with two published results, which state no mean. {wide}",
)
chapter.table(
    office.per_task(methods, "hos"), "hos_recorded", f"HOS (%) on each task. {wide}"
)

# %% [markdown]
# The baseline recognises known digits best, but rejects few unknown ones. Its fixed threshold is
# only part of the reason, as its AUROC is the lowest too. OSBP gives up a little OS\* for much more
# UNK, and a greater λ₁ takes that trade further.
#
# With BCE, our OS exceeds both published rows on both tasks, but with a network and distortions of
# our own. One row is a re-implementation by the GitHub user YU1ut, which splits USPS differently
# and picks its best epoch by target labels. Saito's row is second-hand, from that project's README.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.differences(office.against_controls("digits_wide"), office.KL_MINUS_BCE),
    "paired",
    caption=f"{office.CONTROLS} USPS and MNIST, 100 dimensions. "
    + office.note("digits_wide", "Bars are"),
    alt="Differences between symmetric KL and BCE, at equal weights and at matched strengths",
)

# %% [markdown]
# At equal weights, symmetric KL is behind by OS. The two controls disagree. With its own weight
# halved, symmetric KL is behind on all three scores: OS, HOS and AUROC. Against BCE at λ₁ = 2, it
# is ahead on all three. So changing a weight can reverse the order of the losses.
#
# ## Is symmetric KL more stable in the plane?
#
# OSBP can fail: $G$ raises the adversarial loss just as well by rejecting a *known* digit. We call
# a digit *lost* when its recall is below 50%, and count the lost digits over all recorded runs with
# two feature dimensions.

# %% tags=["hide-input", "recorded"]
plane = "USPS and MNIST, 2 dimensions"
chapter.table(
    topic.worst_runs("digits_plane"),
    "steadiness",
    f"The worst results of each method, with recall and OS in percent. {plane}. "
    + records.label("digits_plane"),
)
chapter.table(
    office.scores(office.methods("digits_plane")),
    "overview_plane",
    f"Means over both tasks. {plane}. {office.note('digits_plane')}",
)
chapter.figure(
    plots.trends.differences(
        office.against_controls("digits_plane"), office.KL_MINUS_BCE
    ),
    "paired_plane",
    caption=f"{office.CONTROLS} {plane}. {office.note('digits_plane', 'Bars are')}",
    alt="Differences between symmetric KL and BCE in two dimensions",
)

# %% [markdown]
# Symmetric KL is no more stable.
# At λ₁ = 1 lost digits are rare, and symmetric KL loses no fewer than BCE. The weight
# matters more: BCE at λ₁ = 2 loses the most, and symmetric KL at λ₁ = 0.5 loses none, but rejects
# far fewer unknown images. The controls disagree as before, and at equal weights no difference is
# clear. The baseline's threshold works better in the plane, so OSBP adds less.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.claims()),
    "verdicts",
    f"Verdicts on digits, at λ₁ = 1 and over both tasks. {office.note('digits_wide')}",
)
show.source(office.claims_at_equal_weights)

# %% [markdown]
# OSBP beats the baseline, and not only by moving a threshold: it also ranks unknown images better.
# Symmetric KL rejects more unknown images than BCE and recognises fewer known ones, and by HOS the
# two effects nearly cancel.
#
# We leave out Saito's third task, whose source is house numbers (SVHN).
# [Departures](departures.md#open-set-adaptation-on-digits) lists the other differences. The
# [next chapter](osda.ipynb) tests the same claims on photographs.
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
# UNK. $C$ holds $p$ so low that unknown is seldom the largest probability, so few images are
# rejected. But unknown images still get a higher $p$ than known ones, which is all that AUROC measures.
#
# </details>
#
# **3.** Train briefly with a loss of your own, the squared error $(p - t)^2$. How hard does it push
# an image that is far from the boundary?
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
# Hardly at all. Its gradient in $z$ is $2 (p - t) \, p (1 - p)$, which vanishes as $p$ nears 0 or 1,
# unlike that of BCE. This short run learns the known digits, but ends before $C$ has a region for
# unknown, so UNK is low. Leave out `steps` to train in full.
#
# </details>
