"""The claims about the boundary losses, on Office-31."""

from collections.abc import Iterator

from lossbook.evidence import records
from lossbook.evidence.claims.claim import Claim, Comparison, compare
from lossbook.evidence.studies.office import BOUNDARY_LOSSES, LAMBDA1S, METHODS
from lossbook.stats import Interval, where

CHOSEN = "chosen λ₁"


def of_the_game(study: str, setting: str) -> Iterator[Claim]:
    """Both papers' claims, from any study that has the baseline and both losses at λ₁ = 1."""
    runs = records.table(study)
    baseline, bce, symmetric = (
        where(runs, **METHODS[name]) for name in ("source_only", *BOUNDARY_LOSSES)
    )
    for text, measure in [
        ("OSBP beats training on the source alone", "os"),
        ("OSBP also ranks unknown images better", "auroc"),
    ]:
        words = measure + " is {first} with OSBP, and {second} without"
        yield Claim(f"{text}, {setting}", words, compare(bce, baseline, measure), +1, accuracy=True)
    for measure in ("os", "hos"):
        text = f"Symmetric KL beats bce by {measure}, {setting}"
        words = "At λ₁ = 1, " + measure + " is {first} with symmetric KL, and {second} with bce"
        yield Claim(text, words, compare(symmetric, bce, measure), +1, accuracy=True)


def at_equal_weights() -> Iterator[Claim]:
    return of_the_game("osda_vgg16_caltech", "on Office-31")


def chosen_weights() -> dict[str, float]:
    """Each loss's best λ₁ by `os` on the development splits."""
    means = records.table("osda_development").groupby(["loss", "lambda1"]).os.mean()
    return {loss: means[loss].idxmax() for loss in BOUNDARY_LOSSES}


def _by_weight(measure: str) -> dict[str, Comparison]:
    runs, chosen = records.table("osda_lambda1"), chosen_weights()
    pairs = {f"λ₁ = {weight:g}": (weight, weight) for weight in LAMBDA1S}
    pairs[CHOSEN] = chosen["symmetric_kl"], chosen["bce"]
    return {
        name: compare(
            where(runs, loss="symmetric_kl", lambda1=first),
            where(runs, loss="bce", lambda1=second),
            measure,
        )
        for name, (first, second) in pairs.items()
    }


def at_each_weight(measure: str) -> dict[str, Interval]:
    """Symmetric KL minus bce, at each λ₁ of the grid and then with each loss's chosen λ₁."""
    return {name: found.difference for name, found in _by_weight(measure).items()}


def at_any_weight() -> Iterator[Claim]:
    for measure in ("os", "hos"):
        grid = _by_weight(measure)
        chosen = grid.pop(CHOSEN)
        differences = [found.difference for found in grid.values()]
        ahead = sum(mean - half > 0 for mean, half in differences)
        behind = sum(mean + half < 0 for mean, half in differences)
        yield Claim(
            f"Symmetric KL beats bce by {measure}, with λ₁ left open",
            "Each at its chosen λ₁, " + measure + " is {first} with symmetric KL, and {second} "
            "with bce",
            chosen,
            sign=+1,
            accuracy=True,
            caveat=f"At equal weights, symmetric KL is clearly ahead in {ahead} of the "
            f"{len(grid)} tests, and clearly behind in {behind}.",
            at_each_weight=differences,
        )


def every() -> Iterator[Claim]:
    yield from at_equal_weights()
    yield from at_any_weight()
