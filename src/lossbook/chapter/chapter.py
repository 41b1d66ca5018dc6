"""A chapter's dealings with papermill: parameters in, and figures and results out."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython
from matplotlib.figure import Figure

from lossbook import runs, show
from lossbook.chapter import parameters
from lossbook.core import files, tables
from lossbook.core.errors import InputError, check_names
from lossbook.plots.style import png


class Chapter:
    """Made in the cell above the parameters cell. `check` is called in the cell below it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.allowed = parameters.CHAPTERS[name].model_fields
        self.out_dir: Path | None = None
        shell = get_ipython()
        self._hooks = shell.input_transformers_cleanup if shell else []
        self._hooks.append(self._check_injected)

    def _check_injected(self, lines: list[str]) -> list[str]:
        """papermill only warns of a mistyped name, so read the cell that it injects before it runs.

        Reading the text also catches `lambda` and `batch-size`, which Python would not parse.
        """
        if lines[:1] == ["# Parameters\n"]:
            names = re.findall(r"^(\S+) = ", "".join(lines), re.MULTILINE)
            check_names(names, self.allowed, "parameter")
        return lines

    def check(self, variables: Mapping[str, Any]) -> Any:
        """The chapter's validated parameters, from the notebook's `globals()`."""
        self._hooks[:] = [
            hook for hook in self._hooks if not isinstance(getattr(hook, "__self__", 0), Chapter)
        ]
        given = {name: variables[name] for name in self.allowed if name in variables}
        checked = parameters.validate(self.name, given)
        self.out_dir = checked.out_dir
        if self.out_dir:
            try:
                self.out_dir.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"out_dir must be a folder that can be made: {error}") from None
        return checked

    def figure(
        self, figure: Figure, name: str, caption: str, alt: str, slider: show.Plot | None = None
    ) -> None:
        """Show a figure, and save it as `name`.png in `out_dir`."""
        picture = png(figure)
        show.picture(picture, caption, alt, slider)
        if self.out_dir:
            files.write(self.out_dir / f"{name}.png", picture)

    def save(self, table: pd.DataFrame, name: str = "results") -> None:
        """Save a table as `name`.csv in `out_dir`."""
        if self.out_dir:
            files.write(self.out_dir / f"{name}.csv", tables.csv(table))

    def results(self, asked_for: Iterable[runs.Run]) -> pd.DataFrame:
        """The table of the runs that the parameters asked for: saved, and any failure announced."""
        table = runs.table(asked_for)
        self.save(table)
        for (loss, status), count in table.groupby(["loss", "status"]).size().items():
            if status != "ok":
                show.alert(f"{count} of the {sum(table.loss == loss)} {loss} runs {status}.")
        return table
