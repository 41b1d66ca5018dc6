# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Adaptation on Office-31
#
# **Does [open set back-propagation](boundary_losses.ipynb#adversarial-training) (OSBP) work on
# photographs, and which loss suits it?** OSBP adapts a classifier from labelled *source* images to
# unlabelled *target* images, some of which show unknown classes. We test two claims on the
# Office-31 data set, with features from a pretrained VGG-16 network:
#
# 1. **OSBP beats training on the source alone**
#    ([Saito et al., 2018](references.md#saito-et-al-2018)). This replicates.
# 2. **Symmetric Kullback–Leibler (KL) divergence beats binary cross-entropy (BCE)** as OSBP's
#    adversarial loss ([Fu et al., 2019](references.md#fu-et-al-2019)). This is not supported here.
#    By the papers' measure of accuracy, symmetric KL is behind when the two losses have the same
#    weight. It is ahead when the weights are set to match their gradients.
#
# We have not read Fu's paper: we know its formula from a summary, and none of its settings or numbers.

# %% tags=["hide-input"]
import numpy as np

from lossbook import evidence, osda, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records
from lossbook.labels import label

chapter = Chapter("osda", osda.Config)
office = evidence.topic("office")

# %% tags=["parameters"]
tasks = ["A-D", "A-W", "D-A", "D-W", "W-A", "W-D"]  # source-target pairs
losses = ["source_only", "bce", "symmetric_kl"]  # the methods to compare
backbone = "vgg16"  # vgg16, resnet50 or dinov2
features = None  # an .npz from lossbook embed, in place of Office-31 and backbone
split = "caltech"  # caltech, caltech_all, alphabetical or twenty
known = None  # a list of class names; with unknown, it replaces split
unknown = None  # a list of class names; with known, it replaces split
t = 0.5  # the boundary between known and unknown, strictly between 0 and 1
lambda1 = 1.0  # λ₁, the weight of the adversarial loss
steps = 1000  # training steps
seeds = [0, 1, 2]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also make the runs that only illustrate
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The protocol
#
# Office-31 ([Saenko et al., 2010](references.md#saenko-et-al-2010)) shows 31 kinds of office object
# in three domains: **A**mazon shop photos, **D**SLR photos and **W**ebcam frames. Each ordered pair
# is a task: `A-W` has Amazon as its source and Webcam as its target. A *split* says which classes
# are known and which appear only in the target. Papers use [four splits](manual/data.md#office-31),
# whose scores cannot be compared. The default, `caltech`, has 10 known classes and 11 unknown.
#
# A frozen *backbone* turns each image into a feature vector, once. By default it is VGG-16, a
# convolutional network trained on ImageNet. On top of it we train a *generator* $G$, two layers of
# 100 units, and a *classifier* $C$, one linear layer with an extra output for unknown.
#
# Both networks lower the cross-entropy on the source. On the target, $C$ lowers the adversarial
# loss, which pulls the probability of unknown, $p$, towards a *boundary* $t$, while $G$ raises it.
# That loss has the weight λ₁. The code trains R independent runs at once, along the first axis of
# every tensor:

# %% tags=["remove-input"]
show.source(osda.train.objective)

# %% [markdown]
# The baseline, *source only*, has no adversarial loss. It calls an image unknown, or *rejects* it,
# when the entropy of its prediction is at least half the greatest possible. Target labels only
# score the result, at the last step.
#
# ## The scores
#
# A class's *recall* is the percentage of its images that get the right label. With $K$ known classes:
#
# - **OS\*** is the mean recall of the known classes.
# - **UNK** is the recall of unknown.
# - **OS**, the open-set accuracy that the papers report, is the mean of all $K + 1$ recalls.
# - **HOS** is the harmonic mean of OS\* and UNK, so it is high only when both are.
# - **AUROC**, the area under the ROC curve, says how well unknown images are ranked above known
#   ones, with no threshold: 50 is guessing, and 100 is perfect.

# %% tags=["remove-input"]
show.source(osda.scores.open_set_scores)

# %% [markdown]
# OS gives unknown little weight. Take ten known classes, and a classifier that gets them all right
# but never says unknown:

# %%
labels = np.arange(11)
scores = osda.scores.open_set_scores(labels, predictions=labels.clip(max=9), known=10)
print(f"OS {scores['os']:.1f}, HOS {scores['hos']:.1f}")

# %% [markdown]
# ## The live experiment
#
# Runs with the same seed have the same initial weights and batches, whatever their loss.

# %%
runs = osda.train_all(p.configs(osda.Config))
results = chapter.results(runs)

# %% tags=["hide-input"]
data = p.features.name if p.features else f"{label(p.backbone)} features of Office-31"
live = f"{data}, {p.steps:,} steps"
seeds_note = f"Seeds: {len(p.seeds)}. Any ± is a 95% interval over seeds."
measures = office.SCORES
if results.unk.isna().all():
    measures = ["os", "os_star", "false_rejections"]
chapter.table(
    stats.summary(results, ["loss"], measures),
    "scores",
    f"Means over tasks: {live}. {seeds_note}",
)
by_loss = {loss: stats.where(results, loss=loss) for loss in p.losses}
for measure in ("os", "hos"):
    chapter.table(
        office.per_task(by_loss, measure),
        f"{measure}_by_task",
        f"{label(measure)} on each task: {live}. {seeds_note}",
    )

# %% [markdown]
# Read OS\* and UNK together, since rejecting more images raises one and lowers the other. Compare
# the tasks too: DSLR and Webcam are both photographed in an office, while Amazon shows products on
# plain backgrounds.
#
# ## Inside one run

# %% tags=["hide-input"]
task = "A-W" if "A-W" in p.tasks else p.tasks[0]
shown = [
    r for r in runs if (r.settings["task"], r.settings["seed"]) == (task, p.seeds[0])
]
one_run = f"{live}, task {task}, seed {p.seeds[0]}"
classes = runs[0].classes
chapter.figure(
    plots.adaptation.unknown_histograms(shown, len(classes)),
    "p_unknown",
    caption=f"Unknown scores of target images of known and of unknown classes: {one_run}.",
    alt="Histograms of the unknown score, for images of known and of unknown classes",
)

# %% [markdown]
# An image's *unknown score* is $p$, or for the baseline its entropy as a share of the greatest
# possible. The less the two histograms overlap, the higher AUROC is. OSBP has no threshold at
# $p = t$: it rejects an image when unknown is the *largest* of its $K + 1$ probabilities, and a
# small $p$ can be enough for that.

# %% tags=["hide-input"]
run = next((r for r in shown if r.name != "source_only"), shown[0])
if p.demos:
    chapter.figure(
        office.feature_map(run),
        "feature_map",
        caption=f"The generator's features of target images. {label(run.name)}: {one_run}.",
        alt="A 2-D map of the adapted features, with known classes labelled and unknown as crosses",
    )
chapter.figure(
    plots.adaptation.confusion(run, classes),
    "confusion",
    caption=f"Predictions for each true class, in percent. {label(run.name)}: {one_run}.",
    alt="A confusion matrix of the known classes and unknown",
)

# %% [markdown]
# The map projects 100 dimensions by t-SNE, which keeps neighbours together but distorts longer
# distances. Look for crosses, which are unknown images, inside a known class. In the confusion
# matrix, the last row shows which classes such images are mistaken for, and the last column holds
# the rejected images.
#
# ## At the papers' scale
#
# The recorded study trains for 3,000 steps, with VGG-16 and the `caltech` split, the closest match
# to Saito's setting. Near the boundary, symmetric KL has twice the gradient of BCE. So the study
# adds [two controls](boundary_losses.ipynb#two-controls) that match these *strengths*, by doubling
# BCE's weight λ₁ or by halving symmetric KL's.

# %% tags=["hide-input", "recorded"]
study = "osda_vgg16_caltech"
methods = office.methods(study)
setting = "VGG-16 features of Office-31, Caltech split"
chapter.table(
    office.per_task(methods, "os", office.published_rows("caltech", "os", "VGG")),
    "os_recorded",
    f"OS (%) on each task: {setting}. Of Saito's row we know only the mean, second-hand. "
    + office.note(study),
)
chapter.table(
    office.per_task(methods, "hos"),
    "hos_recorded",
    f"HOS (%) on each task: {setting}. {office.note(study)}",
)
chapter.figure(
    plots.trends.differences(office.against_controls(study), office.KL_MINUS_BCE),
    "paired",
    caption=f"{office.CONTROLS} {setting}. {office.note(study, 'Bars are')}",
    alt="Differences between symmetric KL and BCE, at equal weights and at matched strengths",
)

# %% [markdown]
# With BCE, OSBP's OS is close to Saito's, and well above the baseline's. At equal weights, symmetric
# KL is behind BCE by OS. **Under both controls it is ahead, by OS and by AUROC.** That suggests that its deficit
# here comes from its greater strength, and its shape may even help. By HOS it is ahead under neither control.
# The strengths match only at the boundary: far from it symmetric KL is then the weaker loss, and it
# rejects fewer unknown images.
#
# ## Was training too short?
#
# Saito trains for far longer than 3,000 steps, so a second study runs for 20,000.

# %% tags=["hide-input", "recorded"]
longer = dict(list(records.table("osda_long").groupby("loss", sort=False)))
os, hos = (stats.paired(longer["symmetric_kl"], longer["bce"], m) for m in ("os", "hos"))
chapter.table(
    office.scores(longer),
    "long_training",
    f"Means over six tasks after 20,000 steps: {setting}. Symmetric KL minus BCE is {os} in "
    f"OS, and {hos} in HOS. {office.note('osda_long')}",
)

# %% [markdown]
# Longer training does not help. Symmetric KL is still behind by OS, and both losses have a lower OS
# than after 3,000 steps. By AUROC, the baseline now ranks unknown images better than BCE does.
#
# ## Other backbones and splits
#
# Do these results depend on VGG-16, or on these ten classes? ResNet-50 is a later convolutional
# network, and DINOv2 is a transformer trained without labels. The twenty-class split has 20
# known classes, and *all unknowns* adds the classes that the Caltech split drops. Each row below
# is a [recorded study](office_results.ipynb) of its own.

# %% tags=["hide-input", "recorded"]
cells = (
    "Each row is a backbone and a class split of Office-31, with 3,000 steps and ten seeds. "
    "Bars are 95% intervals of paired differences."
)
chapter.figure(
    office.controls_across_cells(),
    "paired_cells",
    caption=f"Symmetric KL minus BCE, at equal weights and under each control. {cells}",
    alt="Differences between symmetric KL and BCE in OS, HOS and AUROC, for seven backbones and "
    "splits, at equal weights and at matched strengths",
)

# %% [markdown]
# By OS, symmetric KL is behind in every row at equal weights. At matched strengths it is behind in
# none, and mostly ahead, by AUROC too. By HOS the sign varies, at equal weights and at matched
# strengths alike.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.differences(
        office.across_cells("bce", "source_only"),
        "OSBP − source only (percentage points)",
    ),
    "baseline_cells",
    caption=f"OSBP with BCE at λ₁ = 1, minus training on the source alone. {cells}",
    alt="Differences between OSBP and the baseline in OS, HOS and AUROC, for seven backbones and "
    "splits",
)

# %% [markdown]
# OSBP raises HOS in every row. Its gain in OS is smaller, and with ResNet-50 on the twenty-class
# split there is none. It raises AUROC in no row, and lowers it in all but the first.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    evidence.verdicts(office.at_equal_weights()),
    "verdicts",
    f"Verdicts on Office-31, at λ₁ = 1 and over six tasks. {office.note(study)}",
)
show.source(office.claims_at_equal_weights)

# %% [markdown]
# OSBP beats the baseline, but not by ranking unknown images better. It gains by where it draws the
# line between known and unknown, against a baseline whose fixed threshold rejects too few unknown
# images.
#
# We do not know Fu's λ₁, so the [next chapter](osda_sensitivity.ipynb#a-fair-contest) varies it for
# both losses. Our main [departures](departures.md#open-set-adaptation-on-office-31) from Saito's code
# are shorter training, and features that are computed once, with no augmentation.
#
# ## Exercises
#
# **1.** A classifier calls every image unknown. With ten known classes, what are its OS and HOS?
#
# <details><summary>Solution</summary>
#
# One recall of eleven is 100, so OS is 9.1. OS\* is 0, so HOS is 0.
#
# ```python
# import numpy as np
#
# from lossbook.osda.scores import open_set_scores
#
# print(open_set_scores(np.arange(11), np.full(11, 10), known=10))
# ```
#
# </details>
#
# **2.** What does OSBP do when the target has no unknown images at all?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/osda.ipynb out.ipynb -p tasks A-W -p known '[bike,mug,mouse,pen,ruler]' -p unknown '[]'
# ```
#
# UNK, HOS and AUROC are undefined, so read the false rejections, the percentage of known images
# called unknown. The classifier still pulls $p$ towards $t$, and some known images are rejected.
#
# </details>
