"""The words that figures and tables show for a column's name or a loss's. Files keep the names."""

import re

GREEK = {
    "alpha": "α", "beta": "β", "gamma": "γ", "delta": "δ", "epsilon": "ε", "eta": "η", "theta": "θ",
    "kappa": "κ", "lam": "λ", "lambda": "λ", "mu": "μ", "xi": "ξ", "rho": "ρ", "sigma": "σ",
    "tau": "τ",
}  # fmt: skip
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")

LABELS = {
    # Losses and methods
    "softmax": "Softmax",
    "center": "Center loss",
    "center_only": "Center loss alone",
    "triplet": "Triplet loss",
    "cosface": "CosFace",
    "arcface": "ArcFace",
    "source_only": "Source only",
    "bce": "BCE",
    "symmetric_kl": "Symmetric KL",
    "recipe": "Labeller",
    # Networks and data
    "lenets++": "LeNets++",
    "conv4": "Four-layer convnet",
    "resnet": "Small ResNet",
    "head": "Head on features",
    "small": "Small network",
    "flip_crop": "Flip and crop",
    "distort": "Distortions",
    "vgg16": "VGG-16",
    "resnet50": "ResNet-50",
    "dinov2": "DINOv2",
    "mnist": "MNIST",
    "omniglot": "Omniglot",
    "caltech": "Caltech split",
    "caltech_all": "Caltech split, all unknowns",
    "alphabetical": "Alphabetical split",
    "twenty": "Twenty-class split",
    "euclidean": "Euclidean",
    "cosine": "Cosine",
    # Settings
    "loss": "Loss",
    "method": "Method",
    "dataset": "Data set",
    "test_set": "Test set",
    "network": "Network",
    "backbone": "Backbone",
    "width": "Feature width",
    "size": "Image size",
    "augment": "Augmentation",
    "training": "Training",
    "schedule": "Schedule",
    "epochs": "Epochs",
    "steps": "Training steps",
    "lr": "Learning rate",
    "batch_size": "Batch size",
    "images": "Images",
    "label_noise": "Label noise",
    "holdout": "Held out",
    "seed": "Seed",
    "margin": "Margin",
    "scale": "Scale",
    "mining": "Mining",
    "normalize": "Unit length",
    "distance": "Distance",
    "task": "Task",
    "split": "Class split",
    "unknown_share": "Share of unknown images",
    "mix": "Mix",
    "variant": "Variant",
    "threshold": "Threshold",
    # Measures. A label that ends in (%) is of a percentage, which lies from 0 to 100.
    "status": "Status",
    "accuracy": "Accuracy (%)",
    "nearest_center_accuracy": "Nearest-centre accuracy (%)",
    "knn_accuracy": "5-NN accuracy (%)",
    "within": "Within-class spread",
    "between": "Between-class spread",
    "within_between": "Within / between spread",
    "center_error": "Centre error",
    "os": "OS (%)",
    "os_star": "OS* (%)",
    "unk": "UNK (%)",
    "hos": "HOS (%)",
    "auroc": "AUROC (%)",
    "nearest_center_auroc": "Nearest-centre AUROC (%)",
    "false_rejections": "False rejections (%)",
    "one_shot_error": "One-shot error (%)",
    "tuning_error": "Tuning error (%)",
    "pair_auroc": "Pair AUROC (%)",
    "raw_pair_auroc": "Pair AUROC of raw inputs (%)",
    "eer": "EER (%)",
    "tar_at_far": "TAR at 1% FAR (%)",
    # Other headings
    "measure": "Measure",
    "mean": "Mean",
    "median": "Median",
    "failed runs": "Failed runs",
    "claim": "Claim",
    "verdict": "Verdict",
    "evidence": "Evidence",
    "tested on": "Tested on",
    "study": "Study",
    "nearest_class": "Nearest class",
    "runner_up": "Runner-up",
    "p_unknown": "p(unknown)",
}

# The columns whose values are names too. The values of any other column are shown as they are.
NAMED_VALUES = {
    "loss", "method", "measure", "network", "backbone", "augment", "dataset", "split", "distance",
}  # fmt: skip


def label(name: object) -> str:
    """`os_star` is "OS* (%)", `gamma2` is γ₂, and a name with no label stays as it is.

    A title such as "vgg16, caltech" or "softmax (λ = 0)" is labelled part by part.
    """
    parts = re.split(r"(, |: | \()", str(name))
    return "".join(LABELS.get(part) or _symbol(part) for part in parts)


def is_percentage(name: object) -> bool:
    return label(name).endswith("(%)")


def _symbol(name: str) -> str:
    letter = name.rstrip("0123456789")
    if letter not in GREEK:
        return name
    return GREEK[letter] + name.removeprefix(letter).translate(SUBSCRIPTS)
