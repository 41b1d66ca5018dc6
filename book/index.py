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
# **What does a loss function do to the features that a network learns?** It decides their shape,
# as the picture shows. Whether a tidier shape makes a better model is a harder question. This book
# tests what the papers claim about both. Each chapter sets an equation beside its code, trains on
# real data in seconds, and gives a verdict with error bars.

# %% tags=["remove-input"]
from lossbook import evidence, show

verdicts = evidence.topic("verdicts")
png = show.figure(
    evidence.topic("front_page").picture(),
    caption="Where one network puts 2,000 test digits under three losses. Each dot is an "
    "image, drawn at its feature: the two numbers that the network computes for it. Each "
    "plot is one recorded run of LeNets++ on MNIST, with seed 0, and its bar gives the "
    "scale. Center loss has the weight 0.1, and triplet loss scales features to length 1.",
    alt="Handwritten digits in ten colours, then their features: softmax draws ten petals, "
    "center loss ten clusters on a ring, and triplet loss ten arcs of a circle",
)

# %% [markdown]
# ## Where to start
#
# You need to know backpropagation. You do not need to have read the papers.
#
# | Start at | To learn |
# |---|---|
# | [Softmax loss](softmax.ipynb) | How each loss shapes features |
# | [The whole loop](training_loop.ipynb) | How to write the training in plain PyTorch |
# | [Unseen classes](unseen.ipynb) | Whether compact features help with classes that training never saw |
# | [Unknown images](unknowns.ipynb) | How to carry out a whole replication, step by step |
# | [Boundary losses](boundary_losses.ipynb) | How a network learns to say "unknown" in a new domain |
# | [Your own loss](own_loss.ipynb), [your own images](your_images.ipynb) | How to train with a loss that you wrote, or label your own photographs |
# | [The replication report](report.ipynb) | What held and what did not, on one page |
# | [The manual](manual/running.md) | How to run any chapter again, with other parameters |
#
# A result is either **live**, trained when its page was built, or **recorded**, from a study too
# long for that. Captions say which.
#
# ## The verdicts
#
# We turn each claim into two numbers to compare, and repeat the training with several random seeds.
# A ± gives the 95% interval over those seeds. Code then computes the verdict by
# [one rule](evidence.ipynb#the-rule-for-verdicts). **Not supported here** means that a claim failed
# with the data and network named above it, which are never quite the paper's own.
#
# ### The shape of features
#
# MNIST is a set of handwritten digits, and LeNets++ is the network of the paper that proposed
# center loss. The small network is our quicker stand-in.
# λ is the weight of center loss, and α is the rate at which its centres move. *Spread*
# is a mean squared distance: from features to their class mean (within), or from the class means
# to the overall mean (between).

# %% tags=["remove-input"]
verdicts.show("features")

# %% [markdown]
# ### Margins
#
# CosFace and ArcFace demand a gap in angle, a *margin*, between classes. Their papers train on
# faces, in hundreds of dimensions. **These four verdicts rest on ten digits in two dimensions, with
# three seeds**, so they test the mechanism and not the papers' results.

# %% tags=["remove-input"]
verdicts.show("margins")

# %% [markdown]
# ### Classes that training never saw
#
# Center loss, triplet loss and the margins were made to recognise new faces. We test them on
# Omniglot's handwritten characters. *One-shot error* is how often a new character is matched wrongly,
# given one example of each of twenty candidates, so a negative difference is a gain. The *tuning
# alphabets* are those on which we chose each loss's settings.

# %% tags=["remove-input"]
verdicts.show("unseen")

# %% [markdown]
# ### Unknown images
#
# Can a classifier of six digits tell that another digit, or a letter, belongs to none of its
# classes? AUROC, the area under the ROC curve, is how often such an image looks more unknown than a
# known one does. Objectosphere, a loss made for this task, also trains on images of no
# class. The claims about the other losses are our own.

# %% tags=["remove-input"]
verdicts.show("unknowns")

# %% [markdown]
# ### Open-set domain adaptation
#
# A network learns from labelled images, the *source*, to label a different set that also holds
# unknown classes. OSBP (open-set backpropagation) does this by adversarial training, with a binary
# cross-entropy loss (BCE) of weight λ₁. A later paper, by Fu et al., replaces BCE by a symmetric
# Kullback–Leibler divergence (KL). We test both on two sets of digits, USPS and MNIST, and on
# Office-31's photographs of office objects. There, a pretrained network (VGG-16) supplies the
# features, and the *Caltech split* says which classes are known.
#
# The [scores](osda.ipynb#the-scores) are in percent. OS is the mean recall over the classes, with
# "unknown" as one of them. HOS gives "unknown" as much weight as all the others together. AUROC
# asks only how well unknown images are ranked. Where λ₁ is tuned, it is chosen by OS.

# %% tags=["remove-input"]
verdicts.show("adaptation")
verdicts.show("yours", heading="Your verdicts")

# %% [markdown]
# ## Limits
#
# **We could not get the paper that proposed symmetric KL**, so we test its claim and not its
# numbers. The verdicts on the shape of features rest on three seeds. All but one use a short
# training schedule of our own, in place of the authors'. No paper's authors were
# contacted. [Departures](departures.md) lists every difference from the papers that we know of.
