# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Speed
#
# How long does each kind of work take on two processor cores, and how does that compare with the
# usual way of doing it? In each table, a ratio is the other side's time divided by ours, so above 1
# lossbook is the quicker. Nothing has been run or timed on a GPU.
#
# ```bash
# python benchmarks/run.py
# ```
#
# That command, in a checkout, times everything below, and more, and writes `data/benchmarks.json`. Name some
# of its parts (`center`, `triplet`, `adaptation`, `loss_steps`, `verification`, `builds`,
# `chapters`, `commands`, `tests`, `embedding`, `scaling`) to time only those. Run it on a quiet
# machine. Each table names the hardware that it was timed on.

# %% tags=["remove-input"]
import json

import pandas as pd

from lossbook import show
from lossbook.core import files

for part in json.loads(files.data_path("benchmarks.json").read_bytes()).values():
    origin = f"{part['hardware']}, torch {part['torch']}"
    show.table(pd.DataFrame(part["rows"]), f"{part['title']} ({origin}).")

# %% [markdown]
# ## The baselines
#
# Each is written as a tutorial would write it, in float32, and runs in the same call as our side.
#
# - **Center loss** takes the settings of the best-known port, `KaiyangZhou/pytorch-center-loss`: the
#   network LeNets++, a DataLoader with a transform for each image, and SGD for both weights and
#   centres. **Its time is extrapolated.** We time a few of its steps, and take its number of epochs to
#   98.5% from a curve recorded on a GPU (`data/port_curve.csv`). Our side is a new process, from start
#   to exit, that trains and then scores the test set (`accuracy_only=True`). LeNets++ gets its default
#   of one epoch. The small network is not the port's, and its
#   1.25 epochs were chosen on the test set.
# - **Triplet loss**: the network, miner and optimiser of pytorch-metric-learning's MNIST example,
#   for its one epoch. Ours is half an epoch. Both times include scoring.
# - **Adaptation**: one `nn.Sequential` at a time with a DataLoader, on the same features. Seeds and
#   losses cost the same, so we time one run for each task and multiply by ten. Our side trains and
#   scores all 60.
# - **The losses alone**: plain indexing is `c[y]`, with centres that an optimiser would train. The
#   port computes the distance from every image to every centre. Our center loss also moves its centres.
# - **Verification**: SciPy's distances of every pair, and scikit-learn's AUROC. Beyond 2,000 images
#   our side scores a sample of the pairs, so the table gives both results.
# - **Embedding**: timm's own transform, in a DataLoader with two workers.
#
# ## Why it is quick
#
# - The schedule matters most: Muon and a decaying rate need few passes over MNIST.
# - Images are held as one tensor, and convolutions run channels-last, in bf16 where the hardware has
#   it. Without bf16, LeNets++ takes over twice as long.
# - Small runs train side by side, one on each core. Adaptation runs are stacked into batched
#   products.
# - Semi-hard mining uses running sums over sorted distances, and never lists triplets.
# - Chapters share runs through the cache, and a build [keeps executed pages](running.md#building).
# - On Linux, builds and sweeps import the slow libraries once, and fork a fresh kernel for each
#   notebook.
#
# On a CPU, LeNets++ computes its 5×5 convolutions as products of Fourier transforms, which takes
# about a quarter of the arithmetic. A test holds its outputs and gradients to those of torch's own
# layers.
