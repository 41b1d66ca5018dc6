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
# unlabelled *target* images, some of which show unknown classes. We test two claims:
#
# 1. **OSBP beats training on the source alone**
#    ([Saito et al., 2018](references.md#saito-et-al-2018)). This replicates.
# 2. **Symmetric Kullback–Leibler (KL) divergence beats binary cross-entropy (BCE)** as OSBP's
#    adversarial loss ([Fu et al., 2019](references.md#fu-et-al-2019), which we know only from a
#    summary). This is not supported here. By the papers' measure, symmetric KL is less accurate
#    when the two losses have the same weight, and more accurate when the weights are set to match
#    their gradients.

# %% tags=["hide-input"]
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

# %% tags=["remove-input"]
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
# A frozen *backbone* turns each image into a feature vector. By default it is VGG-16, a
# convolutional network trained on ImageNet. On top of it we train a *generator* $G$ of two layers,
# and a linear *classifier* $C$ with an extra output for unknown.
#
# Both lower the cross-entropy on the source. On the target, $C$ lowers an adversarial loss of
# weight λ₁, and $G$ raises it. That loss is smallest when $p$, the probability of unknown, equals a
# *boundary* $t$. The code trains R independent runs at once:

# %% tags=["remove-input"]
show.source(osda.train.objective)

# %% [markdown]
# The baseline, *source only*, has no adversarial loss. It calls an image unknown, or *rejects* it,
# when the entropy of its prediction is at least half the greatest possible.
#
# ## The scores
#
# Target labels are used only to score the last step. A class's *recall* is the percentage of its
# images that get the right label. With $K$ known classes:
#
# - **OS\*** is the mean recall of the known classes.
# - **UNK** is the recall of unknown. Rejecting more images raises it, and lowers OS\*.
# - **OS**, the papers' open-set accuracy, is the mean of all $K + 1$ recalls, so it
#   [gives unknown little weight](digits.ipynb#five-scores).
# - **HOS** is the harmonic mean of OS\* and UNK, so it is high only when both are.
# - **AUROC**, the area under the ROC curve, says how well unknown images are ranked above known
#   ones: 50 is guessing, and 100 is perfect.

# %% tags=["remove-input"]
show.source(osda.scores.open_set_scores)

# %% [markdown]
# ## The live experiment
#
# Runs with the same seed share their initial weights and batches.

# %%
runs = osda.train_all(p.configs(osda.Config))
results = chapter.results(runs)

# %% tags=["hide-input"]
data = p.features.name if p.features else f"{label(p.backbone)} features of Office-31"
live = f"{data}, {p.steps:,} steps"
note = f"{live}. {office.live_note(p.seeds)}"
measures = office.SCORES
if results.unk.isna().all():
    measures = ["os", "os_star", "false_rejections"]
chapter.table(
    stats.summary(results, ["loss"], measures), "scores", f"Means over tasks: {note}"
)
by_loss = {loss: stats.where(results, loss=loss) for loss in p.losses}
for measure in ("os", "hos"):
    caption = f"{label(measure)} on each task: {note}"
    chapter.table(office.per_task(by_loss, measure), f"{measure}_by_task", caption)

# %% [markdown]
# Some domains are closer than others: DSLR and Webcam were both photographed in an office, while
# Amazon shows products on plain backgrounds.
#
# ## Inside one run

# %% tags=["hide-input"]
task = "A-W" if "A-W" in p.tasks else p.tasks[0]
shown = office.runs_of(runs, task, p.seeds[0])
one_run = f"{live}, task {task}, seed {p.seeds[0]}"
classes = runs[0].classes
chapter.figure(
    plots.adaptation.unknown_histograms(shown, len(classes)),
    "p_unknown",
    caption=f"Each method's score for unknown, on the target images: {one_run}.",
    alt="Histograms for images of known and of unknown classes",
)

# %% [markdown]
# The less the two histograms overlap, the higher AUROC is. OSBP has no threshold at $p = t$: it
# rejects an image when $p$ is the *largest* of its $K + 1$ probabilities, and a small $p$ can be
# enough.

# %% tags=["hide-input"]
run = next((r for r in shown if r.name != "source_only"), shown[0])
if p.demos:
    chapter.figure(
        office.feature_map(run),
        "feature_map",
        caption=f"The generator's features of target images. {label(run.name)}: {one_run}.",
        alt="Clusters of known classes, with unknown images as crosses",
    )
chapter.figure(
    plots.adaptation.confusion(run, classes),
    "confusion",
    caption=f"Predictions for each true class, in percent. {label(run.name)}: {one_run}.",
    alt="A confusion matrix",
)

# %% [markdown]
# The features are drawn by t-SNE, which keeps neighbours together but distorts longer distances.
# Look for crosses inside a known class. The confusion matrix's last row shows which classes unknown
# images are mistaken for, and its last column holds the rejected images.
#
# ## At the papers' scale
#
# The recorded study trains for 3,000 steps, in our closest match to Saito's setting. Near the
# boundary, symmetric KL has twice the gradient of BCE.
# [Two controls](boundary_losses.ipynb#two-controls) match these *strengths*: BCE at λ₁ = 2, and
# symmetric KL at λ₁ = 0.5. Elsewhere λ₁ = 1.

# %% tags=["hide-input", "recorded"]
methods = office.methods("osda_vgg16_caltech")
setting = "VGG-16 features of Office-31, Caltech split."
recorded = f"{setting} {office.note('osda_vgg16_caltech')}"
chapter.table(office.scores(methods), "overview", f"Means over six tasks: {recorded}")
chapter.table(
    office.per_task(methods, "os", office.published_rows("caltech", "os", "VGG")),
    "os_recorded",
    f"OS (%) on each task. We know only Saito's mean, second-hand. {recorded}",
)

# %% [markdown]
# With BCE, OSBP's OS is close to Saito's, and well above the baseline's. At equal weights,
# symmetric KL has a lower OS than BCE. **Under both controls it has the higher OS and AUROC.** That
# suggests that its strength holds it back, and its shape may even help. But neither control gives
# it the higher HOS: far from the boundary it is then the weaker loss, and it rejects fewer unknown
# images.
#
# ## Other backbones and splits
#
# Do these results depend on VGG-16, or on these ten classes? ResNet-50 is a later convolutional
# network, and DINOv2 is a transformer trained without labels. *All unknowns* adds the classes that
# the Caltech split drops. Each row below is a [recorded study](office_results.ipynb), and the
# first is the one above.

# %% tags=["hide-input", "recorded"]
cells = "Office-31, with 3,000 steps and ten seeds. Bars are 95% intervals."
chapter.figure(
    office.controls_across_cells(),
    "paired_cells",
    caption=f"{office.CONTROLS} {cells}",
    alt="Symmetric KL minus BCE, for seven backbones and splits",
)
chapter.figure(
    office.baseline_across_cells(),
    "baseline_cells",
    caption=f"OSBP with BCE at λ₁ = 1, minus training on the source alone. {cells}",
    alt="OSBP minus the baseline, for seven backbones and splits",
)

# %% [markdown]
# At equal weights, symmetric KL has the lower OS in every row. At matched strengths its OS and
# AUROC are never clearly lower, and mostly higher. For HOS the sign varies in both cases.
#
# Against the baseline, OSBP raises HOS in every row. Its gain in OS is smaller, and with ResNet-50
# on the twenty-class split there is none. It raises AUROC in no row, and lowers it in all but the
# first.
#
# ## Was training too short?
#
# Saito trains for far longer, so another study runs for 20,000 steps.

# %% tags=["hide-input", "recorded"]
longer = dict(list(records.table("osda_long").groupby("loss", sort=False)))
os, hos = (stats.paired(longer["symmetric_kl"], longer["bce"], m) for m in ("os", "hos"))
chapter.table(
    office.scores(longer),
    "long_training",
    f"Means over six tasks after 20,000 steps: {setting} Symmetric KL minus BCE is {os} in "
    f"OS, and {hos} in HOS. {office.note('osda_long')}",
)

# %% [markdown]
# Longer training does not help. Symmetric KL still has the lower OS, and both losses have a lower
# OS than after 3,000 steps. By AUROC, the baseline now ranks unknown images better than BCE does.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
verdicts = evidence.verdicts(office.at_equal_weights()).drop(columns="tested on")
chapter.table(verdicts, "verdicts", f"Verdicts at λ₁ = 1: {recorded}")
show.source(office.claims_at_equal_weights, folded="How the claims are computed")

# %% [markdown]
# OSBP beats the baseline, but not by ranking unknown images better. It has a better rule for
# rejecting than a baseline whose fixed threshold rejects too few unknown images.
#
# We know none of Fu's settings, so the [next chapter](osda_sensitivity.ipynb#a-fair-contest) varies
# them. Our main [departures](departures.md#open-set-adaptation-on-office-31) from Saito's code are
# shorter training, and features that are computed once, with no augmentation.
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
