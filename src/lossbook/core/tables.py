"""Tables as files: CSV that a spreadsheet opens safely, and LaTeX that needs no package."""

import re
import unicodedata
from typing import Any

import pandas as pd

LONG = 30  # A column with more characters than this in a cell wraps.
SYMBOLS = {
    "\\": r"\textbackslash{}", "{": r"\{", "}": r"\}", "$": r"\$", "&": r"\&", "#": r"\#",
    "%": r"\%", "_": r"\_", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$",
    '"': r"\texttt{\char34}", "`": r"\`{}", "[": "{[}", "*": "{*}", "\N{NO-BREAK SPACE}": "~",
    "±": r"$\pm$", "−": "$-$", "×": r"$\times$", "·": r"$\cdot$", "√": r"$\surd$",
    "≤": r"$\le$", "≥": r"$\ge$", "≠": r"$\ne$", "≈": r"$\approx$", "∞": r"$\infty$",
    "→": r"$\to$", "←": r"$\gets$", "†": r"$\dagger$", "‡": r"$\ddagger$", "°": r"$^\circ$",
    "‖": r"$\|$", "–": r"\textendash{}", "—": r"\textemdash{}",
    "…": r"\ldots{}", "µ": r"$\mu$", "‘": "`{}", "’": "'{}", "“": "``{}",
    "”": r"\textquotedblright{}",
    "ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}",
    "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "ı": r"\i{}",
}  # fmt: skip
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip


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


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Named indexes become columns."""
    return frame.reset_index(drop=not any(frame.index.names)).rename_axis(columns=None)


def _character(character: str) -> str:
    """One that LaTeX's standard fonts lack is written as its code, such as [U+732B]."""
    if character in SYMBOLS:
        return SYMBOLS[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    if character in GREEK:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.lower() if character.islower() else name.title()}$"
    plain = unicodedata.normalize("NFKD", character)
    if plain.isascii() and plain.isalnum():
        position = unicodedata.decomposition(character).split()[0]
        return {"<sub>": f"$_{{{plain}}}$", "<super>": f"$^{{{plain}}}$"}.get(position, plain)
    if plain[0].isascii() and plain[1:] in ACCENTS:
        return f"\\{ACCENTS[plain[1]]}{{{_character(plain[0])}}}"
    return f"{{[}}U+{ord(character):04X}]"


def _escaped(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # Or LaTeX would join the pair into one mark.


def _text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if pd.api.types.is_float(value):
        return f"{value:.4g}".replace("-", "−")
    return str(value)


def latex(frame: pd.DataFrame, caption: str) -> bytes:
    """A table to `\\input` into any document. Numbers keep four significant digits."""
    columns = [[_text(value) for value in (name, *column)] for name, column in flat(frame).items()]
    long = [max(map(len, column)) > LONG for column in columns]
    wrapped = f"p{{{0.7 / max(2, sum(long)):.2f}\\linewidth}}"
    layout = "".join(wrapped if is_long else "l" for is_long in long)
    rows = [" & ".join(map(_escaped, row)) + r" \\" for row in zip(*columns, strict=True)]
    lines = [
        r"\begin{table}[htbp]",
        r"\small",
        rf"\caption{{{_escaped(caption)}}}",
        r"\centerline{%",  # A wide table spreads into both margins.
        rf"\begin{{tabular}}{{{layout or 'l'}}}",
        r"\hline",
        *rows[:1],
        r"\hline",
        *rows[1:],
        r"\hline",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "".join(f"{line}\n" for line in lines).encode("ascii")
