"""The recipe's results.

Every run counts here, whatever its status: labelling all images alike is a result too.
"""

import pandas as pd

from lossbook.core import files
from lossbook.evidence import office_tables, records
from lossbook.evidence.studies.office import CELLS, cell_study
from lossbook.evidence.studies.recipe import PUBLISHED
from lossbook.stats import by_seed, interval, where

METHODS = {"full": "the recipe", "cosine": "plain cosine"}


def _table(*studies: str) -> pd.DataFrame:
    table = records.table(*studies)
    return table.assign(method=table.variant.map(METHODS).fillna(table.loss))


def _text(seed_means: pd.Series) -> str:
    return office_tables.percent(*interval(seed_means))


def first_seed() -> pd.DataFrame:
    """All three methods over the mixes, on the targets that bce was trained for."""
    return where(_table("recipe_mixes", "recipe_mixes_bce"), seed=0)


def mixes(measures: list[str]) -> pd.DataFrame:
    """A row for each mix and method: the mean over tasks and numbers of known classes."""
    table = _table("recipe_mixes")
    means = table.groupby(["mix", "method", "seed"])[measures].mean()
    rows = means.groupby(["mix", "method"]).agg(_text)
    return rows.reindex(pd.MultiIndex.from_product([table.mix.unique(), METHODS.values()],
                                                   names=["mix", "method"]))  # fmt: skip


def two_classes() -> pd.DataFrame:
    """How the share of images wrongly rejected is spread over pairs of classes."""
    rejected = _table("recipe_no_unknown").groupby("method", sort=False).false_rejections
    columns = {
        "mean": rejected.mean(),
        "median": rejected.median(),
        "90th percentile": rejected.quantile(0.9),
        "worst": rejected.max(),
    }
    return pd.DataFrame(columns).round(1)


def ablation(names: dict[str, str]) -> pd.DataFrame:
    """`names` maps a variant to its row's name. Changes are from the whole recipe, seed by seed."""
    measures = ["os_star", "unk", "hos", "auroc"]
    means = records.table("recipe_ablation").groupby(["variant", "seed"])[measures].mean()
    for measure in ("hos", "auroc"):
        means[f"{measure} change"] = means[measure].sub(means[measure]["full"], level="seed")
    rows = means.drop(columns=["hos", "auroc"]).groupby("variant").agg(_text)
    rows.loc["full", ["hos change", "auroc change"]] = "–"
    return rows.loc[list(names)].rename(index=names)


def published() -> pd.DataFrame:
    """The recipe and bce on each published split."""
    recipes, rows = records.table("recipe_published"), []
    for backbone, split in PUBLISHED:
        cell = {"backbone": backbone, "split": split}
        study = (
            cell_study(backbone, split) if (backbone, split) in CELLS else "recipe_published_bce"
        )
        bce = where(records.table(study), loss="bce", lambda1=1, **cell)
        recipe = where(recipes, **cell)
        scores = {
            f"recipe {name}": _text(by_seed(recipe, name)) for name in ("os_star", "unk", "hos")
        }
        rows.append(cell | scores | {"bce hos": _text(by_seed(bce, "hos"))})
    return pd.DataFrame(rows)


def others() -> pd.DataFrame:
    """The range of the `hos` that other methods are reported to reach, by split and backbone."""
    table = where(pd.read_csv(files.data_path("published.csv")), metric="hos", task="mean")
    table = table[table.split.isin([split for _, split in PUBLISHED])]
    table = table.assign(backbone=table.backbone + " (" + table.selection + ")")
    groups = table.groupby(["split", "backbone"], sort=False).value
    return groups.agg(methods="size", lowest="min", highest="max").round(1)
