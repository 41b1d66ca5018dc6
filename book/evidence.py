# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The evidence
#
# Conclusions in this book rest on recorded studies: files in `data/recorded/` that hold the
# settings, measures and origin of every run.
#
# ## The rule for verdicts
#
# To compare two methods, we train both with each seed and subtract their scores. A verdict rests on
# the mean of those differences, and on its 95% interval by Student's t. Office-31's six tasks share
# images, so they are averaged within a seed first.
#
# | Verdict | The interval |
# |---|---|
# | replicated | lies wholly on the claimed side of zero |
# | not replicated | lies wholly on the other side, or, for accuracies, wholly within ±1 point |
# | inconclusive | does neither |
# | depends on λ₁ | lies wholly above zero at one weight λ₁, and wholly below at another |
#
# Intervals cover training noise only, and not other data. Where a paper puts no number on a claim,
# the threshold is ours, and the verdict tables show it. A run that
# [diverges, collapses or stays at chance](manual/running.md#with-papermill) is counted as failed,
# and its seed is left out of the means. There are two exceptions: where collapse is the very claim,
# and in the [recipe's studies](beyond.ipynb#seven-mixes-three-methods), where every run counts.
#
# **Two rules were made after the first results were seen**: that for "depends on λ₁", and judging
# triplet loss by a ratio of distances. All the others were fixed beforehand.
#
# ## The studies

# %% tags=["remove-input"]
from lossbook import show
from lossbook.evidence import claims, records

inventory = records.inventory()
inventory["machine"] = inventory.groupby(["torch", "hardware"], sort=False).ngroup() + 1
show.table(
    inventory[["study", "runs", "failed", "core-minutes", "commit", "machine"]],
    "A row for each study and origin. Runs found in the cache add no time.",
)
machines = inventory[["machine", "torch", "hardware"]].drop_duplicates()
show.table(machines, "Where they were recorded.")

# %% [markdown]
# ## The verdicts on the small network
#
# The [front page](index.ipynb#the-verdicts) judges the MNIST claims on LeNets++. The live experiments use the
# small network, so here are the same tests on that.

# %% tags=["remove-input"]
show.table(
    claims.table(claims.features.every("small")),
    "† As on the front page, which uses the small network for these.",
)

# %% [markdown]
# ## Recording and checking
#
# ```bash
# lossbook record center_only
# lossbook verify
# ```
#
# Each recorded setting has a **fingerprint**: the numbers from a miniature of its run, a few steps
# long, in float32 on the CPU. Machines agree on it to rounding, and an edit to a loss, a network, a
# schedule or a measure changes it. A record is current for as long as its fingerprint holds, to
# within 0.4%, or 1.6 points for a percentage of images. An edit that shows only late in a long run
# can escape it.
#
# `lossbook record STUDY` trains the runs that are missing or no longer current, and with no name it
# does so for every study. So it resumes after an interruption. The old record stands until the new
# one is whole. Recording needs none of the notebook packages.
#
# `lossbook verify` checks every fingerprint. It then retrains a sample of runs in full, without the
# cache, and `--all` retrains every run. Other hardware rounds differently, so a full run is
# compared with the spread across its recorded seeds. It must lie within three standard deviations
# of their mean, plus a small allowance for each measure. A mismatch is named, and the exit status
# is not zero.
