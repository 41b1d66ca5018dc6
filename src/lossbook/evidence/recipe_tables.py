"""The recipe's results."""

import pandas as pd

from lossbook import stats
from lossbook.evidence import records
from lossbook.evidence.studies.recipe import RECIPE_TARGETS
from lossbook.stats import by_seed, interval, paired, where


def recipe_against_targets() -> pd.DataFrame:
    table, rows = records.table("recipe_published"), []
    for (backbone, split), target in RECIPE_TARGETS.items():
        cell = where(table, backbone=backbone, split=split)
        bce, recipe = (interval(by_seed(where(cell, loss=x), "hos")) for x in ("bce", "recipe"))
        row = {"features": backbone, "split": split, "bce": str(bce), "recipe": str(recipe)}
        rows.append(row | {"goal": f"{target:g}", "met": "yes" if recipe.mean >= target else "no"})
    return pd.DataFrame(rows)


def ablation(names: dict[str, str]) -> pd.DataFrame:
    """`names` maps `bce` or a variant to its row's name. Gains are over the first row."""
    table = records.table("recipe_ablation")
    table["variant"] = table.variant.fillna("bce")
    table = pd.concat([where(table, variant=variant) for variant in names])
    frame = stats.summary(table, ["variant"], ["os_star", "unk", "hos"], stats.SPLITS)
    base = where(table, variant=next(iter(names)))
    frame["hos gain"] = [
        str(paired(where(table, variant=v), base, "hos", stats.SPLITS)) for v in names
    ]
    return frame.rename(index=names)
