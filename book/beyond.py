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
# **Can one method, with fixed settings, label a folder of images well, however many of them show
# unknown classes?** On Office-31, with DINOv2 features, the *labeller* of this chapter does. With
# VGG-16 features it is behind adversarial training, and
# [on other photographs](your_images.ipynb#how-well-it-works) it misses many unknown images until a
# person corrects it.
#
# The labeller gets labelled *source* images and unlabelled *target* images, as feature vectors from
# a frozen network, the *backbone*, such as the transformer DINOv2. It scores each target image by
# its cosine to each class's centre. The image takes the class whose threshold it exceeds the most,
# or is *rejected* as unknown if it exceeds none.

# %% tags=["hide-input"]
import torch

from lossbook import evidence, osda, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records
from lossbook.labels import label
from lossbook.osda import corrections, labeller
from lossbook.runs import table

chapter = Chapter("beyond", osda.Config, loss="recipe")
studies, note = evidence.topic("labeller"), evidence.topic("office").note

# %% tags=["parameters"]
tasks = ["A-D", "A-W", "D-A", "D-W", "W-A", "W-D"]  # source-target pairs
backbone = "dinov2"  # vgg16, resnet50 or dinov2
split = "caltech_all"  # caltech, caltech_all, alphabetical or twenty
known = None  # a list of class names; with unknown, it replaces split
unknown = None  # a list of class names; with known, it replaces split
mix = None  # samples the target to a mix, such as "5% unknown"
seeds = [0]  # one run for each; for the labeller, a seed only draws the mix
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also train BCE, to compare
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Seven mixes, three methods
#
# Benchmarks have about as many unknown images as known ones. Your own folder may hold nothing
# unknown, nothing known, or ten pictures in all. So for each of
# [Office-31's six tasks](osda.ipynb#the-protocol) we draw 2, 5, 10 or 20 known classes at random,
# and sample the target to seven *mixes*. *Five and five* has five known images and five unknown,
# and *one known class* has only that class. The baselines are:
#
# - **BCE** is [adversarial training](boundary_losses.ipynb#adversarial-training) (OSBP) with binary
#   cross-entropy, for 3,000 steps.
# - **Plain cosine** picks the nearest source class, or rejects the image if that cosine is below a
#   fixed threshold.
#
# [The scores](osda.ipynb#the-scores) are OS\*, the mean recall of the known classes; UNK, the
# recall of unknown images; and HOS, their harmonic mean. AUROC says how well unknown images are
# ranked above known ones, whatever the threshold.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    studies.by_mix(studies.first_seed()),
    "mixes",
    caption="Mean recalls over 24 targets of Office-31, on DINOv2 features. All are for "
    f"seed 0, the only one with BCE. {records.label('recipe_mixes', 'recipe_mixes_bce')}",
    alt="Three methods' recalls at seven mixes, of which only BCE's swing",
)
chapter.table(
    studies.mixes(),
    "mixes",
    "The labeller on DINOv2 features of Office-31, with its gains over plain cosine in "
    f"points. A dash marks a score with no images to measure. {note('recipe_mixes')}",
)

# %% [markdown]
# BCE pushes part of every target towards *unknown* and part away, so its scores swing with the mix.
# The labeller's hardly move. It recognises more of the known images than plain cosine at every mix.
# It rejects far more of the unknown ones only when half the target is unknown. When they are rare,
# or there are only ten images, it is no better at finding them.
#
# ## The labeller
#
# Features are scaled to unit length, so that a dot product is a cosine. Six steps follow, and none
# uses a target label. In code the method is `loss="recipe"`, and `Fitted` holds
# [its constants](#how-it-was-developed).
#
# ### 1. Centre
#
# With some backbones, every cosine is high. Subtracting the source's mean would cure that, but
# with two classes it makes their centres opposite, and every image resembles one of them. So we
# subtract just enough to put the classes at right angles.

# %% tags=["remove-input"]
show.source(labeller.common_part)

# %% [markdown]
# Two classes whose cosine is 0.96 should end with a cosine of 0:

# %%
means = torch.tensor([[0.8, 0.6], [0.6, 0.8]])
first, second = means - labeller.common_part(means)
print(f"before {means[0] @ means[1]:.2f}, after {abs(first @ second):.2f}")

# %% [markdown]
# The target may also have a style of its own, such as ink drawings. We take its style to be the
# part of its mean that the known classes cannot explain, and subtract up to half of that.
#
# ### 2. Whiten
#
# *Whitening* is a linear map that shrinks the directions in which images stray most from their
# centre. Among volume-preserving maps it minimises [center loss](center_loss.ipynb#the-loss), with
# no training. A target image has no class, so the mean of its neighbours stands in
# for its centre.

# %% tags=["remove-input"]
show.source(labeller.whitening)

# %% [markdown]
# ### 3. Smooth
#
# Neighbours in the target usually share a class, so averaging them removes noise. But a lone pair
# of scissors among calculators must not be averaged into them, so only close neighbours count.

# %% tags=["remove-input"]
show.source(labeller.neighbourhood)

# %% [markdown]
# The first two images below move towards each other. The third stays where it is.

# %%
images = torch.tensor([[1.0, 0.0, 0.0], [0.8, 0.6, 0.0], [0.0, 0.0, 1.0]])
print(labeller.neighbourhood(images, images).numpy().round(2))

# %% [markdown]
# ### 4. Set thresholds
#
# An image's score for class $j$ is its cosine to that class's centre, minus a share of its mean
# cosine to the other centres. Its *margin* is that score minus the class's threshold $\tau_j$.
#
# We start from one *shared* threshold $\tau$, which rises with the numbers of images and classes,
# and with how well images match classes other than their best. But $\tau$ is too high for a class
# that looks different in the target, and too low for one that has lookalikes. We could instead use
# $b_j$, the mean score of the class's best matches, but then even an absent class would accept some
# images. So we take a point between the two:
#
# $$
# \tau_j = \tau + 0.6 \, (b_j - \tau) .
# $$

# %% tags=["remove-input"]
show.source(labeller.class_thresholds)

# %% [markdown]
# ### 5. Self-train
#
# Each class's centre moves towards the target images that it accepted, and away from those that it
# only just rejected, which are often a lookalike class. This is done twice.

# %% tags=["remove-input"]
show.source(labeller.pull)

# %% [markdown]
# ### 6. Revise
#
# So far the rule is cautious, as it must be for ten pictures. A large target allows a revision:
#
# - **If about half is rejected** (`mixed` in the code), the target shows what unknown images look
#   like, so the thresholds can come down. The rejected images form ten clusters, the *rivals*, and
#   an image's margins fall with its cosine to the nearest rival.
# - **If nearly all is rejected** (`foreign`), a class whose best image only just exceeds its
#   threshold is probably absent, and that threshold goes up.

# %% tags=["remove-input"]
show.source(labeller.revise)

# %% [markdown]
# The result is a fixed rule that labels one image at a time, so it can be
# [saved and used later](your_images.ipynb#fit-once-label-later). Fitting compares all pairs of
# target images, so it samples at most 10,000. Beyond that, time grows only linearly.

# %% tags=["remove-input"]
show.source(labeller.Labeller, folded="The fitted rule")

# %% [markdown]
# ## The live experiment

# %%
runs = osda.train_all(p.configs(osda.Config, loss="recipe"))
results = chapter.results(runs)
bce = osda.train_all(p.configs(osda.Config, loss="bce", steps=3000) if p.demos else [])

# %% tags=["hide-input"]
classes = label(p.split) if p.known is None else "chosen classes"
setting = f"{label(p.backbone)} features of Office-31, {classes}."
measures = ["os_star", "unk", "hos", "false_rejections"]
chapter.table(
    stats.summary(table(runs + bce), ["loss"], measures),
    "scores",
    f"Means over tasks: {setting} False rejections are known images called unknown.",
)
weakest = min(runs[:: len(p.seeds)], key=lambda run: run["os"])
chapter.figure(
    plots.adaptation.confusion(weakest, weakest.classes),
    "confusion",
    caption="The labeller's predictions for each true class, in percent, on its weakest "
    f"task, {weakest.settings['task']}: {setting}",
    alt="A confusion matrix",
)

# %% [markdown]
# Where a diagonal cell is pale, that row's images were rejected (the last column) or taken for a
# lookalike class.
#
# ## What each step adds
#
# The constants were fitted with every step in place. So when we leave one out, part of the change
# in HOS comes from thresholds that no longer suit. AUROC depends far less on them.

# %% tags=["hide-input", "recorded"]
chapter.table(
    studies.ablation(),
    "ablation",
    "The labeller without each step, on DINOv2 features of Office-31, with ten random known "
    f"classes and half the target unknown. Changes are in points. {note('recipe_ablation')}",
)

# %% [markdown]
# Leaving out one step costs little HOS. By AUROC, self-training and revising add the most, and
# whitening the least. We keep whitening because it helped in development when source and target
# differed more, though no recorded study shows that.
#
# ## A mean hides bad cases
#
# Take two known classes and nothing unknown, so that every rejection is a mistake.

# %% tags=["hide-input", "recorded"]
chapter.table(
    studies.two_classes(),
    "two_classes",
    "Images wrongly rejected (%), over 120 random pairs of Office-31's classes, on "
    "DINOv2 features. " + records.label("recipe_no_unknown"),
)

# %% [markdown]
# For the typical pair, the labeller rejects nothing. The mean comes from a minority of bad cases,
# mostly with Amazon as the target: the source's few bottles, seen from all sides, say little about
# a whole shop's.
#
# ## On the published splits
#
# Papers divide Office-31 into known and unknown classes in [four ways](manual/data.md#office-31).

# %% tags=["hide-input", "recorded"]
recorded = records.label("recipe_published", "recipe_other_backbones")
chapter.table(
    studies.against_boundary_losses(),
    "published_splits",
    "Mean HOS (%) on Office-31. BCE and symmetric KL are adversarial losses of weight 1, "
    "with 95% intervals over ten seeds, or three in rows with a dash. The labeller has no "
    f"random step. {recorded}",
)
chapter.table(
    studies.by_task(),
    "published_tasks",
    f"The labeller's HOS (%) on each task of Office-31, and its mean UNK. {recorded}",
)
chapter.table(
    studies.beside_published(),
    "others",
    "Mean HOS on Office-31: the labeller's, and every published result that we could check. "
    "Fine-tuned ones chose their best epoch by target labels. Sources are in data/published.csv.",
)

# %% [markdown]
# With DINOv2 and ResNet-50, the labeller has a higher HOS than the adversarial losses wherever they
# were run. **With VGG-16 it is behind both, on both splits**, because it rejects too few unknown
# images. On every backbone and split, its weakest task has Amazon (A) as the target.
#
# Two published results on CLIP, a network trained on captioned images, beat the labeller. So does
# OSBP on a fine-tuned ResNet-50, when the labeller has a frozen one. The backbones differ, and we
# could not read newer results, so this is no ranking. We have not run the most similar methods: GLC
# ([Qu et al., 2023](references.md#qu-et-al-2023)), which also clusters the target, and OSLO
# ([Boudiaf et al., 2023](references.md#boudiaf-et-al-2023)), which also moves class centres onto
# it.
#
# ## Learning from answers
#
# The labeller can [ask a person](your_images.ipynb#check-and-correct) to label a few images $X$.
# Its probabilities $p$ are a softmax of the margins, and the errors $E$ are the one-hot answers
# minus $p$. Gaussian process regression spreads them to any similar image $x$, where the similarity
# $k$ is the cosine cubed:
#
# $$
# p_\text{after}(x) = p_\text{before}(x) + k(x, X) \, \big(k(X, X) + 0.3 \, I\big)^{-1} E .
# $$
#
# An image unlike every answered one keeps its label. We ask about the images whose answers
# would tell most about the doubtful ones.

# %% tags=["remove-input"]
show.source(corrections.influence, corrections.follow)

# %% [markdown]
# ## How it was developed
#
# - **The constants were fitted** by gradient descent, then rounded, on labelled development
#   problems: random sets of Office-31's classes, whole and at the seven mixes; sources of one and
#   four images a class; and domains that differ more (MNIST to USPS digits, and pictures to
#   drawings and clip art). Plain cosine's threshold was chosen on such problems too, while BCE
#   keeps [Saito's](references.md#saito-et-al-2018) settings.
# - **This page's studies draw fresh sets of classes from the same Office-31 pictures**, so expect
#   lower scores elsewhere.
# - **Four finished versions were scored on the published splits.** This is the fourth: step 6 was
#   added because the third scored below the second there. Early exploration looked at those splits
#   too.

# %% tags=["remove-input"]
show.source(labeller.Fitted, folded="The constants")

# %% [markdown]
# ## Exercises
#
# **1.** Subtract the whole mean in step 1. What is the cosine between the two classes, and why does
# that make rejecting hard?
#
# <details><summary>Solution</summary>
#
# It is −1. An image's cosine to one centre is then minus its cosine to the other, so no image can
# be far from both.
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
# **2.** What happens to UNK if the unknown classes look like the known ones?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/beyond.ipynb out.ipynb -p known '[monitor,stapler,phone]' -p unknown '[laptop_computer,punchers,mobile_phone]'
# ```
#
# The labeller's UNK falls: nothing in the source says whether a laptop is a kind of monitor. Read
# the last row of the confusion matrix.
#
# </details>
