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
# **You have labelled images from one place, and unlabelled ones from another that may also show new
# things. What is each of them?** This page labels each image with one of your classes, or as
# `unknown`. Without help, its method, [the labeller](beyond.ipynb#the-labeller), mistakes many new
# things for known ones that look alike. So it asks you to check 20 images, learns from your
# answers, and saves a model that labels later images.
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
# The *source* needs at least two class folders, and the *target* holds the images to label.
# [The manual](manual/data.md#your-own-images) lists the image formats, and how to work with no
# network.

# %% tags=["hide-input"]
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from lossbook import evidence, osda, plots, show, stats
from lossbook.chapter import Chapter, outputs
from lossbook.evidence import records
from lossbook.images import domains, labelling, review

chapter = Chapter("your_images", labelling.Config)
studies = evidence.topic("labeller")

# %% tags=["parameters"]
source = None  # a folder of class folders; None runs a demonstration on clothing
target = None  # a folder of images, loose or in class folders
model = None  # a model.npz from an earlier run, in place of source
corrections = None  # a CSV of path and label, such as a review.csv that you have checked
threshold = None  # unknown above this p_unknown; None is the method's own rule
backbone = None  # the network for the features; None is dinov2, or the model's
weights = None  # a file with the backbone's weights; None downloads them
loss = "recipe"  # recipe (the labeller), bce or symmetric_kl
steps = 1000  # training steps, for bce and symmetric_kl
seeds = [0]  # one run for each; predictions come from the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the predictions, review.csv, the model, the figures and the tables

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The folders

# %% tags=["hide-input"]
features = None
if p.model:
    fitted = osda.Model.load(p.model)
    data = domains.read_target(p.target, fitted.classes)
elif p.source:
    data = domains.read(p.source, p.target)
else:
    scratch = TemporaryDirectory()
    data, shipped = studies.demonstration(Path(scratch.name))
    if p.backbone in (None, "dinov2") and not p.weights:
        features = shipped
    show.text(
        "No folders were given, so this is a demonstration on Alexey Grigorev's photographs of "
        "clothing, whose thumbnails and DINOv2 features come with the book."
    )

origin = (
    f"The model {p.model.name}" if p.model else f"The source of {len(data.source)} images"
)
show.text(
    f"{origin} has {len(data.classes)} classes: {', '.join(data.classes)}. "
    f"Images in the target: {len(data.target)}."
)
if p.corrections:
    # When a command is repeated, this file holds the last run's guesses, which nobody has seen.
    unseen = p.corrections.parent == p.out_dir and outputs.intact(p.corrections)
    data = review.read(p.corrections, data, only_answered=unseen)
    if unseen:
        show.alert(
            f"{p.corrections.name} is just as the last run wrote it, so its guesses were not taken "
            "as answers. If they are all right, pass a copy of the file."
        )
for note in data.notes:
    show.text(note)

# %% [markdown]
# ## The labels
#
# A frozen network, the *backbone*, turns each image into a feature vector. By default it is DINOv2,
# whose weights are downloaded once. This *embedding* is the slow part, so it is cached, and
# repeated only for new or changed images. The labeller then compares the vectors with the centres
# of the source's classes.

# %%
configs = p.configs(labelling.Config)
if p.model:
    runs = [labelling.apply(fitted, data, configs[0])]
else:
    runs = [labelling.adapt(data, config, features) for config in configs]
results = chapter.results(runs)
run = runs[0]

# %% [markdown]
# `predictions.csv` in `out_dir` has a row for each image: its `label`; `p_unknown`, the chance that
# it belongs to no known class; its `nearest_class`, even if it is unknown; and the next nearest,
# `runner_up`. Each label also gets a sheet of thumbnails, with the least certain first.

# %% tags=["hide-input"]
predicted = labelling.predictions(run, data)
questions = review.table(run, data)
chapter.save(predicted, "predictions")
chapter.save(questions, "review")
chapter.write("model.npz", run.model.to_bytes())

counts = predicted.label.value_counts()
chapter.table(
    counts.rename_axis("Label").to_frame("images"),
    "label_counts",
    "How many images of the target got each label.",
)
SHOWN = 6
for number, (name, count) in enumerate(counts.items(), start=1):
    file = re.sub(r"\W", "_", f"sheet_{number}_{name[:40]}")
    if number <= SHOWN:
        chapter.figure(
            studies.least_sure(predicted, name, data.folder, most=12),
            file,
            caption=f"Labelled {name}: the {min(count, 12)} least sure of {count}. "
            "p is the chance of unknown.",
            alt=f"Thumbnails of images labelled {name}, with their file names",
        )
    elif p.out_dir:
        sheet = studies.least_sure(predicted, name, data.folder, most=12)
        chapter.write(
            f"{file}.{p.figure_format}", plots.style.render(sheet, p.figure_format)
        )
if len(counts) > SHOWN:
    show.text(
        f"Those are the {SHOWN} commonest labels. out_dir gets a sheet for every label."
    )

# %% [markdown]
# ## Check and correct
#
# Do shorts belong in the class `pants`? The source cannot say, but you can. `review.csv` lists the
# 20 images whose labels would teach the labeller most, each with its guess.

# %% tags=["hide-input"]
asked = questions.head(len(run["to_review"]))
if len(asked):
    chapter.figure(
        studies.contact_sheet(
            [data.folder / path for path in asked.path], asked.label, columns=5
        ),
        "review",
        caption="The images of review.csv, in its order, each with its file name and the guess.",
        alt="Thumbnails of the images to check, with their file names and guessed labels",
    )
    show.folded_tables(
        "The rows of review.csv", {"Paths start from the target's folder.": asked}
    )
else:
    show.text("Every image has an answer, so there is nothing left to ask.")

# %% [markdown]
# Open the file in a spreadsheet, and mend each wrong label: write one of your classes, or `unknown`.
# Every label left in the file counts as your answer, so clear any that you cannot judge. You can
# add rows for other images. Save it as CSV, and run again:
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p source source -p target target -p out_dir out/mine -p corrections out/mine/review.csv
# ```
#
# The images that you answered keep your labels, and
# [similar ones are corrected too](beyond.ipynb#learning-from-answers). The new `review.csv` has 20
# new questions above your earlier answers, so the same command makes the next round.
#
# ## How strict to be
#
# By default, the labeller *rejects* an image, or calls it unknown, when its `p_unknown` is above
# 0.5. Give a lower `threshold` to catch more new things, or a higher one to keep more images in
# known classes. If the target has labels, the table also gives
# [the scores below](#scores-where-there-are-labels).

# %% tags=["hide-input"]
chapter.table(
    studies.rejections(run),
    "thresholds",
    f"How many of the {len(data.target)} target images each threshold would call unknown.",
)

# %% [markdown]
# ## Scores, where there are labels
#
# If the target is sorted into class folders too, the labels are scored against them, and a folder
# that is not a source class counts as unknown. [OS\*](osda.ipynb#the-scores) is the mean recall of
# the known classes, UNK the recall of unknown images, and HOS the harmonic mean of those two.
# AUROC, the area under the ROC curve, says how well `p_unknown` ranks unknown images above known
# ones, and false rejections are known images called unknown.

# %% tags=["hide-input"]
if data.unsorted:
    show.text(
        f"No scores, as images such as {data.unsorted[0].name} are in no class folder."
    )
elif data.target_labels is None:
    show.text("No scores, as no folder of the target is named as a source class.")
else:
    chapter.table(
        stats.summary(
            results, ["loss"], ["os_star", "unk", "hos", "auroc", "false_rejections"]
        ),
        "scores",
        "Scores on the whole target against its folders, with any answered images included.",
    )
    chapter.figure(
        plots.adaptation.confusion(run, data.classes),
        "confusion",
        caption="Where the target images of each class went, in percent. The last row shows which "
        "classes attract unknown images, and the last column the false rejections.",
        alt="A confusion matrix of the source classes and unknown",
    )

# %% [markdown]
# ## How well it works
#
# We tried three sets of photographs, with DINOv2 features and half of each target unknown.
# *Office-31* shows office objects, and the labeller's constants were fitted on it. *Clothing* has
# 10 kinds of garment, several of them lookalikes. *Groceries* has 43 kinds of product, with
# catalogue pictures as the source and shop photographs as the target. We developed `p_unknown` and
# the use of answers on Office-31 and on clothing's source, and then scored the clothing and grocery
# targets once.

# %% tags=["hide-input", "recorded"]
recorded_in = records.label(*studies.PHOTOGRAPHS.values())
chapter.table(
    studies.unaided(),
    "unaided",
    "The labeller with no answers, on DINOv2 features with half of each target unknown. Each seed "
    "draws the known classes at random: 10 of Office-31, 5 of clothing and 21 of groceries. ± is a "
    "95% interval over seeds. " + recorded_in,
)
chapter.table(
    studies.aided(),
    "aided",
    "The labeller after one and two rounds of 20 answers, simulated from the true labels, on "
    "DINOv2 features with half of each target unknown. Scores, and gains in points, are on the "
    "images that were not asked about. ± is a 95% interval over seeds, and the last column is the "
    "smallest gain in any run.",
)

# %% [markdown]
# With no answers, the labeller rejects only about half of the unknown clothing, and fewer of the
# unknown groceries. Twenty answers raise HOS far more there than on Office-31, and lower it in no
# run. The gain is in finding unknown images: on clothing and groceries, slightly fewer of the known
# ones are labelled rightly afterwards. Simulated answers are never wrong, and yours may be.

# %% tags=["hide-input", "recorded"]
chapter.figure(
    studies.reliability_diagram(),
    "reliability",
    caption="Calibration of the labeller's p(unknown). Images are grouped by their p(unknown), "
    "and a true probability would follow the grey diagonal. Half of each target is unknown.",
    alt="Points near the diagonal at both ends. With no answers, clothing and groceries lie above "
    "it in the middle",
)

# %% [markdown]
# Near 0.1 and 0.9, `p_unknown` is roughly the true chance. In between, and with no answers,
# `p_unknown` is too low on clothing and groceries. These targets are half unknown, and
# `p_unknown` does not adjust to another share. If `loss` is `bce` or `symmetric_kl`, use
# `p_unknown` only to rank images.
#
# ## Fit once, label later
#
# While fitting, an image's label can depend on the rest of the target. The `model.npz` in `out_dir`
# holds the fitted rule, with your answers and threshold. It needs no source, gives a picture the
# same label alone or among a thousand, and takes further `corrections`.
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
# images.fit("source", "target", corrections="review.csv").save("model.npz")
# table = images.label(osda.Model.load("model.npz"), "new")
# ```
#
# Fit on a target like the images to come, and again when they change in kind. The file holds arrays
# and no code, and is refused with another backbone or other weights. It includes feature vectors of
# the target's images, so share it only with those who may see the pictures.
#
# ## Exercises
#
# **1.** Run the demonstration with [adversarial training](boundary_losses.ipynb#adversarial-training)
# in place of the labeller.
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p loss bce -p out_dir out/bce
# ```
#
# Compare `out/bce/results.csv` with the scores above.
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
#
# **3.** Run the demonstration with `-p out_dir out/demo`, and answer its `review.csv`. Each image's
# folder gives its true class. What happens to UNK?
#
# <details><summary>Solution</summary>
#
# Write `unknown` for every hat, outwear, shirt, shorts and t-shirt, mend the rest, and run:
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p out_dir out/demo -p corrections out/demo/review.csv
# ```
#
# UNK rises by much more than the answered images alone account for, as similar images are corrected
# too.
#
# </details>
