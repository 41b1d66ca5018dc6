# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is symmetric KL better, or just stronger?
#
# **Mostly just stronger.** Symmetric Kullback–Leibler (KL) divergence and binary cross-entropy
# (BCE) are [adversarial losses](boundary_losses.ipynb#adversarial-training) that teach a classifier
# to *reject* images of unknown classes. Both are smallest when the probability of unknown equals a
# *boundary* $t$. Near there, symmetric KL is *stronger*: it has
# [twice the gradient](boundary_losses.ipynb#two-controls).
#
# Rejecting more images raises UNK, the recall of unknown, and lowers OS\*, the mean recall of the
# known classes. A better loss would give more of both. But on
# [Office-31's photographs](osda.ipynb#the-protocol), varying their weight λ₁ moves the two losses
# along nearly the same curve. Two [scores](osda.ipynb#the-scores) sum up that trade-off: HOS, the
# harmonic mean of OS\* and UNK, and the papers' OS, the mean recall with unknown as one more class.

# %% tags=["hide-input"]
from lossbook import evidence, osda, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records
from lossbook.labels import label

chapter = Chapter("osda_sensitivity", osda.Config)
office = evidence.topic("office")

# %% tags=["parameters"]
tasks = ["A-W"]  # source-target pairs
ts = [0.5]  # the values of the boundary t
lambda1s = [0.25, 1, 4]  # the values of λ₁, each run with every t
backbone = "vgg16"  # vgg16, resnet50 or dinov2
split = "caltech"  # caltech, caltech_all, alphabetical or twenty
known = None  # a list of class names; with unknown, it replaces split
unknown = None  # a list of class names; with known, it replaces split
steps = 1000  # training steps
seeds = [0]  # one run for each
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Tracing the curve
#
# The classifier minimises $L_s + \lambda_1 L_\text{adv}$, its cross-entropy on the labelled
# *source* images plus the adversarial loss on the unlabelled *target* images.

# %%
runs = osda.train_all(
    p.configs(osda.Config, loss="bce") + p.configs(osda.Config, loss="symmetric_kl")
)
results = chapter.results(runs)

# %% tags=["hide-input"]
live = (
    f"{label(p.backbone)} features of Office-31, {', '.join(p.tasks)}, {p.steps:,} steps."
)
live += f" {office.live_note(p.seeds)}"
chapter.table(
    stats.summary(results, ["loss", "t", "lambda1"], ["os_star", "unk", "hos"]),
    "scores",
    f"Scores at each weight: {live}",
)
for t in p.ts:
    chapter.figure(
        office.trade_off(stats.where(results, t=t)),
        f"trade_off_t{t:g}",
        caption=f"Known against unknown recall as λ₁ varies, at t = {t:g}: {live}",
        alt="A curve of recalls for each loss",
    )

# %% [markdown]
# A perfect classifier would lie in the top right corner. These few runs are noisy, so our
# conclusions rest on the larger, recorded studies below.

# %% tags=["hide-input", "recorded"]
setting = "VGG-16 features of Office-31, Caltech split, six tasks."
weights = f"{setting} {office.note('osda_lambda1')}"
chapter.figure(
    office.trade_off(records.table("osda_lambda1")),
    "trade_off",
    caption=f"Known against unknown recall as λ₁ varies: {weights}",
    alt="Two curves of recalls, close together",
)

# %% [markdown]
# The two curves lie close together, and BCE reaches the highest HOS. At each λ₁, symmetric KL rejects
# more unknown images than BCE, and recognises fewer known ones, as if BCE had a greater weight.
#
# ## A fair contest
#
# We [do not know the settings](departures.md#symmetric-kl) of
# [Fu et al.](references.md#fu-et-al-2019), who proposed symmetric KL, so both losses try the same
# five weights. Each keeps the weight with the highest OS on three *development splits*, which
# divide the classes into known and unknown at random. We then score the Caltech split, which has no
# part in the choice.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    office.gaps_by_weight(),
    "paired_by_weight",
    caption=f"Symmetric KL minus BCE. {office.choices()} {weights}",
    alt="Differences between the losses at each weight",
)

# %% [markdown]
# Unknown is only one class among many in OS, so OS favours rejecting few images, and it chooses the
# smallest weight for both losses. There their OS is tied, and at every larger weight BCE's is
# higher.
#
# Symmetric KL has the higher HOS at the two smallest weights and the lower at the two largest, as a
# stronger loss would. In the last row, which we added after seeing the others, HOS chooses the
# weights. Symmetric KL then has the higher OS, and HOS is tied. So neither loss is better on the
# score that it was tuned for.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    evidence.verdicts(office.at_any_weight()).drop(columns="tested on"),
    "verdicts",
    f"Verdicts with each loss at the λ₁ that OS chose: {weights}",
)
claims = office.at_any_weight, office.chosen_weights, office.compare_weights
show.source(*claims, folded="How the claims are computed")

# %% [markdown]
# For OS the interval lies within a point of zero, so any gain is
# [too small to count](evidence.ipynb#the-rule-for-verdicts). Fu's other settings may differ from
# ours too, so we vary three more.
#
# ## The boundary t

# %% tags=["hide-input", "recorded"]
measures = ["os_star", "unk", "os", "hos"]
chapter.figure(
    plots.trends.against(records.table("osda_t"), "t", measures, hue="loss"),
    "boundary",
    caption=f"Scores against the boundary t, at λ₁ = 1: {setting} {office.note('osda_t')}",
    alt="Four scores against t, for both losses",
)

# %% [markdown]
# Like a greater λ₁, a greater $t$ rejects more images. For both losses,
# [Saito's](references.md#saito-et-al-2018) 0.5 gives the best HOS, and 0.3 the best OS. At 0.3
# their OS is tied, and symmetric KL has the higher HOS. At both extremes, its HOS falls further
# than BCE's.
#
# ## The share of unknown images

# %% tags=["hide-input", "recorded"]
study = "osda_unknown_share"
chapter.figure(
    plots.trends.against(records.table(study), "unknown_share", measures, hue="loss"),
    "unknown_share",
    caption=f"Scores at λ₁ = 1, with the target sampled to each share: {setting} "
    + office.note(study),
    alt="Four scores against the share, for both losses",
)

# %% [markdown]
# When unknown images are rare, both losses recognise fewer known ones. When they are common, both
# miss more unknown ones. Symmetric KL has the lower OS at every share. Its HOS is lower at the two
# smallest shares, and higher at the largest.
#
# ## Training length, and the best step

# %% tags=["hide-input", "recorded"]
curves = office.learning_curves("osda_lambda1")
chapter.figure(
    plots.trends.against(curves, "steps", ["os", "hos"], hue="loss"),
    "steps",
    caption=f"Scores during training, at λ₁ = 1: {weights}",
    alt="OS and HOS against steps, for both losses",
)
gains = office.best_step_gains("osda_lambda1")
chapter.table(
    stats.summary(gains, ["loss", "lambda1"], ["Gain in OS", "Gain in HOS"]),
    "best_step",
    f"Percentage points gained by scoring the best of twelve checkpoints: {weights}",
)

# %% [markdown]
# The mean scores change little in the second half of training. BCE has the higher OS throughout,
# and symmetric KL the higher HOS only at first.
#
# Single runs fluctuate more. Some benchmarks report each run's *best* step, chosen with target
# labels that a real user would not have. At the λ₁ that OS chose, that would add more to OS than
# the two losses differ by, and more still at greater weights. So we always score the last step.
#
# ## Exercises
#
# **1.** Near the boundary, BCE at λ₁ = 2 has the gradient of symmetric KL at λ₁ = 1. How do they
# compare far from it?
#
# <details><summary>Solution</summary>
#
# There the doubled BCE is twice as strong, so the control is exact only at the boundary.
#
# ```python
# import torch
#
# from lossbook.losses import bce, symmetric_kl
#
# z = torch.tensor([0.01, 2.0, 14.0], requires_grad=True)
# [doubled] = torch.autograd.grad(2 * bce(z).sum(), z)
# [symmetric] = torch.autograd.grad(symmetric_kl(z).sum(), z)
# print(doubled / symmetric)
# ```
#
# </details>
#
# **2.** Confirm that nothing is rejected at λ₁ = 0.
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/osda_sensitivity.ipynb out.ipynb -p lambda1s '[0,1]' -p backbone dinov2
# ```
#
# Nothing raises the output for unknown, so UNK and HOS are 0. The two losses give identical rows,
# since neither is used.
#
# </details>
