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
# Five methods on every recorded backbone and [class split](manual/data.md#office-31), after 3,000
# steps. The adaptation chapter explains the [methods](osda.ipynb#the-protocol) and the
# [scores](osda.ipynb#the-scores). The two rows that name a λ₁ are the
# [controls](boundary_losses.ipynb#what-follows), and ± gives a 95% interval over seeds. Each table
# averages the six tasks, and folds out into the papers' layout. **Scores on different splits cannot
# be compared.**

# %% tags=["remove-input"]
from lossbook import show
from lossbook.evidence import office_tables, records
from lossbook.evidence.studies.office import cell_study

PUBLISHED_AS = {"vgg16": "VGG", "resnet50": "ResNet-50", "dinov2": "DINOv2"}


def cell(backbone: str, split: str) -> None:
    study = cell_study(backbone, split)
    show.table(office_tables.overview(study), f"{backbone}. {records.label(study)}")
    methods = office_tables.methods(study)
    per_task = {
        f"{measure} with {backbone}.": office_tables.per_task(
            methods,
            measure,
            office_tables.published_rows(split, measure, PUBLISHED_AS[backbone]),
        )
        for measure in ("os", "hos", "auroc")
    }
    show.folded_tables(f"{backbone} on each task", per_task)


# %% [markdown]
# ## The caltech split

# %% tags=["remove-input"]
cell("vgg16", "caltech")
cell("resnet50", "caltech")
cell("dinov2", "caltech")
show.table(
    office_tables.published("caltech", "os", "os_star"), "Published on this split."
)

# %% [markdown]
# [Saito's](references.md#saito-et-al-2018) VGG row is the one to set beside ours for vgg16 with
# bce. They are close, though the paper's split is inferred and its numbers are second-hand.
#
# ## The twenty split

# %% tags=["remove-input"]
cell("vgg16", "twenty")
cell("resnet50", "twenty")
show.table(
    office_tables.published("twenty", "os", "os_star", "hos"), "Published on this split."
)

# %% [markdown]
# With vgg16, bce is a little above Saito's numbers. The ResNet-50 rows that were published
# fine-tune the backbone and pick their best epoch by target labels, and ours do neither.
#
# ## The caltech_all split

# %% tags=["remove-input"]
cell("resnet50", "caltech_all")
show.table(office_tables.published("caltech_all", "hos"), "Published on this split.")

# %% [markdown]
# The published rows use far larger backbones, and none is OSBP. They show how much room is left,
# which [Beyond the papers](beyond.ipynb#on-the-published-splits) explores.
#
# ## The alphabetical split

# %% tags=["remove-input"]
cell("resnet50", "alphabetical")

# %% [markdown]
# We could check no published score on this split.
