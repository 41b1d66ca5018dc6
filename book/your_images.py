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
# **How can you label a folder of images that may show things you have no class for?** Give this
# page labelled examples, the *source*. It gives each image of your folder, the *target*, one of
# those classes or `unknown`. Unaided, [the labeller](beyond.ipynb#the-labeller) mistakes many new
# things for known ones that look alike. So it asks you to check 20 images, and learns from your
# answers.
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
# The source needs at least two class folders. [The manual](manual/data.md#your-own-images) lists
# the image formats, and how to work offline.

# %% tags=["hide-input"]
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
    show.text("With no folders given, we use Alexey Grigorev's photographs of clothing.")

origin = f"Model: {p.model.name}" if p.model else f"Source images: {len(data.source)}"
show.text(
    f"{origin}. Classes: {', '.join(data.classes)}. Target images: {len(data.target)}."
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
# whose weights are downloaded once. This *embedding* is the slow part, so it is cached.

# %%
configs = p.configs(labelling.Config)
if p.model:
    runs = [labelling.apply(fitted, data, configs[0])]
else:
    runs = [labelling.adapt(data, config, features) for config in configs]
results = chapter.results(runs)
run = runs[0]

# %% [markdown]
# `out_dir` gets a sheet of thumbnails for each label, and
# [`predictions.csv`](manual/data.md#formats), with each image's `label`, its two nearest classes,
# and `p_unknown`, the chance that it belongs to no known class.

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
    "Target images with each label. Up to six labels are pictured below.",
)
for name in counts.index[:6]:
    show.figure(
        studies.least_sure(predicted, name, data.folder, most=6),
        caption=f"The least certain images labelled {name}. p is the chance of unknown.",
        alt=f"Thumbnails labelled {name}",
    )
if p.out_dir:
    for file, sheet in studies.sheets(predicted, data.folder, p.figure_format):
        chapter.write(file, sheet)

# %% [markdown]
# ## Check and correct
#
# Do shorts belong in the class `pants`? The source cannot say, but you can. `review.csv` lists the
# 20 images whose labels would teach the labeller most.

# %% tags=["hide-input"]
asked = questions.head(len(run["to_review"]))
if len(asked):
    paths = [data.folder / path for path in asked.path]
    chapter.figure(
        studies.contact_sheet(paths, asked.label, columns=5),
        "review",
        caption="The images of review.csv, in order, with the labeller's guesses.",
        alt="Thumbnails to check",
    )
    show.folded_tables("The rows of review.csv", {"Paths start from the target.": asked})
else:
    show.text("Every image has an answer.")

# %% [markdown]
# In a spreadsheet, change each wrong label to one of your classes, or `unknown`. Every label left
# in the file counts as your answer, so clear any that you cannot judge. You can add rows for other
# images. Save it as CSV, and run again:
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p source source -p target target -p out_dir out/mine -p corrections out/mine/review.csv
# ```
#
# Those images keep your labels, and
# [similar ones are corrected too](beyond.ipynb#learning-from-answers). The new `review.csv` adds 20
# questions to your answers, so the same command makes the next round.
#
# ## Scores and the threshold
#
# If the target is sorted into class folders too, it is [scored](osda.ipynb#the-scores), and a
# folder that is not a source class counts as unknown. OS\* is the mean recall of the known classes,
# UNK the recall of unknown images, and HOS their harmonic mean. AUROC says how well `p_unknown`
# ranks unknown images above known ones.

# %% tags=["hide-input"]
if data.unsorted:
    show.text(f"No scores, as {data.unsorted[0].name} is in no class folder.")
elif data.target_labels is None:
    show.text("No scores, as no target folder is named after a source class.")
else:
    measures = ["os_star", "unk", "hos", "auroc", "false_rejections"]
    chapter.table(
        stats.summary(results, ["loss"], measures),
        "scores",
        "Scores on the whole target, answered images included. "
        "False rejections are known images called unknown.",
    )
    chapter.figure(
        plots.adaptation.confusion(run, data.classes),
        "confusion",
        caption="Predictions for each true class of the target, in percent.",
        alt="A confusion matrix",
    )

# %% [markdown]
# By default the labeller calls an image unknown when `p_unknown` is above 0.5. Give a lower
# `threshold` to catch more new things, or a higher one to keep more images in known classes.

# %% tags=["hide-input"]
chapter.table(
    studies.rejections(run),
    "thresholds",
    f"The effect of each threshold on the {len(data.target)} target images.",
)

# %% [markdown]
# ## How well it works
#
# We tried three sets of photographs, drawing the known classes at random: 10 of *Office-31*'s 31
# office objects, 5 of 10 kinds of *clothing*, and 21 of 43 *groceries*, which have catalogue
# pictures as the source and shop photographs as the target. The labeller's constants were fitted on
# Office-31. We developed `p_unknown` and the corrections on it and on clothing's source, then
# scored the clothing and grocery targets once.

# %% tags=["hide-input", "recorded"]
setting = "DINOv2 features, with half of each target unknown. "
setting += records.label(*studies.PHOTOGRAPHS.values())
chapter.table(
    studies.by_answers(),
    "aided",
    "The labeller with answers simulated from the true labels. Each row's scores and gains "
    "leave out the images asked about, so a gain is not quite the difference of two rows. "
    f"± is a 95% interval over seeds. {setting}",
)
chapter.figure(
    studies.reliability_diagram(),
    "reliability",
    caption="Images grouped by p(unknown). A true probability would follow the grey "
    f"diagonal. {setting}",
    alt="Calibration curves of p(unknown), before and after answers",
)

# %% [markdown]
# With no answers, the labeller rejects only about half of the unknown clothing, and fewer of the
# unknown groceries. Twenty answers raise HOS far more there than on Office-31, and lower it in no
# run, though slightly fewer known garments and groceries are then recognised. Simulated answers are
# never wrong, but yours may be.
#
# Near 0.1 and 0.9, `p_unknown` is roughly the true chance. In between, and with no answers, it is
# too low on clothing and groceries. It does not adjust when more or less than half of the target is
# unknown. If `loss` is `bce` or `symmetric_kl`, use it only to rank images.
#
# ## Fit once, label later
#
# `model.npz` holds the fitted rule, with your answers and threshold. It needs no source, gives a
# picture the same label alone or among a thousand, and takes further `corrections`.
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p model out/mine/model.npz -p target new -p out_dir out/new
# ```
#
# Or in Python:
#
# ```text
# from lossbook import images, osda
#
# images.fit("source", "target", corrections="review.csv").save("model.npz")
# table = images.label(osda.Model.load("model.npz"), "new")
# ```
#
# Fit on a target like the images to come, and again when they change in kind. The file holds no
# code, and is refused with another backbone or other weights. It includes feature vectors of the
# target's images, so share it only with those who may see the pictures.
#
# ## Exercises
#
# **1.** You rename a thousand images and retouch one. How many are embedded again?
#
# <details><summary>Solution</summary>
#
# One. The cache is keyed by the bytes of each file, and not by its name or date.
#
# </details>
#
# **2.** Run the demonstration with `-p out_dir out/demo`, and answer its `review.csv`. Each image's
# folder gives its true class. What happens to UNK?
#
# <details><summary>Solution</summary>
#
# Write `unknown` for every hat, outwear, shirt, shorts and t-shirt, correct the rest, and run:
#
# ```bash
# papermill book/your_images.ipynb out.ipynb -p out_dir out/demo -p corrections out/demo/review.csv
# ```
#
# UNK rises by much more than the answered images account for, as similar ones are corrected too.
#
# </details>
