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
# usual way of doing it? A build from nothing takes minutes, and an edit to a page takes seconds. A
# **ratio** is the baseline's time divided by ours, so above 1 lossbook is the quicker. Each baseline
# is written as a tutorial would write it, in float32, and is timed in the same call as our side.
#
# To time everything below and write `data/benchmarks.json`, run this in a checkout, on a quiet
# machine. It takes about an hour and a half. Name any parts of that file, such as `builds`, to time only those.
#
# ```bash
# python benchmarks/run.py
# ```

# %% tags=["remove-input"]
import json

import pandas as pd

from lossbook import show
from lossbook.core import files

parts = json.loads(files.data_path("benchmarks.json").read_bytes())
machines = {f"{part['hardware']}, torch {part['torch']}" for part in parts.values()}
show.text(f"Timed on: {'; '.join(sorted(machines))}. Nothing has been run on a GPU.")


def tables(*names):
    for part in map(parts.get, names):
        hardware = f" ({part['hardware']})" if len(machines) > 1 else ""
        show.table(pd.DataFrame(part["rows"]), f"{part['title']}{hardware}.")


# %% [markdown]
# ## Commands
#
# Each time runs from the start of the process to its exit. Most of a cached chapter's time goes to
# starting papermill and a kernel, and to importing torch.

# %% tags=["remove-input"]
tables("builds", "chapters", "commands", "scaling")

# %% [markdown]
# ## Against other code
#
# Plain indexing is `c[y]`, with centres that an optimiser would train. *The port* is the best-known
# one of center loss, `KaiyangZhou/pytorch-center-loss`. Our center loss also moves its centres.
#
# Triplet loss is scored by the nearest neighbour, and both times include that. The example trains for
# its one epoch, and ours for half of one. Beyond 2,000 images, our verification scores a sample of the
# pairs, so the table gives both results. The timm loop has timm's own transform, in a DataLoader with
# two workers.

# %% tags=["remove-input"]
tables("loss_steps", "triplet", "verification", "embedding")

# %% [markdown]
# ## Against extrapolated times
#
# The baseline for adaptation trains one `nn.Sequential` at a time, on the same features. Seeds and
# losses cost the same, so we time one run for each task and multiply by ten.
#
# The port trains LeNets++ by SGD, through a DataLoader. We time a few of its steps, and take its
# number of epochs to 98.5% from a curve recorded on a GPU (`data/port_curve.csv`). Our side is a new
# process that trains, and then scores the test set (`accuracy_only=True`). Only the rows of LeNets++
# compare the same network. Of our two weights λ, 1 is nearer to the port's, and 0.1 is our default.
#
# Our schedules were chosen on held-out training images. We tried them from the quickest, dropped each
# at the first seed that fell short, and took the first at which all three seeds reached 98.5%. At
# λ = 1, no shorter schedule of LeNets++ did, so it keeps its default of one epoch.

# %% tags=["remove-input"]
tables("adaptation", "center", "lengths")

# %% [markdown]
# ## Why it is quick
#
# - The schedule matters most: the Muon optimiser and a decaying rate need few passes over MNIST.
# - Images are held as one tensor, and convolutions run channels-last, in bf16 where the hardware has
#   it. Without bf16, LeNets++ takes over twice as long.
# - On a CPU, LeNets++ computes its 5×5 convolutions as products of Fourier transforms, which takes
#   about a quarter of the arithmetic. A test holds its outputs and gradients to those of torch's layers.
# - Small runs train side by side, one on each core. Adaptation runs are stacked into batched products.
# - Semi-hard mining uses running sums over sorted distances, and never lists triplets.
# - Chapters share runs through the cache, and a build [keeps executed pages](running.md#building).
# - On Linux, builds and sweeps import the slow libraries once, and fork a kernel for each notebook.
