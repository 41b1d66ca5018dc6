# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A better loss, or another trade?
#
# Symmetric KL [pushes twice as hard](boundary_losses.ipynb#what-follows) as bce near the boundary,
# and the [last chapter](osda.ipynb#at-the-papers-scale) found that the weight λ₁ explains most of
# the gap between them. Here we vary it for both. **Is symmetric KL a better loss, or a different
# point on the same curve?**
#
# Any open-set method can trade
# [known recall, `os_star`, for unknown recall, `unk`](osda.ipynb#the-scores), by rejecting more.
# Plot one against the other, and the method traces a curve. A better loss would give more of both.

# %% tags=["hide-input"]
from lossbook import osda, plots, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, office_tables, records

chapter = Chapter("osda_sensitivity")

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

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Tracing the curve
#
# The classifier minimises $L_s + \lambda_1 L_\text{adv}$. At $\lambda_1 = 0$ nothing ever raises
# the unknown output, so nothing is rejected. Raising $\lambda_1$ moves a run along its curve.
# First, a few live points:

# %%
runs = osda.train_all(
    p.configs(osda.Config, loss="bce") + p.configs(osda.Config, loss="symmetric_kl")
)
results = chapter.results(runs)

# %% tags=["hide-input"]
measures = ["os_star", "unk", "hos"]
chapter.table(
    stats.summary(results, ["loss", "t", "lambda1"], measures),
    "scores",
    "Live, in percent.",
)

# %% tags=["hide-input"]
for t in p.ts:
    chapter.figure(
        plots.trends.trade_off(stats.where(results, t=t), "lambda1"),
        f"trade_off_t{t:g}",
        caption=f"Known against unknown recall in the live runs, at t = {t:g}.",
        alt="Known recall against unknown recall as lambda 1 varies, for both losses",
    )

# %% [markdown]
# The top right corner is perfect. With few tasks and seeds these curves are noisy, so draw
# conclusions from the recorded study: six tasks, 3,000 steps, VGG-16 and the `caltech` split.
#
# ## The two curves

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.trade_off(records.table("osda_lambda1"), "lambda1"),
    "trade_off",
    caption="Known against unknown recall as λ₁ varies, with 95% intervals. "
    + records.label("osda_lambda1"),
    alt="Two curves of known against unknown recall, one for bce and one for symmetric KL",
)

# %% [markdown]
# The two curves lie close together. Symmetric KL is nowhere clearly nearer the corner, and at the
# bend bce is slightly ahead. At each λ₁, symmetric KL sits further along, where bce would be at a
# weight up to twice as large. **It is a different point on much the same curve.**
#
# ## A fair contest
#
# Fu's λ₁ is unknown, so let each loss choose its own from the same grid. To keep the test honest,
# it chooses by `os` on three *development splits*, which divide the classes into known and unknown
# at random, and not on the split that is scored.

# %% tags=["hide-input", "recorded"]
chosen = ", ".join(
    f"{weight:g} for {loss}" for loss, weight in claims.office.chosen_weights().items()
)
chapter.figure(
    plots.trends.differences(
        {measure: claims.office.at_each_weight(measure) for measure in ("os", "hos")},
        "symmetric KL − bce, in points",
    ),
    "paired_by_weight",
    caption=f"Paired differences, with 95% intervals. The chosen λ₁ is {chosen}. "
    + records.label("osda_lambda1", "osda_development"),
    alt="Differences between symmetric KL and bce at each lambda 1, and at each loss's chosen one",
)

# %% [markdown]
# Both losses choose the smallest weight of the grid, because `os` rewards rejecting little. There
# the two cannot be told apart by `os`, and at every larger weight bce is ahead. So by `os`
# symmetric KL wins at no weight.
#
# The clear reversal is in `hos`. Symmetric KL wins where both losses are too weak, and loses where
# both are too strong, which is just what a heavier weight would do. Its lead in the last row is of
# that kind: those weights were chosen for `os`, and are poor for `hos`.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
verdicts = claims.table(claims.office.at_any_weight())
chapter.table(verdicts, "verdicts", "Computed from those records.")

# %% [markdown]
# In the first row the interval lies within a point of zero, which our
# [rule for verdicts](evidence.ipynb#the-rule-for-verdicts) counts against a claim. The rest of this
# chapter varies three other things, to see whether one of them favours symmetric KL.
#
# ## The boundary t

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.against(records.table("osda_t"), "t", measures, hue="loss"),
    "boundary",
    caption="Scores against t, at λ₁ = 1. " + records.label("osda_t"),
    alt="Known recall, unknown recall and hos against the boundary t, for both losses",
)

# %% [markdown]
# $t$ is a second handle on the same trade: raising it rejects more. Saito's 0.5 is a good choice
# for both losses. Symmetric KL is the more sensitive to it, at both ends.
#
# ## The share of unknown images
#
# Here the target is thinned at random until a given share of it is unknown.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.against(
        records.table("osda_unknown_share"), "unknown_share", measures, hue="loss"
    ),
    "unknown_share",
    caption="Scores against the share of unknown target images. "
    + records.label("osda_unknown_share"),
    alt="Known recall, unknown recall and hos against the share of unknown images, for both losses",
)

# %% [markdown]
# With few unknown images, both losses reject many known ones, and with many they let more unknown
# ones through. The game tends to reject a share of the target whatever is in it. Where unknown
# images are rare, symmetric KL loses more known images than bce and catches no more unknown ones.
# By `hos`, it draws level only where they are common.
#
# ## Training length, and the best step

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.against(
        office_tables.learning_curves("osda_lambda1"), "steps", ["os", "hos"], "loss"
    ),
    "steps",
    caption="Scores during training, at λ₁ = 1. " + records.label("osda_lambda1"),
    alt="os and hos against the number of training steps, for both losses",
)

# %% [markdown]
# Both losses have settled well before the end, and bce leads on `os` throughout.
#
# Single runs wobble more than these means do. Some benchmarks report each run's *best* step, which
# takes the target labels that the problem says we do not have. This is what that would have added
# to our scores:

# %% tags=["hide-input", "recorded"]
chapter.table(
    office_tables.flattery("osda_lambda1"),
    "best_step",
    "Recorded. Points gained by picking the best of twelve checkpoints with target labels.",
)

# %% [markdown]
# At the chosen λ₁, peeking adds more to `os` than the two losses differ by, and it adds more still
# at greater weights. That is why every other score of ours is taken at the last step.
#
# The [next page](answer.ipynb) puts the book's tests of symmetric KL into one figure.
#
# ## Exercises
#
# **1.** Near the boundary, bce at λ₁ = 2 has the gradient of symmetric KL at λ₁ = 1. How do they
# compare far from it?
#
# <details><summary>Solution</summary>
#
# There the doubled bce is twice as strong, so the control is exact only at the boundary.
#
# ```python
# import numpy as np
#
# from lossbook import losses, osda
#
# curves = osda.curves([losses.bce, losses.symmetric_kl], np.array([0.501, 0.9, 0.999999]), t=0.5)
# print(2 * curves["bce"][1] / curves["symmetric_kl"][1])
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
# At λ₁ = 0, `unk` and `hos` are 0. The two losses give identical rows there, since neither is used.
#
# </details>
