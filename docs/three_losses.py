"""Remakes the README's animation, from three live runs of the small network."""

from pathlib import Path

from lossbook import mnist, plots

names = ["softmax", "center", "triplet"]
runs = mnist.train_all(mnist.Config(loss=name, replay=True) for name in names)
plots.replay.save_gif(runs, Path(__file__).with_suffix(".gif"))
