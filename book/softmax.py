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
# A classifier trained with softmax loss learns to tell classes apart. Does it also learn to put
# images of one class *close together*? That matters whenever its *features*, the numbers that reach
# its last layer, are reused, as in face recognition, where a new face is matched to its nearest
# neighbour.
#
# [Wen et al. (2016)](references.md#wen-et-al-2016) answered with a picture. They squeezed a digit
# classifier through a layer of just two units, so that every image becomes a point that can be
# plotted as it is. (We call the number of units the *width*.) Their claim: **the classes separate,
# but each is widely spread.**
#
# The cells below set the chapter up, and gather its parameters in `p`. Change any of them and
# [run it again](manual/running.md#in-jupyterlab).

# %% tags=["hide-input"]
import torch

from lossbook import losses, mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, records

chapter = Chapter("softmax")

# %% tags=["parameters"]
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
width = 2  # the number of feature dimensions
network = "small"  # small or lenets++
schedule = "short"  # short (our recipe) or authors (10,000 steps of SGD)
epochs = None  # passes over the images; None takes the schedule's default
lr = None  # peak learning rate; None takes the schedule's default
batch_size = 128  # images in a step
images = None  # the most training images to use, and test images; None takes all
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also replay the training
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The loss
#
# A network maps an image to a feature $x$. A linear classifier gives each class $j$ a score
# $w_j \cdot x + b_j$, and softmax turns the scores into probabilities. The loss is minus the log of
# the probability of the true class $y$:
#
# $$
# L_S = -\log \frac{e^{w_y \cdot x + b_y}}{\sum_j e^{w_j \cdot x + b_j}}
# $$

# %% tags=["remove-input"]
show.source(losses.SoftmaxLoss)

# %% [markdown]
# Our classifier drops the bias $b$, as Wen's does in these pictures. Without it, stretching $x$
# multiplies every score by the same amount and cannot change which is highest. So a class is a
# wedge with its tip at the origin, and **only the angle of a feature decides its class**. With a
# bias, the regions could lie anywhere.
#
# ## Three predictions, by hand
#
# Take four classes, of which the third is true. One prediction is right, one is wrong, and one is
# badly wrong. Each costs minus the log of its third entry.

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
# Wrong costs more than right, and badly wrong costs most. Notice that the right answer still costs
# something. The cheapest way to lower that cost is to push $x$ further from the origin, which
# sharpens the probabilities. Nothing in the loss asks two images of one class to be near each
# other.
#
# ## The petals
#
# Now train a network with this loss, on MNIST by default, and plot the feature of each image.

# %%
runs = mnist.train_all(p.configs(mnist.Config, loss="softmax", replay=p.demos))
results = chapter.results(runs)

# %% tags=["hide-input"]
chapter.figure(
    plots.features.petals(runs[0]),
    "petals",
    caption="Features under softmax loss, trained live. Each dot is an image.",
    alt="Two scatter plots of features by class, for training and for test images",
)

# %% [markdown]
# Look at the shape of each class. In two dimensions, a well-trained run draws a petal for each, and
# they fan out from the origin, for test images as for training images. Compare the length of a
# petal with the gap between two petals near the origin: two images of one class can be much further
# apart than two images of different classes.
#
# ## How the petals grow
#
# With `replay=True`, a run keeps some fifty moments of its training. On the website you can play
# them, or drag the slider.

# %% tags=["hide-input"]
if p.demos:
    chapter.replay(
        runs[:1],
        "replay",
        "Test features during the live run. "
        "At width 2, the tint is the class that a point would get.",
    )

# %% [markdown]
# Watch for two stages: the classes first have to find their directions, and can then stretch along
# them. At the end, point at a dot that is far from its own class, or tap it. Would you have got
# that image right? Then play again, and follow it.
#
# To keep a replay as a GIF, call `plots.replay.save_gif(runs[0], "softmax.gif")`.
#
# ## Measuring the spread
#
# The chapters on features share these measures, all taken on test images.
#
# | Measure | Meaning |
# |---|---|
# | `accuracy` | How often the classifier is right, in percent |
# | `nearest_center_accuracy` | How often the nearest class mean of the training images is right |
# | `knn_accuracy` | How often a vote of the five nearest training features is right |
# | `within` | Mean squared distance from an image to its class mean |
# | `between` | Mean squared distance from an image's class mean to the overall mean |
# | `within_between` | `within` / `between`: the spread, whatever the scale of the picture |

# %% tags=["hide-input"]
measures = ["accuracy", "nearest_center_accuracy", "within", "within_between"]
chapter.table(stats.summary(results, ["loss"], measures), "measures", "Live.")

# %% [markdown]
# If the classes were tight blobs, the nearest class mean would do as well as the classifier. The
# gap between those two accuracies is the price of the petals.
#
# ## At the paper's scale
#
# The live run, trained as this page was built, uses a small network, and one run can be luck. Wen's
# network, LeNets++, is six convolutions deep and too slow for a build, so its runs are
# [recorded](evidence.ipynb#the-studies). We train it in two ways: by our `short` recipe, which
# runs here for two epochs where the small network gets three, and by the `authors` schedule, which
# is 10,000 steps of SGD.
#
# A *seed* fixes a run's first weights and its batches. Here and throughout, ± is the half-width of
# a 95% interval over seeds. A single run has none.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    plots.features.feature_grid(
        records.load("lenets", "lenets_authors", lam=0, seed=0),
        title="schedule = {schedule}",
    ),
    "petals_recorded",
    caption="Test features of LeNets++ under softmax loss, from the first seed. "
    + records.label("lenets", "lenets_authors"),
    alt="Ten petals of 2-D features, after the short recipe and after the authors' schedule",
)
recorded = stats.where(records.table("small", "lenets", "lenets_authors"), lam=0)
recorded = recorded.assign(training=recorded.network + ", " + recorded.schedule)
chapter.table(
    stats.summary(recorded, ["training"], measures),
    "measures_recorded",
    records.label("small", "lenets", "lenets_authors"),
)

# %% [markdown]
# Both schedules draw Wen's ten petals. The authors' schedule is about ten times as long, and yet
# its one run gets fewer images right.
# In every row the nearest class mean does worse than the classifier, though for LeNets++ the gap is
# smaller on the authors' schedule.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(claims.features.softmax()),
    "verdicts",
    "Computed from LeNets++ with the short recipe.",
)

# %% [markdown]
# Each verdict follows from its interval, by [one rule](evidence.ipynb#the-rule-for-verdicts). The
# classes separate, and distance to the class mean tells them apart less well than angle does. The
# [next chapter](center_loss.ipynb) adds a term that pulls each class together.
#
# We follow the paper's network, from which its authors' code differs a little, and the verdicts
# rest on a shorter schedule than theirs. [Departures](departures.md#center-loss) has the details.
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
