# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Softmax loss
#
# A classifier trained with softmax loss (cross-entropy) learns to tell classes apart. Does it also
# put images of one class *close together*? That matters when we reuse its *features*, the numbers
# that reach its last layer. Face recognition, for example, matches a new face to the nearest known one.
#
# Softmax loss does not: **the classes separate, but each is widely spread.** [Wen et al.
# (2016)](references.md#wen-et-al-2016) showed this on MNIST's digits, with only two features, so
# that every image is a point in the plane. We repeat their picture, and measure the spread.

# %% tags=["hide-input"]
import torch

from lossbook import evidence, losses, mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records

chapter = Chapter("softmax", mnist.Config)
topic = evidence.topic("features")  # book/studies/features.py

# %% tags=["parameters"]
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
size = 28  # the side to which images are resized, in pixels
augment = None  # None, or flip_crop for random flips and crops of training images
width = 2  # the number of feature dimensions
network = "small"  # small, lenets++, conv4 or resnet
schedule = "short"  # short (ours, a few epochs) or authors (10,000 steps of SGD)
epochs = None  # passes over the images; None takes the schedule's default
lr = None  # peak learning rate; None takes the schedule's default
batch_size = 128  # images in a step
images = None  # the most training images to use, and test images; None takes all
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also replay the training
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The loss
#
# A network maps an image to a feature vector $x$, whose dimension is the *width*. A
# linear classifier gives each class $j$ a score $w_j \cdot x + b_j$, and softmax turns the scores
# into probabilities. The loss is minus the log of the probability of the true class $y$:
#
# $$
# L_S = -\log \frac{e^{w_y \cdot x + b_y}}{\sum_j e^{w_j \cdot x + b_j}}
# $$

# %% tags=["remove-input"]
show.source(losses.SoftmaxLoss)

# %% [markdown]
# Like Wen, we use no bias $b$. Lengthening $x$ then multiplies every score by the same amount, and
# cannot change which is highest. So **only the angle of a feature decides its class**, and each class
# occupies a wedge with its tip at the origin.
#
# Check the loss by hand on four classes, of which the third is true.

# %%
predictions = {
    "right": [0.1, 0.2, 0.6, 0.1],
    "wrong": [0.2, 0.4, 0.3, 0.1],
    "badly wrong": [0.2, 0.5, 0.1, 0.2],
}
for name, probabilities in predictions.items():
    scores = torch.tensor(probabilities).log()
    loss = torch.nn.functional.cross_entropy(scores, torch.tensor(2))
    print(f"{name:>11}: −log {probabilities[2]} = {loss:.3f}")

# %% [markdown]
# Even the right answer costs something. The easiest way to lower that cost is to move $x$ further
# from the origin, which sharpens the probabilities. Nothing in the loss asks two images of one
# class to be near each other.
#
# ## Each class becomes a petal
#
# Now train a small network. `p` holds the chapter's parameters, which
# [you can change](manual/running.md#in-jupyterlab).

# %%
runs = mnist.train_all(p.configs(mnist.Config, loss="softmax", replay=p.demos))
results = chapter.results(runs)

# %% tags=["hide-input"]
chapter.figure(
    topic.petals(runs[0]),
    "petals",
    caption="Features under softmax loss. Each dot is an image. " + topic.live(runs[:1]),
    alt="Two scatter plots of features by class, for training and for test images",
)

# %% [markdown]
# In two dimensions, a well-trained network stretches each class into a *petal* that points away from
# the origin. Two images at opposite ends of one petal can be much further apart than two images of
# different classes near the origin.

# %% tags=["hide-input"]
if p.demos:
    chapter.replay(
        runs[:1],
        "replay",
        "Test features during training with softmax loss. Tints show the predicted class. "
        + topic.live(runs[:1]),
    )

# %% [markdown]
# Look for two stages: the classes first find their directions, and then stretch along them. For a GIF
# of this, call `plots.replay.save_gif(runs[0], "softmax.gif")`.
#
# ## Measuring the spread
#
# These measures are taken on test images. Their names in `results.csv` are in brackets.
#
# | Measure | Meaning |
# |---|---|
# | Accuracy | How often the classifier is right (`accuracy`) |
# | Nearest-centre accuracy | How often the nearest class mean of the training images is right (`nearest_center_accuracy`) |
# | 5-NN accuracy | How often a vote of the five nearest training images is right (`knn_accuracy`) |
# | Within-class spread | Mean squared distance from an image to its class mean (`within`) |
# | Between-class spread | Mean squared distance from an image's class mean to the overall mean (`between`) |
# | Within / between spread | Their ratio, which does not depend on the scale of the features (`within_between`) |

# %% tags=["hide-input"]
measures = ["accuracy", "nearest_center_accuracy", "within", "within_between"]
chapter.table(
    stats.summary(results, ["loss"], topic.scores(runs, measures)),
    "measures",
    "Test scores under softmax loss. " + topic.live(runs),
)

# %% [markdown]
# With tight clusters, the nearest class mean would do as well as the classifier.
#
# ## With the paper's network
#
# The run above is *live*: it was trained when this page was built. Wen's six-convolution network,
# LeNets++, is too slow for that, so its runs are *recorded*. We train it for two epochs of our *short
# schedule*, and on the *authors' schedule*, 10,000 steps of SGD. Most runs are repeated with several
# *seeds*, which fix the initial weights and the order of the batches.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.features.feature_grid(
        [
            run.described(training=training)
            for training in ("LeNets++, authors' schedule", "LeNets++, 2 epochs")
            for run in records.load(*topic.TRAININGS[training], lam=0, seed=0)
        ],
        title="{training}",
    ),
    "petals_recorded",
    caption="Test features of MNIST under softmax loss, seed 0. Recorded in the studies "
    "lenets_authors and lenets.",
    alt="Ten petals of 2-D features, on the authors' schedule and on the short one",
)
chapter.table(
    stats.summary(
        stats.where(topic.by_training(), lam=0),
        ["training"],
        ["accuracy", "nearest_center_accuracy", "within_between"],
    ),
    "measures_recorded",
    "Test scores under softmax loss on MNIST. "
    + topic.recorded("lenets_authors", "lenets", "small", "center_long"),
)

# %% [markdown]
# Both schedules give Wen's ten petals. In every row the nearest class mean does worse than the
# classifier, although with either network the gap is smaller after the longer training. The
# authors' schedule is about ten times as long as ours, and yet its one run is the least accurate.
#
# ## Verdicts

# %% tags=["remove-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.softmax_claims()).drop(columns="tested on"),
    "verdicts",
    "Wen et al.'s claims, tested with LeNets++ on MNIST. " + topic.recorded("lenets"),
)
show.source(topic.softmax_claims, folded="How the claims are computed")

# %% [markdown]
# [One rule](evidence.ipynb#the-rule-for-verdicts) turns each interval into a verdict, and
# [Departures](departures.md#center-loss) lists where we differ from the paper.
#
# ## Exercises
#
# **1.** Doubling $x$ doubles its scores. What does that do to the loss of the "right" prediction
# above, and of the "badly wrong" one?
#
# <details><summary>Solution</summary>
#
# The first falls and the second rises. So training pushes correct images outwards and pulls wrong
# ones towards the origin, where the petals meet.
#
# ```python
# import torch
#
# scores = torch.tensor([[0.1, 0.2, 0.6, 0.1], [0.2, 0.5, 0.1, 0.2]]).log()
# for stretch in (1, 2):
#     print(-(stretch * scores).log_softmax(dim=1)[:, 2])
# ```
#
# </details>
#
# **2.** Train for a fifth of an epoch, with two seeds. Are the petals longer or shorter?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/softmax.ipynb out.ipynb -p epochs 0.2 -p seeds '[0,1]' -p out_dir out/short
# ```
#
# Shorter, as the axes of `out/short/petals.png` show. The loss has had less time to push them out.
#
# </details>
