# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Office-31, task by task
#
# **How do our runs of open-set adaptation compare with published ones?** With VGG-16 they are close
# to those of [Saito et al.](references.md#saito-et-al-2018) The best published HOS on a split is
# higher than any here.
#
# We give every *backbone*, the pretrained network that makes the features, and every
# [*split*](manual/data.md#office-31) of the classes into known and unknown. **Scores on different
# splits cannot be compared.** The [methods](osda.ipynb#the-protocol) are training on the source
# alone, and open set back-propagation (OSBP) with binary cross-entropy (BCE) or symmetric
# Kullback–Leibler (KL) divergence as its loss. Its
# [weight λ₁](boundary_losses.ipynb#two-controls) is 1 unless stated.
#
# Of the [scores](osda.ipynb#the-scores), OS\* is the mean recall of the known classes, UNK the
# recall of unknown, and HOS their harmonic mean. OS is the mean recall with unknown as one more
# class. AUROC says how well unknown images are ranked above known ones.

# %% tags=["remove-input"]
from lossbook import evidence, show, stats
from lossbook.evidence import records
from lossbook.labels import label

office = evidence.topic("office")
PUBLISHED_AS = {"vgg16": "VGG", "resnet50": "ResNet-50", "dinov2": "DINOv2"}


def show_backbone(backbone, split, methods, study):
    setting = f"{label(backbone)} features, {label(split)}, 3,000 steps."
    caption = f"Means over six tasks: {setting} {office.note(study)}"
    show.table(office.scores(methods), caption)
    tables = {}
    for measure in office.COMPARED:
        published = office.published_rows(split, measure, PUBLISHED_AS[backbone])
        # A published mean with no scores by task is in the split's last table.
        published = published[published.filter(like="-").notna().any(axis=1)]
        caption = f"{label(measure)} on each task: {setting} {office.note(study)}"
        if len(published):
            caption += " The last column is a published result."
        tables[caption] = office.per_task(methods, measure, published)
    show.folded_tables(f"{label(backbone)} on each task", tables)


def show_split(split):
    for backbone, its_split in office.CELLS:
        if its_split == split:
            study = office.cell_study(backbone, split)
            show_backbone(backbone, split, office.methods(study), study)
    # The labeller's chapter recorded BCE alone on further splits.
    further = stats.where(records.table("recipe_published_bce"), split=split)
    for backbone, rows in further.groupby("backbone"):
        show_backbone(backbone, split, {"bce": rows}, "recipe_published_bce")
    if not evidence.published(split=split).empty:
        caption = f"Published means over the six tasks: {label(split)}."
        show.table(office.published(split), caption)


# %% [markdown]
# ## The Caltech split

# %% tags=["remove-input"]
show_split("caltech")

# %% [markdown]
# BCE with VGG-16 is close to [Saito's](references.md#saito-et-al-2018) VGG row, though we had to
# infer which split the paper uses, and we know its numbers only second-hand.
#
# ## The twenty-class split

# %% tags=["remove-input"]
show_split("twenty")

# %% [markdown]
# With VGG-16, BCE is a little above Saito's numbers. With ResNet-50, the published OSBP has a higher
# HOS than any of these methods. It fine-tunes the backbone and picks its best epoch by target labels,
# and ours do neither.
#
# ## The Caltech split, with all unknowns

# %% tags=["remove-input"]
show_split("caltech_all")

# %% [markdown]
# The published rows use far larger backbones, and none is OSBP. All but OVANet have a higher HOS than
# any of these methods. [Beyond the papers](beyond.ipynb) tries to close that gap.
#
# ## The alphabetical split

# %% tags=["remove-input"]
show_split("alphabetical")

# %% [markdown]
# We could check no published score on this split.
