"""For each chapter: settings at which it runs in a moment, and the rows that they ask for."""

MNIST = {"images": 512, "epochs": 1}
OFFICE = {"tasks": ["D-W"], "backbone": "dinov2", "seeds": [0]}
TINY = {
    "softmax": (
        MNIST | {"seeds": "[1,2]", "network": "conv4", "size": 16, "augment": "flip_crop"},
        ["softmax"] * 2,
    ),
    "center_loss": (MNIST, ["center"]),
    "center_lambda": (MNIST | {"lams": [0, 0.1]}, ["center"] * 2),
    "triplet": (MNIST | {"normalize": "false"}, ["triplet"]),
    "margins": (MNIST, ["cosface", "arcface"]),
    "unseen": ({"steps": 5, "losses": ["center", "triplet"]}, ["center", "triplet"]),
    "unknowns": (MNIST, ["softmax", "objectosphere"]),
    "boundary_losses": ({"t": 0.25}, ["bce", "symmetric_kl"]),
    "digits": ({"tasks": "M-U", "steps": 10}, ["source_only", "bce", "symmetric_kl"]),
    "osda": (
        OFFICE | {"steps": 20, "known": "[mug, bike, pen]", "unknown": "ruler"},
        ["source_only", "bce", "symmetric_kl"],
    ),
    "osda_sensitivity": (OFFICE | {"steps": 20, "lambda1s": [1]}, ["bce", "symmetric_kl"]),
    "beyond": (OFFICE | {"demos": False}, ["recipe"]),
    "own_loss": (
        MNIST | {"steps": 20},
        ["softmax", "center", "triplet", "contrastive", "proxy", "bce", "squared_error"],
    ),
    "your_images": ({"threshold": 0.3}, ["recipe"]),
    "training_loop": ({"epochs": 0.05}, ["center"]),
}
