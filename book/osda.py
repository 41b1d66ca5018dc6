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
# We have set up [a game](boundary_losses.ipynb#a-game-about-one-probability) between a generator
# and a classifier, and [watched it on digits](digits.ipynb#the-game-in-the-plane). Now we play it
# on photographs, and test the same two claims:
#
# 1. The game, called OSBP for open set back-propagation, **beats training on the source alone** ([Saito et al., 2018](references.md#saito-et-al-2018)).
# 2. **Symmetric KL beats bce** as its loss ([Fu et al., 2019](references.md#fu-et-al-2019)).
#
# Fu's table, settings and code were not available to us. So we test the method's claim, and not the
# paper's numbers.

# %% tags=["hide-input"]
import numpy as np

from lossbook import osda, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, office_tables, records

chapter = Chapter("osda")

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
# of domains is a task: `A-W` has Amazon as its source and Webcam as its target. A *split* says
# which classes are known and which appear only in the target. Papers use
# [four different splits](manual/data.md#office-31), and scores on different splits cannot be
# compared. The default, `caltech`, has 10 known classes and 11 unknown. `caltech_all` has 10 and
# 21, `alphabetical` has another 10 and 11, and `twenty` has 20 and 11.
#
# A frozen, pretrained backbone turns each image into a feature vector, once. By default it is
# VGG-16, a convolutional network trained on ImageNet. The generator is two layers of 100 units, and
# the classifier is one linear layer. Each step takes 32 source and 32 target images. The code
# trains R independent runs at once, which is the first axis of every tensor:

# %% tags=["remove-input"]
show.source(osda.training.objective)

# %% [markdown]
# The baseline, `source_only`, drops the second term. With no output for unknown, it rejects an
# image when it is unsure, meaning that its entropy is at least half the greatest possible.
#
# Target labels take no part in training. They only score the result, and always at the last step.
#
# ## The scores

# %% tags=["remove-input"]
show.source(osda.scores.open_set_scores)

# %% [markdown]
# These are the [scores from the digits](digits.ipynb#five-scores). A class's *recall* is the share
# of its images that get the right label. `os_star` is the mean recall of the known classes, and
# `unk` is the recall of unknown: the share of unknown images that are rejected. The papers report
# `os`, the mean of all those recalls, which gives unknown only one part in $K + 1$. Take ten known
# classes, and a classifier that gets them all right but never says unknown:

# %%
labels = np.arange(11)
scores = osda.scores.open_set_scores(labels, predictions=labels.clip(max=9), known=10)
print(f"os {scores['os']:.1f}, hos {scores['hos']:.1f}")

# %% [markdown]
# It fails at the one thing that makes the problem open-set, and `os` hardly notices. So we also
# give `hos`, the harmonic mean of `os_star` and `unk`, which is high only when both are. `auroc`
# scores how well unknown images are ranked above known ones, with no threshold: 50 is chance, and
# 100 is perfect.
#
# ## The live experiment
#
# Runs with the same seed have the same start and the same batches, whatever their loss.

# %%
runs = osda.train_all(p.configs(osda.Config))
results = chapter.results(runs)

# %% tags=["hide-input"]
measures = ["os", "os_star"]
measures += ["unk", "hos", "auroc"] if results.unk.notna().any() else ["false_rejections"]
chapter.table(
    stats.summary(results, ["loss"], measures),
    "scores",
    "Live: the mean over tasks, in percent.",
)
by_loss = {loss: stats.where(results, loss=loss) for loss in p.losses}
chapter.table(
    office_tables.per_task(by_loss, "os"), "os_by_task", "Live: os on each task."
)
chapter.table(
    office_tables.per_task(by_loss, "hos"), "hos_by_task", "Live: hos on each task."
)

# %% [markdown]
# Read `os_star` and `unk` together: a method can buy either with the other. Compare the tasks too.
# DSLR and Webcam are both photographs taken in an office, while Amazon shows products on plain
# backgrounds.
#
# ## Inside one run

# %% tags=["hide-input"]
task = "A-W" if "A-W" in p.tasks else p.tasks[0]
shown = [
    r for r in runs if r.settings["task"] == task and r.settings["seed"] == p.seeds[0]
]
classes = runs[0].classes
chapter.figure(
    plots.adaptation.unknown_histograms(shown, len(classes)),
    "p_unknown",
    caption=f"Each method's unknown score on the target images of {task}, by their true kind. Live.",
    alt="Histograms of the unknown score, for images of known and of unknown classes",
)

# %% [markdown]
# The less the two histograms overlap, the higher `auroc` is. Do not look for a cut at $p = t$,
# though. OSBP rejects an image when unknown is the *largest* of its $K + 1$ probabilities, and
# where the other $K$ share the rest evenly, a small $p$ is enough.

# %% tags=["hide-input"]
run = next((r for r in shown if r.name != "source_only"), shown[0])
if p.demos:
    chapter.figure(
        plots.adaptation.feature_map(run, classes),
        "feature_map",
        caption=f"The generator's features of target images under {run.name}, on {task}. Live.",
        alt="A 2-D map of the adapted features, with known classes labelled and unknown as crosses",
    )

# %% [markdown]
# These features have 100 dimensions, so unlike the pictures in the plane this one is a projection.
# It is made by t-SNE, which tries to keep each point near its neighbours. Trust which points are
# neighbours, and not the distances between islands. Look for crosses inside a known class.

# %% tags=["hide-input"]
chapter.figure(
    plots.adaptation.confusion(run, classes),
    "confusion",
    caption=f"Where each class's images went, in percent, under {run.name} on {task}. Live.",
    alt="A confusion matrix of the known classes and unknown",
)

# %% [markdown]
# The last column holds the known images that were falsely rejected, and the last row shows which
# known classes the unknown images are taken for.
#
# ## At the papers' scale
#
# The recorded study trains for 3,000 steps and adds the
# [two controls](boundary_losses.ipynb#what-follows), which match the losses' strengths. It uses
# VGG-16 and the `caltech` split, the closest match to Saito's setting.

# %% tags=["hide-input", "recorded"]
study = "osda_vgg16_caltech"
methods = office_tables.methods(study)
for measure in ("os", "hos"):
    chapter.table(
        office_tables.per_task(
            methods, measure, office_tables.published_rows("caltech", measure, "VGG")
        ),
        f"{measure}_recorded",
        records.label(study),
    )
chapter.table(
    office_tables.published("caltech", "os"), "published", "Published on this split."
)

# %% [markdown]
# OSBP with bce lands close to Saito's number, and well above the baseline. Symmetric KL is *below*
# bce on `os`. Now read the controls. Doubling the weight of bce costs `os` much as symmetric KL
# does, and halving the weight of symmetric KL wins it back. So most of the gap comes from the
# weight, and not from the shape.
#
# To judge the gaps, we pair runs that share a seed. Below, each dot is symmetric KL minus bce:
# first as the papers define them, and then with their strengths matched, by each of the two
# controls. The six tasks share images, so they
# are averaged first, and the interval is over seeds.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.differences(
        {m: office_tables.against_controls(study, m) for m in ("os", "hos")},
        "symmetric KL − bce, in points",
    ),
    "paired",
    caption="Paired differences with 95% intervals. Right of zero favours symmetric KL. "
    + records.label(study),
    alt="Differences between symmetric KL and bce in os and hos, at equal weights and at matched strengths",
)

# %% [markdown]
# On `os`, the sign of the gap turns over once the strengths are matched at the boundary. That does
# not make symmetric KL the better loss, as `hos` does not follow: away from the boundary the
# matched symmetric KL is the weaker of the two, so it rejects less. It does rank unknown images
# better, by the `auroc` in the [full tables](office_results.ipynb#the-caltech-split).
#
# ## Was training too short?
#
# Saito trains for far longer than 3,000 steps. This study runs the baseline and both losses for
# 20,000.

# %% tags=["hide-input", "recorded"]
longer = stats.summary(
    records.table("osda_long"), ["loss"], ["os", "os_star", "unk", "hos", "auroc"]
)
chapter.table(
    longer, "long_training", "After 20,000 steps. " + records.label("osda_long")
)

# %% [markdown]
# No. Symmetric KL is still behind on `os`, by about as much, and neither loss gains from the extra
# steps. The baseline now ranks unknown images better than bce does, by `auroc`.
#
# ## Other backbones and splits
#
# Is symmetric KL's deficit an accident of VGG-16, or of these ten classes? ResNet-50 is a later
# convolutional network, and DINOv2 is a transformer trained without labels. Each row below is a
# [recorded study](office_results.ipynb) of its own, with ten seeds and 3,000 steps, at λ₁ = 1.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.differences(
        office_tables.across_cells("symmetric_kl", "bce", "os", "hos"),
        "symmetric KL − bce, in points",
    ),
    "paired_cells",
    caption="Recorded paired differences with 95% intervals. Right of zero favours symmetric KL.",
    alt="Differences between symmetric KL and bce in os and hos, for seven backbones and splits",
)

# %% [markdown]
# By `os`, symmetric KL is behind in every row. By `hos` the sign varies. Symmetric KL gives up
# known recall in order to reject more, and whether that pays depends on how much bce rejects
# already.
#
# The same studies put the first claim to a wider test.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.trends.differences(
        office_tables.across_cells("bce", "source_only", "os", "hos", "auroc"),
        "bce − source_only, in points",
    ),
    "baseline_cells",
    caption="Recorded paired differences with 95% intervals. Right of zero favours OSBP.",
    alt="Differences between OSBP and the baseline in os, hos and auroc, for seven backbones and splits",
)

# %% [markdown]
# OSBP gains on `hos` in every row. Its gain on `os` is smaller, and with ResNet-50 on `twenty`
# there is none. On `auroc`, no row shows a gain, and all but the first show a loss.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(claims.office.at_equal_weights()),
    "verdicts",
    "On VGG-16 features and the caltech split, from the recorded study.",
)

# %% [markdown]
# OSBP beats the baseline, with one caution. At λ₁ = 1, by `auroc` it is no better at *ranking*
# unknown above known, and with every other backbone and split it is worse. Its gain lies in the
# decision that it makes, against a baseline whose fixed threshold rejects too little.
#
# Symmetric KL does not beat bce here. But we do not know Fu's λ₁, so the
# [next chapter](osda_sensitivity.ipynb#a-fair-contest) varies it for both losses. We depart from
# Saito's code mainly by computing features once, with no augmentation, and by training for less
# long. See [Departures](departures.md#open-set-adaptation-on-office-31).
#
# ## Exercises
#
# **1.** A classifier calls every image unknown. With ten known classes, what are its `os` and
# `hos`?
#
# <details><summary>Solution</summary>
#
# One recall of eleven is 100, so `os` is 9.1. `os_star` is 0, so `hos` is 0.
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
# `unk`, `hos` and `auroc` are undefined, so read `false_rejections`. The classifier still pulls $p$
# towards $t$, and some known images end up on the wrong side.
#
# </details>
