"""Methods side by side, at each mix of known and unknown images."""

import pandas as pd
from matplotlib.figure import Figure

from lossbook.plots.style import MARKERS, legend, method_colours, panels, styled

TITLES = {"os_star": "known images\nlabelled rightly (%)", "unk": "unknown images\nrejected (%)"}


@styled
def by_mix(table: pd.DataFrame) -> Figure:
    """A row for each `mix`, with a mark at the mean of each `method`."""
    import seaborn as sns

    methods = list(table.method.unique())
    figure, grid = panels(2, height=1.4 + 0.5 * table.mix.nunique())
    for axes, (measure, title) in zip(grid, TITLES.items(), strict=True):
        sns.pointplot(
            table, x=measure, y="mix", hue="method", hue_order=methods, errorbar=None, dodge=0.4,
            linestyle="none", markersize=5, markers=list(MARKERS[: len(methods)]),
            palette=method_colours(len(methods)), ax=axes,
        )  # fmt: skip
        for row in range(0, table.mix.nunique(), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f0f0f0", zorder=0)
        axes.legend().remove()  # The figure has one for both panels.
        axes.grid(axis="x", linewidth=0.5)
        axes.set(xlabel="", ylabel="", xlim=(0, 103), ylim=(table.mix.nunique() - 0.5, -0.5))
        axes.set_title(title)
    grid[1].tick_params(labelleft=False)
    legend(figure, *grid[0].get_legend_handles_labels())
    return figure
