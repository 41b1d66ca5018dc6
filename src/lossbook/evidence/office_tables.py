"""Office-31 results laid out as the papers print them, and beside the published numbers."""

import numpy as np
import pandas as pd

from lossbook import runs, stats
from lossbook.core import files
from lossbook.evidence import records
from lossbook.evidence.studies.office import BOUNDARY_LOSSES, CELLS, METHODS, cell_study
from lossbook.stats import Interval, by_seed, interval, paired, where


def per_task(
    groups: dict[str, pd.DataFrame], measure: str, published: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A row for each group of runs, with an interval on each task and on the mean over tasks.

    Any `published` scores, from `published_rows`, follow as further rows.
    """
    rows = {}
    for name, group in groups.items():
        columns = dict(list(group.groupby("task"))) | {"mean": group}
        rows[name] = {task: percent(*interval(by_seed(r, measure))) for task, r in columns.items()}
    table = pd.DataFrame(rows).T
    if published is not None:
        table = pd.concat([table, published.reindex(columns=table.columns).map(percent)])
    return table.rename_axis(measure)


def percent(mean: float, half: float = np.nan) -> str:
    """To one place, so that a column lines up."""
    if np.isnan(mean):
        return "–"
    return f"{mean:.1f}" if np.isnan(half) else f"{mean:.1f} ±\N{NO-BREAK SPACE}{half:.1f}"


def methods(study: str) -> dict[str, pd.DataFrame]:
    table = records.table(study)
    return {name: where(table, **settings) for name, settings in METHODS.items()}


def overview(study: str) -> pd.DataFrame:
    """A row for each method, with its scores over the six tasks."""
    table = pd.concat(rows.assign(method=name) for name, rows in methods(study).items())
    return stats.summary(table, ["method"], ["os", "os_star", "unk", "hos", "auroc"])


def against_controls(study: str, measure: str) -> dict[str, Interval]:
    """Symmetric KL minus bce: at equal weights, then at matched strengths by each control."""
    cell = methods(study)
    return {
        "both at λ₁ = 1": paired(cell["symmetric_kl"], cell["bce"], measure),
        "symmetric KL at λ₁ = 0.5": paired(cell["symmetric_kl, λ₁ = 0.5"], cell["bce"], measure),
        "bce at λ₁ = 2": paired(cell["symmetric_kl"], cell["bce, λ₁ = 2"], measure),
    }


def across_cells(first: str, second: str, *measures: str) -> dict[str, dict[str, Interval]]:
    """By measure, one method minus another, for each backbone and split."""
    cells = {", ".join(cell): methods(cell_study(*cell)) for cell in CELLS}
    return {
        measure: {name: paired(cell[first], cell[second], measure) for name, cell in cells.items()}
        for measure in measures
    }


def _published(split: str) -> pd.DataFrame:
    return where(pd.read_csv(files.data_path("published.csv")), split=split)


def published(split: str, *metrics: str) -> pd.DataFrame:
    """The published means that could be checked, each with its caveats."""
    means = where(_published(split), task="mean")
    means = means[means.metric.isin(metrics)].copy()
    means["method"] += ", " + means.backbone
    caveats = means.source + ": " + means.basis + ". Selection: " + means.selection
    scores = means.pivot(index="method", columns="metric", values="value")[list(metrics)]
    scores["source and caveats"] = caveats.groupby(means.method).first()
    return scores.loc[means.method.unique()]


def published_rows(split: str, metric: str, backbone: str = "") -> pd.DataFrame:
    """Published scores by task, for the backbones whose name starts so. Most give only a mean."""
    rows = where(_published(split), metric=metric)
    rows = rows[rows.backbone.str.startswith(backbone)]
    authors = rows.source.str.split(r"/| et al", regex=True).str[0]
    names = rows.method + ", as published by " + authors
    return rows.assign(name=names).pivot(index="name", columns="task", values="value")


def learning_curves(study: str) -> pd.DataFrame:
    """A row for each checkpoint of each run at λ₁ = 1."""
    return pd.DataFrame(
        run.row() | {"steps": int(step), "os": os, "hos": hos}
        for run in records.load(study)
        if run.settings.get("lambda1") == 1 and run.status == "ok"
        for step, os, hos in zip(run["checkpoints"], run["os_curve"], run["hos_curve"], strict=True)
    )


def flattery(study: str) -> pd.DataFrame:
    """How far each score would rise if every run stopped at its best step by target labels."""
    healthy = [run for run in records.load(study) if run.status == "ok"]
    gains = {
        f"{m} gain": [run[f"{m}_curve"].max() - run[f"{m}_curve"][-1] for run in healthy]
        for m in ("os", "hos")
    }
    table = runs.table(healthy).assign(**gains)
    return stats.summary(table[table.loss.isin(BOUNDARY_LOSSES)], ["loss", "lambda1"], list(gains))
