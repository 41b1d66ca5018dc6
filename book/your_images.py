# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your own images
#
# You have labelled images from one place, and unlabelled images from another that may also show new
# things. This chapter gives each new image one of your labels, or `unknown`.
#
# ```text
# source/                 target/
#   cat/  a.jpg ...         001.jpg
#   dog/  b.png ...         002.webp ...
# ```
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p source source -p target target -p out_dir out/mine
# ```
#
# The source needs at least two class folders. The target can be loose images. If it is sorted into
# class folders too, and at least one is named as a source class, you also get scores, with every
# other folder counted as unknown.

# %% tags=["hide-input"]
from pathlib import Path
from tempfile import TemporaryDirectory

from lossbook import osda, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.images import demo, domains, predictions
from lossbook.images.embed import embed

chapter = Chapter("your_images")

# %% tags=["parameters"]
source = None  # a folder of class folders; None runs a small demonstration
target = None  # a folder of images, loose or in class folders
backbone = None  # dinov2 (the default for folders), resnet50, vgg16 or pixels
weights = None  # a file with the backbone's weights; None downloads them
loss = "recipe"  # recipe, bce or symmetric_kl
steps = 1000  # training steps, for bce and symmetric_kl
seeds = [0]  # one run for each; predictions come from the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The folders

# %% tags=["hide-input"]
folders = p.source, p.target
if p.source is None:
    scratch = TemporaryDirectory()
    folders = demo.write_digits(Path(scratch.name))
    show.text(
        "No folders were given, so this is a demonstration. The source is MNIST digits 0 to 4. "
        "The target is other images of 0 to 7, tilted and blurred."
    )
data = domains.read(*folders)
show.text(
    f"{len(data.source)} source images in {len(data.classes)} classes "
    f"({', '.join(data.classes)}), and {len(data.target)} target images."
)

# %% [markdown]
# ## Embed, then adapt
#
# A frozen backbone turns each image into a vector. That is the slow part, so vectors are cached by
# the content of the image, and only new or changed images are embedded again. `pixels` is no
# network at all, just the image in grey at 14×14. It needs no download, and is far too weak for
# photographs.
#
# The default method is the [recipe](beyond.ipynb), which learns from the target's own clusters. It
# works best with ten or more target images of each class, and it assumes that at least one source
# class occurs there.

# %%
embedder = p.backbone or ("dinov2" if p.source else "pixels")
features = embed(data.source + data.target, embedder, p.device, p.weights)
configs = [
    osda.Config(loss=p.loss, steps=p.steps, seed=s, device=p.device) for s in p.seeds
]
runs = [
    osda.train_on(features, data.source_labels, data.target_labels, c) for c in configs
]
results = chapter.results(run.described(backbone=embedder) for run in runs)

# %% [markdown]
# ## The predictions

# %% tags=["hide-input"]
predicted = predictions.table(runs[0], data, folders[1])
chapter.save(predicted, "predictions")
chapter.table(
    predicted.label.value_counts().to_frame("images"),
    "label_counts",
    "How many images got each label.",
)
if p.out_dir is None:
    show.text("Set out_dir to save a row for every image in predictions.csv.")

# %% tags=["hide-input"]
chapter.figure(
    plots.adaptation.gallery(predictions.extremes(predicted, folders[1])),
    "gallery",
    caption="The target images with the highest and the lowest p(unknown), with their labels.",
    alt="Two rows of target images: the most unknown above, the least unknown below",
)

# %% [markdown]
# The top row should hold things that the source never showed, and the bottom row typical members of
# known classes. Use `p_unknown` to rank images for a second look. It is not a calibrated
# probability.
#
# ## Scores, where there are labels

# %% tags=["hide-input"]
if data.unsorted:
    show.text(
        f"No scores, as images such as {data.unsorted[0].name} are in no class folder."
    )
elif data.target_labels is None:
    show.text("No scores, as no folder of the target is named as a source class.")
else:
    measures = ["os_star", "unk", "hos", "auroc", "false_rejections"]
    chapter.table(
        stats.summary(results, ["loss"], measures),
        "scores",
        "In percent. Labels only score.",
    )
    chapter.figure(
        plots.adaptation.confusion(runs[0], data.classes),
        "confusion",
        caption="Where each class's images went, in percent.",
        alt="A confusion matrix of the source classes and unknown",
    )

# %% [markdown]
# With a confusion matrix, read the last row for the classes that attract unknown images, and the
# last column for false rejections. [The manual](manual/data.md) lists the image formats, the layout
# of `predictions.csv`, and how to supply weights with no network.
#
# ## Exercises
#
# **1.** Run the demonstration with Saito's method in place of the recipe.
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p loss bce -p out_dir out/bce
# ```
#
# Compare `out/bce/results.csv` with the table above. The recipe was developed on pretrained
# features, and raw pixels need not suit it.
#
# </details>
#
# **2.** You rename a thousand images and retouch one. How many are embedded again?
#
# <details><summary>Solution</summary>
#
# One. The cache is keyed by the bytes of each file, and not by its name or date.
#
# </details>
