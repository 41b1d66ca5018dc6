# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Replication report
#
# **Which of the papers' claims hold when the experiments are run again?** Those about how center and triplet loss
# shape features hold, and so does the claim that adversarial training helps a network to adapt to a new
# domain. Objectosphere's claim to reject unknown images holds on letters, and is inconclusive on digits.
# We could not show that the losses made for faces beat softmax loss on new classes, or that a
# symmetric KL divergence is a better loss for adaptation than cross-entropy.
#
# ## Scope
#
# | Paper | What it claims | Tested on |
# |---|---|---|
# | [Wen et al. (2016)](references.md#wen-et-al-2016) | Center loss makes each class compact, which helps with new classes | MNIST, as in the paper; Omniglot in place of faces |
# | [Schroff et al. (2015)](references.md#schroff-et-al-2015) | Triplet loss gathers each class and separates it from the rest | MNIST and Omniglot in place of faces |
# | [Wang et al. (2018)](references.md#wang-et-al-2018), [Deng et al. (2019)](references.md#deng-et-al-2019) | A margin in angle (CosFace, ArcFace) gives better features | MNIST and Omniglot in place of faces |
# | [Dhamija et al. (2018)](references.md#dhamija-et-al-2018) | Objectosphere gives unknown images short features, and so rejects them better | Six MNIST digits, against the other digits and letters |
# | [Saito et al. (2018)](references.md#saito-et-al-2018) | Adversarial training (OSBP) adapts to a domain that has unknown classes | Digits and Office-31, as in the paper |
# | [Fu et al. (2019)](references.md#fu-et-al-2019) | In OSBP, a symmetric Kullback–Leibler divergence (KL) beats binary cross-entropy (BCE) | Saito's protocol, as Fu's is unknown to us |
#
# ## Method
#
# We wrote every loss again in PyTorch, from its equations. Methods that are compared share their
# network and their random seeds, and are scored at the last step. Settings were
# chosen away from the test images, with the exceptions that [Departures](departures.md) lists.
# Everything ran on one or two processor cores, with no GPU.
#
# Each claim compares two numbers. A ± is the 95% interval over seeds, and
# [one rule](evidence.ipynb#the-rule-for-verdicts) turns that into a verdict. We quote the paper's own
# number, if we know one. Each group of claims ends with the command that trains
# [its study](evidence.ipynb#the-studies) again, and compares it with the record.
#
# ## Results
#
# ### Center loss and triplet loss shape features as claimed
#
# Every one of these claims is replicated. The papers make them with pictures or in words, so the
# thresholds are ours. LeNets++ is Wen's network. λ is the weight of center loss, α is the rate at
# which its centres move, and *spread* is a mean squared distance. Most
# of the fall in spread comes from the whole picture shrinking, and only the rest from
# [a change of shape](center_lambda.ipynb).

# %% tags=["remove-input"]
from lossbook import evidence

verdicts = evidence.topic("verdicts")
verdicts.show("features", sources=True)

# %% [markdown]
# ### A margin does not clearly help on ten digits
#
# A small margin changes accuracy by less than a point, and three seeds cannot tell whether it makes
# classes more compact. Ten classes in two dimensions are far from the papers' setting.

# %% tags=["remove-input"]
verdicts.show("margins", sources=True)

# %% [markdown]
# ### On new classes, softmax loss is hard to beat
#
# *One-shot error* is how often a new character is matched wrongly, given one example of each of
# twenty candidates. At 1,200 steps, with 20 seeds, no loss clearly lowers it, and triplet loss
# clearly raises it. At 2,400 steps center loss is ahead on average, and tells same-class pairs from others better, but with
# ten seeds its interval for the error just includes zero.
#
# Some evidence does favour the margins. On the alphabets that we tuned on, CosFace and ArcFace are
# clearly ahead of softmax loss, by less than a point. ArcFace also ranks the test's pairs of images
# slightly better. And the test has only 400 trials, whose sampling error the intervals leave out.
# [The chapter](unseen.ipynb) sets our errors beside the published ones, some of which are lower.

# %% tags=["remove-input"]
verdicts.show("unseen", sources=True)

# %% [markdown]
# ### Compact features are not enough to reject unknown images
#
# AUROC is how often an unknown image looks more unknown than a known one does. Center loss and
# Objectosphere clearly beat softmax loss on letters, and neither does on unknown digits.
# Objectosphere also trains on drawings of no class, which the other losses never see, and most of
# its gain on letters comes from those drawings alone. The claims about the other
# losses are our own.

# %% tags=["remove-input"]
verdicts.show("unknowns", sources=True)

# %% [markdown]
# ### OSBP helps, and symmetric KL acts mostly as a stronger BCE
#
# OS is the mean recall over the classes, with "unknown" as one of them, and is the papers' score.
# HOS gives "unknown" as much weight as all the others together. AUROC asks only how well unknown
# images are ranked. λ₁ is the weight of the adversarial loss. Where tuned, it is
# chosen by OS.

# %% tags=["remove-input"]
verdicts.show("adaptation", sources=True)

# %% [markdown]
# The Office-31 verdicts use one pretrained network and one choice of known classes, of seven such
# pairs that we recorded.
# [The other six](osda.ipynb#other-backbones-and-splits), and our control experiments, show more:
#
# - **OSBP against the source alone.** OSBP is clearly ahead by OS on six of the seven pairs, and by
#   HOS on all seven. But by AUROC it is clearly behind on six, and ahead on none.
# - **At equal weights, symmetric KL is behind.** At λ₁ = 1 it is clearly behind BCE by OS on all
#   seven pairs, after longer training, and on digits with 100 feature dimensions.
# - **At matched strength, it is often ahead.** Near the decision boundary its gradient is
#   [twice that of BCE](boundary_losses.ipynb#two-controls), so one control halves its weight, and
#   another doubles BCE's. With VGG-16 it is clearly ahead by OS under both controls, and on no
#   Office-31 pair is it clearly behind under either. On digits it is clearly ahead of BCE at
#   λ₁ = 2, but clearly behind when its own weight is halved.
# - **With each weight tuned, they tie on the score that chose it.** This holds when
#   [the weights are chosen](osda_sensitivity.ipynb#a-fair-contest) by OS, and when they are chosen
#   by HOS, a test that we added afterwards. Either way, symmetric KL is then clearly ahead on the other score.
#
# So if you use either loss, tune its weight before you change its formula.

# %% tags=["remove-input"]
verdicts.show("yours", sources=True, heading="Your verdicts")

# %% [markdown]
# ## What was easy
#
# Each loss is a few lines, and can be checked by hand. Wen's pictures appear after two epochs, a
# small part of the authors' schedule. OSBP's authors published code, and with a frozen backbone one
# of its runs takes seconds.
#
# ## What was hard
#
# - **Knowing what was run.** Wen's paper and its code differ in the network and in the centre
#   update. We know Saito's numbers only at second hand, and none of Fu's settings. Office-31 has
#   four class splits in use, and their scores cannot be compared.
# - **Measuring a picture.** Wen's figures have no axis scales, so a tighter class cannot be told
#   from a smaller picture. We had to choose a ratio that ignores scale.
# - **Small differences.** On Omniglot the losses differ by about as much as two seeds do, and five
#   seeds were too few for a verdict.
# - **Unstable training.** Triplet loss collapses when it mines only the hardest triplets, and
#   CosFace loses accuracy at the margins used on faces.
#
# ## Contact with the authors
#
# No paper's authors were contacted, and none has checked this work. A claim that is not supported
# here may hold in its paper's own setting.
