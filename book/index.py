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
# **What does a loss function do to the features that a network learns?** This book replicates
# papers that answer with pictures and tables. Each chapter sets the equation beside its code, runs
# the experiment on real data in seconds, and gives a verdict with error bars.

# %% tags=["remove-input"]
from html import escape

from IPython.display import HTML, display

from lossbook import plots, show
from lossbook.evidence import records
from lossbook.evidence.claims import features, margins, office, unseen

MARKS = {
    "replicated": ("✓", "#00674b"),
    "not supported here": ("✗", "#a82f09"),
    "inconclusive": ("?", "#595959"),
    "depends on λ₁": ("⇄", "#6a3d9a"),
}
BADGE = "color: white; border-radius: 4px; padding: 0.1em 0.5em; white-space: nowrap"


def verdicts(**chapters):
    """For each claim: its verdict, a link to its chapter, and its evidence."""
    rows = []
    for chapter, claims in chapters.items():
        for claim in claims:
            mark, colour = MARKS[claim.verdict()]
            rows.append(
                '<p class="lossbook-verdict">'
                f'<b style="{BADGE}; background: {colour}">{mark} {claim.verdict()}</b> '
                f'<a href="{chapter}.html#verdicts">{escape(claim.text)}</a><br>'
                f"<small>{escape(claim.evidence())}</small></p>"
            )
    display(HTML("".join(rows)))


three = [{"lam": 0}, {"lam": 0.1}, {"normalize": True}]
pictured = [records.load("lenets", seed=0, **settings)[0] for settings in three]
show.picture(
    plots.style.render(plots.features.feature_grid(pictured, columns=3)),
    caption="One network under three losses. Each dot is a handwritten digit, drawn at the "
    "two numbers that the network gives it: its feature. " + records.label("lenets"),
    alt="Softmax draws ten petals, center loss ten dots on a ring, and triplet loss ten arcs",
)

# %% [markdown]
# Softmax loss separates the digits by angle and leaves them stretched. Center loss gathers each
# around a centre. Triplet loss needs no classifier, and here sorts them along a circle.
#
# ## Where to start
#
# You need to know backpropagation, and none of the papers.
#
# | Start at | To learn |
# |---|---|
# | [Softmax loss](softmax.ipynb) | How each loss shapes features |
# | [The whole loop](training_loop.ipynb) | How to write one out in plain PyTorch |
# | [Unseen classes](unseen.ipynb) | What compact features are for |
# | [Boundary losses](boundary_losses.ipynb) | How a network learns to say "unknown" in a new domain |
# | [Your own loss](own_loss.ipynb), [your own images](your_images.ipynb) | How to try your own |
# | [The manual](manual/running.md) | How to re-execute and sweep any chapter |
#
# A result is either **live**, trained when its page was built, or **recorded**, from a study too
# long for a build. Captions say which.
#
# ## The verdicts
#
# Each claim is turned into two numbers to compare, over several runs with different seeds. A ± gives
# a 95% interval. Code computes each verdict from the recorded runs, by
# [one rule](evidence.ipynb#the-rule-for-verdicts). Where a paper gives no number, the bar is ours.
#
# ### The shape of features
#
# These use MNIST digits and LeNets++, the network of the paper that proposed center loss. Those
# marked † use a smaller one. λ is the weight of center loss, and α the rate at which its centres
# move. *Spread* is a mean squared distance.

# %% tags=["remove-input"]
verdicts(
    softmax=features.softmax(),
    center_loss=features.center_loss(),
    center_lambda=[*features.center_lambda(), *features.authors_schedule()],
    triplet=features.triplet(),
)

# %% [markdown]
# ### What the losses are for
#
# CosFace and ArcFace are later losses that demand a *margin* in angle between classes. The last
# claims are those that the face papers care about: matching classes that training never saw, here
# Omniglot's handwritten characters, from one example of each.

# %% tags=["remove-input"]
verdicts(margins=margins.cosface_and_arcface(), unseen=unseen.every())

# %% [markdown]
# ### Open-set adaptation
#
# A network learns from one set of images, the *source*, to label another that also holds unknown
# classes. OSBP is a method for that, bce is its loss, symmetric KL is a rival loss, and λ₁ is their
# weight. The [scores](osda.ipynb#the-scores) are in percent: `os` counts unknown as one class among
# many, `hos` counts it as much as all the others, and `auroc` asks only how well unknown images are
# ranked. We test on digits, and on Office-31's photographs of office objects.

# %% tags=["remove-input"]
verdicts(
    digits=office.of_the_game("digits_wide", "on digits"),
    osda=office.at_equal_weights(),
    osda_sensitivity=office.at_any_weight(),
)

# %% [markdown]
# [One page](answer.ipynb) draws the tests of symmetric KL together.
#
# ## Limits
#
# **The table and settings of the paper that proposed symmetric KL were not available**, so we test
# the method's claim and not the paper's numbers. The MNIST verdicts rest on three seeds and, but for
# the one that names the authors' far longer schedule, on a short training recipe of our own.
# [Departures](departures.md) lists every difference from the papers.
