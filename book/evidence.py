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
# A comparison is the mean of per-seed paired differences, with its 95% t interval. Office-31's six
# tasks share images, so they are averaged within a seed first.
#
# | Verdict | The interval |
# |---|---|
# | replicated | lies wholly on the claimed side of zero |
# | not replicated | lies wholly on the other side, or, for accuracies, wholly within ±1 point |
# | inconclusive | does neither |
# | depends on λ₁ | belongs to a difference whose sign changes with λ₁ |
#
# Intervals cover training noise only, and not other data. Where a paper puts no number on a claim,
# the threshold is ours, and the verdict tables show it. A run that diverges or collapses is
# counted, and its seed is left out of the means, except where collapse is the very claim.
#
# ## The studies

# %% tags=["remove-input"]
from lossbook import show
from lossbook.evidence import claims, records

inventory = records.inventory()
show.table(
    inventory[["study", "runs", "failed", "core-minutes", "commit"]],
    "Failed runs diverged or collapsed. Runs found in the cache add no time.",
)
origins = inventory[["torch", "hardware"]].drop_duplicates()
show.table(origins, "Where they were recorded.")

# %% [markdown]
# ## The verdicts on the small network
#
# The [front page](index.ipynb) judges the MNIST claims on LeNets++. The live experiments use the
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
# `lossbook record STUDY` trains a study, and with no name it trains them all. It skips runs that
# today's code has already recorded, so it resumes after an interruption. The old record stands
# until the new one is whole. It needs none of the notebook packages. On a GPU, `lenets` has five
# seeds, and `lenets_authors` has every λ with three seeds.
#
# `lossbook verify` retrains one run for each loss, without the cache, and `--all` retrains every
# recorded run. Other hardware rounds differently, so a run is compared with the spread across its
# recorded seeds. It must lie within three standard deviations of their mean, plus a small allowance
# for each measure. A mismatch is named, and the exit status is not zero.
