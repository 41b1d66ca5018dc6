# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Classes that training never saw
#
# A classifier does not need compact features, so why want them? [Center loss](center_loss.ipynb),
# [triplet loss](triplet.ipynb), [CosFace and ArcFace](margins.ipynb) were all made to recognise the
# faces of people who are not in the training set. Two pictures count as one person if their features
# are close. So the papers' real claim is that their losses beat [softmax loss](softmax.ipynb) on
# *classes that training never saw*.
#
# We test that on Omniglot ([Lake et al., 2015](references.md#lake-et-al-2015)), which has many
# handwritten characters and only 20 drawings of each. **On its published test, none of the four
# clearly makes fewer errors than an equally tuned softmax loss.** There are signs of small gains: for
# CosFace and ArcFace on the alphabets that we tuned on, and for center loss after longer training.

# %% tags=["hide-input"]
import numpy as np

from lossbook import evidence, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records
from lossbook.labels import label
from lossbook.mnist import measures, unseen

chapter = Chapter("unseen", unseen.Config)
topic = evidence.topic("unseen")  # book/studies/unseen.py
live = evidence.topic("features").live

# %% tags=["parameters"]
losses = ["softmax", "center", "triplet", "cosface", "arcface"]  # the losses to compare
dataset = "omniglot"  # omniglot, or the path of class folders or an .npz
size = 32  # the side to which images are resized, in pixels
augment = None  # flip_crop or distort; None distorts Omniglot, and no other data
network = "conv4"  # conv4, small, lenets++ or resnet
width = 64  # the number of feature dimensions
steps = 400  # batches to train on
lr = None  # peak learning rate; None takes the one tuned for each loss on Omniglot
distance = None  # euclidean or cosine; None takes the one tuned for each loss
seeds = [0]  # one run of each loss for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The task
#
# In a *one-shot task*, you see one example $e_j$ of each of several new classes, and must match
# further images to them. With no more training, a network $f$ matches the test image $x$ to the
# nearest example:
#
# $$
# \hat y = \operatorname*{arg\,min}_j \; d\big(f(x), f(e_j)\big),
# $$
#
# where $d$ is the Euclidean distance, or the *cosine distance*: one minus the cosine of the angle
# between two feature vectors. The *one-shot error* is how often the answer is wrong.

# %% tags=["remove-input"]
show.source(measures.distances, measures.one_shot_error)

# %% [markdown]
# Check it by hand, on a line. Three examples lie at 0, 10 and 20, and their test images at 1, 9 and
# 13. The last is nearer to the second example than to its own, so one in three is wrong.

# %%
features = np.array([[0], [10], [20], [1], [9], [13]])
task = measures.Task(examples=[0, 1, 2], tests=[3, 4, 5])
[distances] = measures.distances(features, [task], "euclidean")
print(distances)
print(f"one-shot error: {measures.one_shot_error([distances]):.1f}%")

# %% [markdown]
# ## Training the losses
#
# Every loss trains the same four-layer network, from the same weights and on the same batches. You can
# pass [your own data](manual/data.md#your-own-data-set) as `dataset`. If it has no test set of new
# classes, a third of its classes is held out.

# %%
runs = unseen.train_all(p.configs(unseen.Config))
results = chapter.results(runs)

# %% tags=["hide-input"]
shown = [run for run in runs[:: len(p.seeds)] if run.status != "diverged"]
if shown and runs[0].data.test.images.ndim == 4:  # Feature vectors have no pictures.
    chapter.figure(
        topic.task_and_mistakes(shown[0]),
        "mistakes",
        caption="Part of a one-shot task, as the network sees it, and some mistakes, one "
        f"to a column. Loss: {label(shown[0].name)}. " + live(shown),
        alt="Rows of examples and test images, then of mistakes and their matches",
    )

# %% [markdown]
# ## Same or different?
#
# The face papers ask a harder question, *verification*: are these two pictures of one person? A pair
# is accepted if its distance is below a threshold, which must serve every class.
#
# - The *true accept rate* (TAR) is the share of matching pairs that are accepted, and the *false
#   accept rate* (FAR) is that of non-matching pairs. Raising the threshold traces the *ROC curve* of the two.
# - *Pair AUROC*, the area under it, is how often a matching pair is closer than a non-matching one.
# - The *equal error rate* (EER) is the FAR at which the same share of matching pairs is rejected.

# %% tags=["hide-input"]
if shown:
    chapter.figure(
        topic.verification(shown),
        "verification",
        caption="ROC curves for verifying pairs of test images, whose classes are new. "
        + live(shown),
        alt="A curve of true against false accepts for each loss and for the raw inputs",
    )
scores = ["one_shot_error", "eer", "tar_at_far", "pair_auroc", "raw_pair_auroc"]
chapter.table(
    stats.summary(results, ["loss"], scores),
    "live",
    "One-shot matching and verification on new classes. " + live(runs),
)

# %% [markdown]
# The baseline, *raw inputs*, is the cosine distance between the centred inputs, with no network. A
# network trained on few classes can do worse than that. The left of the plot matters most: a phone
# that unlocks by face must let few strangers in.
#
# ## The studies on Omniglot
#
# One seed cannot rank the losses, so the rest of this page uses recorded runs, on three separate sets
# of alphabets.
#
# | Used to | Alphabets | One-shot tasks |
# |---|---|---|
# | Train | Balinese, Early Aramaic, Greek, Korean, Latin: 136 characters | None |
# | Choose settings | The *tuning alphabets*, Katakana, Sanskrit and Tagalog: 106 characters | 600 random ones, which give the *tuning error* |
# | Test | Others | Lake's 20 published tasks of 20 characters each: 400 *trials* |
#
# Five alphabets are few to train on, so each quarter turn and mirror image of a character counts as
# a class of its own. Each drawing is centred and scaled, and distorted a little whenever it is used.

# %% tags=["hide-input"]
chapter.figure(
    topic.training_images(),
    "training_images",
    caption="From Omniglot's drawings to training images of 32 × 32 pixels.",
    alt="Three rows of one Balinese character: as drawn, centred and scaled, and distorted",
)

# %% [markdown]
# More tuning would flatter a loss, so each got six tuning runs of 400 steps,
# scored by both distances. Its best run gives its default settings, and the test
# played no part in that choice.

# %% tags=["hide-input", "recorded"]
chapter.table(
    topic.best_trials(),
    "best_trials",
    "The best tuning run of each loss on Omniglot. The last three have features of unit "
    "length, which both distances rank alike. " + records.label("unseen_tuning"),
)
show.folded_tables(
    "All the tuning runs",
    {
        "Tuning error (%) after 400 steps, by each distance.": topic.trials(),
        "Tuning error (%) after longer training, one seed.": topic.length_trials(),
    },
)

# %% [markdown]
# ## Do the losses beat softmax?
#
# The main study has 20 seeds of each loss at 1,200 steps. We chose 20 after seeing the first
# five. For the longest study, we chose 2,400 steps over 4,000 by the tuning error.

# %% tags=["hide-input", "recorded"]
chapter.table(
    stats.summary(
        records.table(*topic.SCORED),
        ["steps", "loss"],
        ["one_shot_error", "pair_auroc", "tuning_error", "within_between"],
    ),
    "recorded",
    "Scores on new Omniglot alphabets, with 95% intervals over seeds. The spread is that of "
    "the tuning characters. " + records.label(*topic.SCORED),
)
chapter.figure(
    plots.trends.differences(topic.differences(), "Error minus that of softmax (points)"),
    "against_softmax",
    caption="Each loss's one-shot error on Omniglot minus that of softmax loss, so that left "
    "of the line is better. Bars are 95% intervals over paired seeds. "
    + records.label(*topic.SCORED),
    alt="Each loss's difference in error from softmax, on the test and on the tuning alphabets",
)

# %% [markdown]
# At 400 steps, five seeds cannot tell any loss from softmax on the published test. At 1,200 steps,
# center loss and ArcFace are level with softmax, and any gain is less than one point. Triplet loss is
# behind, although its classes are by far the most compact, and CosFace is just behind too.
#
# Some results favour the papers. At 1,200 steps, CosFace and ArcFace are ahead on the tuning
# alphabets, by less than a point, and ArcFace has a slightly higher pair AUROC than softmax. At 2,400
# steps, center loss has the higher pair AUROC, and the lower error on both sets of alphabets, but both
# intervals for the error just include zero. With so many comparisons, one may look
# significant by chance.
#
# On the tuning alphabets, going from 400 steps to 1,200 gains more than any change of loss. Going on
# to 2,400 gains little there, and nothing clear on the test.
#
# ## Beside the published results
#
# Our intervals cover the randomness of training, but every seed meets the same 400 trials. On another
# 400, an error of $e$ percent would move by about $\sqrt{e\,(100 - e) / 400}$ points, its *sampling
# error*. The tuning error rests on more drawings, but is a little optimistic, as we tuned on it.

# %% tags=["hide-input", "recorded"]
chapter.table(
    topic.beside_published(),
    "published",
    "One-shot error on Omniglot's 400 published trials. Rows not marked as ours are from "
    "Lake et al. (2015). ± gives the 95% interval. " + records.label(topic.JUDGED[-1]),
)

# %% [markdown]
# People, and Lake's own model BPL, have lower errors than either of our losses. (BPL, or Bayesian
# program learning, also uses the pen strokes.) But center loss is within one sampling error of people, and of
# BPL on the same five alphabets.
#
# Both our networks are far ahead of Lake's convolutional network, even when that has 30 alphabets to
# train on. Centring and scaling each drawing may be part of the reason: our raw inputs, with no network,
# beat the Hausdorff distance, which also compares two drawings directly.
#
# ## The weight and the width
#
# Two more studies vary the weight λ of center loss, and the *width*, or number of features.

# %% tags=["hide-input", "recorded"]
for study, setting, words in [
    ("unseen_lambda", "lam", "its weight λ"),
    ("unseen_width", "width", "the number of features"),
]:
    chapter.figure(
        plots.trends.against(
            topic.with_default(study),
            setting,
            ["one_shot_error", "tuning_error", "within_between"],
        ),
        setting,
        caption=f"Center loss on new Omniglot alphabets after 400 steps, against {words}. "
        "Bars are 95% intervals. " + records.label(study),
        alt=f"Both errors, and the spread of the tuning characters, against {words}",
    )

# %% [markdown]
# A larger λ does make the *unseen* characters more compact: their
# [within / between spread](softmax.ipynb#measuring-the-spread) falls. But the error shows no clear
# fall, and at λ = 1 it rises sharply. A network can make classes compact by discarding detail that
# it would need to tell new characters apart.
#
# The width matters far more than the loss. Two features are enough for the ten digits of the earlier
# chapters, but here they get most trials wrong.
#
# ## Verdicts

# %% tags=["remove-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.claims()).drop(columns="tested on"),
    "verdicts",
    "The face papers' claim, tested with a four-layer network on Omniglot's published trials. "
    "± gives the 95% interval. " + records.label(*topic.JUDGED),
)
show.source(topic.against_softmax, topic.claims, folded="How the claims are computed")

# %% [markdown]
# [One rule](evidence.ipynb#the-rule-for-verdicts) gives each verdict. A tiny network on a few thousand
# drawings cannot show that the papers were right or wrong about faces: see
# [Departures](departures.md#unseen-classes).
#
# ## Exercises
#
# **1.** How much of Omniglot's test needs no learning? Use the pixels themselves as features, first
# as they were drawn, and then centred and scaled.
#
# <details><summary>Solution</summary>
#
# ```python
# from lossbook.mnist import measures, unseen
#
# omniglot = unseen.omniglot()
# for images in (unseen.drawings("runs"), omniglot.test.images.numpy()):
#     tables = measures.distances(images.reshape(800, -1), omniglot.tasks, "euclidean")
#     print(measures.one_shot_error(tables))
# ```
#
# As drawn, thin strokes seldom overlap, and most trials go wrong. Centring and scaling removes more
# than half of those mistakes.
#
# </details>
#
# **2.** On Omniglot, pair AUROC is close to 100 while several trials in a hundred go wrong. Why?
# Suppose that one other pair in a hundred is closer than a matching pair, and estimate the one-shot
# error.
#
# <details><summary>Solution</summary>
#
# The right example must be nearer than all 19 others. If those comparisons were independent, the
# error would be $1 - 0.99^{19}$, about 17%. The true error is lower because they are not: one odd
# drawing fails many comparisons, and costs only one trial.
#
# </details>
#
# **3.** In two dimensions, the cosine distance keeps only an angle. Does center loss do better there
# with the Euclidean distance?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/unseen.ipynb out.ipynb -p losses center -p width 2 -p distance euclidean
# ```
#
# A little, but most trials still go wrong. The trouble is the width.
#
# </details>
