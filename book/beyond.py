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
# The first part of this book pulled classes into tight clusters. The second tried to reject classes
# that it had never seen. This chapter joins them, with two questions. **How far can open-set
# adaptation go with today's frozen features? And do compact clusters help to reject the unknown?**
#
# We build one recipe, with one set of settings for every task and split. It uses no target label,
# and is told neither the number nor the share of unknown classes.

# %% tags=["hide-input"]
import torch

from lossbook import osda, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import office_tables, recipe_tables, records
from lossbook.osda import recipe
from lossbook.runs import table

chapter = Chapter("beyond")

# %% tags=["parameters"]
tasks = ["A-D", "A-W", "D-A", "D-W", "W-A", "W-D"]  # source-target pairs
backbone = "dinov2"  # vgg16, resnet50 or dinov2
split = "caltech_all"  # caltech, caltech_all, alphabetical or twenty
known = None  # a list of class names; with unknown, it replaces split
unknown = None  # a list of class names; with known, it replaces split
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also make the runs that only illustrate
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The recipe
#
# Good features, such as those of the vision transformer DINOv2, already cluster by class, so the
# recipe drops the adversarial game and keeps the [centres](center_loss.ipynb). Features are centred
# and scaled to unit length, so that a product is a cosine.
#
# **Match to class centres.** Some classes cross between domains better than others, so no one
# threshold on the cosine suits them all. But a known class's best matches in the target show what a
# good match looks like. For a target image $x$ and the mean $c_j$ of source class $j$,
#
# $$
# s_j(x) = \frac{x \cdot c_j}{\text{mean of the ten largest } x' \cdot c_j \text{ in the target}} .
# $$
#
# An image starts as unknown if no class reaches 0.6. No class's scale may fall below half the
# largest, or a class that is absent from the target would claim whatever is nearest.

# %% tags=["remove-input"]
show.source(recipe.relative_similarity)

# %% [markdown]
# Check it by hand, with each class's single best match as its scale. The second class's best cosine
# is only 0.5, and the image that has it still scores 1.

# %%
cosines = torch.tensor([[0.9, 0.1], [0.2, 0.5], [0.3, 0.2]])
for row in recipe.relative_similarity(cosines, torch.eye(2), best=1):
    print(
        f"{row[0]:.2f} {row[1]:.2f}", "known" if row.max() >= recipe.KNOWN else "unknown"
    )

# %% [markdown]
# **Smooth.** Neighbours in the target usually share a class, so each feature is first averaged with
# its nearest neighbours.
#
# **Self-train.** Each known centre moves onto the target images that it accepted. The rejected
# images get ten centres of their own, from k-means, and all centres then compete for every image.

# %% tags=["remove-input"]
show.source(recipe.self_train)

# %% [markdown]
# **Make the classes compact.** Before all that, a linear map shrinks the directions in which images
# stray from their class's centre, over the source and the confidently matched target images. This
# is center loss, solved in closed form. The gap between the domains is one such direction, so it
# shrinks too.

# %% tags=["remove-input"]
show.source(recipe.whitening)

# %% [markdown]
# **Average.** k-means depends on its start, so we average the probabilities of five starts.
#
# ## The live experiment

# %%
runs = osda.train_all(p.configs(osda.Config, loss="recipe"))
results = chapter.results(runs)
rival = osda.train_all(p.configs(osda.Config, loss="bce")) if p.demos else []
both = table(rival + runs)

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
    "Live: hos on each task.",
)

# %% tags=["hide-input"]
weakest = min(runs[:: len(p.seeds)], key=lambda run: run["os"])
chapter.figure(
    plots.adaptation.confusion(weakest, p.configs(osda.Config)[0].classes[0]),
    "confusion",
    caption=f"The recipe's weakest live task by os, {weakest.settings['task']}, in percent of each class.",
    alt="A confusion matrix of the known classes and unknown",
)

# %% [markdown]
# Look for rows whose diagonal is pale. Their images were either rejected, in the last column, or
# taken for a class that looks alike.
#
# ## What each part earns
#
# All trying was done on sixteen seeded random splits, with 6 to 22 known classes and at least 4
# unknown. The ablation uses six further random splits, with DINOv2 features. Gains are over the
# first row, so subtract neighbouring rows to see what one part adds. A row with no ± has no random
# step.

# %% tags=["hide-input", "recorded"]
parts = {
    "bce": "plain OSBP (bce)",
    "centers": "class centres instead",
    "smoothed": "+ smooth",
    "self_trained": "+ self-train",
    "whitened": "+ compact",
    "full": "+ average: the recipe",
}
chapter.table(recipe_tables.ablation(parts), "ablation", records.label("recipe_ablation"))

# %% [markdown]
# Class centres alone are about as good as the adversarial game. The large step is smoothing, which
# uses the target's own clusters, and self-training adds the next largest. The last two parts are
# small, and each still earns its place.
#
# ## Do compact clusters help?
#
# Keep the rest of the recipe, and change only how the linear map is found: not at all, by gradient
# steps on center loss or on triplet loss, or in closed form.

# %% tags=["hide-input", "recorded"]
ways = {
    "not_compact": "no map",
    "center_loss": "center loss, trained",
    "triplet_loss": "triplet loss, trained",
    "full": "center loss, closed form",
}
chapter.table(recipe_tables.ablation(ways), "compact", records.label("recipe_ablation"))

# %% [markdown]
# **A little, and only in closed form.** The trained maps raise known recall, but they draw unknown
# images into the known classes too, and end no better than no map. Their rates were chosen on the
# development splits, where larger ones did worse.
#
# These were also tried on the development splits, and dropped because they did no better: batch
# statistics shared between the domains in OSBP, starting from OSBP's predictions or mixing them in,
# a ridge classifier in place of centres, label propagation, mutual neighbours, centring each domain
# on its own, and guessing the number of unknown centres from the share rejected.
#
# ## On the published splits
#
# **Two recipes were ever scored on these splits**, each frozen and committed first. The one here
# adds guards to the other, for targets that are tiny or lack some known classes. They were chosen
# on development splits. The goals are those that we set ourselves beforehand.

# %% tags=["hide-input", "recorded"]
chapter.table(
    recipe_tables.recipe_against_targets(),
    "published_splits",
    "Mean hos. " + records.label("recipe_published"),
)
recorded = stats.where(records.table("recipe_published"), loss="recipe")
cells = {
    ", ".join(key): rows
    for key, rows in recorded.groupby(["backbone", "split"], sort=False)
}
chapter.table(
    office_tables.per_task(cells, "hos"), "recipe_by_task", "The recipe, on each task."
)

# %% [markdown]
# The recipe beats plain bce clearly on every row. It meets two of its five goals and misses three,
# by most on `caltech_all`. There it is above the published DINOv2 results below and just under the
# CLIP ones, all of which use far larger backbones.
#
# Most of the remaining errors are in the two tasks that have Amazon as their target. Their sources
# are small, and the target's product photos vary far more than the source's do. The other four
# tasks are much nearer to perfect.

# %% tags=["hide-input", "recorded"]
for name in ("caltech_all", "twenty"):
    chapter.table(
        office_tables.published(name, "hos"), f"published_{name}", f"Published on {name}."
    )

# %% [markdown]
# Three cautions apply. Development used the same images as these splits, with the classes divided
# differently. Early exploration, before this recipe, did look at the published splits. And
# backbones and their pretraining differ between rows, so a gap between two rows is not all due to
# the method.
#
# ## When nothing is unknown

# %% tags=["hide-input", "recorded"]
chapter.table(
    stats.summary(
        records.table("recipe_no_unknown"),
        ["loss"],
        ["os_star", "false_rejections"],
        stats.SPLITS,
    ),
    "no_unknown",
    "The ablation's splits, without their unknown classes. "
    + records.label("recipe_no_unknown"),
)

# %% [markdown]
# The recipe rejects fewer known images than bce does, but still many: it always lets the
# worst-matched images found centres of their own. It has the opposite weakness too: in a target
# with no known class at all, the best matches are still accepted.
#
# ## Exercises
#
# **1.** What would happen to a known class that is absent from the target, if scales had no floor?
#
# <details><summary>Solution</summary>
#
# Its scale would be set by its best matches, however poor. Here no image resembles the second
# class. With no floor, the last image would score 0.1 / 0.1 = 1 for it. With the floor, it stays
# unknown.
#
# ```python
# import torch
#
# from lossbook.osda.recipe import relative_similarity
#
# cosines = torch.tensor([[0.9, 0.0], [0.8, 0.05], [0.1, 0.1]])
# print(relative_similarity(cosines, torch.eye(2), best=1))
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
# The two methods fail in opposite ways. bce takes most lookalikes for known classes, so its `unk`
# is low. The recipe rejects them, and pays with more `false_rejections`.
#
# </details>
