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
# So far, test images were made in the same way as training images, and came with labelled examples
# of every class that we asked about. This part drops both comforts.
#
# In **open-set domain adaptation** we have labelled images from a *source* domain, such as shop
# photos, and unlabelled images from a *target* domain, such as webcam frames. The target holds the
# $K$ known classes, and also classes that the source never showed. Each target image should get its
# known class, or the label *unknown*. The difficulty is that there is not one labelled example of
# unknown.

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import torch

from lossbook import losses, osda, plots, show
from lossbook.chapter import Chapter

chapter = Chapter("boundary_losses")

# %% tags=["parameters"]
t = 0.5  # the boundary between known and unknown, strictly between 0 and 1
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% tags=["hide-input"]
chapter.figure(
    plots.adaptation.diagram(),
    "diagram",
    caption="Above: the problem. Below: the two players, who disagree about p(unknown) on the target.",
    alt="A source with two labelled classes and a target with a third, unknown one; below, a "
    "backbone feeds a generator, which feeds a classifier",
)

# %% [markdown]
# ## A game about one probability
#
# Two small networks play it. For photographs, they sit on a large pretrained one, the *backbone*,
# which is frozen. The *generator* $G$ makes features, not images, and the *classifier* $C$ labels
# them. [Saito et al. (2018)](references.md#saito-et-al-2018) give $C$ one extra output. Call its
# probability $p$, for *unknown*. On source images, $C$ and $G$ cooperate to lower the usual
# cross-entropy $L_s$. On target images they are opponents, in a game whose weight is $\lambda_1$:
#
# $$
# \begin{aligned}
# C &\text{ minimises } L_s + \lambda_1 L_\text{adv}, \\
# G &\text{ minimises } L_s - \lambda_1 L_\text{adv} .
# \end{aligned}
# $$
#
# The adversarial loss $L_\text{adv}$ is smallest when $p$ equals a fixed boundary $t$, such as 0.5.
# So $C$ tries to sit on the fence for every target image, and $G$ tries to push it off. For each
# image $G$ has two ways to win: make it look like a source class, so that $p$ falls, or unlike all
# of them, so that $p$ rises. It takes the easier way, and that is what parts known from unknown. In
# the end an image is called unknown when $p$ is its largest probability, which can happen well
# below $t$.
#
# One backward pass serves both players, if the gradient changes sign on its way from $C$ into $G$:

# %% tags=["remove-input"]
show.source(losses.reverse_gradient)

# %% [markdown]
# ## bce is a KL divergence
#
# Saito's $L_\text{adv}$ is binary cross-entropy, or *bce*, with the soft label $t$:
#
# $$
# \text{bce}(t, p) = -t \log p - (1 - t) \log (1 - p) .
# $$
#
# Add the constant $t \log t + (1 - t) \log (1 - t)$, which changes no gradient, and this becomes
# the Kullback–Leibler (KL) divergence between two coins that land heads with probabilities $t$ and
# $p$. It is zero when they are alike, and positive otherwise:
#
# $$
# \text{KL}(t \,\|\, p) = t \log \frac{t}{p} + (1 - t) \log \frac{1 - t}{1 - p} .
# $$
#
# A KL divergence has a direction: swapping $t$ and $p$ changes it.
# [Fu et al. (2019)](references.md#fu-et-al-2019) propose to use both:
#
# $$
# \text{symmetric KL}(t, p) = \text{KL}(t \,\|\, p) + \text{KL}(p \,\|\, t) .
# $$
#
# ## Exact forms
#
# $G$ can drive $p$ so near 0 or 1 that it rounds there, and a logarithm becomes infinite. Working
# with the logit $z = \operatorname{logit} p = \log \frac{p}{1 - p}$ avoids that, with no epsilon:
#
# $$
# \begin{aligned}
# \text{bce} &= \log (1 + e^z) - t z, \\
# \text{symmetric KL} &= (p - t)(z - \operatorname{logit} t) .
# \end{aligned}
# $$

# %% tags=["remove-input"]
show.source(losses.unknown_logit, losses.bce, losses.symmetric_kl)

# %% [markdown]
# Check them against the definitions. With four equal logits, $p = 1/4$. In the code, `p` is not
# that probability: it holds the chapter's parameters, so `p.t` is $t$.


# %%
def kl(a, b):
    return a * np.log(a / b) + (1 - a) * np.log((1 - a) / (1 - b))


z = losses.unknown_logit(torch.zeros(4))
constant = p.t * np.log(p.t) + (1 - p.t) * np.log(1 - p.t)
forward, backward = kl(p.t, 0.25), kl(0.25, p.t)
print(f"bce + constant: {losses.bce(z, p.t) + constant:.4f} = {forward:.4f}")
print(f"symmetric KL:   {losses.symmetric_kl(z, p.t):.4f} = {forward + backward:.4f}")

# %% [markdown]
# ## Curves and gradients
#
# Training only ever sees the gradients:
#
# $$
# \begin{aligned}
# \frac{d\, \text{bce}}{dz} &= p - t, \\[1ex]
# \frac{d\, \text{symmetric KL}}{dz} &= (p - t) + p (1 - p)(z - \operatorname{logit} t) .
# \end{aligned}
# $$

# %% tags=["hide-input"]
both = [losses.bce, losses.symmetric_kl]
grid = np.linspace(0.002, 0.998, 167)
boundaries = sorted({0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, p.t})
curves = {boundary: osda.curves(both, grid, boundary) for boundary in boundaries}
chapter.figure(
    plots.adaptation.boundary_curves(grid, curves[p.t], p.t),
    "curves",
    caption="Both losses and their gradients. Each gradient crosses zero at p = t.",
    alt="Two U-shaped loss curves, and their gradients, against the probability of unknown",
    slider=plots.sliders.boundary_slider(grid, curves, p.t),
)

# %% [markdown]
# On the website, a slider moves $t$. Both losses have their minimum at $p = t$. Look at the slopes
# of the gradients there, and then at their values at the far ends.

# %% tags=["hide-input"]
near_and_far = osda.curves(both, np.array([p.t + 1e-6 * (1 - p.t) * p.t, 1 - 1e-9]), p.t)
rows = [
    (name, p.t, "ok", near * 1e6, far) for name, (_, (near, far)) in near_and_far.items()
]
results = pd.DataFrame(
    rows, columns=["loss", "t", "status", "slope_at_boundary", "far_gradient"]
)
chapter.save(results)
chapter.table(
    results.drop(columns="status"),
    "gradients",
    "The gradient's slope in z at p = t, and its value as p → 1.",
)

# %% [markdown]
# ## What follows
#
# At the boundary, the gradient of symmetric KL is **twice** as steep as that of bce. Far from it,
# the two push alike. So a gain from symmetric KL might come from its shape, or merely from its
# greater weight. Two *controls* tell these apart, by matching the strengths at the boundary: bce at
# $\lambda_1 = 2$, and symmetric KL at $\lambda_1 = 0.5$. The
# [next chapter](digits.ipynb#with-a-hundred-dimensions) runs both losses and both controls.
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
# **2.** At $z = 20$, compute bce from $p$ in single precision, and then from $z$.
#
# <details><summary>Solution</summary>
#
# $p$ rounds to 1, so the first way gives infinity. The second gives $(1 - t) z = 10$.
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
# **3.** Move the boundary to 0.8. Which way is the stronger push on an image that is far from it?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/boundary_losses.ipynb out.ipynb -p t 0.8
# ```
#
# Towards known. The gradient tends to $-t$ as $p \to 0$, but only to $1 - t$ as $p \to 1$.
#
# </details>
