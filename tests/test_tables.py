"""Tables on the page, in the PDF and in files."""

import io
import math
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from lossbook import plots, show
from lossbook.core import files, tables
from lossbook.evidence import records
from lossbook.stats import Interval


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([98.5312, 9.1, math.nan], ["98.53", "9.10", "–"]),
        ([0.001, 0.1, 1.0], ["0.001", "0.100", "1.000"]),
        ([20000, 3], ["20000", "3"]),
        ([0.005829, 0.75201], ["0.0058", "0.7520"]),
        ([1e-7, math.inf], ["1.0 × 10⁻⁷", "inf"]),
        ([Interval(88.31, 0.44), Interval(-0.01, 1.2), 88], ["88.3 ± 0.4", "0.0 ± 1.2", "88.0"]),
        ([Interval(-2.0, math.nan), Interval(1.25, math.nan)], ["−2.00", "1.25"]),
        (
            [Interval(310, 40), Interval(5.1, 0.4), Interval(0.0058, 0.002)],
            ["310.000 ± 40.000", "5.100 ± 0.400", "0.006 ± 0.002"],
        ),
        (
            [Interval(310, 40), Interval(51, 4), Interval(0.0058, 0.002)],
            ["310.0 ± 40.0", "51.0 ± 4.0", "(5.8 ± 2.0) × 10⁻³"],
        ),
        ([Interval(76, 8), Interval(9.3, 0.03)], ["76.00 ± 8.00", "9.30 ± 0.03"]),
        ([Interval(5.98e-7, 1.4e-6)], ["(0.6 ± 1.4) × 10⁻⁶"]),
        ([Interval(5.98e-7, 1.4e-6), Interval(5.81, 0.4)], ["(0.6 ± 1.4) × 10⁻⁶", "5.8 ± 0.4"]),
    ],
)
def test_a_column_has_the_same_decimals_and_no_number_is_lost(values, expected):
    assert [text.replace("\xa0", " ") for text in tables.numbers(values)] == expected


def test_a_percentage_has_one_or_two_decimals():
    frame = pd.DataFrame({"unk": [0.0, 100.0], "false_rejections": [0.339, 4.673]})
    assert [column.cells for column in tables.columns(frame)] == [
        ["0.0", "100.0"],
        ["0.34", "4.67"],
    ]


def test_headings_and_losses_are_in_words_and_a_users_text_is_not():
    frame = pd.DataFrame(
        {"loss": ["center"], "class": "center", "os_star": "1.0 ± 0.2", "mine": "word " * 9}
    )
    assert tables.columns(frame.set_index("loss")) == [
        ("Loss", ["Center loss"], "names"),
        ("class", ["center"], "names"),
        ("OS* (%)", ["1.0 ± 0.2"], "numbers"),
        ("mine", ["word " * 9], "prose"),
    ]


def test_text_stays_text_in_html_and_in_markdown():
    text = '<b>a</b> | *b* $c$ "d" [e](f) &amp; \\'
    frame = pd.DataFrame({text: [text]})
    rendered = MarkdownIt("commonmark").enable("table").render(tables.markdown(frame))
    for page in (show.table_html(frame, "Caption"), rendered):
        assert (
            len(re.findall(r">&lt;b&gt;a&lt;/b&gt; \| \*b\* \$c\$ &quot;d&quot; \[e]", page)) == 2
        )
        assert "<b>" not in page


@pytest.mark.parametrize("on_site", ["", "1"])
def test_only_the_site_gets_sliders_and_pictures_for_phones(on_site, monkeypatch):
    shown = []
    monkeypatch.setattr(show, "display", lambda bundle, raw: shown.append(bundle))
    monkeypatch.setenv("LOSSBOOK_SITE", on_site)
    show.figure(plots.style.panels(1, height=1)[0], "Caption", "Alt")
    show.figure(Figure(figsize=(1, 1)), "Caption", "Alt", slider={"name": "t"})
    picture, caption, player, _ = shown
    assert ("lossbook-stacked" in picture["text/html"]) == bool(on_site)
    assert ("data-slider" in player["text/html"]) == bool(on_site)
    assert "image/png" in picture
    assert caption == {"text/html": "", "text/markdown": "*Caption*"}


def test_on_the_site_a_caption_leads_to_the_rows_of_its_recorded_studies(monkeypatch):
    frame = pd.DataFrame({"study": ["small", "small", "lenets"]})
    caption = f"A small <net>. {records.label('small', 'lenets')} Recorded in the study of mine."

    def links(folder, on_site):
        monkeypatch.chdir(files.ROOT / folder)
        monkeypatch.setenv("LOSSBOOK_SITE", on_site)
        return re.findall(r'href="(.*?)">(.*?)<', show.table_html(frame, caption))

    assert links("book", "1") == [(f"evidence.html#study-{s}", s) for s in ("small", "lenets")]
    assert links("book", "") == links("book/manual", "1") == []
    frame.attrs["anchors"] = ["small", "", "lenets"]
    html = show.table_html(frame, caption)
    assert re.findall(r'<tr(?: id="(\w+)")?', html) == ["", "small", "", "lenets"]
    assert "&lt;net&gt;" in html


@pytest.mark.parametrize(("rows", "layout"), [(29, "LrR"), (30, "lrr")])
def test_the_pdf_gets_numbers_aligned_right(rows, layout, monkeypatch):
    shown = []
    monkeypatch.setattr(show, "display", lambda bundle, raw: shown.append(bundle))
    show.table(pd.DataFrame({"name": "a", "n": range(rows), "a long heading": 1.5}), "Caption")
    assert shown[0]["text/markdown"].startswith(f"~~~{{tabularcolumns}} {layout}\n")


def test_on_the_site_photographs_are_webp_and_plots_stay_png(monkeypatch):
    monkeypatch.setenv("LOSSBOOK_SITE", "1")
    plot, photograph = plots.style.page(1), plots.style.page(1)
    plot.add_subplot().plot([0, 1])
    photograph.figimage(np.random.default_rng(0).random((200, 1100, 3)))
    pages = [show.picture_html(plots.style.render(each), "", "") for each in (plot, photograph)]
    assert re.findall(r"data:image/(\w+)", "".join(pages)) == ["png", "webp"]


def test_csv_is_readable_in_excel_and_pandas_and_runs_no_formula():
    content = tables.csv(pd.DataFrame({"class": ["猫", "=1+1"], "=x": [-1, 2]}))
    assert content.startswith(b"\xef\xbb\xbf")
    read = pd.read_csv(io.BytesIO(content)).to_dict("list")
    assert read == {"class": ["猫", "'=1+1"], "'=x": [-1, 2]}


def test_latex_has_a_caption_a_label_and_aligned_numbers():
    scores = [Interval(-1.0, 0.4), 88]
    frame = pd.DataFrame({"lambda1": [0.5, 2], "os": scores, "a_b": ["é 5%", None]})
    text = tables.latex(frame.set_index("lambda1"), "A & B†", "tab:my chapter-os").decode()
    text = text.replace(r"\ensuremath", "")
    assert r"\caption{A \& B$\dagger$}\label{tab:my-chapter-os}" in text
    assert r"\begin{tabular}{rrl}" in text
    assert r"{\lambda}{_1} & OS (\%) & a\_b \\" in text
    assert r"0.5 & {-}1.0~{\pm}~0.4 & \'e 5\% \\" in text
    assert r"2.0 & 88.0\phantom{~{\pm}~0.4} & {\textendash} \\" in text


def test_latex_compiles_whatever_the_text(tmp_path, shell, needs):
    needs(shutil.which("pdflatex"), "pdflatex")
    every = "".join(map(chr, [*range(0x530), *range(0x1D00, 0x2270)])) + "猫😀\udce9"
    texts = [every[start : start + 40] for start in range(0, len(every), 40)]
    texts += ["[1]", " [1]", "*", "a\n\nb", r"\input{absent}", "^^M", *tables.SYMBOLS]
    frames = [pd.DataFrame({"a_b": texts}, dtype=object), pd.DataFrame(), pd.DataFrame({"a": []})]
    content = b"".join(tables.latex(frame, every[:300] + "λ₁ α †") for frame in frames)
    (tmp_path / "table.tex").write_bytes(content)
    document = rb"\documentclass{article}\begin{document}\listoftables\input{table}\end{document}"
    (tmp_path / "paper.tex").write_bytes(document)
    for _ in range(2):  # The second pass reads the captions back.
        command = "pdflatex -draftmode -halt-on-error -interaction=nonstopmode paper"
        done = shell(*command.split(), cwd=tmp_path, errors="replace")
        assert done.returncode == 0, done.stdout[-1000:]
    assert b"Missing character" not in (tmp_path / "paper.log").read_bytes()


def test_a_wide_table_fits_a_paper(tmp_path, shell, needs):
    needs(shutil.which("pdflatex"), "pdflatex")
    frame = pd.DataFrame({f"A long heading, {n}": [Interval(88.3, 0.4)] for n in range(12)})
    table = tables.latex(frame, "Caption").replace(rb"\centerline", rb"\noindent\mbox")
    start = rb"\documentclass{article}\usepackage{graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_bytes(start + table + rb"\end{document}")
    shell("pdflatex", "-interaction=nonstopmode", "paper", cwd=tmp_path, check=True)
    assert b"Overfull" not in (tmp_path / "paper.log").read_bytes()
