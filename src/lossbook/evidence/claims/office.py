"""The claims about the boundary losses, on Office-31."""

from collections.abc import Iterator

from lossbook.evidence import records
from lossbook.evidence.claims.claim import Claim
from lossbook.evidence.studies.office import BOUNDARY_LOSSES, LAMBDA1S
from lossbook.stats import Interval, paired, where


def chosen_weights() -> dict[str, float]:
    """Each loss's best λ₁ by `os` on the development splits."""
    means = records.table("osda_development").groupby(["loss", "lambda1"]).os.mean()
    return {loss: means[loss].idxmax() for loss in BOUNDARY_LOSSES}


def at_each_weight(measure: str) -> dict[str, Interval]:
    """Symmetric KL minus bce, at each λ₁ of the grid and then with each loss's chosen λ₁."""
    runs, chosen = records.table("osda_lambda1"), chosen_weights()
    pairs = {f"λ₁ = {weight:g}": (weight, weight) for weight in LAMBDA1S}
    pairs["chosen λ₁"] = chosen["symmetric_kl"], chosen["bce"]
    return {
        name: paired(
            where(runs, loss="symmetric_kl", lambda1=first),
            where(runs, loss="bce", lambda1=second),
            measure,
        )
        for name, (first, second) in pairs.items()
    }


def at_equal_weights() -> Iterator[Claim]:
    runs = records.table("osda_vgg16_caltech")
    bce, symmetric = (where(runs, loss=loss, lambda1=1) for loss in BOUNDARY_LOSSES)
    baseline = where(runs, loss="source_only")
    for text, measure in [
        ("OSBP beats training on the source alone", "os"),
        ("OSBP also ranks unknown images better", "auroc"),
    ]:
        difference = paired(bce, baseline, measure)
        yield Claim(text, f"{measure} of bce, minus source only", difference, +1, accuracy=True)
    for text, measure in [
        ("Symmetric KL beats bce, at λ₁ = 1", "os"),
        ("Symmetric KL beats bce by hos, at λ₁ = 1", "hos"),
    ]:
        difference = paired(symmetric, bce, measure)
        yield Claim(text, f"{measure} of symmetric KL, minus bce", difference, +1, accuracy=True)


def at_any_weight() -> Iterator[Claim]:
    differences = at_each_weight("os")
    yield Claim(
        "Symmetric KL beats bce, with λ₁ left open",
        "os of symmetric KL, minus bce, each at its chosen λ₁",
        differences["chosen λ₁"], +1, accuracy=True,
        depends_on_weight=len({difference.mean > 0 for difference in differences.values()}) > 1,
    )  # fmt: skip
