"""Office-31 results laid out as the papers print them, and beside the published numbers."""

import numpy as np
import pandas as pd

from lossbook import runs, stats
from lossbook.core import files
from lossbook.evidence import records
from lossbook.evidence.studies.office import BOUNDARY_LOSSES, CELLS, METHODS, cell_study
from lossbook.stats import Interval, by_seed, interval, paired, where


def per_task(groups: dict[str, pd.DataFrame], measure: str) -> pd.DataFrame:
    """A row for each group of runs: its mean on each task, and over the tasks with an interval."""
    rows = {}
    for name, group in groups.items():
        means = {task: by_seed(part, measure).mean() for task, part in group.groupby("task")}
        rows[name] = {
            task: "–" if np.isnan(mean) else f"{mean:.1f}" for task, mean in means.items()
        }
        rows[name]["mean"] = str(interval(by_seed(group, measure)))
    return pd.DataFrame(rows).T.rename_axis(measure)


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
        "KL at λ₁ = 0.5": paired(cell["symmetric_kl, λ₁ = 0.5"], cell["bce"], measure),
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


def published_per_task(split: str, metric: str) -> pd.DataFrame:
    """The methods whose score on each task could be checked."""
    rows = where(_published(split), metric=metric)
    table = rows.pivot(index="method", columns="task", values="value").dropna()
    return table.rename_axis(metric)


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
