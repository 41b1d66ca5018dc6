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
# ```bash
# python benchmarks/run.py
# ```
#
# That one command, in a checkout, times everything below and writes `data/benchmarks.json`. Name
# some of its parts (`mnist`, `osda`, `triplet`, `commands`, `tests`, `embed`, `scaling`) to time
# only those. Run it on a quiet machine.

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
# Each is written as a tutorial would write it, and runs in the same call as our side.
#
# - **MNIST**: the settings of the best-known port, `KaiyangZhou/pytorch-center-loss`. That is
#   LeNets++ in float32, a DataLoader with a transform for each image, and SGD for both weights and
#   centres. It is too long to finish, so we time its steps, and take its number of epochs to 98.5%
#   from a curve recorded on a GPU (`data/port_curve.csv`). Our side runs to the end at λ = 1, and
#   its time includes scoring the test set.
# - **Adaptation**: one `nn.Sequential` at a time with a DataLoader, on the same features. Seeds and
#   losses cost the same, so we time one run for each task and multiply by ten. Our side trains and
#   scores all 60.
# - **Triplet**: pytorch-metric-learning's miner and loss.
#
# ## Why it is quick
#
# - The recipe matters most: Muon and a decaying rate need few passes over MNIST.
# - Images are held as one tensor, and convolutions run channels-last.
# - Small runs train side by side, one on each core. Adaptation runs are stacked into batched
#   products.
# - Semi-hard mining uses running sums over sorted distances, and never lists triplets.
# - Chapters share runs through the cache.
#
# On a CPU, LeNets++ computes its 5×5 convolutions as products of Fourier transforms, which takes
# about a quarter of the arithmetic. A test holds its outputs and gradients to those of torch's own
# layers.
#
# ## Not measured
#
# **The GPU code is untested**, so the goals for a GPU (LeNets++ to 99% in 2
# s on an H100, and adaptation at 20 times the baseline) have no figure. The training loop does not
# use CUDA graphs. The machine above has no native bf16 either, so that path is checked only by a
# short emulated run.
