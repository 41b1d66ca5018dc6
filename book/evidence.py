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
# counted, and its seed is left out of the means.
#
# ## The studies

# %% tags=["remove-input"]
from lossbook import plots, show, stats
from lossbook.evidence import office_tables, records
from lossbook.runs import table

inventory = records.inventory()
show.table(
    inventory.drop(columns=["torch", "hardware"]),
    "A study with 0 runs is not recorded. Runs found in the cache add no time.",
)
origins = inventory[["torch", "hardware"]].query("torch != '–'").drop_duplicates()
show.table(origins, "Where they were recorded.")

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
# until the new one is whole. It needs none of the notebook packages. On two cores, the two LeNets++
# studies take hours.
#
# `lossbook verify` retrains one run for each loss, without the cache, and `--all` retrains every
# recorded run. Other hardware rounds differently, so a run is compared with the spread across its
# recorded seeds. It must lie within three standard deviations of their mean, plus a small allowance
# for each measure. A mismatch is named, and the exit status is not zero.

# %% tags=["remove-input"]
measures = ["accuracy", "nearest_center_accuracy", "within", "within_between"]
for study in filter(records.available, ["lenets", "lenets_authors"]):
    runs = [run.described(loss=run.name) for run in records.load(study)]
    show.table(
        stats.summary(table(runs), ["loss"], measures),
        f"LeNets++. {records.label(study)}",
    )
    show.picture(
        plots.style.png(plots.features.feature_grid(records.load(study, seed=0))),
        caption=f"Test features of LeNets++. {records.label(study)}",
        alt="Scatter plots of 2-D features by digit, one for each loss",
    )

# %% [markdown]
# ## Office-31, task by task
#
# Each backbone and split that is recorded, after 3,000 steps. Scores on different splits cannot be
# compared.

# %% tags=["remove-input"]
for name, study in office_tables.recorded_cells().items():
    for measure in ("os", "hos", "auroc"):
        frame = office_tables.per_task(office_tables.methods(study), measure)
        show.table(frame, f"{name}. {records.label(study)}")
for split, measure in [
    ("caltech", "os"),
    ("twenty", "os"),
    ("twenty", "hos"),
    ("caltech_all", "hos"),
]:
    show.table(office_tables.published(split, measure), f"Published on {split}.")
