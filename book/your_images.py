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
# things. This chapter gives each new image one of your labels, or `unknown`, and saves a model
# that labels later ones.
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

from lossbook import images, osda, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.images import demo, domains, labelling, predictions

chapter = Chapter("your_images")

# %% tags=["parameters"]
source = None  # a folder of class folders; None runs a small demonstration
target = None  # a folder of images, loose or in class folders
model = None  # a model.npz from an earlier run, in place of source
backbone = None  # dinov2 (the default for folders), resnet50, vgg16 or pixels
weights = None  # a file with the backbone's weights; None downloads them
loss = "recipe"  # recipe, bce or symmetric_kl
steps = 1000  # training steps, for bce and symmetric_kl
seeds = [0]  # one run for each; predictions come from the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables, the predictions and the model

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The folders

# %% tags=["hide-input"]
source_folder, target_folder = p.source, p.target
if p.target is None:
    scratch = TemporaryDirectory()
    source_folder, target_folder = demo.write_digits(Path(scratch.name))
    show.text(
        "No folders were given, so this is a demonstration. The source is MNIST digits 0 to 4. "
        "The target is other images of 0 to 7, tilted and blurred."
    )

if p.model:
    fitted = osda.Model.load(p.model)
    data = domains.read_target(target_folder, fitted.classes)
    origin = f"The model {p.model.name}, fitted by {fitted.loss} on {fitted.backbone},"
else:
    data = domains.read(source_folder, target_folder)
    origin = f"The source of {len(data.source)} images"
show.text(f"{origin} has {len(data.classes)} classes: {', '.join(data.classes)}.")
show.text(f"Images in the target: {len(data.target)}.")
for note in data.notes:
    show.text(note)

# %% [markdown]
# ## Embed, then adapt
#
# A frozen backbone turns each image into a vector. That is the slow part, so vectors are cached by
# the content of the image, and only new or changed images are embedded again. Your folders get
# DINOv2 by default, whose weights are downloaded once. The demonstration uses `pixels`, which is no
# network at all, just the image in grey at 14×14. It is far too weak for photographs.
#
# The default method is the [recipe](beyond.ipynb#the-recipe). The target may hold any mix of known
# and unknown images, or a single picture. The recipe learns from the target's own clusters, so it
# does better with more of them, and when the source shows each class in some variety.

# %%
configs = p.configs(images.Config)
if p.model:
    runs = [labelling.apply(fitted, data, configs[0])]
else:
    runs = [labelling.adapt(data, config) for config in configs]
    fitted = runs[0].model
results = chapter.results(runs)

# %% [markdown]
# ## The predictions

# %% tags=["hide-input"]
predicted = predictions.table(runs[0], data, target_folder)
chapter.save(predicted, "predictions")
chapter.write("model.npz", fitted.to_bytes())
chapter.table(
    predicted.label.value_counts().to_frame("images"),
    "label_counts",
    "How many images got each label.",
)
if p.out_dir is None:
    show.text(
        "Set out_dir to save predictions.csv, with a row for each image, and model.npz."
    )

# %% tags=["hide-input"]
chapter.figure(
    plots.adaptation.gallery(predictions.extremes(predicted, target_folder)),
    "gallery",
    caption="The target images with the highest and the lowest p(unknown), with their labels.",
    alt="Two rows of target images: the most unknown above, the least unknown below",
)

# %% [markdown]
# The top row should hold things that the source never showed, and the bottom row typical members of
# known classes. An odd member of a known class can land in the top row too. Use `p_unknown` to rank
# images for a second look. It is not a calibrated probability.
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
# The scores are [those of the adaptation chapters](osda.ipynb#the-scores), and `false_rejections`
# is the share of known images that were called unknown. With a confusion matrix, read the last row
# for the classes that attract unknown images, and the last column for false rejections.
# [The manual](manual/data.md#your-own-images) lists the image formats, the layout of
# `predictions.csv`, and how to supply weights with no network.
#
# ## Fit once, label later
#
# Fitting looks at the whole target, so an image's label can depend on the images fitted with it.
# The `model.npz` in `out_dir` is the rule that came out. It needs no source, and it labels each
# image on its own: alone or among a thousand, a picture gets the same label.
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p model out/mine/model.npz -p target new -p out_dir out/new
# ```
#
# The same in Python:
#
# ```text
# from lossbook import images, osda
#
# images.fit("source", "target").save("model.npz")
# table = images.label(osda.Model.load("model.npz"), "new")
# ```
#
# Fit on a target like the images to come, and fit again when they change in kind. The file holds
# plain arrays and no code. It names its backbone and its classes, and is refused with another
# backbone or other weights. The recipe's file also holds a feature vector for each target image, so
# share it only with those who may see the pictures.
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
# Compare `out/bce/results.csv` with the table above. The recipe was developed mostly on pretrained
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
