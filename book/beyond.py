# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Beyond the papers
#
# The benchmarks of open-set adaptation have about as many unknown images as known ones. Your own
# folder may hold nothing unknown, nothing known, or ten pictures in all, and you will not know
# which. **Can one method, with one set of settings, label well at every mix?**
#
# This chapter builds such a recipe from the class centres of the book's first part. It uses no
# target label, and is told neither the number nor the share of unknown classes. It is the default
# for [your own images](your_images.ipynb).

# %% tags=["hide-input"]
import torch

from lossbook import osda, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import office_tables, recipe_tables, records
from lossbook.osda import labeller, recipe
from lossbook.runs import table

chapter = Chapter("beyond")

# %% tags=["parameters"]
tasks = ["A-D", "A-W", "D-A", "D-W", "W-A", "W-D"]  # source-target pairs
backbone = "dinov2"  # vgg16, resnet50 or dinov2
split = "caltech_all"  # caltech, caltech_all, alphabetical or twenty
known = None  # a list of class names; with unknown, it replaces split
unknown = None  # a list of class names; with known, it replaces split
mix = None  # thins the target to a mix of the first figure, such as "5% unknown"
seeds = [0]  # one run for each; in the recipe, a seed only draws the mix
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also train bce, to compare
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Seven mixes, three methods
#
# DINOv2 is a vision transformer trained without labels, and its frozen features already cluster by
# class. We draw 2, 5, 10 or 20 of Office-31's classes at random as the known ones, afresh for each
# of the six tasks, and thin the target to seven mixes. *Five and five* is five known images and five
# unknown ones, and *one known class* is a target of one class alone. Three methods label each target:
#
# - **bce** is [Saito's adversarial game](boundary_losses.ipynb#a-game-about-one-probability), for 3,000 steps as in the other studies.
# - **Plain cosine** gives each image the class of the nearest source mean, or *unknown* if that
#   cosine is below a fixed bar. It never looks at the rest of the target.
# - **The recipe** starts from plain cosine, and lets the target correct it.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.mixes.by_mix(recipe_tables.first_seed()),
    "mixes",
    caption="Each mark is the mean of 24 targets, the same for all three methods. "
    "Recorded: the first seed of the studies recipe_mixes and recipe_mixes_bce.",
    alt="For seven mixes, the known images labelled rightly and the unknown ones rejected, by three methods",
)

# %% [markdown]
# Read each row across both panels, since any method can win one by giving up the other. bce is
# trained to push part of every target towards *unknown* and part away, so its scores swing with the
# mix. Plain cosine cannot swing, as it ignores the target. The recipe keeps that floor, and
# gains where the target has clusters to learn from.
#
# That is only a few class sets, so here are more, for the two methods that are cheap to run. `os_star`
# and `unk` are the figure's two panels, and `auroc` says how well p(unknown) ranks the images,
# whatever the threshold. [The scores](osda.ipynb#the-scores) are defined with Saito's method.

# %% tags=["hide-input", "recorded"]
chapter.table(
    recipe_tables.mixes(["os_star", "unk", "auroc"]),
    "mixes",
    "In percent, with 95% intervals over the draws of classes and images. "
    + records.label("recipe_mixes"),
)

# %% [markdown]
# On average the recipe labels more of the known images rightly than plain cosine at every mix. It
# rejects far more of the unknown ones when half the target is unknown. When they are rare, or when
# nothing known is there to compare them with, it rejects only a few more, if any. With only ten
# images, the two methods cannot be told apart.
#
# ## The recipe
#
# Features are scaled to unit length, so that a product is a cosine. Six steps follow.
#
# ### 1. Take out what images have in common
#
# To some backbones all images look alike, and every cosine is high. Subtracting the source's mean
# would cure that, but with two classes it would also turn their centres opposite, so that every
# image leans towards one of them. So we subtract just enough to put the classes at right angles.
# After that, a cosine means roughly the same for every backbone.

# %% tags=["remove-input"]
show.source(recipe.common_part)

# %% [markdown]
# Check it on two classes whose cosine is 0.96. The product should be 0 afterwards.

# %%
means = torch.tensor([[0.8, 0.6], [0.6, 0.8]])
first, second = means - recipe.common_part(means)
print(f"before {means[0] @ means[1]:.2f}, after {abs(first @ second):.2f}")

# %% [markdown]
# The target has a style of its own too, such as being drawn in ink. We take out up to half of
# whatever part of its mean the known classes cannot explain.
#
# ### 2. Make the classes compact
#
# A linear map shrinks the directions in which images stray from their centre. Among maps that keep
# volume, the one that makes that scatter round, called *whitening*, gives
# the least [center loss](center_loss.ipynb#the-loss), so nothing needs
# training. A source image's centre is its class's mean. A target image has no label, and the mean
# of its neighbours stands in.

# %% tags=["remove-input"]
show.source(recipe.whitening)

# %% [markdown]
# ### 3. Smooth, but only with close neighbours
#
# Neighbours in the target usually share a class, so averaging them removes noise. But a lone pair of
# scissors among calculators has nearest neighbours too, and must not become one of them. A
# neighbour therefore counts only if it is close.

# %% tags=["remove-input"]
show.source(labeller.neighbourhood)

# %% [markdown]
# The first two images below move towards each other. The third stays where it is.

# %%
images = torch.tensor([[1.0, 0.0, 0.0], [0.8, 0.6, 0.0], [0.0, 0.0, 1.0]])
print(labeller.neighbourhood(images, images).numpy().round(2))

# %% [markdown]
# ### 4. Give each class a bar
#
# An image's score for class $j$ is its cosine to the centre $c_j$, less a share of its mean cosine
# to the other centres. It is unknown if it clears no class's bar.
#
# A fixed bar is too high for a class that crosses badly between the domains, and too low for one
# that crosses well and has lookalikes. A bar set only by the class's best matches always lets
# something through, even if the class is absent. The recipe takes a point between the two, where
# *usual* is the fixed bar:
#
# $$
# \text{bar}_j = \text{usual} + 0.6 \, (\text{best matches of class } j - \text{usual}) .
# $$

# %% tags=["remove-input"]
show.source(recipe.class_bars)

# %% [markdown]
# ### 5. Self-train
#
# Each centre moves onto the images that it accepted. The images that it only just rejected are
# often a lookalike class. The score gains a pull towards the first and away from the second, and the
# step is made twice.

# %% tags=["remove-input"]
show.source(recipe.pull)

# %% [markdown]
# ### 6. Let a large target review the rule
#
# So far the rule is cautious, as it must be for ten pictures. A large target says more, and the
# share of it that was rejected tells us what kind it is.
#
# - **About half is rejected: the target is mixed.** It shows what unknown images look like, so the
#   bars can come down. The rejected images form ten clusters, the *rivals*, and an image gains or
#   loses by whether it is nearer to its class's moved centre or to a rival. An unusual bottle that
#   is still more like the bottles than like any rival is won back.
# - **Nearly all is rejected: the target is foreign.** A class whose best image passes only narrowly
#   is probably absent, and its bar goes up.
#
# A small target has little say, and keeps nearly the rule of step 5.

# %% tags=["remove-input"]
show.source(recipe.review)

# %% [markdown]
# What comes out is a fixed rule: an offset, a matrix, the smoothed target, the rivals, and a direction
# and a bar for each class. It labels one image at a time, so it can be
# [saved and used later](your_images.ipynb#fit-once-label-later). Fit it on a target like the later
# images: one that holds nothing known leaves the bars high.

# %% tags=["remove-input"]
show.source(labeller.Labeller)

# %% [markdown]
# ## The live experiment

# %%
runs = osda.train_all(p.configs(osda.Config, loss="recipe"))
results = chapter.results(runs)
rival = osda.train_all(p.configs(osda.Config, loss="bce", steps=3000) if p.demos else [])
both = table(runs + rival)

# %% tags=["hide-input"]
measures = ["os_star", "unk", "hos", "false_rejections"]
chapter.table(
    stats.summary(both, ["loss"], measures),
    "scores",
    "Live: the mean over tasks, in percent.",
)
chapter.table(
    office_tables.per_task(dict(list(both.groupby("loss"))), "hos"),
    "hos_by_task",
    "Live: hos on each task. It needs both known and unknown images.",
)

# %% tags=["hide-input"]
weakest = min(runs[:: len(p.seeds)], key=lambda run: run["os"])
chapter.figure(
    plots.adaptation.confusion(weakest, weakest.classes),
    "confusion",
    caption=f"The recipe's weakest live task by os, {weakest.settings['task']}, in percent of each class.",
    alt="A confusion matrix of the known classes and unknown",
)

# %% [markdown]
# Look for rows whose diagonal is pale. Their images were either rejected, in the last column, or
# taken for a class that looks alike.
#
# ## What each step earns
#
# Leave out one step at a time (but for the bars, which no rule can lack), with ten random known classes and half of the target unknown. The
# constants were fitted with every step in place, so a change in `hos` is partly a bar that no longer
# suits. `auroc` depends far less on the bars.

# %% tags=["hide-input", "recorded"]
variants = {
    "full": "the recipe",
    "not_centred": "without 1, the common part",
    "not_compact": "without 2, compactness",
    "not_smoothed": "without 3, smoothing",
    "not_self_trained": "without 5 and 6, self-training and review",
    "cosine": "plain cosine",
}
chapter.table(
    recipe_tables.ablation(variants), "ablation", records.label("recipe_ablation")
)

# %% [markdown]
# No step earns much alone, and most of the intervals overlap. By `auroc`, self-training and the review
# earn the most. Without them, or without smoothing, more known images are rejected. **Compact
# classes earn next to nothing here**, as DINOv2's are compact already. That step is kept
# for harder shifts, where it helped in development. No recorded study shows that.
#
# ## A mean hides bad cases
#
# Take the simplest folder of all: two known classes, and nothing unknown. Every rejection is then a
# mistake.

# %% tags=["hide-input", "recorded"]
chapter.table(
    recipe_tables.two_classes(),
    "two_classes",
    "The percentage of images rejected, over random pairs of classes on the six tasks. "
    + records.label("recipe_no_unknown"),
)

# %% [markdown]
# For the typical pair, the recipe rejects nothing or next to nothing. The mean comes from a minority
# of bad cases, mostly with Amazon as the target. A source that shows a few bottles from all sides says
# little about the bottles of a whole shop, and the recipe takes the unfamiliar ones for a new class.
# The cure is a more varied source.
#
# ## On the published splits

# %% tags=["hide-input", "recorded"]
chapter.table(
    recipe_tables.published(),
    "published_splits",
    "The mean over six tasks. The recipe has no random step, and so no interval. "
    + records.label("recipe_published", "recipe_published_bce")
    + " The other bce runs are those of the chapters before.",
)
recorded = records.table("recipe_published")
cells = {
    ", ".join(key): rows
    for key, rows in recorded.groupby(["backbone", "split"], sort=False)
}
chapter.table(
    office_tables.per_task(cells, "hos"), "published_tasks", "The recipe, on each task."
)

# %% [markdown]
# The recipe is ahead of bce on every split. Its two weakest tasks are again those whose target is
# Amazon.
#
# For scale, here is the range of the results by other methods that we could check.
# `data/published.csv` names each, with its caveats.

# %% tags=["hide-input", "recorded"]
chapter.table(recipe_tables.others(), "others", "Mean hos, as reported by others.")

# %% [markdown]
# This is no ranking, and we claim no record. The backbones and their pretraining differ, and newer
# results exist that we could not read.
#
# ## What was looked at
#
# - **The constants were fitted**, by gradient descent and then rounded, to labelled development
#   problems: random class sets of Office-31, whole and at these seven mixes, sources of one and four
#   images a class, and harder shifts (MNIST to USPS, and pictures to edge drawings and to clip art).
# - **The recorded class sets are fresh draws, but their images are not new.** Development used the
#   same Office-31 pictures, so expect lower scores on others, and much lower across a harder shift.
# - **Four recipes were ever scored on the published splits**, each frozen and committed first. This
#   is the fourth: step 6 was added because the third scored below the second there. Early exploration,
#   before any of them, did look at those splits.
# - Plain cosine's bar was chosen on development class sets too. bce keeps Saito's settings.
#
# ## Exercises
#
# **1.** Subtract the whole mean in step 1. What is the cosine between the two classes, and why does
# that make rejecting hard?
#
# <details><summary>Solution</summary>
#
# It is −1. An image's cosine to one centre is then minus its cosine to the other, so the better of
# the two is never negative, and the classes no longer ask two separate questions.
#
# ```python
# import torch
#
# means = torch.tensor([[0.8, 0.6], [0.6, 0.8]])
# first, second = means - means.mean(dim=0)
# print(torch.cosine_similarity(first, second, dim=0))
# ```
#
# </details>
#
# **2.** Make the problem hard: let the unknown classes be lookalikes of the known ones.
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/beyond.ipynb out.ipynb -p known '[monitor,stapler,phone]' -p unknown '[laptop_computer,punchers,mobile_phone]'
# ```
#
# Compare each method's `unk` with that of the default split, and read the last row of the confusion
# matrix. Nothing in the source says whether a laptop is a kind of monitor. The cure is to give the
# lookalike a source class of its own.
#
# </details>
