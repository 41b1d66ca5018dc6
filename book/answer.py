# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does symmetric KL beat bce?
#
# **Not as far as we can find.** [Fu et al. (2019)](references.md#fu-et-al-2019) claim that it does,
# in the game of [open-set adaptation](boundary_losses.ipynb). This page puts the book's tests of
# that claim into one figure.
#
# Each row is a recorded study. Its dot is symmetric KL's score minus bce's, in runs that share
# their first weights and their batches, and its bar is the 95% interval over seeds. The papers
# report [`os`](osda.ipynb#the-scores), which gives the unknown class little weight. `hos` gives it
# as much as all the known classes together. The weight λ₁ is 1, except where each loss chose its own.

# %% tags=["remove-input"]
from lossbook import plots, show, stats
from lossbook.evidence import claims, office_tables, records

MEASURES = ("os", "hos")
FURTHER = {
    "vgg16, 20,000 steps": "osda_long",
    "digits, 100 dimensions": "digits_wide",
    "digits, 2 dimensions": "digits_plane",
}
rows = office_tables.across_cells("symmetric_kl", "bce", *MEASURES)
for measure in MEASURES:
    chosen = claims.office.at_each_weight(measure)[claims.office.CHOSEN]
    rows[measure]["vgg16, chosen λ₁"] = chosen
    for name, study in FURTHER.items():
        runs = stats.where(records.table(study), lambda1=1)
        sides = stats.where(runs, loss="symmetric_kl"), stats.where(runs, loss="bce")
        rows[measure][name] = stats.paired(*sides, measure)
show.picture(
    plots.style.render(plots.trends.differences(rows, "symmetric KL − bce, in points")),
    caption="Right of zero favours symmetric KL. Rows that name a backbone are on Office-31, and "
    "use the caltech split unless they name another. Recorded, with five or ten seeds.",
    alt="Paired differences between symmetric KL and bce in os and hos, for eleven studies",
)

# %% [markdown]
# **On Office-31, symmetric KL is behind by `os`** with every backbone and class split.
# [Training for longer](osda.ipynb#was-training-too-short) does not change that. When each loss
# [chooses its own weight](osda_sensitivity.ipynb#a-fair-contest), the two cannot be told apart by
# `os`. Those weights are too weak for `hos`, which is why symmetric KL leads by it in that row.
#
# **The [digits](digits.ipynb#verdicts) are an independent test**, with other images and a network
# trained from scratch. They agree. In 100 dimensions symmetric KL is behind by `os`, and by
# `hos` no gap can be seen. In two dimensions the picture is the same, with wider intervals.
#
# **By `hos` the sign varies, and the reason is the weight.** Near the boundary, symmetric KL
# [pushes twice as hard](boundary_losses.ipynb#what-follows) as bce. So it rejects more images, and
# gives up known ones to do it. That pays where bce rejects too little, and costs where bce already
# rejects enough. On Office-31, varying λ₁ moves both losses along
# [much the same curve](osda_sensitivity.ipynb#the-two-curves).
#
# One thing does speak for its shape: on Office-31, at half the weight, it mostly
# [ranks unknown images better](office_results.ipynb) than bce does, by `auroc`. On digits it does
# not. So if you use either loss, tune its weight before you change its shape.
#
# This is a verdict on the claim, and not on the paper's numbers. Its table, settings and code were
# not available, and our Office-31 runs use frozen features with no augmentation. The intervals
# cover training noise, and not other data.
