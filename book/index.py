# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # lossbook
#
# **What does a loss function do to the features that a network learns?** This book replicates four
# papers that answer with pictures and tables. Each chapter sets the equation beside its code, runs
# the experiment on real data in seconds, and gives a verdict with error bars.

# %% tags=["remove-input"]
from lossbook import plots, show
from lossbook.evidence import claims, records

three = [{"lam": 0}, {"lam": 0.1}, {"normalize": True}]
pictured = [records.load("lenets", seed=0, **settings)[0] for settings in three]
show.picture(
    plots.style.render(plots.features.feature_grid(pictured, columns=3)),
    caption="LeNets++ under three losses, from the first seed. Each dot is an MNIST test image, at its 2-D feature. "
    + records.label("lenets"),
    alt="Softmax draws ten petals, center loss ten dots on a ring, and triplet loss ten arcs",
)

# %% [markdown]
# Softmax loss separates the digits by angle and leaves them stretched. Center loss gathers each
# around a centre. Triplet loss needs no classifier, and here sorts them along a circle.
#
# ## The verdicts
#
# Each claim is turned into a difference, measured over several seeds and given with its 95%
# interval. Code computes each verdict from the recorded runs, by [a rule](evidence.ipynb) that was
# fixed beforehand. Where a paper gives no number, the threshold is ours.

# %% tags=["remove-input"]
show.table(
    claims.table(claims.features.every()),
    "On MNIST, with Wen's LeNets++. † With a smaller network.",
)
show.table(
    claims.table(claims.office.at_equal_weights(), claims.office.at_any_weight()),
    "On Office-31, with VGG-16 features.",
)

# %% [markdown]
# The chapters explain every term. In brief, LeNets++ is the network of Wen et al., who proposed
# center loss. λ weighs that loss, and α is the rate of its centres. `within` is the spread inside a
# class and `between` the spread of the classes. Office-31 tests learning from one set of images,
# the *source*, to label another that also holds unknown classes. OSBP is the method of Saito et al.
# for that, bce is its loss, symmetric KL a rival loss, and λ₁ their weight. `os`, `hos` and `auroc`
# are [open-set scores](osda.ipynb), in percent.
#
# Two limits matter. **The table and settings of Fu et al., who proposed symmetric KL, were not
# available**, so we test the method's claim and not the paper's numbers. And the MNIST verdicts
# rest on a short training recipe of our own: the authors' far longer schedule was run with one
# seed, for softmax and center loss. [Departures](departures.md) lists every difference from the
# papers.
#
# ## How to read it
#
# You need to know backpropagation, and none of the papers.
#
# | Start at | To learn |
# |---|---|
# | [Softmax loss](softmax.ipynb) | How softmax, center and triplet loss shape features |
# | [Boundary losses](boundary_losses.ipynb) | How a network learns to say "unknown" in a new domain |
# | [Beyond the papers](beyond.ipynb) | How far class centres go with today's features |
# | [Your own loss](own_loss.ipynb), [your own images](your_images.ipynb) | How to try your own |
# | [The manual](manual/running.md) | How to re-execute and sweep any chapter |
#
# A result is either **live**, trained when its page was built, or **recorded**, from a study too
# long for a build. Recorded results say so in their captions.
