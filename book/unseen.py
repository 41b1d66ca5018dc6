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
# Why want compact features at all? A classifier gets its ten digits right without them. But
# [Wen et al. (2016)](references.md#wen-et-al-2016) and
# [Schroff et al. (2015)](references.md#schroff-et-al-2015) recognise faces, and the people to be
# recognised are not in the training set. No classifier knows them, so two pictures count as one
# person if their features are close. The real claim of both papers is that **features which are
# compact on the training classes also tell apart classes that training never saw.**
#
# Ten digits cannot test that. Omniglot can
# ([Lake et al., 2015](references.md#lake-et-al-2015)): it has many handwritten characters, with
# only 20 drawings of each, and a published test.

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import torch

from lossbook import plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, office_tables, records, unseen_tables
from lossbook.evidence.claims import unseen as unseen_claims
from lossbook.mnist import unseen
from lossbook.mnist.unseen import batches, data, measures

chapter = Chapter("unseen")

# %% tags=["parameters"]
losses = ["softmax", "center", "triplet", "cosface", "arcface"]  # the losses to compare
steps = 400  # batches to train on
width = 64  # the number of feature dimensions
lr = None  # peak learning rate; None takes the one tuned for each loss
distance = None  # euclidean or cosine; None takes the one tuned for each loss
seeds = [0]  # one run of each loss for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The task
#
# You are shown one example of each of 20 characters, from an alphabet that you have never seen.
# Then come 20 more drawings, and you must match each to its example. That is a *one-shot* task.
# Lake et al. published 20 of them, which they call *runs*. In this chapter, "the 20 runs" always
# means that test, and never runs of training. Each drawing to be matched is a *trial*, so there are
# 400.

# %% tags=["hide-input"]
examples, tests = data.drawings("runs").swapaxes(0, 1)
chapter.figure(
    plots.unseen.strips({"The examples": examples[:20], "To be matched": tests[:20]}),
    "task",
    caption="The first of the 20 runs. Here, each test image is in the place of its example.",
    alt="Twenty handwritten characters, and below them a second drawing of each",
)

# %% [markdown]
# Some pairs are near copies. Others differ about as much as two different characters do.
#
# A network $f$ answers with no further training. It gives the test image $x$ to the nearest of the
# examples $e_1, \dots, e_{20}$:
#
# $$
# \hat y = \operatorname*{arg\,min}_j \; d\big(f(x), f(e_j)\big),
# $$
#
# where $d$ is the Euclidean distance, or the *cosine distance*: one minus the cosine of the angle
# between two features. `one_shot_error` is how often the answer is wrong, in percent. Guessing goes
# wrong 19 times in 20.

# %% tags=["remove-input"]
show.source(measures.distances, measures.one_shot_error)

# %% [markdown]
# Check it by hand, on a line. Three examples lie at 0, 10 and 20, and their test images at 1, 9 and
# 13. The last is nearer to the second example than to its own, so one in three goes wrong.

# %%
features = np.array([[[0], [1]], [[10], [9]], [[20], [13]]])
task = data.Task(characters=np.arange(3), example=0, test=1)
[table] = measures.distances(features, [task], "euclidean")
print(table)
print(f"one_shot_error: {measures.one_shot_error([table]):.1f}")

# %% [markdown]
# ## Three sets of alphabets
#
# | Used to | Alphabets | Characters |
# |---|---|---|
# | Train | Balinese, Early Aramaic, Greek, Korean, Latin | 136 |
# | Choose settings | Katakana, Sanskrit, Tagalog | 106 |
# | Score | Others, in the 20 runs | 20 a run |
#
# The three that choose settings are the *tuning alphabets*. From them we draw 600 tasks like the
# authors', each within one alphabet. (Tagalog has only 17 characters, so its tasks have 17.) Their
# error is `tuning_error`.
#
# Five alphabets are few to train on, so we stretch them. Each quarter turn and mirror image of a
# character counts as a class of its own, and every drawing is bent a little each time it is used.

# %% tags=["hide-input"]
drawn = data.drawings("train")[0, :10]
framed = data.framed(torch.from_numpy(drawn).float())
bent = batches.distorted(framed[[0] * 10], torch.Generator().manual_seed(0))
stages = {
    "One character, as ten people drew it": drawn,
    "Centred and scaled, as the network sees every drawing": framed[:, 0].numpy(),
    "The first of them, bent ten times for training": bent[:, 0].numpy(),
}
chapter.figure(
    plots.unseen.strips(stages),
    "training_images",
    caption="From Omniglot's drawings to training images of 32 × 32 pixels.",
    alt="Three rows of one Balinese character: as drawn, centred and scaled, and distorted",
)

# %% [markdown]
# The second row has lost where each drawing lay and how large it was, so the network need not learn
# to ignore those. Every loss trains the same network, from the same first weights, on the same
# batches of 32 classes with four drawings each.

# %% tags=["remove-input"]
show.source(unseen.network.Network)

# %% [markdown]
# ## Five losses, live

# %%
runs = unseen.train_all(p.configs(unseen.Config))
results = chapter.results(runs)

# %% tags=["hide-input"]
scores = ["one_shot_error", "pair_auroc", "tuning_error"]
chapter.table(
    stats.summary(results, ["loss"], scores),
    "live",
    "Trained live. In percent. pair_auroc is explained in the next section.",
)

# %% [markdown]
# Do not rank the losses from one seed: the recorded studies below show how much a score moves. Look
# instead at what goes wrong.

# %% tags=["hide-input"]
shown = [run for run in runs[:: len(p.seeds)] if run.status != "diverged"]
if shown:
    run = shown[0]
    nearest = run["run_distances"].argmin(axis=2)  # Within each run, from 0 to 19.
    picked = (nearest + np.arange(0, 400, 20)[:, None]).ravel()  # Among all 400.
    wrong = np.flatnonzero(picked != np.arange(400))
    some = wrong[:: max(1, len(wrong) // 10)][:10]
    rows = {
        "The test image": tests[some],
        "The example that was nearest": examples[picked[some]],
        "The right example": examples[some],
    }
    chapter.figure(
        plots.unseen.strips(rows),
        "mistakes",
        caption=f"{len(some)} of the {len(wrong)} mistakes of {run.name} loss, one to a column.",
        alt="Test images, above the examples that they were taken for and their true matches",
    )

# %% [markdown]
# Read down each column, and ask whether you would have done better.
#
# ## Same or different?
#
# The face papers ask a harder question, *verification*: are these two pictures of one person? There
# is no list of candidates now. A pair is accepted if its distance is below a threshold, and the same
# threshold must serve every class. The 20 runs hold 400 matching pairs and 7,600 others.

# %% tags=["hide-input"]
if shown:
    curves = {
        run.name: measures.verification_curve(run["run_distances"]) for run in shown
    }
    chapter.figure(
        plots.unseen.verification(curves),
        "verification",
        caption="Pairs of the 20 runs that are accepted as the threshold rises. Trained live.",
        alt="A curve for each loss of true against false accepts, the latter on a log scale",
    )

# %% [markdown]
# Higher is better. A lock that opens to a face works at the far left, where few strangers get in:
# see how many matching pairs it then turns away. `pair_auroc` is the area under this curve on a
# linear axis, which is how often a matching pair is closer than another pair.
#
# ## Equal tuning
#
# A loss that got more of our care would look better for it. So each had six tries, at the default
# length of training, scored on the tuning alphabets alone and by both distances. Softmax has no
# setting of its own, and spent all six on the learning rate. The best try of each loss is its
# default. These were fixed before any network was scored on the 20 runs.

# %% tags=["hide-input", "recorded"]
chapter.table(
    unseen_tables.best_trials(),
    "best_trials",
    "The best try of each loss. On features of unit length, as in the last three, both "
    "distances rank pairs alike. " + records.label("unseen_tuning"),
)
show.folded_tables(
    "All the tries",
    {"Error on the tuning alphabets, by each distance.": unseen_tables.trials()},
)

# %% [markdown]
# ## No loss clearly beats softmax
#
# Here are five seeds of each loss, at the default length and at three times that.

# %% tags=["hide-input", "recorded"]
recorded = records.table("unseen_short", "unseen_long")
chapter.table(
    stats.summary(recorded, ["steps", "loss"], [*scores, "within_between"]),
    "recorded",
    "within_between is the spread within the tuning characters over that between them. "
    + records.label("unseen_short", "unseen_long"),
)

# %% tags=["hide-input", "recorded"]
gaps = {}
for title, measure in {
    "20 runs": "one_shot_error",
    "tuning alphabets": "tuning_error",
}.items():
    gaps[title] = {
        f"{loss}, {length}": unseen_claims.against_softmax(
            study, loss, measure
        ).difference
        for loss in ("center", "triplet", "cosface", "arcface")
        for study, length in unseen_claims.LENGTHS.items()
    }
chapter.figure(
    plots.trends.differences(gaps, "error minus softmax's (points)"),
    "against_softmax",
    caption="Left of the line, a loss beats softmax. Means over paired seeds, with 95% intervals. "
    + records.label("unseen_short", "unseen_long"),
    alt="Each loss's difference in error from softmax, on the 20 runs and on the tuning alphabets",
)

# %% [markdown]
# On the 20 runs, every interval crosses zero. Center loss is ahead on average at both lengths, but
# by less than the noise between seeds, so there is no clear gain for longer training to keep or to
# wear away. Training longer helps every loss, and on the tuning alphabets it helps more than any
# choice of loss does. There, triplet loss starts behind softmax and catches up, and the margin
# losses end a little ahead. But of sixteen intervals, about one will miss zero by chance alone.
#
# Those intervals cover the luck of training, and not the luck of the test. Every seed meets the same
# 400 trials. On another 400, an error of $e$ percent would move by about
#
# $$
# \sqrt{e\,(100 - e) / 400}.
# $$

# %% tags=["hide-input", "recorded"]
best = unseen_tables.best_loss()
longer = stats.where(records.table("unseen_long"), loss=best)
error = stats.interval(stats.by_seed(longer, "one_shot_error"))
show.text(
    f"The tuning alphabets pick {best} as the best loss after longer training. On the 20 runs its "
    f"error is {error} over seeds, and the sampling error of 400 trials is "
    f"{measures.sampling_error(error.mean, 400):.1f} points."
)

# %% [markdown]
# That luck is why the tuning alphabets stand beside the 20 runs. They hold many more drawings, and
# are a harder test. But they chose the settings, so they flatter every loss a little.

# %% tags=["hide-input", "recorded"]
chapter.table(
    office_tables.published("omniglot", "one_shot_error"),
    "published",
    "Published errors on the same 20 runs.",
)

# %% [markdown]
# The Hausdorff distance compares the ink of two drawings, and learns nothing. Our error is lower
# than the one quoted for Lake's network, which trained on six times as many alphabets. Do not
# credit the new losses with that, as softmax does it too. We also centre and scale each drawing,
# and the first exercise shows how far that alone goes.
#
# ## How hard to pull, and in how many dimensions
#
# Two more studies keep to center loss. The first varies its weight λ, and the second the width of
# the features.

# %% tags=["hide-input", "recorded"]
tuned = stats.where(records.table("unseen_short"), loss="center").query("seed < 3")
for study, setting in {"unseen_lambda": "lam", "unseen_width": "width"}.items():
    varied = pd.concat([records.table(study), tuned], ignore_index=True)
    chapter.figure(
        plots.trends.against(
            varied, setting, ["one_shot_error", "tuning_error", "within_between"]
        ),
        setting,
        caption="Center loss at the default length, with its other settings as tuned. "
        + records.label(study),
        alt=f"Both errors, and the spread of the tuning characters, against {setting}",
    )

# %% [markdown]
# A larger λ does make the *unseen* characters more compact: see `within_between` fall. But the error
# does not follow it down. It stays level, and at λ = 1 it rises sharply. A network can also make
# classes compact by dropping detail, which it then lacks for telling new characters apart.
#
# The width matters far more than the loss. Two dimensions hold ten digits well, but here they get
# most trials wrong. That is the price of the pictures in the earlier chapters: they show how a loss
# works, in a space that nobody would use for faces.
#
# ## Verdicts

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(unseen_claims.every()),
    "verdicts",
    "On the 20 runs. " + records.label("unseen_short", "unseen_long"),
)

# %% [markdown]
# The claim stays open for both losses. Five seeds rule out a gain of more than a few points over
# softmax here, and cannot tell a smaller one from none. Triplet loss does give the most compact
# features on unseen characters, yet matches no more of them.
#
# That does not show that the papers were wrong about faces. We have a few thousand drawings, a tiny
# network, and a softmax baseline that got as much tuning as its rivals. See
# [Departures](departures.md).
#
# ## Exercises
#
# **1.** How much of the task needs no learning? Use the pixels themselves as features, first as
# they were drawn, and then centred and scaled.
#
# <details><summary>Solution</summary>
#
# ```python
# from lossbook.mnist.unseen import data, measures
#
# runs = data.load().runs
# for images in (data.drawings("runs"), runs.images.numpy()):
#     pixels = images.reshape(400, 2, -1)
#     print(measures.one_shot_error(measures.distances(pixels, runs.tasks, "euclidean")))
# ```
#
# As drawn, thin strokes seldom overlap, and most trials go wrong. Centring and scaling removes more
# than half of those mistakes, which is enough to beat the published Hausdorff distance.
#
# </details>
#
# **2.** `pair_auroc` is close to 100 while several trials in a hundred go wrong. Why? Suppose that a
# matching pair loses to one other pair in a hundred, and estimate the one-shot error.
#
# <details><summary>Solution</summary>
#
# A trial must be won against 19 rivals. If each were a fresh chance to lose, the error would be
# $1 - 0.99^{19}$, about 17%. The true error is lower, as the losses fall together: one odd drawing
# loses to many rivals, and costs only one trial.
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
# A little, but most trials still go wrong. The trouble is the width, and no distance mends it.
#
# </details>
