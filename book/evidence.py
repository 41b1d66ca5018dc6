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
# **What do the book's conclusions rest on?** On recorded studies: files in `data/recorded/` that
# hold the settings, the measures and the origin of every run. This page gives the rule for
# verdicts, lists the studies, and shows how to check them.
#
# ## The rule for verdicts
#
# To compare two methods, we train both with each random seed and subtract their scores. A verdict
# rests on the mean of those differences, and on its 95% interval by Student's t. The six tasks of
# Office-31 share images, so they are averaged within each seed first.
#
# | Verdict | The interval |
# |---|---|
# | replicated | lies wholly on the claimed side of zero |
# | not supported here | lies wholly on the other side or, for percentages, wholly within one point of zero |
# | inconclusive | does neither. The verdict then gives its far end, as the largest gain that is not ruled out |
# | depends on λ₁ | lies wholly above zero at one weight λ₁ of the loss, and wholly below at another |
#
# We never say "not replicated", because none of our negative results is in its paper's own setting.
# The intervals cover the randomness of training, and any random choice of known classes.
# They do not say what other data would give.
# Where a paper puts no number on a claim, the threshold is ours, and the verdict shows it.
#
# A run that [diverges, collapses or stays at chance](manual/running.md#what-a-chapter-saves) has failed,
# and its seed is left out of the means. There are two exceptions: where collapse is itself the
# claim, and in the [labeller's studies](beyond.ipynb), where every run counts.
#
# **Two rules were made after the first results were seen**: the one for "depends on λ₁", and judging
# triplet loss by a ratio of distances. All the others were fixed beforehand.
#
# ## The studies
#
# Each study is defined in the file `book/studies/TOPIC.py`, beside the claims that rest on it.

# %% tags=["remove-input"]
from pathlib import Path

from lossbook import evidence, show

inventory = evidence.records.inventory()
inventory["machine"] = inventory.groupby(["torch", "hardware"], sort=False).ngroup() + 1
defined = evidence.topics.studies()
inventory["topic"] = [Path(defined[name].__file__).stem for name in inventory.study]
columns = ["study", "runs", "failed", "core-minutes", "topic", "commit", "machine"]
studies = inventory[columns].rename(columns=str.capitalize)
studies.attrs["anchors"] = (
    ("study-" + inventory.study).mask(inventory.study.duplicated(), "").tolist()
)
show.table(
    studies,
    "The recorded studies, with a row for each commit and machine that contributed runs. "
    "Runs that were found in the cache add no time.",
)
machines = inventory[["machine", "torch", "hardware"]].drop_duplicates()
show.table(
    machines.rename(columns=str.capitalize),
    "The machines on which the studies were recorded.",
)

# %% [markdown]
# ## The verdicts on the small network
#
# The [front page](index.ipynb) judges most claims about the shape of features on
# LeNets++, the network of Wen's paper. The chapters' live experiments use a smaller network. On
# that one, the same claims get the same verdicts.

# %% tags=["remove-input"]
claims = evidence.topic("features").small_network_claims()
show.table(
    evidence.verdicts(claims).drop(columns="tested on"),
    "Claims about the shape of features, with the small network on MNIST. ± is the 95% "
    "interval over seeds. " + evidence.records.label("small"),
)

# %% [markdown]
# ## Recording and checking
#
# ```bash
# lossbook record center_only
# lossbook verify center_only
# ```
#
# Run these in the book's folder. With no name, they act on every study, including
# [your own](manual/api.md#studies-and-claims).
#
# Each recorded setting has a **fingerprint**: the numbers from a miniature of its run, a few steps
# long, in float32 on the CPU. Machines agree on it up to rounding, and an edit to a loss, a network,
# a schedule or a measure changes it. A record is current for as long as its fingerprint stays within
# 0.4%, or within 1.6 points for a percentage of images. Otherwise it is **stale**. An edit that
# shows only late in a long run can escape this check: delete the record to train it all again.
#
# `lossbook record` trains the runs that are missing or stale, so it also resumes after an
# interruption. The old record stays in place until the new one is complete.
#
# `lossbook verify` checks every fingerprint. It then trains a sample of the runs again in full,
# without the cache, and `--all` trains them all. Other hardware rounds differently, so a full run
# is compared with the spread across its recorded seeds. It must lie within three standard deviations
# of their mean, plus a small allowance for each measure. The command names each mismatch, and then
# fails.
