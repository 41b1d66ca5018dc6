"""What a notebook touches: its parameters in, and its figures, tables and results out."""

import gc
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lossbook import plots, runs, show
from lossbook.chapter.notebooks import Cells
from lossbook.chapter.outputs import OutDir
from lossbook.chapter.parameters import Parameters, Schema, singular
from lossbook.core import book, tables
from lossbook.core.config import Config

FAILURES = {"diverged": "diverged", "collapsed": "collapsed", "chance": "did no better than chance"}

# papermill runs a notebook in the caller's folder. The imports that follow this module's must
# still find the modules beside the notebook, as they do in JupyterLab.
if (_notebook := book.running_notebook()) and str(_notebook.parent) not in sys.path:
    sys.path.insert(sys.path.index("") if "" in sys.path else 0, str(_notebook.parent))

# The libraries are loaded by now, and are never freed. Searching them for garbage, as the chapter
# runs and again as its kernel ends, would take most of a second.
gc.freeze()


class Chapter:
    """Made in the cell above the parameters cell. `check` is called in the cell below it.

    `configs` are those that the chapter trains with, and `loss` is the built-in loss that it
    trains, if no parameter chooses one. Their settings are checked before anything runs.
    """

    def __init__(self, name: str, *configs: type[Config], loss: str | None = None) -> None:
        self.name, self._configs, self._loss = name, configs, loss
        self._cells = Cells()
        self._parameters = Schema({}).check({})
        self._out: OutDir | None = None

    def check(self, variables: dict[str, Any]) -> Parameters:
        """The checked parameters, from the notebook's `globals()`, which get those values too."""
        self._parameters = parameters = self._cells.check(variables, self._configs, self._loss)
        variables.update(parameters.values())
        out_dir = getattr(parameters, "out_dir", None)
        self._out = OutDir(out_dir, parameters.inputs(), self.name) if out_dir else None
        return parameters

    def write(self, name: str, content: bytes) -> None:
        """Save a file in `out_dir`, if there is one."""
        if self._out:
            self._out.write(name, content)

    def figure(
        self, figure: Figure, name: str, caption: str, alt: str, slider: show.Plot | None = None
    ) -> None:
        """Show a figure, and save it in `out_dir` as `name`, in the `figure_format`."""
        png = show.figure(figure, caption, alt, slider)
        if self._out:
            suffix = getattr(self._parameters, "figure_format", "png")
            content = png if suffix == "png" else plots.style.render(figure, suffix)
            self.write(f"{name}.{suffix}", content)

    def replay(self, played: Sequence[runs.Run], name: str, caption: str) -> None:
        """Show stills of runs that kept a replay. On the site, they play side by side."""
        if any(run.status != "diverged" for run in played):
            slider = plots.sliders.replay_slider(played)
            names = "; ".join(run.name for run in played)
            alt = f"Scatter plots of features by class at three moments of training: {names}"
            self.figure(plots.replay.stills(played), name, caption, alt, slider)

    def table(self, frame: pd.DataFrame, name: str, caption: str) -> None:
        """Show a table, and save it in `out_dir` as `name`.tex."""
        show.table(frame, caption)
        if self._out:
            self.write(f"{name}.tex", tables.latex(frame, caption, f"tab:{self.name}-{name}"))

    def save(self, table: pd.DataFrame, name: str = "results") -> None:
        """Save a table in `out_dir` as `name`.csv."""
        if self._out:
            self.write(f"{name}.csv", tables.csv(table))

    def results(self, asked_for: Iterable[runs.Run]) -> pd.DataFrame:
        """The table of the runs that the parameters asked for: saved, and any failure announced.

        The chapter's own parameters are among its settings.
        """
        table = runs.table(asked_for)
        for name, value in self._parameters.own().items():
            if name not in table and singular(name) not in table:
                table.insert(list(table).index("status"), name, [value] * len(table))
        self.save(table)
        for (loss, status), count in table.groupby(["loss", "status"]).size().items():
            if status != "ok":
                total = sum(table.loss == loss)
                show.alert(f"{count} of the {total} {loss} runs {FAILURES[status]}.")
        return table
