"""The front page, the report and the README say only what the records show."""

import re

import pytest
from prose import says
from ruamel.yaml import YAML

from lossbook import evidence, stats
from lossbook.core import files
from lossbook.evidence import records, topics
from lossbook.stats import by_seed, where

verdicts, office, features = map(evidence.topic, ["verdicts", "office", "features"])
PAIRS = [office.cell_study(*cell) for cell in office.CELLS]


@pytest.fixture(scope="module")
def judged():
    return {part: [found for _, found in verdicts.judged(part)] for part in verdicts.PARTS}


def side(difference):
    """+1 or −1 where an interval is wholly on one side of zero, and otherwise 0."""
    return int(difference.mean > difference.half) - int(difference.mean < -difference.half)


def seeds(*studies):
    return records.table(*studies).seed.nunique()


def test_every_claim_is_judged_and_names_its_data_and_its_records(judged):
    for found in sum(judged.values(), []):
        assert found.verdict not in ("stale", "no verdict"), found.evidence
        assert re.search("±|less than", found.evidence)
        assert found.setting
        assert found.studies


def test_each_verdict_links_to_a_row_of_its_own():
    for chapter, [claims] in topics.claims().items():
        rows = evidence.verdicts(claims()).attrs["anchors"]
        assert len(set(rows)) == len(rows)
        for row, found in zip(rows, evidence.claim.judge(claims()), strict=True):
            assert f'href="{chapter}.html#{row}"' in verdicts.as_html(chapter, found, False)


def test_the_report_gives_each_verdict_once_above_its_command(judged, monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda forms, raw: shown.extend(forms.values()))
    verdicts.show("features", sources=True)
    html, markdown = shown
    assert html.count("lossbook-verdict") == markdown.count("\n- ") == len(judged["features"])
    for found in judged["features"]:
        above, below = html.split(f'#{found.anchor()}"')
        assert re.findall("<b>(.*?)</b>", above)[-1] == found.setting
        assert re.search("--all (.*?)<", below)[1].split() == list(found.studies)


def test_a_claim_stays_text_on_the_page():
    found = evidence.claim.Judged("a < b & <i>", "", "replicated", "OS* is $5 <b>")
    assert "a &lt; b &amp; &lt;i&gt;" in verdicts.as_html("mine", found, sources=True)
    assert r"OS\* is \$5 \<b\>" in verdicts.as_markdown(found, sources=True)


def test_the_readmes_verdicts_are_the_computed_ones(judged):
    rows = [  # What each row of the README's table sums up: claims, and how many there are.
        ("Softmax loss leaves", 1),
        ("Classes get|Triplet loss shrinks", 6),
        ("margin raises accuracy", 2),
        ("on unseen classes.*1,200", 4),
        ("Center loss.*2,400", 1),
        ("Objectosphere rejects unknown digits", 1),
        ("Objectosphere rejects letters", 1),
        ("OSBP beats", 2),
        ("KL beats BCE by OS", 3),
        ("KL beats BCE by HOS.*tuned", 1),
    ]
    readme = (files.ROOT / "README.md").read_text("utf-8")
    section = readme.split("## Verdicts")[1].split("## ")[0]
    typed = re.findall(r"(?m)^\| .+ \| (.+) \|$", section)[1:]
    for (words, count), verdict in zip(rows, typed, strict=True):
        computed = [j.verdict for j in sum(judged.values(), []) if re.search(words, j.claim)]
        assert computed == [verdict] * count, words


@pytest.mark.parametrize(
    ("row", "study"),
    [("on which it was fitted", "office"), ("Clothing", "clothing"), ("Groceries", "grocery")],
)
def test_the_readmes_table_of_the_labeller(row, study):
    runs = records.table(f"recipe_answers_{study}")
    means = runs[["os_star", "unk", "os_star_after_20", "unk_after_20"]].mean()
    says("README.md", " | ".join([row, *(f"{mean:.0f}" for mean in means)]))
    assert set(runs.mix) == {"half unknown"}


def test_the_labeller_is_behind_on_vgg16():
    says("README.md", "With VGG-16 features, the labeller is behind BCE there")
    ours = where(records.table("recipe_other_backbones"), backbone="vgg16")
    for split in ("caltech", "twenty"):
        theirs = office.methods(office.cell_study("vgg16", split))["bce"]
        assert where(ours, split=split).hos.mean() < theirs.hos.mean()


def test_the_citation_lists_the_papers_of_the_bibliography():
    cited = YAML(typ="safe").load(files.ROOT / "CITATION.cff")["references"]
    assert len(cited) >= 8
    for paper in cited:
        says("book/references.md", f"*{paper['title']}*")
        says(
            "book/references.md", f"# {paper['authors'][0]['family-names']} et al. {paper['year']}"
        )


def test_the_shape_of_features(judged):
    says("report", "Every one of these claims is replicated")
    assert {found.verdict for found in judged["features"]} == {"replicated"}
    says("evidence", "On that one, the same claims get the same verdicts")
    assert set(evidence.verdicts(features.small_network_claims()).verdict) == {"replicated"}

    says("index", "The verdicts on the shape of features rest on three seeds. All but one use a")
    assert {seeds(*found.studies) for found in judged["features"]} == {3}
    schedules = [set(records.table(*found.studies).schedule) for found in judged["features"]]
    assert [each for each in schedules if each != {"short"}] == [{"authors"}]


def test_the_fall_in_spread_is_mostly_one_of_scale():
    says("report", "Most of the fall in spread comes from the whole picture shrinking")
    says("README.md", "Most of center loss's fall in spread is a change of scale")
    for studies in features.TRAININGS.values():
        high, low = (where(records.table(*studies), lam=lam) for lam in (1, 0.001))
        scale, shape = (by_seed(low, m) / by_seed(high, m) for m in ("between", "within_between"))
        assert (scale > shape).all()
        assert (shape > 1).all()


def test_the_margins(judged):
    says("index", "These four verdicts rest on ten digits in two dimensions, with three seeds")
    runs = records.table("margins")
    assert (len(judged["margins"]), seeds("margins")) == (4, 3)
    assert (set(runs.dataset), set(runs.width)) == ({"mnist"}, {2})

    says("report", "changes accuracy by less than a point, and three seeds cannot tell whether")
    for loss in ("cosface", "arcface"):
        sides = where(runs, loss=loss, margin=0.1), where(runs, loss=loss, margin=0)
        accuracy = stats.paired(*sides, "accuracy")
        assert abs(accuracy.mean) + accuracy.half < 1
        assert side(stats.paired(*sides, "within_between")) == 0

    says("report", "CosFace loses accuracy at the margins used on faces")
    accuracy = where(runs, loss="cosface").groupby("margin").accuracy.mean()
    assert max(accuracy[0.35], accuracy[0.5]) < accuracy[0] - 5


def test_triplet_loss_collapses_on_the_hardest_triplets():
    says("report", "Triplet loss collapses when it mines only the hardest triplets")
    assert set(where(records.table("triplet_mining"), mining="hardest").status) == {"collapsed"}


def test_unseen_classes(judged):
    says("report", "We could not show that the losses made for faces beat softmax loss on new")
    assert "replicated" not in {found.verdict for found in judged["unseen"]}

    says("report", "with 20 seeds, no loss clearly lowers it, and triplet loss clearly raises it")
    says("report", "CosFace and ArcFace are clearly ahead of softmax loss, by less than a point")
    says("report", "ArcFace also ranks the test's pairs of images slightly better")
    runs = records.table("unseen_long")

    def gap(loss, measure):
        return stats.paired(where(runs, loss=loss), where(runs, loss="softmax"), measure)

    assert (seeds("unseen_long"), set(runs.steps)) == (20, {1200})
    assert min(side(gap(loss, "one_shot_error")) for loss in set(runs.loss)) == 0
    assert side(gap("triplet", "one_shot_error")) == side(gap("arcface", "pair_auroc")) == 1
    for loss in ("cosface", "arcface"):
        mean, half = gap(loss, "tuning_error")
        assert -1 < mean - half < mean + half < 0

    says("report", "five seeds were too few for a verdict")
    first = runs[runs.seed < 5]
    for loss in set(runs.loss) - {"softmax"}:
        few = stats.paired(where(first, loss=loss), where(first, loss="softmax"), "one_shot_error")
        assert stats.verdict(few, -1, accuracy=True) == "inconclusive"

    says("book/departures.md", "Seeds 0 to 4 ran in bf16 and the rest in float32")
    for record in records.required("unseen_long"):
        assert ("no native" in record["origin"]["hardware"]) == (record["settings"]["seed"] > 4)

    says("report", "beside the published ones, some of which are lower")
    errors = runs.groupby("loss").one_shot_error
    assert evidence.published(split="omniglot").value.min() < errors.mean().min()

    says("report", "On Omniglot the losses differ by about as much as two seeds do")
    assert errors.mean().max() - errors.mean().min() < 2 * errors.std().mean()


def test_unknown_images(judged):
    says("report", "clearly beat softmax loss on letters, and neither does on unknown digits")
    says("report", "reject unknown images holds on letters, and is inconclusive on digits")
    found = {j.claim.removesuffix(" better than softmax"): j.verdict for j in judged["unknowns"]}
    held = [claim for claim in found if "rejects" in claim and found[claim] == "replicated"]
    assert held == ["Center loss rejects letters", "Objectosphere rejects letters"]
    assert found["Objectosphere rejects unknown digits"] == "inconclusive"

    says("report", "most of its gain on letters comes from those drawings alone")
    far = where(records.table("unknowns"), width=2).groupby("loss").far_probability.mean()
    assert far.entropic - far.softmax > (far.objectosphere - far.softmax) / 2


def test_osbp_against_the_source_alone():
    says("report", "OSBP is clearly ahead by OS on six of the seven pairs, and by HOS on all seven")
    says("report", "But by AUROC it is clearly behind on six, and ahead on none")
    cells = list(map(office.methods, PAIRS))
    for measure, expected in {"os": [0] + [1] * 6, "hos": [1] * 7, "auroc": [-1] * 6 + [0]}.items():
        gaps = [stats.paired(cell["bce"], cell["source_only"], measure) for cell in cells]
        assert sorted(map(side, gaps)) == expected


def against_bce(study, weight=1, bce_weight=1, measure="os"):
    runs = records.table(study)
    first = where(runs, loss="symmetric_kl", lambda1=weight)
    return side(stats.paired(first, where(runs, loss="bce", lambda1=bce_weight), measure))


def test_symmetric_kl_at_equal_weights():
    says("report", "clearly behind BCE by OS on all seven pairs, after longer training, and on")
    assert [against_bce(study) for study in [*PAIRS, "osda_long", "digits_wide"]] == [-1] * 9


def test_symmetric_kl_at_matched_strength():
    says("report", "With VGG-16 it is clearly ahead by OS under both controls, and on no Office-31")
    says("README.md", "at matched strength it is often ahead by OS")
    for study in PAIRS:
        controls = against_bce(study, weight=0.5), against_bce(study, bce_weight=2)
        assert min(controls) >= (1 if "vgg16" in study else 0)
    says("report", "clearly ahead of BCE at λ₁ = 2, but clearly behind when its own weight is")
    for study in ("digits_wide", "digits_plane"):
        assert (against_bce(study, bce_weight=2), against_bce(study, weight=0.5)) == (1, -1)


@pytest.mark.parametrize(("chosen_by", "other"), [("os", "hos"), ("hos", "os")])
def test_symmetric_kl_with_each_weight_tuned(chosen_by, other):
    says("report", "With each weight tuned, they tie on the score that chose it")
    says("report", "Either way, symmetric KL is then clearly ahead on the other score")
    weights = office.chosen_weights(chosen_by)
    tuned = "osda_lambda1", weights["symmetric_kl"], weights["bce"]
    assert (against_bce(*tuned, chosen_by), against_bce(*tuned, other)) == (0, 1)


def test_the_departures_describe_the_records():
    says("book/departures.md", "the runs at λ = 0 and 0.01 are in float32 throughout")
    authors = records.required("lenets_authors") + records.required("lenets_authors_seeds")
    without = [r["settings"]["lam"] for r in authors if "no native" in r["origin"]["hardware"]]
    assert without == [0, 0.01]

    says("book/departures.md", "it has the tightest classes of the three at both values")
    runs = records.table("lenets_authors", "lenets_authors_seeds")
    assert runs.groupby("lam").size().to_dict() == {0: 1, 0.001: 3, 0.01: 1, 0.1: 1, 1: 3}
    for lam in (0.001, 1):
        assert by_seed(where(runs, lam=lam), "within_between").idxmin() == 0

    says("book/departures.md", "OS chooses the grid's smallest λ₁ for both losses")
    assert set(office.chosen_weights("os").values()) == {min(office.LAMBDA1S)}

    says("book/departures.md", "Each loss then had six tuning runs, with one seed, at 400 steps")
    trials = records.table("unseen_tuning")
    assert set(trials.groupby(["loss", "seed", "steps"]).size()) == {6}
    assert (set(trials.steps), seeds("unseen_tuning")) == ({400}, 1)

    says("book/departures.md", "3,000 in all the recorded studies except `osda_long`, which has")
    for study in office.STUDIES:
        assert set(records.table(study).steps) == {20_000 if study == "osda_long" else 3000}
