"""Tables as text: CSV that a spreadsheet opens safely, and HTML, Markdown and LaTeX to be read.

CSV keeps names and numbers as they are. The others have words for headings, and aligned numbers.
"""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable
from html import escape
from typing import Any, Literal, NamedTuple

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from lossbook import labels

MOST_PLACES = 5
LONG = 30  # Text with more characters than this is prose, which may wrap.
PLUS_MINUS = "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
UNITS = r"\s×\s10\S+|[%×]|\sof\s\d+|\s(m?s|GB)"  # What may follow a number, in a column of them.
NUMBER = re.compile(rf"[–-]?|\(?[−+-]?\d[\d.,]*(\s±\s[\d.]+)?\)?({UNITS})?")

# LaTeX's standard fonts have these, with no package. pylatexenc would try others too, and fail.
TYPESET = re.compile("(?![¸«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -~\xa0-žΑ-ΡΣ-Ωα-ω–—‘’“”…⁰⁴-⁻₀-₉←-↓−√∞≈≠≤≥]")
# pylatexenc leaves these, which LaTeX misreads, or takes them from a font that is often a bitmap.
SYMBOLS = {"[": "{[}", "*": "{*}", "|": "$|$", "×": r"$\times$", "†": r"$\dagger$"}


def joined(value: Any) -> Any:
    """A list as one piece of text, and any other value as it is."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value)) or "[]"
    return value


def cell(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running text such as `=1+1` as a formula."""
    value = joined(value)
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value


def csv(table: pd.DataFrame) -> bytes:
    """With a byte order mark, without which Excel garbles all but ASCII."""
    text = table.map(cell).rename(columns=cell).to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8-sig", errors="backslashreplace")


def numbers(values: Iterable[Any], name: object = "") -> list[str]:
    """A column of numbers, or of intervals (mean, half-width), as text with the same decimals.

    If the column's `name` is that of a percentage, plain numbers get one or two.
    """
    pairs = [value if isinstance(value, tuple) else (value, math.nan) for value in values]
    sizes = [size for pair in pairs if 0 < (size := _size(*pair)) < math.inf]
    halves = sorted(half for _, half in pairs if 0 < half < math.inf)
    if halves:
        # Enough for the usual half-width and, within reason, for the smallest entry and for no
        # half-width to round to 0.
        usual = _places(halves[len(halves) // 2])
        wanted = [*map(_places, sizes), *(math.ceil(-math.log10(2 * half)) for half in halves)]
        smallest = [places for places in wanted if places <= min(usual + 2, MOST_PLACES)]
        least = 1 if min(sizes) < 100 else 0
        places = min(max([least, usual, *smallest]), MOST_PLACES)
    elif labels.is_percentage(name):
        places = 1 if all(round(size, 1) == size for size in sizes) else 2
    else:
        places = _places_of_plain(sizes)
    return [_number(mean, half, places) for mean, half in pairs]


def _size(mean: float, half: float) -> float:
    return abs(mean) if math.isnan(half) else max(abs(mean), half)


def _places(size: float) -> int:
    """The decimals that show one or two digits of a number."""
    return max(0, -math.floor(math.log10(size / 3)))


def _places_of_plain(sizes: list[float]) -> int:
    """Short numbers, such as settings, are shown exactly. The rest get four digits or so."""
    most = MOST_PLACES
    if any(float(f"{size:.3g}") != size for size in sizes):
        for_largest = max(0, 3 - math.floor(math.log10(max(sizes))))
        for_smallest = 1 - math.floor(math.log10(min(sizes)))
        most = min(max(for_largest, for_smallest), for_largest + 2, MOST_PLACES)
    return next((n for n in range(most) if all(round(size, n) == size for size in sizes)), most)


def _number(mean: float, half: float, places: int) -> str:
    if math.isnan(mean):
        return "–"
    parts = [mean] if math.isnan(half) else [mean, half]
    size = _size(mean, half)
    if 0 < size < 10**-places:  # It would be a row of zeros.
        power = math.floor(math.log10(size))
        text = PLUS_MINUS.join(f"{part / 10**power:z.1f}" for part in parts)
        text = text if math.isnan(half) else f"({text})"
        text += f" × 10{str(power).translate(SUPERSCRIPTS)}"
    else:
        text = PLUS_MINUS.join(f"{part:z.{places}f}" for part in parts)
    return text.replace("-", "−")


class Column(NamedTuple):
    heading: str
    cells: list[str]
    holds: Literal["numbers", "names", "prose"]

    def padded(self) -> list[tuple[str, str]]:
        """Each cell, and the unseen text that lines its mean up with the others in the column."""
        tails = [re.search(r"(\s±\s[\d.]+)?$", text)[0] for text in self.cells]  # type: ignore[index]
        longest = max(tails, key=len, default="") if self.holds == "numbers" else ""
        unseen = ["0" * (len(longest) - len(tail)) if tail else longest for tail in tails]
        return list(zip(self.cells, unseen, strict=True))


def columns(frame: pd.DataFrame) -> list[Column]:
    """A table as a reader sees it. Named indexes become columns."""
    flat = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    return [_column(name, values.tolist()) for name, values in flat.items()]


def _column(name: object, values: list[Any]) -> Column:
    values = [math.nan if pd.isna(value) is True else value for value in values]
    values = [("yes" if value else "no") if isinstance(value, bool) else value for value in values]
    texts = iter(numbers(filter(_is_number, values), name))
    words = labels.label if name in labels.NAMED_VALUES else str
    cells = [next(texts) if _is_number(value) else words(joined(value)) for value in values]
    levels = name if isinstance(name, tuple) else [name]
    heading = ", ".join(labels.label(level) for level in levels if level != "")
    if all(map(NUMBER.fullmatch, cells)):
        return Column(heading, cells, "numbers")
    return Column(heading, cells, "prose" if max(map(len, cells)) > LONG else "names")


def _is_number(value: Any) -> bool:
    is_interval = isinstance(value, tuple) and hasattr(value, "half")
    return is_interval or pd.api.types.is_float(value) or pd.api.types.is_integer(value)


def _rows(cells: Iterable[list[str]]) -> list[tuple[str, ...]]:
    return list(zip(*cells, strict=True))


def html(frame: pd.DataFrame) -> str:
    """Alignment and wrapping are inline, so that they hold in JupyterLab too."""
    cells = []
    for column in columns(frame):
        side = "right" if column.holds == "numbers" else "left"
        wrap = "normal" if column.holds == "prose" else "nowrap"
        heading = escape(column.heading)
        start = (
            f'<td class="{column.holds}" data-heading="{heading}" '
            f'style="text-align: {side}; white-space: {wrap}">'
        )
        cells.append([f'<th scope="col" style="text-align: {side}">{_unbroken(heading)}</th>'])
        for text, unseen in column.padded():
            padding = f'<span style="visibility: hidden">{unseen}</span>' if unseen else ""
            text = _unbroken(escape(text)) if column.holds == "prose" else escape(text)
            cells[-1].append(f"{start}{text}{padding}</td>")
    rows = [f"<tr>{''.join(row)}</tr>" for row in _rows(cells)]
    return f"<table><thead>{''.join(rows[:1])}</thead><tbody>{''.join(rows[1:])}</tbody></table>"


def _unbroken(text: str) -> str:
    """A browser would end a line at the hyphen of VGG-16, or before a unit."""
    return re.sub(r"\S+ \(%\)|\b\w+-\w+", r'<span style="white-space: nowrap">\g<0></span>', text)


def markdown(frame: pd.DataFrame) -> str:
    cells = []
    for heading, texts, holds in columns(frame):
        rule = "--:" if holds == "numbers" else ":--"
        cells.append([markdown_text(heading), rule, *map(markdown_text, texts)])
    return "\n".join(f"| {' | '.join(row)} |" for row in _rows(cells))


def markdown_text(text: str) -> str:
    """One line, in which no character means anything."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", re.sub(r"[ \t\r\n]+", " ", text))


def latex(frame: pd.DataFrame, caption: str, label: str = "") -> bytes:
    """A table to `\\input` into any document, as it needs no package."""
    table = columns(frame)
    prose = sum(column.holds == "prose" for column in table)
    layouts = {"numbers": "r", "names": "l", "prose": f"p{{{0.7 / max(2, prose):.2f}\\linewidth}}"}
    rows = [" & ".join(row) + r" \\" for row in _rows(map(_latex_cells, table))]
    key = re.sub(r"[^\w:.-]+", "-", label, flags=re.ASCII)
    lines = [
        r"\begin{table}[htbp]",
        r"\small",
        rf"\caption{{{_latex_text(caption)}}}" + (rf"\label{{{key}}}" if key else ""),
        r"\smallskip",
        r"\sbox0{%",
        rf"\begin{{tabular}}{{{''.join(layouts[column.holds] for column in table) or 'l'}}}",
        r"\hline",
        *rows[:1],
        r"\hline",
        *rows[1:],
        r"\hline",
        r"\end{tabular}}%",
        "% A wide table shrinks to fit if graphicx is loaded, and else spreads into both margins.",
        r"\ifdim\wd0>\linewidth\ifdefined\resizebox",
        r"\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
        r"\centerline{\usebox0}",
        r"\end{table}",
    ]
    return "".join(f"{line}\n" for line in lines).encode("ascii")


def _latex_cells(column: Column) -> list[str]:
    """The heading, which takes several lines sooner than widen its column, and the cells."""
    room = max([12, *map(len, column.cells)])
    lines = textwrap.wrap(column.heading, room, break_long_words=False, break_on_hyphens=False)
    heading = r"\\".join(map(_latex_text, lines))
    if len(lines) > 1:
        side = "r" if column.holds == "numbers" else "l"
        heading = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{heading}\end{{tabular}}"
    cells = [
        _latex_text(text) + (rf"\phantom{{{_latex_text(unseen)}}}" if unseen else "")
        for text, unseen in column.padded()
    ]
    return [heading, *cells]


def _latex_text(text: str) -> str:
    """A character that LaTeX lacks is written as its code, such as [U+732B]."""
    pieces = []
    for character in re.sub(r"[^\S\xa0]", " ", unicodedata.normalize("NFC", text)):
        if character in SYMBOLS:
            pieces.append(SYMBOLS[character])
        elif TYPESET.match(character):
            pieces.append(unicode_to_latex(character))
        else:
            pieces.append(f"{{[}}U+{ord(character):04X}]")
    # LaTeX would join two hyphens into one dash.
    return re.sub("-(?=-)", "-{}", "".join(pieces))
