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
# put images of one class *close together*? That matters whenever its *features*, the numbers that
# reach its last layer, are reused, as in face recognition, where a new face is matched to its
# nearest neighbour.
#
# It does not: **the classes separate, but each is widely spread.** [Wen et al.
# (2016)](references.md#wen-et-al-2016) showed this with a digit classifier that has only two
# features, so that every image is a point in the plane. This chapter repeats their picture on
# MNIST, and measures the spread.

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
# A network maps an image to a feature vector $x$, whose number of dimensions is the *width*. A
# linear classifier gives each class $j$ a score $w_j \cdot x + b_j$, and softmax turns the scores
# into probabilities. The loss is minus the log of the probability of the true class $y$:
#
# $$
# L_S = -\log \frac{e^{w_y \cdot x + b_y}}{\sum_j e^{w_j \cdot x + b_j}}
# $$

# %% tags=["remove-input"]
show.source(losses.SoftmaxLoss)

# %% [markdown]
# This is the code that trains, and its decorator only checks the input. We use no bias $b$, as in
# Wen's pictures. Lengthening $x$ then multiplies every score by the same amount, and cannot change
# which is highest. So **only the angle of a feature decides its class**, and each class occupies a
# wedge with its tip at the origin.
#
# Check the loss by hand on four classes, of which the third is true. Each prediction below costs
# minus the log of its third entry.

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
# Now train a network with this loss, and plot the feature of each image. `p` holds the chapter's
# parameters, which [you can change](manual/running.md#in-jupyterlab).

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
# the origin. Compare the length of a petal with the gap between two petals near the origin: two
# images of one class can be much further apart than two images of different classes.
#
# ## How the petals grow

# %% tags=["hide-input"]
if p.demos:
    chapter.replay(
        runs[:1],
        "replay",
        "Test features during training with softmax loss. Any background colour is the "
        "class predicted there. " + topic.live(runs[:1]),
    )

# %% [markdown]
# Look for two stages: the classes first find their directions, and then stretch along them. To keep
# the training as a GIF, call `plots.replay.save_gif(runs[0], "softmax.gif")`.
#
# ## Measuring the spread
#
# The chapters on features share these measures, all taken on test images. Each one's column in
# `results.csv` is in brackets.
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
# If the classes were tight clusters, the nearest class mean would do as well as the classifier. So
# the gap between those two accuracies shows how much the spread matters.
#
# ## With the paper's network
#
# The run above is *live*: it was trained when this page was built. Wen's network, LeNets++, has six
# convolutions and is too slow for that, so its runs are [recorded](evidence.ipynb#the-studies). We
# train it in two ways: for two epochs of our *short schedule*, and on the *authors' schedule*, which
# is 10,000 steps of SGD. Most runs are repeated with several *seeds*, each of which fixes the first
# weights and the order of the batches.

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
    stats.summary(stats.where(topic.by_training(), lam=0), ["training"], measures),
    "measures_recorded",
    "Softmax loss on MNIST, in every recorded training. The authors' schedule has one "
    "seed. The others have three, and ± gives their 95% interval.",
)

# %% [markdown]
# Both schedules draw Wen's ten petals. In every row the nearest class mean does worse than the
# classifier, although with either network the gap is smaller after the longer training. The
# authors' schedule is about ten times as long as ours, and yet its one run is the least accurate.
#
# ## Verdicts

# %% tags=["remove-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.softmax_claims()),
    "verdicts",
    "Wen et al.'s claims about softmax loss, on the short schedule. " + topic.THREE_SEEDS,
)
show.source(topic.softmax_claims)

# %% [markdown]
# The code above computes the two claims from the recorded runs, and
# [one rule](evidence.ipynb#the-rule-for-verdicts) turns each interval into a verdict.
# [Departures](departures.md#center-loss) lists where we differ from the paper. The
# [next chapter](center_loss.ipynb) adds a term that pulls each class together.
#
# ## Exercises
#
# **1.** Take the "right" prediction above, and double its scores, which is what doubling $x$ does.
# What happens to its loss? What happens to the loss of the "badly wrong" one?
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
# Read the axes of `out/short/petals.png`. The petals are shorter, as the loss has had less time to
# push the features outwards.
#
# </details>
