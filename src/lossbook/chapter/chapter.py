"""A chapter's dealings with papermill: parameters in, and figures and results out."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lossbook import plots, runs, show
from lossbook.chapter.outputs import OutDir
from lossbook.chapter.parameters import Parameters, singular
from lossbook.chapter.watcher import Watcher
from lossbook.core import tables
from lossbook.core.config import Config
from lossbook.plots.style import render

FAILURES = {"diverged": "diverged", "collapsed": "collapsed", "chance": "did no better than chance"}


class Chapter:
    """Made in the cell above the parameters cell. `check` is called in the cell below it."""

    def __init__(self, name: str, *configs: type[Config], loss: str | None = None) -> None:
        self.name = name
        self._watcher = Watcher()
        self._out: OutDir | None = None
        self._format = "png"
        self._own: dict[str, Any] = {}

    def check(self, variables: dict[str, Any]) -> Parameters:
        """The checked parameters, from the notebook's `globals()`, which get those values too."""
        parameters = self._watcher.check(variables)
        values = parameters.values()
        variables.update(values)
        self._out = (
            OutDir(values["out_dir"], parameters.inputs()) if values.get("out_dir") else None
        )
        self._format = values.get("figure_format", "png")
        self._own = parameters.own()
        return parameters

    def write(self, name: str, content: bytes) -> None:
        """Save a file in `out_dir`, if there is one."""
        if self._out:
            self._out.write(name, content)

    def figure(
        self, figure: Figure, name: str, caption: str, alt: str, slider: show.Plot | None = None
    ) -> None:
        """Show a figure, and save it in `out_dir` as `name`, in the `figure_format`."""
        picture = show.figure(figure, caption, alt, slider)
        if self._out:
            saved = picture if self._format == "png" else render(figure, self._format)
            self.write(f"{name}.{self._format}", saved)

    def replay(self, played: Sequence[runs.Run], name: str, caption: str) -> None:
        """Show stills of runs that kept a replay. On the site, they also play side by side."""
        if slider := plots.sliders.replay_slider(played):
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
        for name, value in self._own.items():
            if name not in table and singular(name) not in table:
                table.insert(list(table).index("status"), name, [value] * len(table))
        self.save(table)
        for (loss, status), count in table.groupby(["loss", "status"]).size().items():
            if status != "ok":
                total = sum(table.loss == loss)
                show.alert(f"{count} of the {total} {loss} runs {FAILURES[status]}.")
        return table
