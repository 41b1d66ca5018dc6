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
# (BCE) are two [adversarial losses](boundary_losses.ipynb#adversarial-training) that teach a
# classifier to *reject* images of unknown classes. Both are smallest when the probability of
# unknown equals a *boundary* $t$. Near there, symmetric KL is *stronger*: it has
# [twice the gradient](boundary_losses.ipynb#two-controls). Here we vary the weight λ₁ of both on
# [Office-31's photographs](osda.ipynb#the-protocol), and find that it moves them along nearly the
# same curve.
#
# That curve shows the trade-off between two [scores](osda.ipynb#the-scores). Rejecting more images
# raises UNK, the recall of unknown, and lowers OS\*, the mean recall of the known classes. A better
# loss would give more of both. HOS is their harmonic mean. OS, the score that the papers report, is
# the mean recall with unknown as just one more class.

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

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## Tracing the curve
#
# The classifier minimises $L_s + \lambda_1 L_\text{adv}$, its cross-entropy on the labelled
# *source* images plus the adversarial loss on the unlabelled *target* images. At $\lambda_1 = 0$
# nothing raises the output for unknown, so nothing is rejected.

# %%
runs = osda.train_all(
    p.configs(osda.Config, loss="bce") + p.configs(osda.Config, loss="symmetric_kl")
)
results = chapter.results(runs)

# %% tags=["hide-input"]
live = (
    f"{label(p.backbone)} features of Office-31, {', '.join(p.tasks)}, {p.steps:,} steps. "
    f"Seeds: {len(p.seeds)}. Any intervals are 95%, over seeds."
)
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
        alt="Known recall against unknown recall as lambda 1 varies, for both losses",
    )

# %% [markdown]
# A perfect classifier would lie in the top right corner. Curves from a few runs are noisy, so our
# conclusions rest on the larger, recorded studies below.
#
# ## The two curves

# %% tags=["hide-input", "recorded"]
setting = "VGG-16 features of Office-31, Caltech split, six tasks."
weights = f"{setting} {office.note('osda_lambda1', 'Bars are')}"
chapter.figure(
    office.trade_off(records.table("osda_lambda1")),
    "trade_off",
    caption=f"Known against unknown recall as λ₁ varies: {weights}",
    alt="Two curves of known against unknown recall, one for BCE and one for symmetric KL",
)

# %% [markdown]
# The two curves lie close together, and BCE reaches the highest HOS. At each λ₁, symmetric KL rejects
# more unknown images than BCE, and recognises fewer known ones, as if BCE had a greater weight.
#
# ## A fair contest
#
# We do not know the λ₁ of [Fu et al.](references.md#fu-et-al-2019), who proposed symmetric KL, so
# each loss gets the best of the same five values. The best is the one with the highest OS on three
# *development splits*, which divide the classes into known and unknown at random. The split that we
# then score has no part in the choice.

# %% tags=["hide-input", "recorded"]
chosen = "OS chooses λ₁ = {bce:g} for BCE and {symmetric_kl:g} for symmetric KL, ".format(
    **office.chosen_weights("os")
) + "and HOS chooses {bce:g} and {symmetric_kl:g}.".format(**office.chosen_weights("hos"))
chapter.figure(
    plots.trends.differences(
        {measure: office.at_each_weight(measure) for measure in ("os", "hos")},
        office.KL_MINUS_BCE,
    ),
    "paired_by_weight",
    caption=f"Symmetric KL minus BCE. On the development splits, {chosen} {weights}",
    alt="Differences between symmetric KL and BCE at each lambda 1, and at each loss's chosen one",
)

# %% [markdown]
# Unknown is only one class among many in OS, so OS favours rejecting few images, and it chooses the
# smallest weight for both losses. There they tie by OS, and at every larger weight BCE is ahead.
#
# By HOS, symmetric KL is ahead at the two smallest weights and behind at the two largest, as a
# stronger loss would be. In the figure's last row, which we added after seeing the others, each
# loss has the weight that HOS chooses. Symmetric KL is then ahead by OS, and the losses tie by HOS.
# So neither loss is ahead on the score that it was tuned for.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    evidence.verdicts(office.at_any_weight()),
    "verdicts",
    f"Verdicts with each loss at the λ₁ that OS chose. {office.note('osda_lambda1')}",
)
show.source(office.at_any_weight, office.chosen_weights, office.compare_weights)

# %% [markdown]
# By OS the interval lies within a point of zero, so any gain is too small to count under our
# [rule for verdicts](evidence.ipynb#the-rule-for-verdicts). By HOS, the winner depends on the
# weight.
#
# We have [not read Fu's paper](departures.md#symmetric-kl), and its other settings may differ from
# ours too. So we vary three more: the boundary, the share of unknown images, and the length of
# training.
#
# ## The boundary t

# %% tags=["hide-input", "recorded"]
measures = ["os_star", "unk", "os", "hos"]
chapter.figure(
    plots.trends.against(records.table("osda_t"), "t", measures, hue="loss"),
    "boundary",
    caption=f"Scores against the boundary t, at λ₁ = 1: {setting} "
    + office.note("osda_t", "Bars are"),
    alt="Four scores against the boundary t, for both losses",
)

# %% [markdown]
# Like a greater λ₁, a greater $t$ rejects more images. For both losses,
# [Saito's](references.md#saito-et-al-2018) 0.5 gives the best HOS, and 0.3 the best OS. At 0.3 they
# tie by OS, and symmetric KL is ahead by HOS. At both extremes of $t$, its HOS falls further than
# BCE's.
#
# ## The share of unknown images

# %% tags=["hide-input", "recorded"]
shares = records.table("osda_unknown_share")
chapter.figure(
    plots.trends.against(shares, "unknown_share", measures, hue="loss"),
    "unknown_share",
    caption=f"Scores at λ₁ = 1, with the target thinned at random to each share: {setting} "
    + office.note("osda_unknown_share", "Bars are"),
    alt="Four scores against the share of unknown images, for both losses",
)

# %% [markdown]
# When unknown images are rare, both losses recognise fewer known ones. When they are common, both
# miss more unknown ones. By OS, symmetric KL is behind at every share. By HOS it is behind at the two
# smallest shares, and ahead at the largest.
#
# ## Training length, and the best step

# %% tags=["hide-input", "recorded"]
curves = office.learning_curves("osda_lambda1")
chapter.figure(
    plots.trends.against(curves, "steps", ["os", "hos"], hue="loss"),
    "steps",
    caption=f"Scores during training, at λ₁ = 1: {weights}",
    alt="OS and HOS against the number of training steps, for both losses",
)
gains = office.best_step_gains("osda_lambda1")
chapter.table(
    stats.summary(gains, ["loss", "lambda1"], ["Gain in OS", "Gain in HOS"]),
    "best_step",
    "Percentage points gained by choosing the best of twelve checkpoints with target "
    f"labels: {setting} {office.note('osda_lambda1')}",
)

# %% [markdown]
# The mean scores change little in the second half of training. BCE leads by OS throughout, and
# symmetric KL leads by HOS only at first.
#
# Single runs fluctuate more. Some benchmarks report each run's *best* step, chosen with target
# labels, which a real user would not have. At the tuned λ₁, that would add more to OS than the two
# losses differ by, and more still at greater weights. So we always score the last step.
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
# At λ₁ = 0, UNK and HOS are 0. The two losses give identical rows there, since neither is used.
#
# </details>
