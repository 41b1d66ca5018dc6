# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Boundary losses
#
# **How can a classifier learn to answer "unknown" without one labelled example of it?** It can be
# trained against its own feature extractor, which then separates unfamiliar images from familiar
# ones. This chapter sets up that method and its two losses, binary cross-entropy (BCE) and the
# symmetric Kullback–Leibler (KL) divergence.
#
# The problem is **open-set domain adaptation**. We have labelled images from a *source* domain,
# such as shop photos, and unlabelled images from a *target* domain, such as webcam frames. The
# target holds the source's $K$ *known* classes, and others too. Each target image should get its
# known class, or the label *unknown*.

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import torch

from lossbook import evidence, losses, osda, plots, show
from lossbook.chapter import Chapter

chapter = Chapter("boundary_losses", osda.Config)
boundary = evidence.topic("boundary")

# %% tags=["parameters"]
t = 0.5  # the boundary between known and unknown, strictly between 0 and 1
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
chapter.check(globals())
chapter.figure(
    boundary.diagram(),
    "diagram",
    caption="Open-set domain adaptation and, below, the method. The probability of "
    "unknown is p, and t is a fixed boundary.",
    alt="A source with two classes and a target with a third; below, a backbone, "
    "a generator and a classifier in sequence",
)

# %% [markdown]
# ## Adversarial training
#
# [Saito et al. (2018)](references.md#saito-et-al-2018) call their method *open set
# back-propagation* (OSBP). A *generator* $G$ makes features, and a *classifier* $C$ labels them.
# For photographs, $G$ takes its input from a frozen, pretrained network, the *backbone*. $C$ has
# one extra output, for unknown, whose probability we call $p$. An image is *rejected* as unknown
# when $p$ is the largest of its $K + 1$ probabilities.
#
# On source images, both networks lower the usual cross-entropy $L_s$. On target images they are
# opponents, over an adversarial loss $L_\text{adv}$ with the weight $\lambda_1$:
#
# $$
# \begin{aligned}
# C &\text{ minimises } L_s + \lambda_1 L_\text{adv}, \\
# G &\text{ minimises } L_s - \lambda_1 L_\text{adv} .
# \end{aligned}
# $$
#
# $L_\text{adv}$ is a *boundary loss*: it is smallest when $p$ equals a fixed boundary $t$, such as
# 0.5. So $C$ pulls $p$ towards $t$, and $G$ pushes it away. $G$ can lower $p$ by making an image's
# features resemble a source class, or raise it by making them resemble none. The first should be
# easier for images of known classes, and the second for the rest, so the two groups move apart.
#
# One backward pass trains both networks, if the gradient changes sign between $C$ and $G$:

# %% tags=["remove-input"]
show.source(losses.reverse_gradient)

# %% [markdown]
# ## BCE is a KL divergence
#
# Saito's $L_\text{adv}$ is binary cross-entropy with the soft label $t$:
#
# $$
# \text{BCE}(t, p) = -t \log p - (1 - t) \log (1 - p) .
# $$
#
# Add the constant $t \log t + (1 - t) \log (1 - t)$, which changes no gradient, and this becomes
# the KL divergence between two coins that land heads with probabilities $t$ and $p$:
#
# $$
# \text{KL}(t \,\|\, p) = t \log \frac{t}{p} + (1 - t) \log \frac{1 - t}{1 - p} .
# $$
#
# Swapping $t$ and $p$ changes its value. [Fu et al. (2019)](references.md#fu-et-al-2019), whose
# formula we know [only from a summary](departures.md#symmetric-kl), add the two directions:
#
# $$
# \text{symmetric KL}(t, p) = \text{KL}(t \,\|\, p) + \text{KL}(p \,\|\, t) .
# $$
#
# ## Numerically stable forms
#
# $G$ can drive $p$ so near 0 or 1 that it rounds there, and a logarithm becomes infinite. Working
# with the logit $z = \operatorname{logit} p = \log \frac{p}{1 - p}$ avoids that:
#
# $$
# \begin{aligned}
# \text{BCE} &= \log (1 + e^z) - t z, \\
# \text{symmetric KL} &= (p - t)(z - \operatorname{logit} t) .
# \end{aligned}
# $$

# %% tags=["remove-input"]
show.source(losses.unknown_logit, losses.bce, losses.symmetric_kl)

# %% [markdown]
# Check the code against the definitions. Four equal logits give $p = 1/4$.


# %%
def kl(a, b):
    return a * np.log(a / b) + (1 - a) * np.log((1 - a) / (1 - b))


z = losses.unknown_logit(torch.zeros(4))
constant = t * np.log(t) + (1 - t) * np.log(1 - t)
forward, backward = kl(t, 0.25), kl(0.25, t)
print(f"BCE + constant: {losses.bce(z, t) + constant:.4f} = {forward:.4f}")
print(f"symmetric KL:   {losses.symmetric_kl(z, t):.4f} = {forward + backward:.4f}")

# %% [markdown]
# ## Curves and gradients
#
# Training depends only on the gradients:
#
# $$
# \begin{aligned}
# \frac{d\, \text{BCE}}{dz} &= p - t, \\[1ex]
# \frac{d\, \text{symmetric KL}}{dz} &= (p - t) + p (1 - p)(z - \operatorname{logit} t) .
# \end{aligned}
# $$

# %% tags=["hide-input"]
grid = np.linspace(0.002, 0.998, 167)
stops = sorted({0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, t})
chapter.figure(
    boundary.losses_and_gradients(grid, t),
    "curves",
    caption="BCE and symmetric KL, and their gradients in the logit z. Both losses are "
    "smallest at p = t.",
    alt="Two U-shaped loss curves, and their gradients",
    slider=plots.sliders.curve_slider(
        grid,
        {stop: boundary.curves(grid, stop) for stop in stops},
        "t",
        start=t,
        across="p(unknown)",
        panels={"Loss": (0, 3), "Gradient in z": (-1.3, 1.3)},
    ),
)

step = 1e-6  # In z, away from the boundary.
near_and_far = boundary.curves(np.array([t + step * t * (1 - t), 1 - 1e-9]), t)
rows = [(name, t, "ok", g[0] / step, g[1]) for name, (_, g) in near_and_far.items()]
headings = {"slope_at_boundary": "Slope at p = t", "far_gradient": "Limit as p → 1"}
results = pd.DataFrame(rows, columns=["loss", "t", "status", *headings])
chapter.save(results)
chapter.table(
    results[["loss", *headings]].rename(columns=headings),
    "gradients",
    f"Each loss's gradient as a function of the logit z, with the boundary t = {t:g}.",
)

# %% [markdown]
# ## Two controls
#
# Near the boundary, symmetric KL is *stronger*: its gradient is **twice** that of BCE. Far from it,
# the gradients converge. So a gain from symmetric KL might come from its shape, or merely from its
# strength. Two *controls* tell these apart, by matching the strengths at the boundary. One doubles
# BCE's weight to $\lambda_1 = 2$, and the other halves symmetric KL's to $\lambda_1 = 0.5$. In
# each, the other loss stays at $\lambda_1 = 1$. The
# [next chapter](digits.ipynb#with-a-hundred-dimensions) runs both.
#
# ## Exercises
#
# **1.** Show that the two KL divergences add up to $(p - t)(z - \operatorname{logit} t)$.
#
# <details><summary>Solution</summary>
#
# Collect the terms that share a logarithm. The sum is
# $(p - t) \log \frac{p}{t} - (p - t) \log \frac{1 - p}{1 - t}$, and the two logarithms combine into
# $\operatorname{logit} p - \operatorname{logit} t$.
#
# </details>
#
# **2.** At $z = 20$, compute BCE from $p$ in single precision, and then from $z$.
#
# <details><summary>Solution</summary>
#
# $p$ rounds to 1, so the first way gives infinity. The second gives $(1 - t) z$, which is 10 at
# $t = 0.5$.
#
# ```python
# import torch
#
# from lossbook.losses import bce
#
# z = torch.tensor(20.0)
# print(-0.5 * z.sigmoid().log() - 0.5 * (1 - z.sigmoid()).log(), bce(z, 0.5))
# ```
#
# </details>
#
# **3.** Move the boundary to 0.8. Is the gradient larger as $p \to 0$ or as $p \to 1$?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/boundary_losses.ipynb out.ipynb -p t 0.8
# ```
#
# As $p \to 0$, where it tends to $-t$. As $p \to 1$ it tends only to $1 - t$.
#
# </details>
