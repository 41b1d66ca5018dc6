# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Watching the game on digits
#
# The [last chapter](boundary_losses.ipynb) promised that a quarrel about one probability would part
# known images from unknown ones. Here we watch it happen. We train a small network from pixels,
# give it two feature dimensions, and draw them. Then we give it a hundred, and test two claims:
#
# 1. The game, called OSBP for open set back-propagation, **beats training on the source alone**
#    ([Saito et al., 2018](references.md#saito-et-al-2018)).
# 2. **Symmetric KL beats bce** as its loss ([Fu et al., 2019](references.md#fu-et-al-2019)).

# %% tags=["hide-input"]
import numpy as np

from lossbook import plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, digits_tables, office_tables, records
from lossbook.osda import digits
from lossbook.osda.scores import open_set_scores

chapter = Chapter("digits")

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
# USPS is a second collection of handwritten digits, scanned from the post. In the task `U-M` it is
# the source and MNIST is the target, and `M-U` is the reverse. Saito keeps only the digits 0 to 4
# in the source. The target has all ten, with no labels, and its 5 to 9 should be called unknown.

# %% tags=["hide-input"]
task = p.tasks[0]
problem, _ = digits.data.problem(task, p.known)
source_name, target_name = (digits.DOMAINS[letter] for letter in task.split("-"))
strips = {
    f"Source: {source_name}, with labels": problem.source[:14, 0].numpy(),
    f"Target: {target_name}, without labels": problem.target[:14, 0].numpy(),
}
chapter.figure(
    plots.game.examples(strips),
    "domains",
    caption=f"The first images of each domain in {task}, at 20 × 20 pixels.",
    alt="A row of source digits, all of known classes, above a row of target digits of any class",
)

# %% [markdown]
# A target image can look unfamiliar for two reasons: it is written in another style, or it is
# another digit. The network must forgive the first and notice the second.
#
# ## The whole loop
#
# The generator $G$ is a small convolutional network. The classifier $C$ is one linear layer, with
# an output for each of the $K$ known digits and one more for unknown.

# %% tags=["remove-input"]
show.source(digits.network.Players, digits.network.initialise)

# %% [markdown]
# Each step takes a batch from each domain. The source images are distorted at random, so that $G$
# does not learn one style of writing by heart.

# %% tags=["remove-input"]
show.source(digits.training.draw_batch, digits.training.distort)

# %% [markdown]
# The loop is that of any classifier, but for its `else` branch. There the target passes through
# $G$, then the gradient reversal, then $C$. One optimiser lowers one loss, and yet $C$ pulls $p$
# towards $t$ while $G$ pushes it away.

# %% tags=["remove-input"]
show.source(digits.training.play)

# %% [markdown]
# `config` holds the parameters, and `tick` moves the progress bar. No target label appears
# anywhere. Those labels only score the result, and always at the last step.
#
# The baseline, `source_only`, never sees the target, and does not train the output for unknown. It
# rejects an image when it is unsure, meaning that the entropy of its $K$ probabilities is at least
# half the greatest possible.
#
# ## The game in the plane
#
# Runs with the same seed have the same start and the same batches, whatever their loss.

# %%
runs = digits.train_all(p.configs(digits.Config, replay=p.demos))
results = chapter.results(runs)

# %% tags=["hide-input"]
shown = [
    r for r in runs if (r.settings["task"], r.settings["seed"]) == (task, p.seeds[0])
]
regions = " Tints show what the classifier answers at each point." if p.width == 2 else ""
chapter.figure(
    plots.game.source_and_target(shown, digits.classify),
    "game",
    caption=f"Features of source and target images on {task}, by their true digit.{regions} Live.",
    alt="For each method, the features of the source beside those of the target, with known digits "
    "as coloured dots and unknown ones as crosses",
)

# %% [markdown]
# Read each row from left to right. The source panel shows where $G$ puts the known digits. The
# target panel adds crosses, which are digits that no label ever described. At `width` 2 a perfect
# method would have every dot on its own tint, and every cross on grey.
#
# Without adaptation, nothing in the loss cares where the crosses go. Some land in the middle, where
# the known classes meet and the baseline is unsure, and others spill along the arms. In the game,
# $C$ keeps a region for unknown, and $G$ wins by moving each target image well clear of its edge:
# out to a known digit, or in to the middle. Look for a gap between the two, and for both kinds of
# mistake: crosses that went out, and dots that were drawn in.
#
# ## The game, move by move
#
# On the website you can play these runs side by side, and see the image behind any dot.

# %% tags=["hide-input"]
if p.demos:
    chapter.replay(
        shown,
        "replay",
        f"Features during the live runs on {task}. Rings are source images and dots are target "
        f"images, black if their digit is unknown.{regions}",
    )

# %% [markdown]
# $G$ joins the game gradually, so watch the rings part first, and then see which dots follow them.
# At the end, pick a black dot that went out with a known digit. Does its image look like that digit?
#
# ## Five scores
#
# A class's *recall* is the share of its images that get the right label. All the unknown digits
# count as one class, and every score is in percent.
#
# - `os_star` is the mean recall of the $K$ known classes.
# - `unk` is the recall of unknown.
# - `os` is the mean of all $K + 1$ recalls. The papers report it.
# - `hos` is the harmonic mean of `os_star` and `unk`, so it is high only when both are.
# - `auroc` is the chance that an unknown image gets a higher score for unknown than a known image
#   does. It needs no threshold: 50 is guessing, and 100 is perfect.
#
# Take one image of each of five known classes and one unknown, with the label 5. A classifier gets
# the five right, but never says unknown:

# %%
labels = np.array([0, 1, 2, 3, 4, 5])
predictions = np.array([0, 1, 2, 3, 4, 4])
scores = open_set_scores(labels, predictions, known=5)
print(f"os {scores['os']:.1f}, hos {scores['hos']:.1f}")

# %% [markdown]
# It fails at the one thing that makes the problem open-set, and loses only a sixth of its `os`. So
# we always give `hos` too.

# %% tags=["hide-input"]
chapter.table(
    stats.summary(results, ["task", "loss"], ["os", "os_star", "unk", "hos", "auroc"]),
    "scores",
    "Live: scores on the target, in percent.",
)

# %% [markdown]
# Read `os_star` and `unk` together: a method can buy either with the other.
#
# ## With a hundred dimensions
#
# The recorded study has `width` 100, and as many steps as the default above. It adds the last
# chapter's two controls, which match the strengths of the losses. We chose the network and its
# schedule with 5 to 9 as the known digits, running both losses in every trial. Then we scored 0 to
# 4, once.

# %% tags=["hide-input", "recorded"]
methods = office_tables.methods("digits_wide")
published = office_tables.published_rows("digits", "os")
label = records.label("digits_wide")
chapter.table(office_tables.per_task(methods, "os", published), "os_recorded", label)
chapter.table(office_tables.per_task(methods, "hos"), "hos_recorded", label)
chapter.table(office_tables.overview("digits_wide"), "overview", f"Both tasks. {label}")

# %% [markdown]
# OSBP with bce passes Saito's `os` on both tasks, though with a network and distortions of our own.
# The published numbers are second-hand, from the README of the re-implementation in the last row,
# which uses another split of USPS and picks its best epoch by target labels.
#
# The baseline recognises known digits best, and rejects few unknown ones. That is partly the fault
# of its fixed threshold, but its `auroc` is lower too. The game gives up a little `os_star` for a
# great deal of `unk`, and a greater λ₁ goes further that way.
#
# To judge the gaps, we pair runs that share a seed. Each dot below is symmetric KL minus bce: first
# as the papers define them, and then with their strengths matched, by each control.

# %% tags=["hide-input", "recorded"]
gaps = {
    m: office_tables.against_controls("digits_wide", m) for m in ("os", "hos", "auroc")
}
chapter.figure(
    plots.trends.differences(gaps, "symmetric KL − bce, in points"),
    "paired",
    caption=f"Paired differences with 95% intervals. Right of zero favours symmetric KL. {label}",
    alt="Differences between symmetric KL and bce, at equal weights and at matched strengths",
)

# %% [markdown]
# As the papers define them, symmetric KL is behind on `os`. Matching the strengths does not settle
# it. Halving the weight of symmetric KL leaves it behind, while doubling the weight of bce puts bce
# further behind still. So the weight matters more here than the choice of loss.
#
# ## Is symmetric KL steadier in the plane?
#
# The game has a bad ending. $G$ wins just as well by sending a *known* digit to the middle, and in
# a crowded plane it may send all of one. We call a digit *lost* when its recall is below one half,
# and count the lost digits over all runs at `width` 2.

# %% tags=["hide-input", "recorded"]
label = records.label("digits_plane")
chapter.table(
    digits_tables.steadiness("digits_plane"), "steadiness", f"At width 2. {label}"
)
chapter.table(
    office_tables.overview("digits_plane"), "overview_plane", f"At width 2. {label}"
)

# %% [markdown]
# It is not. At λ₁ = 1 lost digits are rare, and symmetric KL loses no fewer than bce. What loses
# them is weight: bce at λ₁ = 2 loses the most, and symmetric KL at λ₁ = 0.5 none, at the price of
# rejecting few unknown images. Compare the baseline with its row at `width` 100, too. In the plane
# its threshold suits it far better, so the game has less to add.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(claims.office.of_the_game("digits_wide", "on digits")),
    "verdicts",
    "At width 100 and λ₁ = 1, over both tasks, from the recorded study.",
)

# %% [markdown]
# OSBP beats the baseline, and not only by moving a threshold: it also ranks unknown images better.
# Symmetric KL does not beat bce by `os`. It rejects more unknown images and more known ones, and
# by `hos` the two nearly cancel.
#
# The network, the distortions and the schedule are our own, and we leave out Saito's third task,
# which has SVHN as its source. See [Departures](departures.md). The [next chapter](osda.ipynb)
# plays the same game on photographs.
#
# ## Exercises
#
# **1.** Make the game four times as important. Does it part known from unknown more sharply?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/digits.ipynb out.ipynb -p tasks U-M -p losses bce -p lambda1 4
# ```
#
# No. $G$ now wins the easy way, by calling most of the target unknown. `unk` is nearly perfect and
# `os_star` collapses: the known digits of the target are drawn into the middle.
#
# </details>
#
# **2.** Lower the boundary to 0.1. Which of `unk` and `auroc` suffers?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/digits.ipynb out.ipynb -p tasks U-M -p losses bce -p t 0.1
# ```
#
# Only `unk`. $C$ holds $p$ so low that unknown is seldom the largest probability, so few images are
# rejected. But unknown images still get a higher $p$ than known ones, and `auroc` asks no more.
#
# </details>
#
# **3.** Play a short game with a loss of your own, the squared error $(p - t)^2$. What does it do
# to an image that is far from the boundary?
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
# Almost nothing. Its gradient in $z$ is $2 (p - t) \, p (1 - p)$, which fades as $p$ nears 0 or 1,
# where bce and symmetric KL keep pushing. So short a game ends before $C$ has a region for unknown,
# so `unk` is low. Leave out `steps` to play it in full.
#
# </details>
